"""The feed of changes to signed reviews, by which a copy elsewhere stays in step.

Each entry carries its case as the case stands now. The copy replaces all that it has of that case, so applying an entry
twice is harmless.
"""

import zlib
from dataclasses import dataclass
from typing import Literal

from cxmind.accounts.access import may_know_others, require_coordinator
from cxmind.accounts.store import case_exists, get_user, is_blinded, is_masked
from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.cases.store.cases import load_case
from cxmind.errors import Conflict, Forbidden
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Authorship, Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step
from cxmind.review.acts import Action, Reason
from cxmind.review.entries import Entry
from cxmind.review.state import Review, ReviewStatus
from cxmind.review.store.reviews import reviews_of_case, rulings
from cxmind.team import store
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class SignedStep:
    """One step of a signed review, with its checkpoint and the reader's decision.

    A step without a `decision` was not reviewed. `think` is empty where the reader has overruled the reasoning.
    """

    step: Step
    think: str
    answer: str
    verdict: Verdict | None
    boxes: tuple[Box, ...]
    decision: Action | None
    reason: Reason | None
    is_struck: bool
    authors: Authorship | None


@dataclass(frozen=True)
class SignedReview:
    """One reader's signed review, as the feed gives it.

    `images` has the ids of the review's images. A box's `image` is an index into that list.
    """

    id: int
    reader: str
    model: str
    question: Question
    signed_at: str
    images: tuple[int, ...]
    steps: tuple[SignedStep, ...]
    nothing_else: bool
    is_read_first: bool


@dataclass(frozen=True)
class SignedRuling:
    """A coordinator's ruling on a step, as the feed gives it.

    `review_id` is the review whose side, boxes and words were ruled right, if any was.
    """

    question: Question
    step: Step
    verdict: Verdict
    review_id: int | None


@dataclass(frozen=True)
class SignedCase:
    """A case with its signed reviews and its rulings, as the feed gives it.

    `own_id` is the ID that the film was imported with, if that was kept.
    """

    own_id: str
    patient: int
    split: Split
    reviews: tuple[SignedReview, ...]
    rulings: tuple[SignedRuling, ...]


@dataclass(frozen=True)
class FeedEntry:
    """One change in the feed, with the changed case as it stands now.

    `case` is null once the patient has been erased, and then the copy must delete the case.
    """

    kind: Literal["signature", "amendment", "reopening", "ruling", "patient", "erasure"]
    time: str
    case_id: int
    case: SignedCase | None


@dataclass(frozen=True)
class Feed:
    """One page of the feed of changes. Send `cursor` with the next request, to get the changes that follow."""

    changes: tuple[FeedEntry, ...]
    cursor: str
    has_more: bool


def changes_since(workspace: Workspace, user: User, cursor: str, most: int) -> Feed:
    """Return up to `most` entries of the feed after the cursor.

    The entries stop before a case that the user is blind to, since skipping that change would leave the copy behind for
    good. If that case comes first, the request is refused.
    """
    require_coordinator(user, "follow every reader's reviews")
    with workspace.snapshot():
        rows, entries = store.feed_after(workspace, _position(workspace, cursor), most + 1), list[FeedEntry]()
        for row in rows[:most]:
            case_id = row["case_id"]
            is_there = case_exists(workspace, case_id)
            if is_there and (is_masked(workspace, user, case_id) or not may_know_others(workspace, user, case_id)):
                if entries:
                    break
                raise Forbidden(
                    f"You are still blind to case {case_id}, so the feed waits there until its batch or study is "
                    "over. A token of a coordinator who does not read it can go on."
                )
            entries.append(
                FeedEntry(row["kind"], row["time"], case_id, _signed(workspace, user, case_id) if is_there else None)
            )
            cursor = _cursor(row["id"], row["time"])
    return Feed(tuple(entries), cursor, len(rows) > len(entries))


def _cursor(position: int, time: str) -> str:
    """Return the cursor of a feed entry: its position, and a checksum of its time.

    The checksum keeps a workspace restored from a backup from matching the cursor to another entry that has since got
    the same position.
    """
    return f"{position}-{zlib.crc32(time.encode()):08x}"


def _position(workspace: Workspace, cursor: str) -> int:
    if not cursor:
        return 0
    number = cursor.partition("-")[0]
    position = int(number) if number.isascii() and number.isdecimal() and len(number) < 16 else 0
    if all(_cursor(row["id"], row["time"]) != cursor for row in store.feed_after(workspace, position - 1, 1)):
        raise Conflict(
            "This cursor is not from this workspace, or the workspace has been restored. Start the copy afresh."
        )
    return position


def _signed(workspace: Workspace, user: User, case_id: int) -> SignedCase:
    case, reviews = load_case(workspace, case_id), reviews_of_case(workspace, case_id)
    ruled = (
        SignedRuling(question, step, ruling.verdict, ruling.review_id)
        for question in dict.fromkeys(review.question for review in reviews)
        for step, ruling in rulings(workspace, case_id, question).items()
    )
    signed = (_review(workspace, user, one) for one in reviews if one.status is ReviewStatus.SIGNED)
    return SignedCase(case.own_id, case.patient_id, case.split, tuple(signed), tuple(ruled))


def _review(workspace: Workspace, user: User, review: Review) -> SignedReview:
    return SignedReview(
        review.id,
        get_user(workspace, review.user_id).name,
        "" if is_blinded(workspace, user) else review.first.model_version,
        review.question,
        review.history[-1].time,
        tuple(shown.image_id for shown in review.reading.context.images),
        tuple(_step(review, entry) for entry in review.entries.values()),
        review.affirms_nothing_else,
        review.last(Action.FIRST_READ) is not None,
    )


def _step(review: Review, entry: Entry) -> SignedStep:
    checkpoint, decision = entry.checkpoint, review.decision_on(entry)
    return SignedStep(
        entry.step,
        checkpoint.think if entry.reasoning_stands else "",
        checkpoint.answer,
        checkpoint.verdict if entry.step.has_verdict else None,
        entry.standing_boxes,
        decision.action if decision else None,
        decision.reason if decision else None,
        entry.struck,
        checkpoint.authors,
    )
