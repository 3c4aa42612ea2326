"""A signed review in brief: what its reader said of each finding, at first and by now."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Change, Finding, Side
from cxmind.reasoning.steps import StepKind
from cxmind.review.acts import Action, Reason
from cxmind.review.state import Review, ReviewStatus

OTHER_STEPS = "Other steps"
_IDLE_SECONDS = 180  # a longer gap between two acts is taken for a break, and counts as this


@dataclass(frozen=True)
class Vote:
    """`boxes` are those of a present finding on the first image."""

    verdict: Verdict
    side: Side | None = None
    boxes: tuple[Box, ...] = ()
    reason: Reason | None = None
    matters: bool = False
    change: Change | None = None


@dataclass(frozen=True)
class Opinion:
    """`undecided` are the findings that the model tested and the reader left."""

    votes: dict[str, Vote] = field(default_factory=dict)
    undecided: tuple[str, ...] = ()
    nothing_else: bool = False

    @property
    def present(self) -> list[str]:
        return [name for name, vote in self.votes.items() if vote.verdict is Verdict.PRESENT]

    def verdict(self, finding: str) -> Verdict | None:
        if finding in self.votes:
            return self.votes[finding].verdict
        return Verdict.ABSENT if self.nothing_else and finding not in self.undecided else None


@dataclass(frozen=True)
class Signature:
    """`first` is what was signed first, and `latest` what stands, or stood before the review was reopened.

    `corrections` has a finding and a reason for each. `model_found` is None where the model's reading was not whole.
    """

    review_id: int
    case_id: int
    user_id: int
    signed_at: str
    seconds: float
    model: str
    model_found: tuple[str, ...] | None
    is_read_first: bool
    is_standing: bool
    first: Opinion
    latest: Opinion
    corrections: tuple[tuple[str, str], ...]

    @property
    def is_amended(self) -> bool:
        return self.first != self.latest


def signature_of(review: Review, first: Review, latest: Review) -> Signature:
    """`first` and `latest` are the review as it stood at its first and its last signing."""
    times = [*filter(None, [review.opened_at]), *(done.time for done in first.history)]
    tested = review.first.trace
    found = tuple(
        s.subject for s, c in tested.written.items() if s.kind is StepKind.FINDING and c.verdict is Verdict.PRESENT
    )
    return Signature(
        review_id=review.id,
        case_id=review.case_id,
        user_id=review.user_id,
        signed_at=times[-1],
        seconds=_active_seconds(times),
        model=review.first.model_version,
        model_found=found if all(step in tested.entries for step in tested.steps[:-1]) else None,
        is_read_first=review.last(Action.FIRST_READ) is not None,
        is_standing=review.status is ReviewStatus.SIGNED,
        first=opinion_of(first),
        latest=opinion_of(latest),
        corrections=tuple(
            (step.subject if step.kind is StepKind.FINDING else OTHER_STEPS, str(decision.reason or "unsure"))
            for step, entry in latest.entries.items()
            if (decision := latest.decision_on(entry)) and decision.result_id
        ),
    )


def opinion_of(review: Review) -> Opinion:
    votes, undecided = {}, []
    for step, entry in ((s, e) for s, e in review.entries.items() if s.kind is StepKind.FINDING):
        decision, verdict = review.decision_on(entry), entry.checkpoint.verdict
        if decision is None or verdict is None:
            undecided.append(step.subject)
            continue
        finding = Finding.parse(entry.checkpoint.subject)
        boxes = tuple(box for box in entry.checkpoint.boxes if box.image == 0 and verdict is Verdict.PRESENT)
        votes[step.subject] = Vote(
            verdict, finding.side, boxes, decision.reason, bool(decision.matters), finding.change
        )
    return Opinion(votes, tuple(undecided), review.affirms_nothing_else)


def _active_seconds(times: Sequence[str]) -> float:
    """
    >>> _active_seconds(["2025-01-01T10:00:00", "2025-01-01T10:00:20", "2025-01-01T12:00:00"])
    200.0
    """
    gaps = ((later - earlier).total_seconds() for earlier, later in pairwise(map(datetime.fromisoformat, times)))
    return sum(min(max(gap, 0), _IDLE_SECONDS) for gap in gaps)
