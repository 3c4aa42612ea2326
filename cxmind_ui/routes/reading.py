"""The reading room: opening a case, following its reading, and acting on it."""

import time
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, PlainTextResponse

from cxmind.accounts.store import get_preferences, is_blinded
from cxmind.accounts.users import Preferences, Role, User
from cxmind.cases.triage import open_flags
from cxmind.cases.worklist import Worklist, get_worklist, resume_case
from cxmind.imaging.limits import MAX_FILE_BYTES
from cxmind.models.serving import served_name
from cxmind.models.store.recordings import recorded_names
from cxmind.reasoning.questions import Question, QuestionKind, parse_question
from cxmind.reasoning.vocabulary import Vocabulary, load_vocabulary
from cxmind.review.acting import perform
from cxmind.review.acts import Act, Action, Reason
from cxmind.review.history import PastAct, history
from cxmind.review.learning import is_learning, learn, newest_version
from cxmind.review.opening import get_review, hang_prior, open_review
from cxmind.review.progress import change_preferences
from cxmind.review.report import report_html, report_text
from cxmind.review.store.reviews import visible_revision
from cxmind.worker.status import ModelStatus
from cxmind.workspace.workspace import MAX_ID
from cxmind_ui.changes import wait
from cxmind_ui.hosting.settings import AuthMode
from cxmind_ui.routes.common import PREFIX, SAVES_NOTHING, Call, Caller, Id, Route, upload_limit
from cxmind_ui.views import CaseView, ReviewView, case_view, review_view, status_view

_WATCH_SECONDS = 20  # under the idle time-outs of common proxies
_LOOK_SECONDS = 2  # another process may change the workspace without announcing it

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class Session:
    """What a page needs when it starts: its user, their preferences, and the server's lists and limits.

    `storage_key` encrypts the unsent acts that the browser stores, so that they are unreadable without this user's
    login.
    """

    user: User
    preferences: Preferences
    vocabulary: Vocabulary
    reasons: tuple[Reason, ...]
    resume: int | None
    auth_mode: AuthMode
    storage_key: str
    max_file_bytes: int
    max_zip_bytes: int
    recorded_models: list[str]


@dataclass(frozen=True)
class Opening:
    """The question with which to open a case.

    It is either a `question` that was asked before, or new `text` as it was typed. With neither, the case opens where
    the reader left off.
    """

    question: Question | None = None
    text: str | None = None
    kind: QuestionKind | None = None


@dataclass(frozen=True)
class Opened:
    case: CaseView
    review: ReviewView
    worklist: Worklist


@dataclass(frozen=True)
class News:
    """The answer to a page's long poll: the model's status, signs of change, and the review if it has changed.

    `urgent` counts the open flags, for those who may see them. `changes` rises when a list may have changed. `erasure`
    changes when a patient is erased or a film blacked out. `model_mark` is a hash of the fields before it, which the
    page sends back in its next poll.
    """

    model: ModelStatus
    notice: str
    urgent: int
    changes: int
    erasure: int | None
    model_mark: str
    review: ReviewView | None


@router.get("/session")
def session(call: Call) -> Session:
    workspace, user = call.workspace, call.user
    vocabulary = load_vocabulary(workspace.folder)
    preferences, auth_mode, limit = get_preferences(workspace, user), call.services.auth_mode, upload_limit(call)
    named = [] if is_blinded(workspace, user) else recorded_names(workspace)
    resume, key = resume_case(workspace, user), workspace.keyed_hash("outbox", str(user.id))
    return Session(
        user, preferences, vocabulary, (*Reason,), resume, auth_mode, key, min(MAX_FILE_BYTES, limit), limit, named
    )


@router.post("/preferences")
def preferences(call: Call, preferences: Preferences) -> Preferences:
    change_preferences(call.workspace, call.user, preferences)
    call.changed()
    return preferences


@router.get("/worklist")
def worklist(call: Call, around: Annotated[int | None, Query(ge=0, le=MAX_ID)] = None) -> Worklist:
    return get_worklist(call.workspace, call.user, around)


@router.post("/cases/{case_id}/open", tags=SAVES_NOTHING)
def open_case(call: Call, case_id: Id, opening: Opening) -> Opened:
    workspace, user = call.workspace, call.user
    question = opening.question if opening.text is None else parse_question(opening.text, opening.kind)
    review_id = open_review(workspace, user, case_id, question)
    call.changed(only_own=True)
    with workspace.snapshot():
        review = get_review(workspace, user, review_id)
        case = case_view(workspace, user, case_id, review.reading.context)
        return Opened(case, review_view(workspace, user, review), get_worklist(workspace, user, case_id))


@router.post("/reviews/{review_id}/acts")
def act(call: Call, review_id: Id, act: Act) -> ReviewView:
    perform(call.workspace, call.user, review_id, act)
    if act.action in (Action.SIGN, Action.REOPEN):
        learn(call.workspace)
    call.changed(only_own=True)
    return _view(call, review_id)


@router.post("/reviews/{review_id}/priors/{image_id}")
def choose_prior(call: Call, review_id: Id, image_id: Id) -> None:
    hang_prior(call.workspace, call.user, review_id, image_id)
    call.changed(only_own=True)


@router.get("/news")
async def news(
    call: Call, review: Annotated[int, Query(ge=0, le=MAX_ID)] = 0, revision: int = -1, model: str = ""
) -> News:
    """Long-poll: answer once the review or the status differs from what the page has, or after a time-out.

    `revision` is the page's revision of the review, and `model` is the `model_mark` of its last answer.
    """
    deadline = time.monotonic() + _WATCH_SECONDS
    if call.services.auth_mode is AuthMode.DEMO:  # a restarted worker has to be told of the visitor again
        call.services.model.wake(call.workspace)
    while True:
        ticket = call.services.changes.ticket(call.user.id)
        found = await run_in_threadpool(_news, call, review, revision)
        if found.review or found.model_mark != model or time.monotonic() > deadline:
            return found
        await wait(ticket, _LOOK_SECONDS)


@router.post("/model/retry", tags=SAVES_NOTHING)
def retry_model(call: Call) -> None:
    call.services.model.retry()


@router.get("/reviews/{review_id}/history")
def past_acts(call: Call, review_id: Id) -> list[PastAct]:
    return history(call.workspace, get_review(call.workspace, call.user, review_id))


@router.get("/reviews/{review_id}/report.txt")
def text_report(call: Call, review_id: Id, with_notes: bool = False) -> Response:
    review = get_review(call.workspace, call.user, review_id)
    return PlainTextResponse(report_text(call.workspace, call.user, review, with_notes=with_notes))


@router.get("/reviews/{review_id}/report.html")
def page_report(call: Call, review_id: Id, with_notes: bool = False) -> Response:
    review = get_review(call.workspace, call.user, review_id)
    part = "" if review.question == Question() else f"-{review.question.kind}-{review_id}"
    disposition = f'attachment; filename="case-{review.case_id:04}{part}.html"'
    return HTMLResponse(
        report_html(call.workspace, call.user, review, with_notes=with_notes),
        headers={"Content-Disposition": disposition},
    )


def _news(call: Caller, review: int, revision: int) -> News:
    workspace, user = call.workspace, call.user
    urgent = len(open_flags(workspace, user)) if user.role.covers(Role.COORDINATOR) else 0
    status = replace(call.services.model.status, is_learning=is_learning(workspace))
    if status.is_learning and status.name == served_name(workspace):
        status = replace(status, name=newest_version(workspace))
    around = (
        status_view(workspace, user, status),
        call.services.notice,
        urgent,
        workspace.count_changes(),
        workspace.last_erasure(),
    )
    is_new = review and visible_revision(workspace, user, review) != revision
    return News(*around, str(hash(around)), _view(call, review) if is_new else None)


def _view(call: Caller, review_id: int) -> ReviewView:
    with call.workspace.snapshot():
        return review_view(call.workspace, call.user, get_review(call.workspace, call.user, review_id))
