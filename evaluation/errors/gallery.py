"""The cases behind a number in the error analysis, with the models' readings and the reference's boxes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Annotated

from pydantic import Field

from cxmind.accounts.users import User
from cxmind.cases.store.cases import load_case
from cxmind.reasoning.boxes import Box
from cxmind.workspace.workspace import MAX_ID, Workspace
from evaluation.errors import store
from evaluation.errors.calls import Said
from evaluation.errors.comparing import compare
from evaluation.errors.judging import known_model, truth_of
from evaluation.errors.marking import KINDS, Judgement
from evaluation.errors.slices import ALL
from evaluation.estimates import Transition

PAGE = 24


@dataclass(frozen=True)
class Behind:
    """A query for one page of the cases behind a number in the error analysis.

    It selects the cases in one `value` of a `slice` on which `model` has any of the marks in `measures`. If `against`
    names a second model, it selects instead the cases where comparing the two gives `outcome`. `after` is the id of the
    previous page's last case.
    """

    model: str
    measures: tuple[Judgement, ...] = KINDS
    finding: str | None = None
    slice: str = ALL
    value: str = ""
    against: str = ""
    outcome: Transition = Transition.FIXED
    after: Annotated[int, Field(ge=0, le=MAX_ID)] = 0


@dataclass(frozen=True)
class ModelsReading:
    """One model's reading of a case, as the gallery shows it.

    Each box is labelled with its finding. `errors` are the model's own, such as "Effusion: missed".
    """

    model: str
    findings: tuple[str, ...]
    boxes: tuple[Box, ...]
    errors: tuple[str, ...]
    steps: tuple[Said, ...]


@dataclass(frozen=True)
class Exhibit:
    """One case in the gallery: the reference standard's findings and boxes, and the models' readings.

    `findings` is None where the case has no reference standard.
    """

    case_id: int
    findings: tuple[str, ...] | None
    boxes: tuple[Box, ...]
    readings: tuple[ModelsReading, ...]


@dataclass(frozen=True)
class Gallery:
    exhibits: list[Exhibit]
    has_more: bool


def gallery(workspace: Workspace, user: User, figure: Behind) -> Gallery:
    with workspace.snapshot():
        models = [known_model(workspace, user, name) for name in filter(None, (figure.against, figure.model))]
        cases = list(islice(cases_behind(workspace, user, figure), PAGE + 1))
        return Gallery([_exhibit(workspace, case_id, models) for case_id in cases[:PAGE]], len(cases) > PAGE)


def cases_behind(workspace: Workspace, user: User, figure: Behind) -> Iterator[int]:
    if figure.against:
        changed = compare(workspace, user, figure.model, figure.against).having(figure.outcome)
        return iter(
            {one.case: 0 for one in changed if figure.finding in (None, one.finding) and one.case > figure.after}
        )
    model, hidden = known_model(workspace, user, figure.model), store.hidden_cases(workspace, user)
    found = store.cases_in(
        workspace, model, (figure.slice, figure.value), figure.finding, figure.measures, figure.after
    )
    return (case_id for case_id in found if case_id not in hidden)


def _exhibit(workspace: Workspace, case_id: int, models: list[str]) -> Exhibit:
    truth = truth_of(workspace, load_case(workspace, case_id))
    present = tuple(name for name, known in truth.standard.items() if known.is_present)
    boxes = tuple(dict.fromkeys(replace(box, label=name) for name in present for box in truth.boxes.get(name, ())))
    readings = tuple(_reading(workspace, model, case_id) for model in models)
    return Exhibit(case_id, present if truth.standard else None, boxes, readings)


def _reading(workspace: Workspace, model: str, case_id: int) -> ModelsReading:
    calls, (marked,) = store.calls_of(workspace, model, [case_id])[case_id], store.marks_on(workspace, model, [case_id])
    called = {name: call for name, call in calls.findings.items() if call.is_present}
    boxes = tuple(replace(box, label=name) for name, call in called.items() for box in call.boxes)
    errors = tuple(": ".join(filter(None, mark[:2])) for mark in marked.marks if mark.measure in KINDS)
    return ModelsReading(model, tuple(called), boxes, errors, calls.steps)
