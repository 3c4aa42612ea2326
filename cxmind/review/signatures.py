"""A signed review in brief: what its reader said of each finding, at first and by now."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Change, Finding, Severity, Side
from cxmind.reasoning.steps import StepKind
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.review.acts import Action, Reason
from cxmind.review.entries import Entry
from cxmind.review.silence import implied_by
from cxmind.review.state import Review, ReviewStatus

OTHER_STEPS = "Other steps"
_IDLE_SECONDS = 180  # a longer gap between two acts is taken for a break, and counts as this


@dataclass(frozen=True)
class Vote:
    """One reader's verdict on a step, with its details and the reason for any correction.

    `boxes` are those of a present finding. In an opinion, they are those on the first image.
    """

    verdict: Verdict
    side: Side | None = None
    boxes: tuple[Box, ...] = ()
    reason: Reason | None = None
    matters: bool = False
    change: Change | None = None
    severity: Severity | None = None
    drops_boxes: bool = False  # the reader has deleted the model's boxes, and drawn none


@dataclass(frozen=True)
class Opinion:
    """What one reader says of a case's findings: a vote on each that they decided.

    `undecided` are the findings that the model tested and the reader left. `implied` has the verdicts on the parents
    and the kinds of its findings, which are None where they are unknown.
    """

    votes: dict[str, Vote] = field(default_factory=dict)
    undecided: tuple[str, ...] = ()
    nothing_else: bool = False
    implied: dict[str, Verdict | None] = field(default_factory=dict)

    @property
    def present(self) -> list[str]:
        return [name for name, vote in self.votes.items() if vote.verdict is Verdict.PRESENT]

    def verdict(self, finding: str) -> Verdict | None:
        if finding in self.votes:
            return self.votes[finding].verdict
        if finding in self.implied:
            return self.implied[finding]
        return Verdict.ABSENT if self.nothing_else and finding not in self.undecided else None


@dataclass(frozen=True)
class Signature:
    """The stored summary of a signed review: the reader's opinions, corrections and time spent.

    `first` is what was signed first, and `latest` what stands, or stood before the review was reopened. `corrections`
    has a finding and a reason for each. `model_found` is None where the model's reading was not whole. `unaided` is the
    reader's first read, made before the model's was shown.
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


def unaided_opinion(review: Review, vocabulary: Vocabulary) -> Opinion | None:
    if (first_read := review.last(Action.FIRST_READ)) is None:
        return None
    named = ((vocabulary.understood(edit.finding), edit) for edit in first_read.act.findings if edit.finding)
    votes = {one.name: Vote(edit.verdict or Verdict.PRESENT, one.side, edit.boxes or ()) for one, edit in named}
    implied = implied_by({name: vote.verdict for name, vote in votes.items()}, vocabulary)
    return Opinion(votes, nothing_else=first_read.act.nothing_else, implied=implied)


def opinion_of(review: Review) -> Opinion:
    cast = {
        step.subject: vote_on(review, entry) for step, entry in review.entries.items() if step.kind is StepKind.FINDING
    }
    votes = {
        name: replace(vote, boxes=tuple(box for box in vote.boxes if box.image == 0))
        for name, vote in cast.items()
        if vote
    }
    return Opinion(
        votes, tuple(name for name in cast if name not in votes), review.affirms_nothing_else, review.implied
    )


def vote_on(review: Review, entry: Entry) -> Vote | None:
    """What the reader has affirmed of a step that has a verdict, with its boxes on every image."""
    decision, verdict = review.decision_on(entry), entry.checkpoint.verdict
    if decision is None or verdict is None:
        return None
    finding = Finding.parse(entry.checkpoint.subject if entry.step.kind is StepKind.FINDING else entry.step.kind)
    boxes, is_present = entry.standing_boxes, verdict is Verdict.PRESENT
    return Vote(
        verdict,
        finding.side,
        boxes if is_present else (),
        decision.reason,
        bool(decision.matters),
        finding.change,
        finding.severity,
        drops_boxes=is_present and entry.reader_boxes and not boxes,
    )


def _active_seconds(times: Sequence[str]) -> float:
    """
    >>> _active_seconds(["2025-01-01T10:00:00", "2025-01-01T10:00:20", "2025-01-01T12:00:00"])
    200.0
    """
    gaps = ((later - earlier).total_seconds() for earlier, later in pairwise(map(datetime.fromisoformat, times)))
    return sum(min(max(gap, 0), _IDLE_SECONDS) for gap in gaps)
