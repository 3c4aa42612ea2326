"""What the model should do next, and where its output goes.

The queue is derived from the reviews and not stored, so a restart loses nothing. A reader who is waiting comes
first; then the unfinished first readings behind the ones on screen; then the next cases on each worklist.
"""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass

from cxmind.accounts.users import User, get_preferences, get_user
from cxmind.cases.worklist import UNKNOWN_CERTAINTY, current_case, upcoming
from cxmind.models.serving import served_name
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step
from cxmind.review import store
from cxmind.review.entries import Draft, Entry
from cxmind.review.opening import ensure_review, refresh
from cxmind.review.state import Reading, ReadingStatus, Review, ReviewStatus, Trace
from cxmind.workspace.workspace import Workspace

READ_AHEAD = 2


@dataclass(frozen=True)
class Job:
    """One checkpoint to write. `awaited` says that its reading was on a reader's screen when the job was taken."""

    user: User
    review_id: int
    reading: Reading
    step: Step
    awaited: bool


def awaited_jobs(workspace: Workspace) -> list[Job]:
    ids = workspace.column(
        "SELECT reviews.id FROM users JOIN reviews ON reviews.id = current_review "
        "JOIN readings ON readings.id = reading_id WHERE reviews.status = 'open' AND readings.status = 'active'"
    )
    jobs = []
    for review_id in ids:
        review = store.load_review(workspace, review_id)
        if review.reading.model_version != served_name(workspace):
            with workspace.writing(durable=False):
                refresh(workspace, store.load_review(workspace, review_id))
            review = store.load_review(workspace, review_id)
        jobs += _job(workspace, review, review.reading, awaited=True)
    return jobs


def spare_jobs(workspace: Workspace) -> Iterator[Job]:
    """Work that nobody is waiting for yet, the most useful first."""
    readers = workspace.rows("SELECT id, current_review FROM users WHERE current_review IS NOT NULL")
    for reader in readers:
        review = store.load_review(workspace, reader["current_review"])
        if review.first is not review.reading and review.reading.status is ReadingStatus.DONE:
            yield from _job(workspace, review, review.first, awaited=False)
    for distance in range(READ_AHEAD):
        for reader in readers:
            user = get_user(workspace, reader["id"])
            for case_id in upcoming(workspace, user, current_case(workspace, user), READ_AHEAD)[distance:][:1]:
                with workspace.writing(durable=False):
                    review = store.load_review(workspace, ensure_review(workspace, user, case_id, Question()))
                yield from _job(workspace, review, review.reading, awaited=False)


def case_to_rank(workspace: Workspace) -> tuple[User, int] | None:
    """A case whose certainty a worklist needs for its order."""
    for user_id in workspace.column("SELECT id FROM users"):
        user = get_user(workspace, user_id)
        if get_preferences(workspace, user).orders_by_model:
            sql = "SELECT case_id FROM worklist WHERE user_id = ? AND finished = 0 AND certainty = ? LIMIT 1"
            if case_id := workspace.value(sql, user_id, UNKNOWN_CERTAINTY):
                return user, case_id
    return None


def rank_case(workspace: Workspace, case_id: int, certainty: float) -> None:
    with workspace.writing(durable=False):
        workspace.execute("UPDATE worklist SET certainty = ? WHERE case_id = ?", certainty, case_id)


def save_draft(workspace: Workspace, job: Job, checkpoint: Checkpoint) -> bool:
    """Whether the job should go on. It should not if it is no longer wanted, or if a reader has begun to wait."""
    with workspace.writing(durable=False):
        if not _is_wanted(workspace, job):
            return False
        store.set_draft(workspace, job.reading.id, Draft(job.step, checkpoint))
        store.touch(workspace, job.review_id)
    on_screen = workspace.value(
        "SELECT 1 FROM users JOIN reviews ON reviews.id = current_review WHERE reading_id = ?", job.reading.id
    )
    return bool(on_screen) or not awaited_jobs(workspace)


def save_checkpoint(workspace: Workspace, job: Job, checkpoint: Checkpoint) -> None:
    entry = Entry(secrets.token_hex(12), job.step, checkpoint, checkpoint.answer, job.reading.model_version)
    # Not flushed: the log is written in order, so the first decision on this checkpoint flushes it too.
    with workspace.writing(durable=False):
        if _is_wanted(workspace, job):
            store.link(workspace, job.review_id, job.reading.id, [entry])
            store.set_draft(workspace, job.reading.id, None)
            if not Trace(job.reading.trace.question, (*job.reading.trace.linked, entry)).pending:
                store.set_reading_status(workspace, job.reading.id, ReadingStatus.DONE)
            store.touch(workspace, job.review_id)


def fail_reading(workspace: Workspace, reading_id: int, cause: str) -> None:
    with workspace.writing():
        sql = "SELECT review_id FROM readings WHERE id = ? AND status = 'active'"
        if review_id := workspace.value(sql, reading_id):
            store.set_reading_status(workspace, reading_id, ReadingStatus.FAILED, cause)
            store.touch(workspace, review_id)


def is_paused(workspace: Workspace, review: Review) -> bool:
    """Whether the model is waiting for the reader to decide."""
    user = get_user(workspace, review.user_id)
    return get_preferences(workspace, user).pause_at_each and bool(review.undecided)


def _job(workspace: Workspace, review: Review, reading: Reading, *, awaited: bool) -> list[Job]:
    step = reading.trace.pending
    is_live = review.status is ReviewStatus.OPEN and reading.status is ReadingStatus.ACTIVE
    if step is None or not is_live or reading.model_version != served_name(workspace):
        return []
    if reading is review.reading and is_paused(workspace, review):
        return []
    return [Job(get_user(workspace, review.user_id), review.id, reading, step, awaited)]


def _is_wanted(workspace: Workspace, job: Job) -> bool:
    """A second server on the workspace may have written the checkpoint meanwhile, hence the count."""
    return bool(
        workspace.value(
            "SELECT 1 FROM readings JOIN reviews ON reviews.id = review_id WHERE readings.id = ? "
            "AND readings.status = 'active' AND reviews.status = 'open' "
            "AND (SELECT count(*) FROM reading_checkpoints WHERE reading_id = readings.id) = ?",
            job.reading.id,
            len(job.reading.trace.linked),
        )
    )
