"""Carrying out a reader's act: once, whole, and on disk before it is acknowledged."""

from cxmind.accounts.users import User
from cxmind.cases.store.worklist import is_revealed, reveal
from cxmind.errors import Conflict, InvalidInput
from cxmind.models.serving import served_name
from cxmind.reasoning.findings import load_vocabulary
from cxmind.reasoning.steps import Step, StepKind
from cxmind.review import store
from cxmind.review.acts import Act, Action, Decision
from cxmind.review.opening import get_review, read_again, refresh
from cxmind.review.progress import update_progress
from cxmind.review.state import ReadingStatus, Review, ReviewStatus, Trace
from cxmind.review.steering import decide
from cxmind.workspace.workspace import Workspace

_NEW_STATUS = {Action.SIGN: ReviewStatus.SIGNED, Action.SKIP: ReviewStatus.SKIPPED, Action.REOPEN: ReviewStatus.OPEN}


def perform(workspace: Workspace, user: User, review_id: int, act: Act) -> None:
    """Does the act, unless its key shows that it has been done."""
    with workspace.writing():
        review = get_review(workspace, user, review_id)
        if earlier := store.act_under(workspace, act.key):
            if earlier != (review_id, act):
                raise Conflict("This act's key has been used for a different act.")
            return
        if store.is_checkpoint(workspace, act.key):
            raise Conflict("This act's key is already the id of a checkpoint.")
        _check_allowed(workspace, review, act)
        store.record(workspace, review, act, _carry_out(workspace, user, review, act))
        if act.action in (Action.UNDO, Action.RESUME, Action.REOPEN):
            refresh(workspace, store.load_review(workspace, review_id))
        update_progress(workspace, user, review.case_id)


def _check_allowed(workspace: Workspace, review: Review, act: Act) -> None:
    if review.status is ReviewStatus.OPEN and act.action is Action.REOPEN:
        raise Conflict("This review is already open.")
    if review.status is not ReviewStatus.OPEN and act.action is not Action.REOPEN:
        raise Conflict(f"This review is {review.status}. Reopen it to change it.")
    revealed = is_revealed(workspace, review.user_id, review.case_id)
    if revealed and act.action is Action.FIRST_READ:
        raise Conflict("The model's reading of this case has already been shown, so this is not a first read.")
    if not revealed and act.action not in (Action.FIRST_READ, Action.SKIP, Action.REOPEN):
        raise Conflict("Commit your own read first.")


def _carry_out(workspace: Workspace, user: User, review: Review, act: Act) -> tuple[Decision, ...]:
    reading = review.reading
    match act.action:
        case Action.SIGN | Action.SKIP | Action.REOPEN:
            store.set_status(workspace, review.id, _NEW_STATUS[act.action])
        case Action.STOP | Action.RESUME:
            if reading.trace.pending:
                status = ReadingStatus.STOPPED if act.action is Action.STOP else ReadingStatus.ACTIVE
                store.set_reading_status(workspace, reading.id, status)
        case Action.READ_AGAIN:
            read_again(workspace, review)
        case Action.FIRST_READ:
            if not (act.findings or act.nothing_else or act.note.strip()):
                raise InvalidInput("Add your findings, or say that there are none.")
            reveal(workspace, user, review.case_id)
            return _carry_over(workspace, review, act)
        case Action.UNDO:
            if not review.standing:
                raise Conflict("There is nothing to undo.")
            last = review.standing[-1]
            if last.result_id:
                store.show_reading(workspace, review.id, last.reading_id)
            return (Decision(act.key, Action.UNDO, reading.id, last.checkpoint_id, undoes=last.key),)
        case _:
            return _decide(workspace, review, act)
    return ()


def _decide(workspace: Workspace, review: Review, act: Act) -> tuple[Decision, ...]:
    outcome, reading = decide(review, act, load_vocabulary(workspace.folder)), review.reading
    if outcome.kept is not None:
        trace, branch = Trace(review.question, outcome.kept), outcome.decisions[0].checkpoint_id or act.key
        store.start_reading(workspace, review.id, served_name(workspace), reading.context, trace, reading, branch)
    return outcome.decisions


def _carry_over(workspace: Workspace, review: Review, first_read: Act) -> tuple[Decision, ...]:
    """Adds each finding of a first read that the model does not test. Where it does, the reader sees its view."""
    vocabulary = load_vocabulary(workspace.folder)
    decisions: tuple[Decision, ...] = ()
    for index, edit in enumerate(first_read.findings):
        assert edit.finding is not None  # checked by Act
        review = store.load_review(workspace, review.id)
        if Step(StepKind.FINDING, vocabulary.understood(edit.finding).name) not in review.reading.trace.steps:
            decisions += _decide(workspace, review, Act(f"{first_read.key[:56]}-{index}", Action.ADD, edit=edit))
    return decisions
