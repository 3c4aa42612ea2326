"""Carrying out a reader's act: at most once, atomically, and on disk before it is acknowledged."""

from dataclasses import replace

from cxmind.accounts.users import User
from cxmind.cases.store.worklist import answer_returns, is_revealed, reveal
from cxmind.errors import Conflict, InvalidInput
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.acts import Act, Action, Decision
from cxmind.review.first_read import carry_over
from cxmind.review.opening import apply_decision, ensure_review, get_review, read_again, refresh
from cxmind.review.progress import update_progress
from cxmind.review.state import ReadingStatus, Review, ReviewStatus
from cxmind.review.steering import decide
from cxmind.review.store import reviews as store
from cxmind.review.votes import opinion_of
from cxmind.words import in_series
from cxmind.workspace.workspace import Workspace

_NEW_STATUS = {Action.SIGN: ReviewStatus.SIGNED, Action.SKIP: ReviewStatus.SKIPPED, Action.REOPEN: ReviewStatus.OPEN}
_DECIDING_NOTHING = (Action.RESUME, Action.READ_AGAIN, Action.SKIP, Action.REOPEN)


def perform(workspace: Workspace, user: User, review_id: int, act: Act) -> None:
    """Carry out and record a reader's act on a review, unless an act with its key is already recorded.

    A first read that is sent to the live model's review of another question goes to the case's diagnosis instead.
    """
    with workspace.writing():
        review = get_review(workspace, user, review_id)
        # A first read is about the whole film. A recorded model may have no diagnosis to set it against.
        if act.action is Action.FIRST_READ and review.question != Question() and not review.model:
            store.touch(workspace, review_id)
            review = store.load_review(
                workspace, review_id := ensure_review(workspace, user, review.case_id, Question())
            )
        if earlier := store.act_under(workspace, act.key):
            if earlier != (review_id, act):
                raise Conflict("This act's key has been used for a different act.")
            return
        if store.is_checkpoint(workspace, act.key):
            raise Conflict("This act's key is already the id of a checkpoint.")
        _check_allowed(workspace, review, act)
        if review.owes_first_read and not (act.action in _DECIDING_NOTHING or _is_measuring(review, act)):
            carry_over(workspace, review_id)  # the reader will not wait
            review = store.load_review(workspace, review_id)
        store.record(workspace, review, act, _carry_out(workspace, user, review, act))
        if act.action is Action.FIRST_READ and review.reading.status is ReadingStatus.DONE:
            carry_over(workspace, review_id)
        if act.action in (Action.UNDO, Action.RESUME, Action.REOPEN):
            refresh(workspace, store.load_review(workspace, review_id))
        update_progress(workspace, user, review.case_id, is_signing=act.action in _NEW_STATUS)


def _check_allowed(workspace: Workspace, review: Review, act: Act) -> None:
    if review.status is ReviewStatus.OPEN and act.action is Action.REOPEN:
        raise Conflict("This review is already open.")
    if review.status is not ReviewStatus.OPEN and act.action is not Action.REOPEN:
        raise Conflict(f"This review is {review.status}. Reopen it to change it.")
    revealed = is_revealed(workspace, review.user_id, review.case_id)
    if revealed and act.action is Action.FIRST_READ:
        raise Conflict("The model's reading of this case has already been shown, so this is not a first read.")
    if not (revealed or act.action in (Action.FIRST_READ, Action.SKIP, Action.REOPEN) or _is_measuring(review, act)):
        raise Conflict("Commit your own read first.")
    if any(line.image >= len(review.reading.context.images) for line in act.measurements):
        raise InvalidInput("A measurement is on an image that this reading does not have.")


def _is_measuring(review: Review, act: Act) -> bool:
    """Whether the act makes a measurement, or undoes one."""
    is_last = bool(review.measuring) and review.undoable[-1] == review.measuring[-1].key
    return act.action is Action.MEASURE or (act.action is Action.UNDO and is_last)


def _check_carriable(workspace: Workspace, review: Review, first_read: Act) -> None:
    """Refuse a first read whose findings could not be added to the model's reading.

    This is checked now, since the findings may be added only when the model finishes, and an error would then reach
    nobody.
    """
    for edit in first_read.findings:
        decide(review, Act(first_read.key, Action.ADD, edit=edit), load_vocabulary(workspace.folder))


def _check_answered(workspace: Workspace, review: Review, signing: Act) -> None:
    opinion = replace(opinion_of(review), nothing_else=signing.nothing_else)
    required = (
        store.required_findings(workspace, review.user_id, review.case_id) if review.question == Question() else []
    )
    if unanswered := [name for name in required if opinion.verdict(name) is None]:
        raise InvalidInput(
            f"This batch asks for a verdict on {in_series(unanswered)}. Decide or add it, or tick “Nothing else”."
        )


def _carry_out(workspace: Workspace, user: User, review: Review, act: Act) -> tuple[Decision, ...]:
    reading = review.reading
    match act.action:
        case Action.SIGN:
            _check_answered(workspace, review, act)
            store.set_status(workspace, review.id, ReviewStatus.SIGNED)
            answer_returns(workspace, user, review.case_id)
        case Action.MEASURE:
            pass  # the act itself is the record
        case Action.SKIP | Action.REOPEN:
            store.set_status(workspace, review.id, _NEW_STATUS[act.action])
        case Action.STOP | Action.RESUME:
            if reading.trace.pending and not review.model:
                status = ReadingStatus.STOPPED if act.action is Action.STOP else ReadingStatus.ACTIVE
                store.set_reading_status(workspace, reading.id, status)
        case Action.READ_AGAIN:
            read_again(workspace, review)
        case Action.FIRST_READ:
            if not (act.findings or act.nothing_else or act.note.strip()):
                raise InvalidInput("Add your findings, or say that there are none.")
            _check_carriable(workspace, review, act)
            reveal(workspace, user, review.case_id)
        case Action.UNDO:
            if not review.undoable:
                raise Conflict("There is nothing to undo.")
            if _is_measuring(review, act):
                return ()
            last = review.standing[-1]
            if last.result_id:
                store.show_reading(workspace, review.id, last.reading_id)
            return (Decision(act.key, Action.UNDO, reading.id, last.checkpoint_id, undoes=last.key),)
        case _:
            return apply_decision(workspace, review, act)
    return ()
