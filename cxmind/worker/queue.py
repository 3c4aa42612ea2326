"""The model's work queue: choosing the next checkpoint to write, and storing what is written.

The queue is derived from the reviews and not stored, so a restart loses nothing. A reader who is waiting comes first;
then the model's own readings that a correction on screen left unfinished; then the next cases on each worklist.
"""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from cxmind.accounts.store import all_users, get_preferences, get_user
from cxmind.accounts.users import User
from cxmind.cases.store.worklist import current_case, forget_certainties, set_certainty, unranked_case
from cxmind.cases.worklist import upcoming
from cxmind.models.serving import served_name
from cxmind.models.versions import ModelVersion
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, Written
from cxmind.review.choosing import model_for
from cxmind.review.entries import Draft, models_entries
from cxmind.review.first_read import carry_over
from cxmind.review.learning import MOST_CASES, is_learning, is_writable
from cxmind.review.opening import ensure_review, is_paused, refresh
from cxmind.review.state import Reading, ReadingStatus, Review, ReviewStatus, Trace
from cxmind.review.store import reviews as review_store
from cxmind.review.store import scored_cases
from cxmind.serial import to_json
from cxmind.worker import store
from cxmind.workspace.workspace import Workspace

READ_AHEAD = 2
LEASE_SECONDS = 600  # longer than a server may be silent over a request and its retries


@dataclass(frozen=True)
class Job:
    """One checkpoint to write. `awaited` says that its reading was on a reader's screen when the job was taken."""

    user: User
    review_id: int
    case_id: int
    reading: Reading
    step: Step
    awaited: bool
    lease: str = field(default_factory=secrets.token_hex)


def awaited_jobs(workspace: Workspace, last_served: Mapping[int, float]) -> Iterator[Job]:
    """Yield the unclaimed jobs that readers are waiting for, starting with the user served longest ago."""
    leased = store.leased_readings(workspace)
    waiting = sorted(store.awaited_reviews(workspace), key=lambda ids: last_served.get(ids[0], 0))
    for review_id in (review_id for _, review_id, reading_id in waiting if reading_id not in leased):
        review = review_store.load_review(workspace, review_id)
        if not is_writable(workspace, review.reading.model_version):
            with workspace.writing(durable=False):
                refresh(workspace, review_store.load_review(workspace, review_id))
            review = review_store.load_review(workspace, review_id)
        yield from _job(workspace, review, review.reading, awaited=True)


def claim(workspace: Workspace, job: Job) -> bool:
    """Try to lease the job's reading, and return whether the job is now this worker's alone."""
    with workspace.writing(durable=False):
        if is_free := store.is_wanted(workspace, job.reading) and job.reading.id not in store.leased_readings(
            workspace
        ):
            store.put_lease(workspace, job.reading.id, job.lease, LEASE_SECONDS)
    return is_free


def release(workspace: Workspace, job: Job) -> None:
    with workspace.writing(durable=False):
        store.end_lease(workspace, job.lease)


def spare_jobs(workspace: Workspace) -> Iterator[Job]:
    """Yield the jobs that nobody is waiting for yet, the most useful first.

    Reviews of each reader's next cases are created on the way, so that the model can read ahead.
    """
    current = store.current_reviews(workspace)
    for review_id in current.values():
        review = review_store.load_review(workspace, review_id)
        if review.first is not review.reading and review.reading.status is ReadingStatus.DONE:
            yield from _job(workspace, review, review.first, awaited=False)
    for distance in range(READ_AHEAD):
        for user_id in current:
            user = get_user(workspace, user_id)
            for case_id in upcoming(workspace, user, current_case(workspace, user), READ_AHEAD)[distance:][:1]:
                if model_for(workspace, user, case_id):
                    continue
                with workspace.writing(durable=False):
                    review = review_store.load_review(workspace, ensure_review(workspace, user, case_id, Question()))
                yield from _job(workspace, review, review.reading, awaited=False)


def case_to_rank(workspace: Workspace) -> tuple[User, int] | None:
    """Return a user whose worklist is ordered by the model's certainty and a case that lacks one, or None."""
    for user in all_users(workspace):
        if get_preferences(workspace, user).orders_by_model and (case_id := unranked_case(workspace, user)):
            return user, case_id
    return None


def rank_case(workspace: Workspace, case_id: int, certainty: float) -> None:
    with workspace.writing(durable=False):
        set_certainty(workspace, case_id, certainty)


def case_to_score(workspace: Workspace) -> int | None:
    """Return the id of a signed case that the served model has yet to score for learning at signing, or None."""
    found = (
        scored_cases.latest_scored_cases(workspace, served_name(workspace), MOST_CASES)
        if is_learning(workspace)
        else {}
    )
    return next((case_id for case_id, scored_case in reversed(found.items()) if scored_case is None), None)


def save_scores(workspace: Workspace, case_id: int, raw: Mapping[str, float]) -> None:
    with workspace.writing(durable=False):
        scored_cases.put_scores(workspace, case_id, served_name(workspace), raw)


def save_draft(workspace: Workspace, job: Job, draft: Draft, *, gives_way: bool) -> bool:
    """Store the draft of a checkpoint that is being written, and return whether the job should go on.

    The job should stop if its checkpoint is no longer wanted or its lease is lost. With `gives_way`, a job whose
    reading is not on screen also stops for a waiting reader.
    """
    with workspace.writing(durable=False):
        if not _still_stands(workspace, job):
            return False
        review_store.set_draft(workspace, job.reading.id, draft)
        review_store.touch(workspace, job.review_id)
    return not gives_way or store.is_on_screen(workspace, job.reading.id) or not any(awaited_jobs(workspace, {}))


def save_checkpoints(workspace: Workspace, job: Job, steps: Written) -> None:
    entries = models_entries(steps, job.reading.model_version)
    # Not flushed: the log is written in order, so the first decision on this checkpoint flushes it too.
    with workspace.writing(durable=False):
        if _still_stands(workspace, job):
            review_store.link(workspace, job.review_id, job.reading.id, entries)
            review_store.set_draft(workspace, job.reading.id, None)
            if not Trace(job.reading.trace.question, (*job.reading.trace.linked, *entries)).pending:
                review_store.set_reading_status(workspace, job.reading.id, ReadingStatus.DONE)
                carry_over(workspace, job.review_id)
            review_store.touch(workspace, job.review_id)


def fail_reading(workspace: Workspace, reading_id: int, cause: str) -> None:
    with workspace.writing():
        if review_id := store.review_of_active(workspace, reading_id):
            review_store.set_reading_status(workspace, reading_id, ReadingStatus.FAILED, cause)
            review_store.touch(workspace, review_id)


def _still_stands(workspace: Workspace, job: Job) -> bool:
    return store.is_wanted(workspace, job.reading) and store.renew_lease(workspace, job.lease, LEASE_SECONDS)


def _job(workspace: Workspace, review: Review, reading: Reading, *, awaited: bool) -> list[Job]:
    step = reading.trace.pending
    is_live = review.status is ReviewStatus.OPEN and reading.status is ReadingStatus.ACTIVE
    if step is None or not is_live or not is_writable(workspace, reading.model_version):
        return []
    if reading is review.reading and is_paused(workspace, review):
        return []
    return [Job(get_user(workspace, review.user_id), review.id, review.case_id, reading, step, awaited)]


def mark_served(workspace: Workspace, version: ModelVersion, reference: str | None = None) -> None:
    """Record the version as the workspace's served model, with its calibration.

    `reference` is what loads the version again, and is None for a model that only its server has a name for. A change
    of model also clears the certainties by which worklists are ordered.
    """
    with workspace.writing():
        if reference:
            workspace.store_setting("serving", reference)
        workspace.store_setting("served_calibration", to_json(version.calibration) if version.calibration else "")
        if version.name != served_name(workspace):
            workspace.store_setting("served_model", version.name)
            forget_certainties(workspace)
