"""The Team page: batches, the coordinators' queue, agreement, releases and the group's report."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi.responses import HTMLResponse

from cxmind.cases import triage
from cxmind.cases.burned_text import cases_with_covered_text
from cxmind.cases.records import Flag
from cxmind.cases.search import Disagreement, Filters, matching, search
from cxmind.exchange.pacs import stored_access
from cxmind.models.profiles import find_profile, load_profiles
from cxmind.review.progress import catch_up
from cxmind.team import batches, discussion
from cxmind.team.records import Batch, CaseComment, Rules, Skip
from cxmind.team.selecting import Selection, selected_diagnoses
from cxmind.team.store import reads_of
from cxmind.words import plural
from cxmind_ui.hosting.settings import AuthMode
from cxmind_ui.routes.cases import CaseLine, case_line
from cxmind_ui.routes.common import PREFIX, SAVES_NOTHING, Call, Caller, Coordinating, Id, Number, Route, zipped
from cxmind_ui.routes.errors import require_judged
from evaluation.documents import Table
from evaluation.errors.choosing import Choice, create_chosen_batch
from training.data import releases
from training.data.trainers import Format

_MOST_LISTED = 100

router = APIRouter(prefix=PREFIX, route_class=Route)
Selected = Annotated[Selection, Depends()]


@dataclass(frozen=True)
class Team:
    """All that the Team page shows.

    `unsettled` is the first page of the `unsettled_total` cases on which readers differ.
    """

    batches: list[Batch]
    flags: list[Flag]
    skips: list[Skip]
    threads: list[CaseComment]
    unsettled: list[CaseLine]
    unsettled_total: int
    releases: list[releases.Manifest]
    profiles: list[str]
    with_text: list[int]
    has_pacs: bool


@dataclass(frozen=True)
class Handout:
    """A request to hand cases to readers.

    It covers the `cases` or, without any, all that match the `filters`. A `choice` takes only some of them.
    """

    readers: tuple[Number, ...] = ()
    cases: tuple[Number, ...] = ()
    filters: Filters = Filters()
    share: bool = False
    name: str = ""
    rules: Rules = Rules()
    choice: Choice | None = None

    def case_ids(self, call: Caller) -> list[int]:
        return list(self.cases) or matching(call.workspace, call.user, self.filters)


@dataclass(frozen=True)
class Move:
    """A request to move cases from one reader to another.

    Without `to`, the cases are taken back. Without `cases`, it moves all that the reader has not signed.
    """

    reader: Number
    to: Number | None = None
    cases: tuple[Number, ...] | None = None


@dataclass(frozen=True)
class NewRelease:
    name: str
    selection: Selection = Selection()


@router.get("/team")
def team(call: Coordinating) -> Team:
    workspace, user = call.workspace, call.user
    catch_up(workspace)
    page = search(workspace, user, Filters(disagreement=Disagreement.UNSETTLED))
    queue = (
        triage.open_flags(workspace, user),
        batches.skipped(workspace, user),
        discussion.open_threads(workspace, user),
    )
    made, profiles = releases.all_releases(workspace, user), list(load_profiles(workspace.folder))
    return Team(
        batches.batches_for(workspace, user),
        *queue,
        list(map(case_line, page.matches)),
        page.total,
        made,
        profiles,
        cases_with_covered_text(workspace, user, _MOST_LISTED),
        stored_access(workspace) is not None,
    )


@router.get("/batches")
def own_batches(call: Call) -> list[Batch]:
    return batches.batches_for(call.workspace, call.user)


@router.post("/worklist/focus")
def focus(call: Call, filters: Filters) -> None:
    batches.choose_worklist(call.workspace, call.user, filters)
    call.changed(only_own=True)


@router.post("/handouts/count", tags=SAVES_NOTHING)
def count(call: Coordinating, handout: Handout) -> int:
    return len(handout.case_ids(call))


@router.post("/handouts")
def hand_out(call: Coordinating, handout: Handout) -> int:
    """Hand cases to readers, as a new batch if a name is given, and return the number of cases.

    Where there are no accounts, the cases go to the one user.
    """
    if call.services.auth_mode is AuthMode.LOCAL and not handout.readers:
        handout = replace(handout, readers=(call.user.id,))
    cases = handout.case_ids(call)
    if handout.choice:
        require_judged(call)
        made = handout.name, handout.rules, cases, handout.readers, handout.choice
        cases = list(
            {case for case, _ in reads_of(call.workspace, create_chosen_batch(call.workspace, call.user, *made)[0])}
        )
    elif handout.name:
        batches.create_batch(call.workspace, call.user, handout.name, handout.rules, cases, handout.readers)
    else:
        batches.hand_out(call.workspace, call.user, cases, handout.readers, share=handout.share)
    call.changed()
    return len(cases)


@router.post("/batches/{batch_id}/cases")
def add_cases(call: Coordinating, batch_id: Id, handout: Handout) -> int:
    batches.add_cases(call.workspace, call.user, batch_id, cases := handout.case_ids(call), handout.readers)
    call.changed()
    return len(cases)


@router.post("/batches/{batch_id}/rules")
def change_rules(call: Coordinating, batch_id: Id, rules: Rules) -> None:
    batches.change_rules(call.workspace, call.user, batch_id, rules)
    call.changed()


@router.post("/batches/{batch_id}/move")
def move(call: Coordinating, batch_id: Id, move: Move) -> int:
    moved = batches.move_cases(call.workspace, call.user, batch_id, move.reader, move.to, move.cases)
    call.changed()
    return moved


@router.post("/batches/{batch_id}/close")
def close(call: Coordinating, batch_id: Id) -> None:
    batches.close_batch(call.workspace, call.user, batch_id)
    call.changed()


@router.post("/cases/{case_id}/skip")
def clear_skip(call: Coordinating, case_id: Id, move: Move) -> None:
    batches.clear_skip(call.workspace, call.user, case_id, move.reader, move.to)
    call.changed()


@router.post("/flags/{flag_id}/close")
def close_flag(call: Coordinating, flag_id: Id) -> None:
    triage.close_flag(call.workspace, call.user, flag_id)
    call.changed()


# The statistics are imported on first use, so that the app starts without SciPy.


@router.get("/team/agreement")
def agreement(call: Coordinating, selection: Selected) -> Table:
    from evaluation.team.agreement import agreement_table

    return agreement_table(selected_diagnoses(call.workspace, call.user, selection))


@router.get("/team/report")
def report(call: Coordinating, selection: Selected) -> Response:
    from evaluation.team.report import team_document

    return HTMLResponse(team_document(call.workspace, call.user, selection).html())


@router.get("/team/bundle")
def bundle(call: Coordinating, selection: Selected) -> Response:
    from evaluation.team.report import team_document

    return Response(team_document(call.workspace, call.user, selection).bundle(), media_type="application/zip")


@router.post("/releases")
def release(call: Coordinating, new: NewRelease) -> str:
    made = releases.create_release(call.workspace, call.user, new.name, new.selection)
    call.changed()
    return f"Released {plural(made.examples, 'example')}. {made.left_out}"


@router.get("/releases/{name}")
def download_release(
    call: Coordinating, name: str, format: Format = Format.TRACES, profile: str = "smolvlm", with_notes: bool = False
) -> Response:
    """Download a release as a zip, in a trainer's format and a model family's shape."""
    family = find_profile(load_profiles(call.workspace.folder), profile, "", None)
    return zipped(
        call.workspace,
        lambda folder: releases.write_release(
            call.workspace, call.user, name, folder, format, family, with_notes=with_notes
        ),
    )
