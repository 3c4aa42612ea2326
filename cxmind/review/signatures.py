"""The summary of a signed review: what its reader said of each finding, at the first and latest signing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.steps import StepKind
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.review.acts import Action
from cxmind.review.state import Review, ReviewStatus
from cxmind.review.votes import Opinion, opinion_of, unaided_opinion

OTHER_STEPS = "Other steps"
_IDLE_SECONDS = 180  # a longer gap between two acts is taken for a break, and counts as this


@dataclass(frozen=True)
class Signature:
    """The stored summary of a signed review: the reader's opinions, corrections and time spent.

    `first` is the opinion at the first signing, and `latest` that at the last, even if the review has since been
    reopened. `corrections` has a finding and a reason for each correction. `model_found` has the findings that the
    model called present, or is None if its reading was unfinished. `unaided` is the reader's first read, made before
    the model's reading was shown.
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
    unaided: Opinion | None = None

    @property
    def is_amended(self) -> bool:
        return self.first != self.latest


def signature_of(review: Review, first: Review, latest: Review, vocabulary: Vocabulary) -> Signature:
    """Summarise a signed review. `first` and `latest` are the review as it stood at its first and last signing."""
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
        unaided=unaided_opinion(review, vocabulary),
    )


def _active_seconds(times: Sequence[str]) -> float:
    """
    >>> _active_seconds(["2025-01-01T10:00:00", "2025-01-01T10:00:20", "2025-01-01T12:00:00"])
    200.0
    """
    gaps = ((later - earlier).total_seconds() for earlier, later in pairwise(map(datetime.fromisoformat, times)))
    return sum(min(max(gap, 0), _IDLE_SECONDS) for gap in gaps)
