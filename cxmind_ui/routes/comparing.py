"""Routes for comparing the readers' reviews of one case: their differences, rulings and comments."""

from dataclasses import dataclass

from fastapi import APIRouter

from cxmind.cases.editing import CaseFacts
from cxmind.cases.store.cases import get_case, reference_boxes
from cxmind.cases.store.worklist import is_revealed
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.differences import Difference
from cxmind.review.rulings import Ruling
from cxmind.review.state import ReviewStatus
from cxmind.review.votes import Opinion, unaided_opinion
from cxmind.serial import from_plain
from cxmind.team import discussion
from cxmind.team.comparing import Read, compare_reads
from cxmind.team.discussion import NewComment
from cxmind.team.records import CaseComment
from cxmind.team.settling import Dispute, disputes_of, settle
from cxmind_ui.routes.common import PREFIX, Call, Caller, Coordinating, Id, Number, Route
from cxmind_ui.views import Card, CaseView, case_view, decided_cards

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class ReadView:
    """One reader's review of a case, as it is shown beside the others.

    `images` has the ids of all the images that the reader was shown, and a box's `image` is an index into it. `first`,
    the opinion as first signed, is set only where it has been amended.
    """

    id: int
    user_id: int
    reader: str
    title: str
    question: Question
    status: ReviewStatus
    images: tuple[int, ...]
    cards: tuple[Card, ...]
    signed_at: str | None
    opinion: Opinion | None
    first: Opinion | None
    unaided: Opinion | None


@dataclass(frozen=True)
class CaseReads:
    """A case with its reviews side by side, their differences, and the rulings and comments on them.

    `ties` are the steps that wait for a ruling.
    """

    case: CaseView
    facts: CaseFacts
    is_open: bool
    reference: tuple[str, ...] | None
    reference_boxes: tuple[Box, ...]
    reads: tuple[ReadView, ...]
    differences: tuple[Difference, ...]
    settled: dict[str, Ruling]
    ties: list[Dispute]
    comments: list[CaseComment]


@dataclass(frozen=True)
class Settlement:
    step: Step
    verdict: Verdict
    question: Question = Question()
    review: Number | None = None


@dataclass(frozen=True)
class Resolving:
    is_resolved: bool = True


@router.get("/cases/{case_id}/reads")
def reads(call: Call, case_id: Id) -> CaseReads:
    workspace, user = call.workspace, call.user
    found, case = compare_reads(workspace, user, case_id), get_case(workspace, user, case_id)
    views = tuple(image.facts.view for image in case.images)
    facts = from_plain(CaseFacts, vars(case) | {"views": views, "extras": case.extras if found.is_open else {}})
    is_signed = found.is_open and any(read.signature for read in found.reads)
    ties = disputes_of(workspace, case_id) if found.is_open else []
    return CaseReads(
        case_view(workspace, user, case_id),
        facts,
        found.is_open,
        case.reference.findings if is_signed else None,
        reference_boxes(workspace, case) if is_signed else (),
        tuple(_read_view(call, read) for read in found.reads),
        found.differences,
        found.settled,
        ties,
        discussion.comments_on(workspace, user, case_id),
    )


@router.post("/cases/{case_id}/settle")
def rule(call: Coordinating, case_id: Id, ruling: Settlement) -> None:
    settle(call.workspace, call.user, case_id, ruling.question, ruling.step, ruling.verdict, ruling.review)
    call.changed()


@router.post("/cases/{case_id}/comments")
def comment(call: Call, case_id: Id, new: NewComment) -> None:
    discussion.add_comment(call.workspace, call.user, case_id, new)
    call.changed()


@router.post("/cases/{case_id}/comments/{comment_id}")
def resolve(call: Call, case_id: Id, comment_id: Id, resolving: Resolving) -> None:
    discussion.resolve_thread(call.workspace, call.user, case_id, comment_id, is_resolved=resolving.is_resolved)
    call.changed()


def _read_view(call: Caller, read: Read) -> ReadView:
    review, signature = read.review, read.signature
    return ReadView(
        review.id,
        review.user_id,
        read.reader,
        review.question.title,
        review.question,
        review.status,
        tuple(shown.image_id for shown in review.reading.context.images),
        decided_cards(call.workspace, review) if is_revealed(call.workspace, review.user_id, review.case_id) else (),
        signature.signed_at if signature else None,
        signature.latest if signature else None,
        signature.first if signature and signature.is_amended else None,
        unaided_opinion(review, load_vocabulary(call.workspace.folder)),
    )
