"""What readers have corrected since the last run."""

from collections import Counter
from dataclasses import dataclass

from cxmind.accounts.access import require_administrator
from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.reasoning.steps import StepKind
from cxmind.review.store import load_review, signed_since
from cxmind.workspace.workspace import Workspace
from training.runs.store import last_trained_at


@dataclass(frozen=True)
class Corrected:
    finding: str
    reason: str
    count: int


@dataclass(frozen=True)
class Backlog:
    """`reviews` are those signed since `since`, of which `held_out` will never be trained on."""

    since: str | None
    reviews: int
    held_out: int
    corrections: tuple[Corrected, ...]


def backlog(workspace: Workspace, user: User) -> Backlog:
    require_administrator(user, "see every reader's corrections")
    with workspace.snapshot():
        since = last_trained_at(workspace)
        signed = signed_since(workspace, since or "")
        reviews = [load_review(workspace, review_id) for review_id, split in signed.items() if split is Split.TRAIN]
    counts = Counter(
        (step.subject if step.kind is StepKind.FINDING else "Other steps", str(decision.reason or "unsure"))
        for review in reviews
        for step, entry in review.entries.items()
        if (decision := review.decision_on(entry)) and decision.result_id
    )
    corrections = tuple(Corrected(*key, count) for key, count in counts.most_common())
    return Backlog(since, len(signed), len(signed) - len(reviews), corrections)
