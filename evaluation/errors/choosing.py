"""Choosing the films that deserve a radiologist's time: a random share, and the rest by a ranking."""

import math
import random
import secrets
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from cxmind.accounts.access import require_coordinator
from cxmind.accounts.users import User
from cxmind.cases.store.cases import load_case
from cxmind.cases.store.index import Number, numbers_of
from cxmind.errors import InvalidInput
from cxmind.models.store.recordings import recorded_name
from cxmind.reasoning.vocabulary import Vocabulary, load_vocabulary
from cxmind.serial import to_json
from cxmind.team.batches import create_batch
from cxmind.team.records import Rules
from cxmind.words import plural
from cxmind.workspace.workspace import MAX_ID, Workspace
from evaluation.errors import store
from evaluation.errors.calls import Calls
from evaluation.errors.judging import judge_waiting, known_model

Priorities = Mapping[str, float]  # of one case, by finding
_LEAD_SHARE = 2  # a finding may lead this many times its even share of the ranked cases, while others have any


class Ranking(StrEnum):
    UNCERTAINTY = "uncertainty"
    MODELS = "disagreement"
    REFERENCE = "reference"
    COLUMN = "column"


@dataclass(frozen=True)
class Choice:
    """The settings for choosing a batch's films: `count` in all, `random_share` at random, the rest ranked.

    `against` is the second model, for ranking by disagreement. `column` names a kept column of the imported table,
    whose highest numbers rank first, or with `lowest` its lowest. Without a `seed`, a random one is used.
    """

    by: Ranking
    count: Annotated[int, Field(ge=1, le=1_000_000)]
    model: str = ""
    against: str = ""
    column: str = ""
    lowest: bool = False
    random_share: Annotated[float, Field(ge=0, le=1)] = 0.2
    seed: Annotated[int, Field(ge=0, le=MAX_ID)] | None = None


@dataclass(frozen=True)
class Chosen:
    """A record of how a batch's films were chosen, with the counts at each stage.

    `taken` candidates were already signed or chosen for an open batch, and `unscored` ones had nothing to rank by. The
    choice was made from the remaining `films`, of `patients` patients.
    """

    choice: Choice
    taken: int
    unscored: int
    films: int
    patients: int
    random: int
    ranked: int

    def __str__(self) -> str:
        choice = self.choice
        rule = {
            Ranking.UNCERTAINTY: f"the nearness of {choice.model}'s scores to its operating points",
            Ranking.MODELS: f"the disagreement between {choice.model} and {choice.against}",
            Ranking.REFERENCE: f"the disagreement of {choice.model} with the imported reference",
            Ranking.COLUMN: f"the {'lowest' if choice.lowest else 'highest'} values of “{choice.column}”",
        }[choice.by]
        return (
            f"Of {plural(self.films, 'unread film')} of {plural(self.patients, 'patient')}, the batch "
            f"took {self.random:,} at random and then {self.ranked:,} by {rule}, with one film a patient "
            f"(seed {choice.seed})."
        ) + f" That is fewer than the {choice.count:,} asked for." * (self.random + self.ranked < choice.count)


def draw(
    priorities: Mapping[int, Priorities], patients: Mapping[int, int], choice: Choice
) -> tuple[dict[int, int], list[int]]:
    """Choose at most one film a patient, returning the random cases with their weights and the ranked cases.

    A random case's sampling weight is the number of its patient's films among the candidates.
    """
    rng, films = random.Random(choice.seed), defaultdict[int, list[int]](list)
    for case_id in sorted(priorities):
        films[patients[case_id]].append(case_id)
    count = min(choice.count, len(films))
    drawn = rng.sample(sorted(films), round(count * choice.random_share))
    weights = {rng.choice(films[patient]): len(films[patient]) for patient in drawn}
    order = rng.sample(sorted(priorities), len(priorities))  # so that ties do not follow the order of import
    order.sort(key=lambda case_id: -sum(priorities[case_id].values()))
    leads = {one: max(own, key=own.__getitem__) for one, own in priorities.items() if own}
    ranked, taken, led = list[int](), set(drawn), Counter[str]()
    for most in (math.ceil(_LEAD_SHARE * (count - len(drawn)) / max(len(set(leads.values())), 1)), math.inf):
        for case_id in (one for one in order if one in leads):
            if len(taken) < count and patients[case_id] not in taken and led[leads[case_id]] < most:
                ranked.append(case_id)
                taken.add(patients[case_id])
                led[leads[case_id]] += 1
    return weights, ranked


def create_chosen_batch(
    workspace: Workspace,
    user: User,
    name: str,
    rules: Rules,
    candidates: Sequence[int],
    readers: Sequence[int],
    choice: Choice,
) -> tuple[int, Chosen]:
    """Create a batch of films chosen from the unread candidates, returning its id and how it was chosen.

    The cases are assigned in the order of their ids, so no reader can tell a random case from a ranked one.
    """
    require_coordinator(user, "make a batch")
    judge_waiting(workspace)
    unread = set(candidates) - store.taken_cases(workspace)
    choice = replace(choice, seed=secrets.randbelow(2**31) if choice.seed is None else choice.seed)
    recorded = recorded_name(workspace, rules.model)
    readable = unread & store.cases_with_calls(workspace, recorded) if recorded else unread
    priorities = _priorities(workspace, user, choice, readable)
    patients = store.patients_of(workspace, priorities)
    weights, ranked = draw(priorities, patients, choice)
    if not (weights or ranked):
        raise InvalidInput("No unread film is left to choose: on those that match, there is nothing to rank by.")
    left_out = len(set(candidates)) - len(unread), len(unread) - len(priorities)
    chosen = Chosen(choice, *left_out, len(priorities), len(set(patients.values())), len(weights), len(ranked))
    batch_id = create_batch(workspace, user, name, rules, sorted((*weights, *ranked)), readers)
    with workspace.writing():
        store.insert_choice(workspace, batch_id, to_json(chosen), weights.items())
    return batch_id, chosen


def uncertainties(calls: Calls) -> Priorities:
    return {name: call.uncertainty for name, call in calls.findings.items() if call.uncertainty}


def disagreements(calls: Calls, other: Mapping[str, bool], vocabulary: Vocabulary) -> Priorities:
    """Return a priority for each finding on which the model's call differs from the verdict in `other`.

    The priority runs from 1, at the model's operating point, to 1.5 where the model is sure.
    """
    ours = calls.verdicts(vocabulary)
    differing = (name for name, theirs in vocabulary.on_terms_of(ours, other).items() if ours[name] != theirs)
    return {name: 1.5 - (calls.findings[name].uncertainty / 2 if name in calls.findings else 0) for name in differing}


def _priorities(workspace: Workspace, user: User, choice: Choice, cases: set[int]) -> dict[int, Priorities]:
    """Return each case's priorities under the chosen ranking, for the cases that have what it needs."""
    vocabulary = load_vocabulary(workspace.folder)
    cases = cases - store.hidden_cases(workspace, user)
    if choice.by is Ranking.COLUMN:
        if not choice.column.strip():
            raise InvalidInput("Name the kept column that ranks the films.")
        if not (numbers := numbers_of(workspace, Number("column", choice.column.strip()), cases)):
            raise InvalidInput(f"None of these unread cases has a number in a kept column “{choice.column}”.")
        return {case_id: {"": -number if choice.lowest else number} for case_id, number in numbers.items()}
    calls = _calls(workspace, user, choice.model, cases)
    if choice.by is Ranking.UNCERTAINTY:
        return {case_id: uncertainties(own) for case_id, own in calls.items()}
    if choice.by is Ranking.MODELS:
        second = _calls(workspace, user, choice.against, set(calls))
        others = {one: own.verdicts(vocabulary) for one, own in second.items()}
    else:
        others = {one: own for one in calls if (own := load_case(workspace, one).reference.verdicts)}
    return {case_id: disagreements(calls[case_id], other, vocabulary) for case_id, other in others.items()}


def _calls(workspace: Workspace, user: User, model: str, cases: set[int]) -> dict[int, Calls]:
    if not model:
        raise InvalidInput("Name the model that ranks the films. A disagreement between models needs two.")
    if not (calls := store.calls_of(workspace, known_model(workspace, user, model), cases)):
        raise InvalidInput(
            f"{model} has no scores for these unread cases. Score them on the Errors page or with `cxmind model score`."
        )
    return calls
