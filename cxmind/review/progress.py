"""What follows from a case's reviews: its status on the worklist, and the facts that the Cases page filters by."""

from collections.abc import Iterator, Sequence

from cxmind.accounts.store import get_user
from cxmind.accounts.users import User
from cxmind.cases.records import CaseStatus
from cxmind.cases.search import Disagreement
from cxmind.cases.store.cases import load_case
from cxmind.cases.store.index import reindex, set_signed_facts
from cxmind.cases.store.worklist import set_case_status
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.steps import Step, StepKind
from cxmind.review.acts import Action
from cxmind.review.entries import Entry
from cxmind.review.state import Review, ReviewStatus
from cxmind.review.store import reviews_of_case
from cxmind.workspace.workspace import Workspace


def update_progress(workspace: Workspace, user: User, case_id: int) -> None:
    reviews = reviews_of_case(workspace, case_id)
    status = _status([review for review in reviews if review.user_id == user.id])
    set_case_status(workspace, user, case_id, status)

    signed = [review for review in reviews if review.status is ReviewStatus.SIGNED]
    facts = set(_facts(workspace, signed, load_case(workspace, case_id).reference.findings))
    set_signed_facts(workspace, case_id, {review.user_id for review in signed}, facts)
    reindex(workspace, case_id)


def decided_findings(review: Review) -> dict[str, Verdict | None]:
    return {
        step.subject: entry.checkpoint.verdict
        for step, entry in review.entries.items()
        if step.kind is StepKind.FINDING and review.decision_on(entry)
    }


def affirms_nothing_else(review: Review) -> bool:
    """Only a diagnosis speaks of the whole film."""
    signature = review.last(Action.SIGN)
    is_signed_diagnosis = review.status is ReviewStatus.SIGNED and review.question.kind is QuestionKind.DIAGNOSIS
    return is_signed_diagnosis and signature is not None and signature.act.nothing_else


def _status(own: Sequence[Review]) -> CaseStatus:
    """Skipping the diagnosis skips the case. Skipping another question only sets that one aside."""
    if any(r.status is ReviewStatus.SKIPPED and r.question.kind is QuestionKind.DIAGNOSIS for r in own):
        return CaseStatus.SKIPPED
    if any(
        r.status is ReviewStatus.OPEN and (r.standing or r.last(Action.REOPEN) or r.last(Action.FIRST_READ))
        for r in own
    ):
        return CaseStatus.IN_PROGRESS
    return CaseStatus.SIGNED if any(r.status is ReviewStatus.SIGNED for r in own) else CaseStatus.UNREAD


def _facts(
    workspace: Workspace, signed: Sequence[Review], reference: tuple[str, ...] | None
) -> Iterator[tuple[str, str]]:
    for review in signed:
        yield "reader", get_user(workspace, review.user_id).name
        yield from (("finding", name) for name in _affirmed(review))
        if any(_overrules_model(review, entry) for entry in review.entries.values()):
            yield "disagreement", Disagreement.MODEL
        others = (name for other in signed if other.user_id != review.user_id for name in _affirmed(other))
        if any(_denies(review, name) for name in others):
            yield "disagreement", Disagreement.READERS
        if reference is not None and (
            _affirmed(review) - set(reference) or any(_denies(review, name) for name in reference)
        ):
            yield "disagreement", Disagreement.REFERENCE


def _affirmed(review: Review) -> set[str]:
    return {name for name, verdict in decided_findings(review).items() if verdict is Verdict.PRESENT}


def _denies(review: Review, name: str) -> bool:
    if Step(StepKind.FINDING, name) in review.entries:
        return decided_findings(review).get(name) is Verdict.ABSENT
    return affirms_nothing_else(review)


def _overrules_model(review: Review, entry: Entry) -> bool:
    """Whether the reader changed this verdict or answer, or added it. A moved box is no disagreement."""
    first = review.first.trace.written.get(entry.step)
    if entry.model_version or first is None:
        return entry.model_version is None
    if entry.step.has_verdict:
        return entry.checkpoint.verdict is not first.verdict
    return entry.struck or entry.checkpoint.answer != first.answer
