"""A case as the team has read it: every review side by side, without starting a reading."""

from dataclasses import dataclass

from cxmind.accounts.access import may_know_others, require_case
from cxmind.accounts.store import get_user
from cxmind.accounts.users import Role, User
from cxmind.reasoning.questions import Question
from cxmind.review.acts import Action
from cxmind.review.differences import Difference, differences
from cxmind.review.progress import catch_up
from cxmind.review.rulings import Ruling
from cxmind.review.signatures import Signature
from cxmind.review.state import Review, ReviewStatus
from cxmind.review.store.reviews import reviews_of_case, rulings
from cxmind.review.store.summaries import diagnoses_of
from cxmind.team.store import comments_of
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class Read:
    """One reader's review in a comparison. `signature` is set only for a diagnosis that has been signed."""

    reader: str
    review: Review
    signature: Signature | None


@dataclass(frozen=True)
class Comparison:
    """A case's reviews side by side, with where they differ and what has been ruled.

    `is_open` says whether the user may know the other readers' views. If not, `reads` has only the user's own.
    """

    is_open: bool
    reads: tuple[Read, ...]
    differences: tuple[Difference, ...]
    settled: dict[str, Ruling]


def compare_reads(workspace: Workspace, user: User, case_id: int) -> Comparison:
    """Return the reviews of a case that the user may see, with their differences and rulings.

    A coordinator also sees others' unfinished reviews. Nobody sees an untouched review, such as one whose reading the
    model has only prepared in advance.
    """
    catch_up(workspace)
    with workspace.snapshot():
        require_case(workspace, user, case_id)
        is_open = may_know_others(workspace, user, case_id)
        signatures = {one.review_id: one for one in diagnoses_of(workspace, case_id)}
        discussed = {one.about.review_id for one in comments_of(workspace, case_id)}
        reads = tuple(
            Read(get_user(workspace, review.user_id).name, review, signatures.get(review.id))
            for review in reviews_of_case(workspace, case_id, None if is_open else user)
            if review.id in discussed
            or review.decisions
            or review.last(Action.FIRST_READ)
            or review.status is ReviewStatus.SIGNED
            if user.role is not Role.READER or review.user_id == user.id or review.status is ReviewStatus.SIGNED
        )
        if not is_open:
            return Comparison(False, reads, (), {})
        settled = {step.subject: ruling for step, ruling in rulings(workspace, case_id, Question()).items()}
        return Comparison(True, reads, tuple(differences(list(signatures.values()))), settled)
