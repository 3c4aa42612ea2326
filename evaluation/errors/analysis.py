"""Where a model fails: by finding, by kind of error, by the first wrong step, and by slice."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from cxmind.accounts.users import User
from cxmind.workspace.workspace import Workspace
from evaluation.errors import store
from evaluation.errors.judging import known_model
from evaluation.errors.marking import FIRST_WRONG_STEPS, KINDS, WHOLE_CASE, Judgement
from evaluation.errors.sampling import BatchRates, batch_rates
from evaluation.errors.slices import ALL, STANDARD, TRAINED_ON, UNKNOWN
from evaluation.estimates import Rate, rate

MOST_VALUES = 30  # of a slice
_ORDER = (STANDARD, "centre", "view", "sex", "age", "tag")


@dataclass(frozen=True)
class Counts:
    """The confusion counts and rates of a model's calls on one finding, or on all findings of some cases."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    wrong_place: int
    faulty_reasoning: int
    sensitivity: Rate
    specificity: Rate
    ppv: Rate


@dataclass(frozen=True)
class Group(Counts):
    """A model's counts on a group of cases, overall and by finding.

    `wrong_cases` are those with a missed or a false finding.
    """

    wrong_cases: Rate
    findings: dict[str, Counts]


@dataclass(frozen=True)
class Errors:
    """The analysis of one model's errors against the reference standard.

    Patients that the model was trained on count only in `trained_on`. `not_judged` counts the cases with no reference
    standard, and `hidden` those that the user is still blind to. `kinds` gives each kind's share of all errors, and
    `first_wrong_step` each step's share of the cases that went wrong somewhere. `crowded` names the slices that are
    left out for having too many values.
    """

    model: str
    overall: Group
    findings: dict[str, Counts]
    kinds: dict[Judgement, Rate]
    first_wrong_step: dict[Judgement, Rate]
    right_on_wrong_step: Rate
    slices: dict[str, dict[str, Group]]
    trained_on: Group
    batches: list[BatchRates]
    not_judged: int
    hidden: int
    crowded: list[str]


def analyse(workspace: Workspace, user: User, model: str, among: Collection[int] | None = None) -> Errors:
    """Return the analysis of a model's errors on all cases, or only on the cases whose ids are in `among`.

    Over all cases, it reads the stored totals instead of counting afresh. Cases that the user is blind to are left out.
    Call `judge_waiting` first, or the counts may be out of date.
    """
    with workspace.snapshot():
        model, hidden = known_model(workspace, user, model), store.hidden_cases(workspace, user)
        counts, crowded = store.kept_counts(workspace, model, MOST_VALUES)
        withheld = store.counts_of(workspace, model, hidden)
        counts = counts - withheld if among is None else store.counts_of(workspace, model, set(among) - hidden)
        batches = list(batch_rates(workspace, model, hidden)) if among is None else []
    tallies = defaultdict[str, defaultdict[str, Counter[tuple[str, str]]]](lambda: defaultdict(Counter))
    for (name, value, finding, measure), count in sorted(counts.items()):
        tallies[name][value][finding, measure] = count
    everything, trained_on = tallies[ALL][""], tallies[TRAINED_ON][""]
    totals, overall = _totals(everything), _group(everything)
    names = sorted(tallies.keys() - {ALL, TRAINED_ON, *crowded}, key=lambda name: ((*_ORDER, name).index(name), name))
    slices = {name: {value: _group(own) for value, own in tallies[name].items()} for name in names}
    slices = {name: {value: one for value, one in own.items() if one.findings} for name, own in slices.items()}
    whole = (Judgement.RIGHT, Judgement.WRONG, Judgement.NOT_JUDGED)
    return Errors(
        model,
        overall,
        overall.findings,
        _shares(totals, KINDS),
        _shares(totals, FIRST_WRONG_STEPS),
        rate(totals[Judgement.RIGHT_ON_WRONG_STEP], totals[Judgement.RIGHT]),
        {name: own for name, own in slices.items() if own.keys() - {UNKNOWN}},
        _group(trained_on),
        batches,
        totals[Judgement.NOT_JUDGED],
        sum(withheld[name, "", WHOLE_CASE, measure] for name in (ALL, TRAINED_ON) for measure in whole),
        crowded,
    )


def _totals(tally: Counter[tuple[str, str]]) -> Counter[str]:
    totals = Counter[str]()
    for (_, measure), count in tally.items():
        totals[measure] += count
    return totals


def _shares(totals: Counter[str], measures: Iterable[Judgement]) -> dict[Judgement, Rate]:
    own = {measure: totals[measure] for measure in measures}
    return {measure: rate(count, sum(own.values())) for measure, count in own.items()}


def _counts(totals: Counter[str]) -> Counts:
    found, false = totals[Judgement.TRUE_POSITIVE], totals[Judgement.FALSE_POSITIVE]
    missed, cleared = totals[Judgement.FALSE_NEGATIVE], totals[Judgement.TRUE_NEGATIVE]
    faults = totals[Judgement.WRONG_PLACE], totals[Judgement.FAULTY_REASONING]
    rates = rate(found, found + missed), rate(cleared, cleared + false), rate(found, found + false)
    return Counts(found, false, missed, cleared, *faults, *rates)


def _group(tally: Counter[tuple[str, str]]) -> Group:
    totals, by_finding = _totals(tally), defaultdict[str, Counter[str]](Counter)
    for (finding, measure), count in tally.items():
        by_finding[finding][measure] = count
    findings = {name: _counts(own) for name, own in by_finding.items() if name != WHOLE_CASE}
    wrong = rate(totals[Judgement.WRONG], totals[Judgement.WRONG] + totals[Judgement.RIGHT])
    return Group(**vars(_counts(totals)), wrong_cases=wrong, findings=findings)
