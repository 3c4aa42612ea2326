"""What readers have corrected since the last run."""

from collections import Counter
from dataclasses import dataclass

from cxmind.accounts.users import User, require_administrator
from cxmind.cases.records import Split
from cxmind.reasoning.steps import StepKind
from cxmind.review.store import load_review
from cxmind.workspace.workspace import Workspace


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
        since = workspace.value("SELECT max(created_at) FROM runs WHERE name IN (SELECT name FROM model_versions)")
        rows = workspace.rows(
            "SELECT reviews.id, split FROM reviews JOIN cases ON cases.id = case_id "
            "JOIN patients ON patients.id = patient_id "
            "WHERE status = 'signed' AND (SELECT max(created_at) FROM acts WHERE review_id = reviews.id) > ?",
            since or "",
        )
        reviews = [load_review(workspace, row["id"]) for row in rows if row["split"] == Split.TRAIN]
    counts = Counter(
        (step.subject if step.kind is StepKind.FINDING else "Other steps", str(decision.reason or "unsure"))
        for review in reviews
        for step, entry in review.entries.items()
        if (decision := review.decision_on(entry)) and decision.result_id
    )
    corrections = tuple(Corrected(*key, count) for key, count in counts.most_common())
    return Backlog(since, len(rows), len(rows) - len(reviews), corrections)
