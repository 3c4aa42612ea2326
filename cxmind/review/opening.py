"""Opening a case: finding or starting the reader's review, and keeping its reading up to date."""

from collections.abc import Sequence
from dataclasses import replace

from cxmind.accounts.access import require_case
from cxmind.accounts.store import get_preferences, get_user, update_user
from cxmind.accounts.users import User
from cxmind.cases.hanging import case_context, shown_prior
from cxmind.cases.store.cases import case_as_seen_by, earlier_studies
from cxmind.cases.store.index import reindex
from cxmind.cases.store.worklist import assign, reveal
from cxmind.errors import Conflict, Forbidden, InvalidInput, NotFound
from cxmind.models.recorded import Recorded
from cxmind.models.serving import served_name
from cxmind.models.store.recordings import questions_answered
from cxmind.reasoning.context import Context
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.acts import Act, Decision
from cxmind.review.choosing import model_for, named_model
from cxmind.review.entries import Entry
from cxmind.review.learning import exists, is_writable, newest_version, parent_name, would_differ
from cxmind.review.recorded import is_replaced, start_recorded
from cxmind.review.state import ReadingStatus, Review, ReviewStatus, Trace
from cxmind.review.steering import decide, decided_entries
from cxmind.review.store import reviews as store
from cxmind.workspace.workspace import Workspace


def open_review(workspace: Workspace, user: User, case_id: int, question: Question | None = None) -> int:
    """Find or start the user's review of a case, make it their current review, and return its id.

    The model serves current reviews first. The case joins the user's worklist, and the model's reading is revealed
    unless they are to make a first read.

    Without a question, the review is the one that the reader was working on, or else the diagnosis, or that of the
    question which a recorded model was asked.
    """
    with workspace.writing(durable=False):
        require_case(workspace, user, case_id)
        assign(workspace, user, case_id)
        reindex(workspace, case_id)
        review_id = ensure_review(workspace, user, case_id, *_to_open(workspace, user, case_id, question))
        update_user(workspace, user.id, current_review=review_id)
        store.mark_opened(workspace, review_id)
        if not (get_preferences(workspace, user).read_first or store.must_read_first(workspace, user, case_id)):
            reveal(workspace, user, case_id)
        store.touch(workspace, review_id)
        return review_id


def ensure_review(workspace: Workspace, user: User, case_id: int, question: Question, model: str = "") -> int:
    if question.kind is QuestionKind.LOCATE:
        question = replace(question, text=load_vocabulary(workspace.folder).canonical(question.text))
    if review_id := store.find_review(workspace, user, case_id, question, model):
        refresh(workspace, store.load_review(workspace, review_id))
        return review_id
    context = case_context(workspace, case_as_seen_by(workspace, user.id, case_id))
    if question.kind is QuestionKind.COMPARE and not any(image.prior for image in context.images):
        raise InvalidInput("This patient has no earlier study to compare with. Import one, with the same patient ID.")
    review_id = store.insert_review(workspace, user, case_id, question, model)
    if model:
        if not named_model(workspace, user, case_id) and store.blind_versions(workspace, user.id, case_id):
            store.pin_version(workspace, case_id, model)
        start_recorded(workspace, review_id, model, context, Trace(question, ()))
    else:
        store.start_reading(workspace, review_id, version_for(workspace, case_id), context, Trace(question, ()))
    return review_id


def refresh(workspace: Workspace, review: Review) -> None:
    """Restart an open review's reading if the case or the served model has changed.

    A finished reading that has been worked on is kept when only the model has changed. A version learnt at signing
    never replaces a reading that has been on screen. It replaces one that was made ahead of the reader only if it would
    call other findings, or a blind batch has pinned it.
    """
    if review.status is not ReviewStatus.OPEN:
        return
    if review.model:
        _refresh_recorded(workspace, review)
        return
    reading, wanted = review.reading, version_for(workspace, review.case_id)
    context = case_context(workspace, case_as_seen_by(workspace, review.user_id, review.case_id), reading.context)
    if is_writable(workspace, reading.model_version):
        is_outdated = not review.opened_at and _is_improved_on(workspace, review, wanted)
    else:
        is_outdated = reading.model_version != wanted
    if context != reading.context or (is_outdated and not review.standing):
        read_again(workspace, review)
    elif is_outdated and reading.status is ReadingStatus.ACTIVE:
        store.start_reading(workspace, review.id, wanted, context, reading.trace, reading)
    elif reading.status is ReadingStatus.ACTIVE and served_name(workspace) and not is_writable(workspace, wanted):
        cause = "This case's blind batch is read with a model that is not being served. Tell your coordinator."
        store.set_reading_status(workspace, reading.id, ReadingStatus.FAILED, cause)
        store.touch(workspace, review.id)


def _refresh_recorded(workspace: Workspace, review: Review) -> None:
    """Restart a recorded model's reading if the case or the model's output has changed.

    An output may have been imported since, or have been replaced before the reader did anything with it.
    """
    reading = review.reading
    context = case_context(workspace, case_as_seen_by(workspace, review.user_id, review.case_id), reading.context)
    is_whole = reading.status is ReadingStatus.DONE
    is_new = not is_whole and questions_answered(workspace, review.model, review.case_id)
    if context != reading.context or is_new or (is_whole and not review.history and is_replaced(workspace, review)):
        read_again(workspace, review)


def version_for(workspace: Workspace, case_id: int) -> str:
    """Return the name of the model version that should read the case: the newest, unless a batch pins one.

    A blind batch that has no version yet is pinned to the newest, so that all its readers meet the version that was
    served when the first of them began.
    """
    newest = newest_version(workspace)
    pinned = store.pin_version(workspace, case_id, newest) if newest else None
    return newest if pinned is None else pinned if exists(workspace, pinned) else parent_name(pinned)


def _is_improved_on(workspace: Workspace, review: Review, wanted: str) -> bool:
    old = review.reading.model_version
    is_pinned = store.pin_version(workspace, review.case_id, wanted) is not None
    return old != wanted and (is_pinned or would_differ(workspace, review.case_id, old, wanted))


def read_again(workspace: Workspace, review: Review) -> None:
    """Restart the reading on the case as it now is, keeping every checkpoint that the reader has decided."""
    earlier = review.reading.context if review.has_marks else None
    context = case_context(workspace, case_as_seen_by(workspace, review.user_id, review.case_id), earlier)
    _start_over(workspace, review, context)


def _start_over(workspace: Workspace, review: Review, context: Context) -> None:
    parent = review.reading if review.standing else None
    if review.model:
        kept = tuple(review.entries.values()) if parent else ()
        start_recorded(workspace, review.id, review.model, context, Trace(review.question, kept), parent)
    else:
        trace = Trace(review.question, decided_entries(review))
        store.start_reading(workspace, review.id, version_for(workspace, review.case_id), context, trace, parent)


def continue_from(workspace: Workspace, review_id: int, entries: Sequence[Entry]) -> None:
    """Start a new reading of the review from checkpoints written elsewhere, for the model to continue."""
    with workspace.writing(durable=False):
        review = store.load_review(workspace, review_id)
        reading, trace = review.reading, Trace(review.question, tuple(entries))
        if stray := next((one.step for one in entries if one.step not in trace.steps), None):
            raise InvalidInput(f"This question has no step “{f'{stray.kind} {stray.subject}'.strip()}”.")
        store.start_reading(workspace, review_id, reading.model_version, reading.context, trace)


def hang_prior(workspace: Workspace, user: User, review_id: int, image_id: int) -> None:
    """Show an earlier film of the patient as the review's prior, and restart the reading with it.

    Once the reader has decided or measured anything, the film is added to the images and replaces none, since boxes
    refer to images by index.
    """
    with workspace.writing():
        review = get_review(workspace, user, review_id)
        if review.status is not ReviewStatus.OPEN:
            raise Conflict(f"This review is {review.status}. Reopen it to change its prior.")
        case, old = case_as_seen_by(workspace, review.user_id, review.case_id), review.reading.context
        chosen = next(
            (shown_prior(one) for one in earlier_studies(workspace, case.id) if one.image.id == image_id), None
        )
        if chosen is None:
            raise NotFound("That is not an earlier film of this patient.")
        kept = old.images if review.has_marks else tuple(image for image in old.images if not image.prior)[:2]
        if (context := case_context(workspace, case, replace(old, images=(*kept, chosen)))) != old:
            _start_over(workspace, review, context)


def apply_decision(workspace: Workspace, review: Review, act: Act) -> tuple[Decision, ...]:
    """Return the decisions that an act makes and, if it changes a checkpoint, start a reading from the change.

    The new reading is a child of the one on screen, and takes its place. The caller records the decisions.
    """
    outcome, reading = decide(review, act, load_vocabulary(workspace.folder)), review.reading
    if outcome.kept is not None:
        trace, branch = Trace(review.question, outcome.kept), outcome.decisions[0].checkpoint_id or act.key
        if review.model:
            start_recorded(workspace, review.id, review.model, reading.context, trace, reading, branch)
        else:
            own = reading.model_version
            version = own if is_writable(workspace, own) else version_for(workspace, review.case_id)
            store.start_reading(workspace, review.id, version, reading.context, trace, reading, branch)
    return outcome.decisions


def get_review(workspace: Workspace, user: User, review_id: int) -> Review:
    review = store.load_review(workspace, review_id)
    if review.user_id != user.id:
        raise Forbidden("This is another reader's review.")
    require_case(workspace, user, review.case_id)
    return review


def is_paused(workspace: Workspace, review: Review) -> bool:
    """Return whether the model must wait, because the reader pauses at each checkpoint and one is undecided."""
    user = get_user(workspace, review.user_id)
    return get_preferences(workspace, user).pause_at_each and bool(review.undecided) and not review.owes_first_read


def _to_open(workspace: Workspace, user: User, case_id: int, question: Question | None) -> tuple[Question, str]:
    """Return the question and the model of the review to open.

    A review that the reader has worked on is resumed whatever its model, unless their batch or worklist names a model.
    """
    current, model = store.current_review(workspace, user), model_for(workspace, user, case_id)
    is_named = named_model(workspace, user, case_id) is not None
    own = [
        one
        for one in store.reviews_of_case(workspace, case_id, user)
        if one.model == model or (one.history and not is_named)
    ]
    if question:
        on_screen = next((one.model for one in own if one.id == current), model)
        if on_screen and not store.find_review(workspace, user, case_id, question, on_screen):
            Recorded(workspace, on_screen).find(
                case_context(workspace, case_as_seen_by(workspace, user.id, case_id)), question
            )
        return question, on_screen
    answered = questions_answered(workspace, model, case_id) if model else []
    preferred = (
        [one for one in own if one.id == current and one.status is ReviewStatus.OPEN and (one.entries or not answered)]
        + [one for one in own if one.standing and one.status is ReviewStatus.OPEN]
        + [one for one in own if one.status is ReviewStatus.SIGNED]
    )
    return (preferred[0].question, preferred[0].model) if preferred else (next(iter(answered), Question()), model)
