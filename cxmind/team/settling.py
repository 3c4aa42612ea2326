"""Settling what readers differ on. A ruling stands in the place of their votes in studies, evaluation and training."""

from dataclasses import dataclass

from cxmind.accounts.access import may_know_others, require_case, require_coordinator
from cxmind.accounts.store import get_user
from cxmind.accounts.users import User
from cxmind.cases.store.cases import load_case
from cxmind.errors import Conflict, Forbidden
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step
from cxmind.review.describing import title
from cxmind.review.merging import Merged, merged_by_question
from cxmind.review.progress import catch_up, summarise
from cxmind.review.store import reviews as store
from cxmind.review.store.summaries import diagnoses_of, tied_cases
from cxmind.words import case_number
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class Dispute:
    case_id: int
    number: str
    question: Question
    step: Step
    title: str
    votes: dict[str, Verdict]


def disputes(workspace: Workspace, user: User, after: int = 0, most: int = -1) -> list[Dispute]:
    """The verdicts that no majority settles, in up to `most` cases after one."""
    require_coordinator(user, "see where readers disagree")
    catch_up(workspace)
    with workspace.snapshot():
        cases = (one for one in tied_cases(workspace, after, most) if may_know_others(workspace, user, one))
        return [dispute for case_id in cases for dispute in disputes_of(workspace, case_id)]


def disputes_of(workspace: Workspace, case_id: int) -> list[Dispute]:
    """For callers that have already checked access."""
    return [
        Dispute(
            case_id,
            case_number(case_id),
            merged.question,
            step,
            title(step, merged.question, None),
            {get_user(workspace, reader).name: vote for reader, vote in merged.votes[step].items()},
        )
        for merged in _merged(workspace, case_id)
        for step in merged.disputed
    ]


def adjudicate(
    workspace: Workspace, user: User, case_id: int, question: Question, step: Step, verdict: Verdict
) -> None:
    """Rules on a verdict that is still in dispute."""
    with workspace.writing():
        _require_ruler(workspace, user, case_id)
        if not any((one.question, one.step) == (question, step) for one in disputes_of(workspace, case_id)):
            raise Conflict(f"The readers of case {case_number(case_id)} are not in dispute over that.")
        settle(workspace, user, case_id, question, step, verdict)


def settle(
    workspace: Workspace,
    user: User,
    case_id: int,
    question: Question,
    step: Step,
    verdict: Verdict,
    review_id: int | None = None,
) -> None:
    """Rules on any verdict that a reader has given; the last ruling stands.

    `review_id` has the right side and boxes.
    """
    with workspace.writing():
        _require_ruler(workspace, user, case_id)
        merged = next((one for one in _merged(workspace, case_id) if one.question == question), None)
        named = {name for one in diagnoses_of(workspace, case_id) for name in one.first.votes}
        if merged is None or not (step in merged.votes or step.subject in named):
            raise Conflict(f"No signed review of case {case_number(case_id)} has a verdict on that.")
        if review_id is not None and not any(
            review.id == review_id and merged.votes.get(step, {}).get(review.user_id) is verdict
            for review in merged.reviews
        ):
            raise Conflict("That review does not give this verdict, so its boxes cannot stand for it.")
        store.insert_ruling(workspace, user, case_id, question, step, verdict, review_id)
        summarise(workspace, case_id)


def _require_ruler(workspace: Workspace, user: User, case_id: int) -> None:
    require_coordinator(user, "settle a disagreement")
    require_case(workspace, user, case_id)
    if not may_know_others(workspace, user, case_id):
        raise Forbidden("You read this case in a batch that still keeps you blind to it.")


def _merged(workspace: Workspace, case_id: int) -> list[Merged]:
    return merged_by_question(
        workspace, load_case(workspace, case_id).patient_id, store.reviews_of_case(workspace, case_id)
    )
