"""What a reader has said of each finding, and how several readers' votes are counted."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Change, Finding, Severity, Side
from cxmind.reasoning.steps import StepKind
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.review.acts import Action, Reason
from cxmind.review.entries import Entry
from cxmind.review.silence import implied_by
from cxmind.review.state import Review


@dataclass(frozen=True)
class Vote:
    """One reader's verdict on a step, with its details and the reason for any correction.

    `boxes` is empty unless the verdict is present. A vote in an `Opinion` keeps only the boxes on the first image.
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

    `undecided` are the findings that the model tested and the reader did not decide. `implied` has the verdicts that
    follow for the tested findings' ancestors and subtypes, with None where unknown.
    """

    votes: dict[str, Vote] = field(default_factory=dict)
    undecided: tuple[str, ...] = ()
    nothing_else: bool = False
    implied: dict[str, Verdict | None] = field(default_factory=dict)

    @property
    def present(self) -> list[str]:
        return [name for name, vote in self.votes.items() if vote.verdict is Verdict.PRESENT]

    def verdict(self, finding: str) -> Verdict | None:
        """Return the reader's verdict on a finding, or None if they gave none.

        A finding that they did not mention is absent only if they affirmed “nothing else”.
        """
        if finding in self.votes:
            return self.votes[finding].verdict
        if finding in self.implied:
            return self.implied[finding]
        return Verdict.ABSENT if self.nothing_else and finding not in self.undecided else None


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
    """Return the reader's vote on an entry, with the boxes of all images, or None without a decided verdict."""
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


def verdicts_on(finding: str, opinions: Iterable[Opinion]) -> list[Verdict | None]:
    """Return the readers' verdicts on a finding, with None for each reader who was silent on it.

    A reader who named only the finding's parent or one of its subtypes, and so left the finding unknown, is omitted.
    """
    return [opinion.verdict(finding) for opinion in opinions if opinion.implied.get(finding, True)]


def majority(votes: Sequence[Verdict | None]) -> Verdict | None:
    """Return the readers' majority verdict, or None if there is no majority.

    A vote of None is a reader's silence. An unsure reader abstains, unless no reader is sure. A finding is present only
    if more readers name it than deny it or pass it over.

    >>> majority([Verdict.PRESENT, None]), majority([Verdict.PRESENT, Verdict.UNSURE]).value
    (None, 'present')
    """
    count = Counter(votes)
    if count[Verdict.PRESENT] > count[Verdict.ABSENT] + count[None]:
        return Verdict.PRESENT
    if count[Verdict.ABSENT] > count[Verdict.PRESENT]:
        return Verdict.ABSENT
    return None if count[Verdict.PRESENT] else Verdict.UNSURE
