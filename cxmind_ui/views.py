"""The view models of a case and a review that are sent to the reading room, the page where readers work."""

from dataclasses import dataclass, replace
from itertools import groupby

from cxmind.accounts.access import may_know_others
from cxmind.accounts.store import is_blinded
from cxmind.accounts.users import User
from cxmind.cases.hanging import case_context
from cxmind.cases.store.cases import earlier_studies, get_case, get_image, load_display, load_image
from cxmind.cases.store.tags import tags_of
from cxmind.cases.store.worklist import is_returned, is_revealed
from cxmind.imaging.radiograph import Display, Facts, View
from cxmind.models.store.recordings import questions_answered
from cxmind.reasoning.boxes import Box, same_places
from cxmind.reasoning.checkpoints import Authorship, Checkpoint, Flaw, Verdict
from cxmind.reasoning.context import Context, Notes
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.hedges import find_hedges
from cxmind.reasoning.questions import Question
from cxmind.reasoning.stances import opening_stance
from cxmind.reasoning.steps import Step, StepKind, read_candidates
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.acts import Action, Measurement, Reason
from cxmind.review.conflicts import conflicts
from cxmind.review.describing import answer_in_words, lies_on_wrong_side, not_assessed, title
from cxmind.review.opening import is_paused
from cxmind.review.state import Review, ReviewStatus
from cxmind.review.store.reviews import every_entry, own_reviews, visible_revision
from cxmind.team.batches import batches_of_case
from cxmind.team.discussion import comments_on
from cxmind.team.records import Batch
from cxmind.worker.status import ModelStatus
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class ImageView:
    id: int
    content: str
    caption: str
    prior: bool
    facts: Facts
    display: Display
    is_covered: bool = False


@dataclass(frozen=True)
class PriorView:
    image_id: int
    caption: str
    days_before: int | None


@dataclass(frozen=True)
class CaseView:
    id: int
    number: str
    label: str
    age: int | None
    sex: str | None
    notes: Notes
    images: tuple[ImageView, ...]
    priors: tuple[PriorView, ...]
    batches: tuple[Batch, ...]
    tags: tuple[str, ...]
    comments: int
    is_returned: bool


@dataclass(frozen=True)
class Earlier:
    """A step as the model first read it."""

    title: str
    words: str
    think: str


@dataclass(frozen=True)
class ProposedBoxes:
    """The model's boxes, or another lesion that it found, for the reader to keep or drop after a correction."""

    boxes: tuple[Box, ...]
    think: str
    is_another_lesion: bool


@dataclass(frozen=True)
class Card:
    """One step of a reading, as the page shows it.

    `key` identifies the step, and stays the same through corrections. `id` identifies the checkpoint, and is None until
    that is fully written. `models_boxes` are the model's own boxes, where different ones from the reader's first read
    have replaced them. `conflict` names the findings on which the model's words contradict the reader's. `stance` is
    the hedge that opens the reasoning, where the verdict and the probability already show it.
    """

    key: str
    kind: StepKind
    title: str
    has_verdict: bool
    is_local: bool
    id: str | None = None
    is_begun: bool = False
    think: str = ""
    answer: str = ""
    words: str = ""
    verdict: Verdict | None = None
    finding: Finding | None = None
    candidates: tuple[str, ...] = ()
    boxes: tuple[Box, ...] = ()
    wrong_side: bool = False
    probability: float | None = None
    is_calibrated: bool = False
    operating_point: float = 0.5
    disagrees: bool = False
    hedges: tuple[str, ...] = ()
    flaw: Flaw | None = None
    by_reader: bool = False
    contradicted: bool = False
    struck: bool = False
    decision: Action | None = None
    reason: Reason | None = None
    matters: bool | None = None
    is_new: bool = False
    is_unlisted: bool = False
    against_first_read: bool = False
    first: Earlier | None = None
    models_boxes: tuple[Box, ...] = ()
    authors: Authorship | None = None
    carried: str = ""
    related: tuple[str, ...] = ()
    offer: ProposedBoxes | None = None
    conflict: tuple[str, ...] = ()
    is_possible: bool = False
    stance: str = ""
    heat: str = ""


@dataclass(frozen=True)
class Asked:
    question: Question
    title: str
    status: ReviewStatus


@dataclass(frozen=True)
class Undoable:
    """An act that the reader can still undo: a decision that stands, or a measurement.

    `cards` are the keys of the cards that the act decided. `checkpoint` is the first card's checkpoint id from before
    the act.
    """

    key: str
    action: Action
    title: str
    cards: tuple[str, ...]
    checkpoint: str | None


@dataclass(frozen=True)
class ReviewView:
    """A review as its reader sees it in the reading room.

    `activity` is the reading's status, or "paused", or "hidden" while the reader has yet to commit a required first
    read.
    """

    id: int
    revision: int
    asked: Asked
    others: tuple[Asked, ...]
    images: tuple[str, ...]
    done: tuple[str, ...]
    skip_reason: str
    activity: str = "hidden"
    model: str = ""
    error: str | None = None
    cards: tuple[Card, ...] = ()
    dropped: tuple[Earlier, ...] = ()
    not_assessed: tuple[str, ...] = ()
    first_read: str | None = None
    waiting_boxes: tuple[Box, ...] = ()  # those of the first read, until they join the model's reading
    undoable: tuple[Undoable, ...] = ()
    nothing_else: bool = False
    measurements: tuple[Measurement, ...] = ()
    is_recorded: bool = False


def case_view(workspace: Workspace, user: User, case_id: int, earlier: Context | None = None) -> CaseView:
    """Return a case as the reading room shows it to the user.

    The images of `earlier`, the context of an existing reading, come first and keep their order, since boxes refer to
    images by index.
    """
    case = get_case(workspace, user, case_id)
    images = image_views(workspace, case_context(workspace, case, earlier))
    priors = tuple(
        PriorView(one.image.id, one.image.facts.caption, one.days_before) for one in earlier_studies(workspace, case_id)
    )
    tags = tags_of(workspace, case_id, None if may_know_others(workspace, user, case_id) else user)
    talk = len(comments_on(workspace, user, case_id)), is_returned(workspace, user, case_id)
    batches = tuple(batches_of_case(workspace, user, case_id))
    return CaseView(
        case.id, case.number, case.label, case.age, case.sex, case.notes, images, priors, batches, tags, *talk
    )


def image_views(workspace: Workspace, context: Context) -> tuple[ImageView, ...]:
    """Return a context's images as the viewer needs them. The caller must have checked access."""
    images = ((shown, load_image(workspace, shown.image_id)) for shown in context.images)
    return tuple(
        ImageView(image.id, image.content, shown.caption, shown.prior, image.facts, load_display(workspace, image))
        for shown, image in images
    )


def status_view(workspace: Workspace, user: User, status: ModelStatus) -> ModelStatus:
    """Return the model's status as the user may see it.

    Whatever could name the model is kept from a reader in a blinded study, since it may be one of the arms.
    """
    if not is_blinded(workspace, user):
        return status
    notes = ("The model is not named while you rate in a blinded study. Treat it as well below a radiologist.",)
    return replace(status, name="", detail="", runs_on="another server" if status.is_remote else "", notes=notes)


def review_view(workspace: Workspace, user: User, review: Review) -> ReviewView:
    reading, asked_of = review.reading, dict(own_reviews(workspace, user, review.case_id, review.model))
    for question in questions_answered(workspace, review.model, review.case_id) if review.model else ():
        asked_of.setdefault(question, ReviewStatus.OPEN)
    view = ReviewView(
        review.id,
        visible_revision(workspace, user, review.id) or 0,
        Asked(review.question, review.question.title, review.status),
        tuple(Asked(asked, asked.title, status) for asked, status in asked_of.items()),
        tuple(shown.content for shown in reading.context.images),
        tuple(done.act.key for done in review.history),
        skip.act.note if (skip := review.last(Action.SKIP)) else "",
        undoable=_undoable(workspace, review),
        measurements=review.measurements,
        is_recorded=bool(review.model),
    )
    if not is_revealed(workspace, review.user_id, review.case_id):
        return view
    facts = [get_image(workspace, user, shown.image_id).facts for shown in reading.context.images]
    vocabulary, first_read = load_vocabulary(workspace.folder), review.last(Action.FIRST_READ)
    own = [
        vocabulary.understood(edit.finding) for edit in (first_read.act.findings if first_read else ()) if edit.finding
    ]
    # A reading that was made ahead is still given out one undecided checkpoint at a time.
    is_waiting = review.status is ReviewStatus.OPEN and is_paused(workspace, review)
    withheld = [entry.step for entry in review.undecided[1:]] if is_waiting else []
    is_held = review.owes_first_read and reading.status == "active" and review.status is ReviewStatus.OPEN
    against = conflicts(review, vocabulary)

    def card(step: Step) -> Card:
        shown = (
            _card(review, step, facts) if not (is_held or step in withheld) else _planned(review.question, step, None)
        )
        is_denied = shown.verdict is Verdict.ABSENT and step.subject in (finding.name for finding in own)
        is_unlisted = shown.by_reader and step.kind is StepKind.FINDING and step.subject not in vocabulary.findings
        return replace(
            shown,
            against_first_read=is_denied,
            is_unlisted=is_unlisted,
            related=tuple(vocabulary.related(step.subject)),
            conflict=against.get(step, ()) if shown.id else (),
        )

    return replace(
        view,
        activity="paused" if withheld or (is_waiting and reading.status == "active") else reading.status,
        model="" if (is_unnamed := is_blinded(workspace, user)) else reading.model_version,
        error="The model could not go on." if reading.error and is_unnamed else reading.error,
        cards=tuple(map(card, reading.trace.steps if is_held or withheld else reading.shown_steps)),
        dropped=tuple(
            _earlier(step, review.question, checkpoint)
            for step, checkpoint in review.first.trace.written.items()
            if step not in reading.trace.steps
        ),
        not_assessed=tuple(not_assessed(review, vocabulary)),
        first_read=". ".join(filter(None, (", ".join(map(str, own)), first_read.act.note))) if first_read else None,
        waiting_boxes=tuple(box for edit in first_read.act.findings for box in edit.boxes or ())
        if first_read and is_held
        else (),
        nothing_else=review.affirms_nothing_else,
    )


def decided_cards(workspace: Workspace, review: Review) -> tuple[Card, ...]:
    """Return a card for each checkpoint of a review, to show to others. The caller must have checked access."""
    facts = [load_image(workspace, shown.image_id).facts for shown in review.reading.context.images]
    return tuple(_card(review, step, facts) for step in review.entries)


def _undoable(workspace: Workspace, review: Review) -> tuple[Undoable, ...]:
    """Return the review's acts that can be undone, with the next to be undone last."""
    entries, found = every_entry(workspace, review) if review.standing else {}, {}
    for act in review.measuring:
        found[act.key] = Undoable(act.key, act.action, "", (), None)
    for key, own in groupby(review.standing, lambda decision: decision.key):
        first, *_ = decisions = list(own)
        steps = [entries[decision.checkpoint_id or decision.result_id or ""].step for decision in decisions]
        name = title(steps[0], review.question, None)
        found[key] = Undoable(key, first.action, name, tuple(map(_key, steps)), first.checkpoint_id)
    return tuple(found[key] for key in review.undoable)


def _key(step: Step) -> str:
    return f"{step.kind}:{step.subject}"


def _planned(question: Question, step: Step, checkpoint: Checkpoint | None) -> Card:
    return Card(_key(step), step.kind, title(step, question, checkpoint), step.has_verdict, step.is_local)


def _card(review: Review, step: Step, facts: list[Facts]) -> Card:
    entry, draft, question = review.entries.get(step), review.reading.draft, review.question
    checkpoint = entry.checkpoint if entry else draft.steps.get(step) if draft else None
    card = _planned(question, step, checkpoint)
    if checkpoint is None:
        return card
    words = answer_in_words(step, question, checkpoint) if checkpoint.answer else ""
    card = replace(card, is_begun=True, think=checkpoint.think, words=words, boxes=checkpoint.boxes)
    if entry is None:
        return card
    decision, first = review.decision_on(entry), review.first.trace.written.get(step)
    first_read = review.last(Action.FIRST_READ)
    is_first_read = first_read and card.boxes and any(edit.boxes == card.boxes for edit in first_read.act.findings)
    frontal = [box for box in entry.standing_boxes if facts[box.image].view is not View.LATERAL]
    is_changed = first and (first.answer, first.think, first.boxes) != (checkpoint.answer, checkpoint.think, card.boxes)
    return replace(
        card,
        id=entry.id,
        boxes=entry.standing_boxes,
        offer=ProposedBoxes(entry.offer.boxes, entry.offer.think, entry.beside is not None) if entry.offer else None,
        answer=checkpoint.answer,
        verdict=checkpoint.verdict if step.has_verdict else None,
        finding=Finding.parse(checkpoint.subject) if step.kind is StepKind.FINDING else None,
        candidates=tuple(read_candidates(checkpoint.answer)) if step.kind is StepKind.DIFFERENTIAL else (),
        wrong_side=any(lies_on_wrong_side(box, step, checkpoint, facts[box.image].left_edge) for box in frontal),
        probability=checkpoint.probability,
        is_calibrated=checkpoint.is_calibrated,
        operating_point=checkpoint.operating_point,
        disagrees=checkpoint.disagrees_with_probability,
        hedges=find_hedges(f"{checkpoint.think} {checkpoint.answer}") if entry.reasoning_stands else (),
        flaw=checkpoint.flaw,
        is_possible=checkpoint.is_possible and decision is None,
        stance=opening_stance(checkpoint.think) if step.has_verdict and not entry.reader_reasoning else "",
        heat=checkpoint.heat,
        authors=checkpoint.authors,
        carried=checkpoint.carried,
        by_reader=entry.model_version is None,
        contradicted=entry.contradicted,
        struck=entry.struck,
        decision=decision.action if decision else None,
        reason=decision.reason if decision else None,
        matters=decision.matters if decision else None,
        is_new=first is None and step not in review.first.trace.steps,
        first=_earlier(step, question, first) if first and is_changed else None,
        models_boxes=first.boxes if first and is_first_read and not same_places(first.boxes, card.boxes) else (),
    )


def _earlier(step: Step, question: Question, checkpoint: Checkpoint) -> Earlier:
    return Earlier(title(step, question, checkpoint), answer_in_words(step, question, checkpoint), checkpoint.think)
