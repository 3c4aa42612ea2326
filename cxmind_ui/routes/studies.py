"""A coordinator's side of a study: designing it, running it, and its results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from cxmind.accounts.access import require_administrator
from cxmind.accounts.users import User
from cxmind.cases.search import Filters
from cxmind.cases.store.cases import load_case
from cxmind.errors import InvalidInput, NotFound
from cxmind.jobs.records import Job
from cxmind.serial import from_plain
from cxmind.studies import drafting, exchange, generating, running
from cxmind.studies import store as study_store
from cxmind.studies.design import Design, Measure, edited
from cxmind.studies.outputs import import_outputs
from cxmind.studies.rating import preview
from cxmind.studies.readiness import Readiness, readiness
from cxmind.studies.records import CentreRatings, LogEntry, ReaderProgress, Study, StudyState
from cxmind.studies.rubrics import Rubric, load_rubrics
from cxmind.studies.washout import washouts
from cxmind.workspace.workspace import MAX_ID, Workspace
from cxmind_ui.routes.common import (
    PREFIX,
    SAVES_NOTHING,
    Coordinating,
    File,
    Id,
    Number,
    Route,
    models_at_hand,
)
from cxmind_ui.routes.rating import ItemView, item_view
from evaluation.documents import Results
from evaluation.estimates import Size

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class StudyLine:
    id: int
    title: str
    state: StudyState


@dataclass(frozen=True)
class Studies:
    studies: list[StudyLine]
    rubrics: dict[str, Rubric]
    models: list[str]


@dataclass(frozen=True)
class StudyCaseLine:
    id: int
    number: str
    label: str
    is_practice: bool


@dataclass(frozen=True)
class ReturnLine:
    site: str
    centres: list[str]
    readers: int
    made_at: str


@dataclass(frozen=True)
class StudyView:
    """A study as its coordinator sees it, with nothing of the ratings but how many there are.

    `outputs` maps each arm's key to its number of outputs. `waiting_until` maps the user id of each reader who is in a
    washout period to the time when it ends.
    """

    study: Study
    design_hash: str
    job: Job | None
    cases: list[StudyCaseLine]
    outputs: dict[str, int]
    progress: list[ReaderProgress]
    readiness: Readiness | None
    returns: list[ReturnLine]
    log: list[LogEntry]
    waiting_until: dict[int, str]


@dataclass(frozen=True)
class Title:
    title: str


@dataclass(frozen=True)
class DesignEdit:
    """An edit to some fields of a study's design: the values that the editor saw, and the new ones."""

    seen: dict[str, Any]
    wanted: dict[str, Any]


@dataclass(frozen=True)
class Practice:
    is_practice: bool


@dataclass(frozen=True)
class Draw:
    filters: Filters = Filters()
    count: Number | None = None
    is_practice: bool = False


@dataclass(frozen=True)
class Chosen:
    ids: list[Number]


@dataclass(frozen=True)
class Newcomer:
    user: Number
    replaces: Number | None = None


@dataclass(frozen=True)
class Withdrawal:
    user: Number
    keep_ratings: bool


@dataclass(frozen=True)
class Sizing:
    """A request for the numbers of readers and cases that a study needs.

    `figures` has the fields of an `Aim` and, without a pilot study, those of the `Assumptions` too.
    """

    figures: dict[str, float]
    pilot: Number | None = None
    measure: Measure = Measure.AUC


@dataclass(frozen=True)
class ArmImport:
    """The result of importing an arm's outputs. `skipped` are the rows whose case is not in the study."""

    stored: int
    skipped: list[int]


@dataclass(frozen=True)
class Sending:
    with_comments: bool = False


@router.get("/studies")
def studies(call: Coordinating) -> Studies:
    lines = [
        StudyLine(one.id, one.design.title, one.state) for one in study_store.all_studies(call.workspace, call.user)
    ]
    return Studies(lines, load_rubrics(call.workspace.folder), models_at_hand(call))


@router.post("/studies")
def create(call: Coordinating, title: Title) -> int:
    return drafting.create_study(call.workspace, call.user, drafting.new_design(call.workspace, title.title))


@router.post("/protocols/files")
def join(call: Coordinating, file: File) -> int:
    return exchange.join_study(call.workspace, call.user, file)


@router.get("/studies/{study_id}")
def study(call: Coordinating, study_id: Id) -> StudyView:
    workspace = call.workspace
    with workspace.snapshot():
        found = study_store.get_study(workspace, call.user, study_id)
        cases = (
            (load_case(workspace, one.case_id), one.is_practice) for one in study_store.cases_of(workspace, study_id)
        )
        returns = [
            ReturnLine(
                one.site[:4],
                sorted({o.centre for o in one.observations}),
                len({o.reader for o in one.observations}),
                one.made_at,
            )
            for one in study_store.returns_of(workspace, study_id)
        ]
        return StudyView(
            found,
            found.design.hash,
            generating.generating_job(workspace, study_id),
            [StudyCaseLine(case.id, case.number, case.label, is_practice) for case, is_practice in cases],
            study_store.count_outputs(workspace, study_id),
            study_store.progress_of(workspace, study_id),
            readiness(workspace, found) if found.state is StudyState.DRAFT else None,
            returns,
            study_store.log_of(workspace, study_id),
            washouts(workspace, found),
        )


@router.post("/studies/{study_id}/design")
def set_design(call: Coordinating, study_id: Id, design: Design, confirmed: bool = True) -> None:
    before = study_store.get_study(call.workspace, call.user, study_id).design
    added = {arm.model for arm in design.arms} - {"", *(arm.model for arm in before.arms), *models_at_hand(call)}
    if added:  # it would be downloaded, or read from the server's disk
        require_administrator(call.user, f"bring in the model “{added.pop()}”. Choose one from the list")
    drafting.set_design(call.workspace, call.user, study_id, design, confirmed=confirmed)


@router.post("/studies/{study_id}/design/edit")
def edit_design(call: Coordinating, study_id: Id, edit: DesignEdit, confirmed: bool = False) -> None:
    with call.workspace.writing():
        design = study_store.get_study(call.workspace, call.user, study_id).design
        set_design(call, study_id, edited(design, edit.seen, edit.wanted), confirmed)


@router.post("/studies/{study_id}/cases")
def add_cases(call: Coordinating, study_id: Id, draw: Draw) -> int:
    cases = drafting.draw_cases(call.workspace, call.user, study_id, draw.filters, draw.count)
    drafting.add_cases(call.workspace, call.user, study_id, cases, is_practice=draw.is_practice)
    return len(cases)


@router.post("/studies/{study_id}/cases/remove")
def remove_cases(call: Coordinating, study_id: Id, chosen: Chosen, confirmed: bool = True) -> None:
    drafting.remove_cases(call.workspace, call.user, study_id, chosen.ids, confirmed=confirmed)


@router.post("/studies/{study_id}/cases/{case_id}/practice")
def set_practice(call: Coordinating, study_id: Id, case_id: Id, practice: Practice) -> None:
    drafting.add_cases(call.workspace, call.user, study_id, [case_id], is_practice=practice.is_practice)


@router.post("/studies/{study_id}/readers")
def set_readers(call: Coordinating, study_id: Id, chosen: Chosen) -> None:
    drafting.set_readers(call.workspace, call.user, study_id, chosen.ids)


@router.post("/studies/{study_id}/readers/add")
def add_reader(call: Coordinating, study_id: Id, newcomer: Newcomer) -> None:
    running.add_reader(call.workspace, call.user, study_id, newcomer.user, newcomer.replaces)


@router.post("/studies/{study_id}/readers/withdraw")
def withdraw(call: Coordinating, study_id: Id, withdrawal: Withdrawal) -> None:
    running.withdraw(call.workspace, call.user, study_id, withdrawal.user, keep_ratings=withdrawal.keep_ratings)


@router.post("/studies/{study_id}/outputs/files")
def outputs(call: Coordinating, study_id: Id, arm: str, file: File) -> ArmImport:
    return ArmImport(*import_outputs(call.workspace, call.user, study_id, arm, file))


@router.get("/studies/{study_id}/preview")
def preview_item(
    call: Coordinating, study_id: Id, position: Annotated[int, Query(ge=1, le=MAX_ID)] = 1, revealed: bool = False
) -> ItemView:
    return item_view(call.workspace, preview(call.workspace, call.user, study_id, position, is_revealed=revealed))


@router.post("/studies/{study_id}/steps/{step}")
def take_step(
    call: Coordinating,
    study_id: Id,
    step: Literal["generate", "cancel", "delete", "launch", "close", "reopen", "unblind"],
) -> None:
    if step == "generate" and call.services.hosting.is_zero_gpu:
        raise InvalidInput("ZeroGPU has no time for a batch. Generate the outputs on another machine, and import them.")
    steps: dict[str, Callable[[Workspace, User, int], object]] = {
        "generate": partial(generating.start_generating, options=call.services.model.options),
        "cancel": generating.cancel_generating,
        "delete": drafting.delete_draft,
    }
    (steps.get(step) or getattr(running, step))(call.workspace, call.user, study_id)
    call.changed()


@router.get("/studies/{study_id}/protocol")
def protocol(call: Coordinating, study_id: Id) -> dict[str, Any]:
    return exchange.protocol_of(call.workspace, call.user, study_id)


@router.post("/studies/{study_id}/return")
def make_return(call: Coordinating, study_id: Id, sending: Sending) -> CentreRatings:
    return exchange.make_return(call.workspace, call.user, study_id, with_comments=sending.with_comments)


@router.post("/studies/{study_id}/returns/files")
def merge(call: Coordinating, study_id: Id, file: File) -> str:
    return exchange.merge_return(call.workspace, call.user, study_id, file)


# The statistics and matplotlib are imported on first use, so that the app starts without them.


@router.get("/studies/{study_id}/results")
def results(call: Coordinating, study_id: Id) -> Results:
    from evaluation.studies import export

    return export.results(call.workspace, *export.analyse(call.workspace, call.user, study_id))


@router.post("/sizes", tags=SAVES_NOTHING)
def size(call: Coordinating, sizing: Sizing) -> list[Size]:
    from evaluation.mrmc.sizing import Aim, Assumptions, sizes
    from evaluation.studies.export import pilot_components

    aim = from_plain(Aim, {**sizing.figures, "measure": sizing.measure})
    if sizing.pilot:
        return sizes(pilot_components(call.workspace, call.user, sizing.pilot, aim.measure), aim)
    return sizes(from_plain(Assumptions, sizing.figures).components(aim.measure), aim)


@router.get("/studies/{study_id}/figures/{name}")
def figure(call: Coordinating, study_id: Id, name: str) -> Response:
    from evaluation.studies import export, figures

    _, analysis = export.analyse(call.workspace, call.user, study_id)
    if name not in figures.figures_of(analysis):
        raise NotFound(f"There is no figure “{name}”.")
    policy = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
    return Response(figures.draw(analysis, name).svg, media_type="image/svg+xml", headers=policy)


@router.get("/studies/{study_id}/export")
def download(call: Coordinating, study_id: Id) -> Response:
    from evaluation.studies.export import export

    return Response(export(call.workspace, call.user, study_id), media_type="application/zip")
