"""A model's error rates on all of a batch's candidate films, estimated from those that were drawn at random.

The batch's ranked cases are left out, since they would bias the rates.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from cxmind.serial import from_json
from cxmind.team.store import get_batch
from cxmind.workspace.workspace import Workspace
from evaluation.errors import store
from evaluation.errors.choosing import Chosen
from evaluation.errors.marking import Judgement
from evaluation.errors.slices import ALL
from evaluation.estimates import Rate, wilson

_MOST_BATCHES = 5


@dataclass(frozen=True)
class BatchRates:
    """A model's rates, estimated from the random share of one batch.

    They stand for the `films` that the batch was chosen from, once all `drawn` random cases are `judged`.
    """

    batch: str
    films: int
    drawn: int
    judged: int
    wrong_cases: Rate
    sensitivity: Rate
    ppv: Rate


def weighted_rate(cases: Sequence[tuple[int, int, int]], sampled_share: float) -> Rate:
    """Estimate a rate from a weighted sample, given each case's weight, successes and trials.

    The interval is Wilson's, at Korn and Graubard's effective sample size. `sampled_share` is the sampling fraction,
    for the finite population correction.

    >>> str(weighted_rate([(1, 1, 1)] * 8 + [(1, 0, 1)] * 2, 0))
    '0.80 (0.49 to 0.94); 8 of 10'
    """
    hits, tries = (sum(case[place] for case in cases) for place in (1, 2))
    if not tries:
        return Rate()
    total = sum(weight * own for weight, _, own in cases)
    share = sum(weight * own for weight, own, _ in cases) / total
    variance = sum((weight * (good - share * own)) ** 2 for weight, good, own in cases) / total**2
    kish = total**2 / sum(weight**2 * own for weight, _, own in cases)
    size = min(share * (1 - share) / variance, tries) if variance else kish
    return Rate(share, *wilson(share, size / max(1 - sampled_share, 1e-9)), hits, tries)


def batch_rates(workspace: Workspace, model: str, hidden: Collection[int]) -> Iterator[BatchRates]:
    for batch_id in store.chosen_batches(workspace, _MOST_BATCHES):
        if found := rates_of_batch(workspace, batch_id, model, hidden):
            yield found


def rates_of_batch(workspace: Workspace, batch_id: int, model: str, hidden: Collection[int]) -> BatchRates | None:
    weights = store.random_share(workspace, batch_id)
    marked = (one for one in store.marks_on(workspace, model, weights.keys() - set(hidden)) if (ALL, "") in one.slices)
    counts = {one.case_id: Counter(mark.measure for mark in one.marks) for one in marked}
    if not (judged := {case_id: own for case_id, own in counts.items() if not own[Judgement.NOT_JUDGED]}):
        return None
    chosen = from_json(Chosen, store.choice_of(workspace, batch_id) or "")

    def estimated(hit: Judgement, miss: Judgement) -> Rate:
        cases = [(weights[case_id], own[hit], own[hit] + own[miss]) for case_id, own in judged.items()]
        return weighted_rate(cases, len(judged) / chosen.films)

    return BatchRates(
        get_batch(workspace, batch_id).name,
        chosen.films,
        chosen.random,
        len(judged),
        estimated(Judgement.WRONG, Judgement.RIGHT),
        estimated(Judgement.TRUE_POSITIVE, Judgement.FALSE_NEGATIVE),
        estimated(Judgement.TRUE_POSITIVE, Judgement.FALSE_POSITIVE),
    )
