"""Settling what readers differ on. A ruling stands in the place of their votes in studies, evaluation and training."""

from dataclasses import dataclass, replace

from cxmind.accounts.access import may_know_others, require_case, require_coordinator
from cxmind.accounts.store import get_user
from cxmind.accounts.users import User
from cxmind.cases.store.cases import load_case
from cxmind.errors import Conflict, Forbidden, InvalidInput, NotFound
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step
from cxmind.review.describing import title
from cxmind.review.differences import Kind
from cxmind.review.merging import Merged, merged_by_question
from cxmind.review.progress import catch_up, summarise
from cxmind.review.rulings import Ruling
from cxmind.review.state import Review
from cxmind.review.store import reviews as store
from cxmind.review.store.summaries import diagnoses_of, tied_cases
from cxmind.words import case_number
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class Dispute:
    """A step that waits for a coordinator's ruling.

    `kinds` are the ways in which the readers differ, and `votes` has what each reader says, by their name.
    """

    case_id: int
    number: str
    question: Question
    step: Step
    title: str
    kinds: list[Kind]
    votes: dict[str, str]


def disputes(workspace: Workspace, user: User, after: int = 0, most: int = -1) -> list[Dispute]:
    """Return the steps that wait for a ruling, in up to `most` cases whose ids follow `after`."""
    require_coordinator(user, "see where readers disagree")
    catch_up(workspace)
    with workspace.snapshot():
        cases = (one for one in tied_cases(workspace, after, most) if may_know_others(workspace, user, one))
        return [dispute for case_id in cases for dispute in disputes_of(workspace, case_id)]


def disputes_of(workspace: Workspace, case_id: int) -> list[Dispute]:
    """Return a case's steps that wait for a ruling. The caller has already checked access."""
    return [
        Dispute(
            case_id,
            case_number(case_id),
            merged.question,
            step,
            title(step, merged.question, None),
            merged.contested.get(step) or [Kind.VERDICT],
            {
                get_user(workspace, one.user_id).name: said
                for one in merged.reviews
                if (said := _said(merged, one, step))
            },
        )
        for merged in _merged(workspace, case_id)
        for step in merged.unsettled
    ]


def _said(merged: Merged, review: Review, step: Step) -> str:
    if step not in merged.contested:
        return merged.votes[step].get(review.user_id, "")
    entry = review.entries.get(step)
    return "" if not (entry and review.decision_on(entry)) else "struck" if entry.struck else entry.checkpoint.subject


def review_by(workspace: Workspace, case_id: int, question: Question, reader: User) -> int:
    """Return the id of the review that holds the reader's vote on a question: the one that they signed first."""
    own = [
        one
        for one in store.reviews_of_case(workspace, case_id, reader)
        if one.question == question and one.first_signed
    ]
    if not own:
        raise NotFound(f"{reader.name} has not read case {case_number(case_id)}.")
    return min(own, key=lambda review: review.first_signed).id


def settle(
    workspace: Workspace,
    user: User,
    case_id: int,
    question: Question,
    step: Step,
    verdict: Verdict,
    review_id: int | None = None,
) -> None:
    """Record a coordinator's ruling on any step that a reader has decided. The last ruling on a step stands.

    `review_id` is the review that has the right side, severity, boxes and words. Without it, a dispute over those stays
    open.
    """
    with workspace.writing():
        _require_ruler(workspace, user, case_id)
        merged = next((one for one in _merged(workspace, case_id) if one.question == question), None)
        named = {name for one in diagnoses_of(workspace, case_id) for name in one.first.votes}
        if merged is None or not (step in merged.votes or step.subject in named or merged.backers(step)):
            raise Conflict(f"No signed review of case {case_number(case_id)} has decided that.")
        ruled = replace(merged, rulings={step: Ruling(verdict, None, user.name, "")})
        if review_id is not None and all(review.id != review_id for review, _ in ruled.backers(step)):
            raise Conflict("That review does not give this verdict, so its side, boxes and words cannot stand for it.")
        if review_id is None and not step.has_verdict:
            raise InvalidInput("This step has no verdict. Name the reader whose words are right.")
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
