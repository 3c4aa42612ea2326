"""Signed reviews in the form that every export uses: each finding with the model's and reader's verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from cxmind.accounts.store import get_user
from cxmind.accounts.users import User
from cxmind.cases.records import Case, StoredImage
from cxmind.cases.store.cases import load_case, load_image
from cxmind.cases.store.films import has_damaged_film
from cxmind.exchange.tally import DAMAGED, Tally
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import StepKind
from cxmind.reasoning.subjects import subject_of
from cxmind.reasoning.vocabulary import Vocabulary, load_vocabulary
from cxmind.review.acts import Action
from cxmind.review.measuring import Measured, measured
from cxmind.review.signatures import Signature
from cxmind.review.state import RecordedAct, Review, ReviewStatus
from cxmind.review.store.reviews import load_review
from cxmind.team.selecting import Selection, selected_diagnoses
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class Judgement:
    """One finding of a signed review, with the model's verdict and the reader's.

    The model's verdict is from its own reading, before any correction. An undecided finding has no `verdict`.
    """

    finding: Finding
    model_verdict: Verdict | None
    probability: float | None
    verdict: Verdict | None
    decision: str
    reason: str
    matters: bool
    boxes: tuple[Box, ...]
    boxed_by_reader: bool


@dataclass(frozen=True)
class Signed:
    """A signed review, with the case, the reader and the images that an export needs.

    `images` are those of the review's reading. Boxes and measurements refer to them by index.
    """

    case: Case
    reader: str
    review: Review
    signature: Signature
    images: tuple[StoredImage, ...]
    vocabulary: Vocabulary

    @property
    def signings(self) -> list[RecordedAct]:
        return [done for done in self.review.history if done.act.action is Action.SIGN]

    @cached_property
    def judgements(self) -> list[Judgement]:
        review, first, found = self.review, self.review.first.trace.written, []
        for step in (step for step in dict.fromkeys((*review.entries, *first)) if step.has_verdict):
            subject = subject_of(review.question, step, self.vocabulary)
            if step.kind is not StepKind.FINDING and (
                subject is None or subject.is_placed or step.kind is StepKind.OPTION
            ):
                continue
            entry, own = review.entries.get(step), first.get(step)
            decision = review.decision_on(entry) if entry else None
            verdict = entry.checkpoint.verdict if entry and decision else None
            found.append(
                Judgement(
                    Finding(subject.finding)
                    if subject and step.kind is StepKind.YES_NO
                    else Finding.parse(entry.checkpoint.subject if entry else step.subject),
                    own.verdict if own else None,
                    own.probability if own else None,
                    verdict,
                    decision.action.replace("_", " ") if decision else "not reviewed",
                    str(decision.reason or "") if decision else "",
                    bool(decision and decision.matters),
                    entry.standing_boxes if entry and verdict in (Verdict.PRESENT, Verdict.UNSURE) else (),
                    bool(entry and entry.reader_boxes),
                )
            )
        return found

    @property
    def measured(self) -> list[Measured]:
        return measured(self.review.measurements, self.images)

    @property
    def marked_places(self) -> list[int]:
        """The index in `images` of the image that each box and measurement lies on."""
        return [*(box.image for one in self.judgements for box in one.boxes), *(one.image for one in self.measured)]


def signed_diagnoses(workspace: Workspace, user: User, selection: Selection, tally: Tally) -> Iterator[Signed]:
    """Yield the selected signed reviews that can be exported, and count in `tally` those left out.

    They include reviews of recorded models' readings, as well as the diagnoses.
    """
    vocabulary = load_vocabulary(workspace.folder)
    for signature in selected_diagnoses(workspace, user, selection, with_recorded=True):
        review = load_review(workspace, signature.review_id)
        ids = [shown.image_id for shown in review.reading.context.images]
        if review.status is not ReviewStatus.SIGNED:
            tally.leave_out(review.case_id, "being reopened")
        elif has_damaged_film(workspace, ids):
            tally.leave_out(review.case_id, DAMAGED)
        else:
            case, images = load_case(workspace, review.case_id), tuple(load_image(workspace, one) for one in ids)
            signed = Signed(case, get_user(workspace, review.user_id).name, review, signature, images, vocabulary)
            if signed.judgements or review.question == Question():
                yield signed
            else:
                tally.leave_out(review.case_id, "a question that gives no verdict on a finding")
