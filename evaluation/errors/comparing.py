"""Comparing two models on the cases that both have read, with no new reading by anybody."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from cxmind.accounts.users import User
from cxmind.errors import InvalidInput
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.workspace.workspace import Workspace
from evaluation.errors import store
from evaluation.errors.judging import known_model
from evaluation.errors.marking import IS_RIGHT
from evaluation.errors.slices import TRAINED_ON
from evaluation.estimates import Paired, Transition, transition_of


@dataclass(frozen=True)
class Changed:
    case: int
    finding: str


@dataclass(frozen=True)
class Compared:
    """The calls that `model` has fixed, left wrong or newly got wrong, compared with the model `against`.

    Patients that either model was trained on count only in `trained_on`.
    """

    model: str
    against: str
    cases: int
    overall: Paired
    findings: dict[str, Paired]
    trained_on: Paired
    fixed: list[Changed]
    still_wrong: list[Changed]
    newly_wrong: list[Changed]
    not_judged: list[Changed]

    def having(self, outcome: Transition) -> list[Changed]:
        own: list[Changed] = getattr(self, outcome.name.lower())
        return own


def compare(workspace: Workspace, user: User, model: str, against: str) -> Compared:
    """Compare two models' calls on the cases that both have diagnosed, except those the user is blind to.

    Call `judge_waiting` first, or the result may be out of date.
    """
    listed, by_finding = defaultdict[Transition, list[Changed]](list), defaultdict[str, list[Transition]](list)
    apart = list[Transition]()
    with workspace.snapshot():
        model, against = (known_model(workspace, user, name) for name in (model, against))
        if model == against:
            raise InvalidInput(f"{model} cannot be compared with itself. Name another model.")
        new, old = (store.cases_with_calls(workspace, name, only_final=True) for name in (model, against))
        if not (cases := new & old - store.hidden_cases(workspace, user)):
            raise InvalidInput(f"{model} and {against} have no diagnosis of the same case. Have both read the cases.")
        for changed, outcome, is_trained_on in _outcomes(workspace, against, model, cases):
            if is_trained_on:
                apart.append(outcome)
            else:
                listed[outcome].append(changed)
                by_finding[changed.finding].append(outcome)
    overall = Paired.of(outcome for own in by_finding.values() for outcome in own)
    findings = {name: Paired.of(by_finding[name]) for name in sorted(by_finding)}
    return Compared(
        model, against, len(cases), overall, findings, Paired.of(apart), *(listed[one] for one in Transition)
    )


def _outcomes(workspace: Workspace, old: str, new: str, cases: set[int]) -> Iterator[tuple[Changed, Transition, bool]]:
    vocabulary = load_vocabulary(workspace.folder)
    calls = [store.calls_of(workspace, name, cases) for name in (old, new)]
    for marked in zip(*(store.marks_on(workspace, name, cases) for name in (old, new)), strict=True):
        case_id, is_trained_on = marked[0].case_id, any((TRAINED_ON, "") in one.slices for one in marked)
        was, now = ({m.finding: IS_RIGHT[m.measure] for m in one.marks if m.measure in IS_RIGHT} for one in marked)
        before, after = (own[case_id].verdicts(vocabulary) for own in calls)
        for name in sorted({name for own in calls for name in own[case_id].findings} | was.keys() & now.keys()):
            if name in was and name in now:
                outcome = transition_of(was[name], now[name])
            else:
                differs = before.get(name, False) != after.get(name, False) and name not in (*was, *now)
                outcome = Transition.NOT_JUDGED if differs else None
            if outcome:
                yield Changed(case_id, name), outcome, is_trained_on
