"""Routes for background jobs: starting, following and cancelling them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.concurrency import run_in_threadpool

from cxmind.cases.search import Filters
from cxmind.errors import InvalidInput, NotFound
from cxmind.jobs import running
from cxmind.jobs.records import Job, JobKind, JobState
from cxmind.jobs.store import end_job
from cxmind.jobs.work import Work
from cxmind.models.store.recordings import recorded_name
from cxmind.workspace.workspace import MAX_ID
from cxmind_ui.routes.common import PREFIX, Administering, Caller, Coordinating, Id, Route, models_at_hand
from evaluation.errors.scoring import Scoring

router = APIRouter(prefix=PREFIX, route_class=Route)
Limit = Annotated[int, Query(ge=1, le=1000)]


@dataclass(frozen=True)
class LiveModel:
    model: str


@dataclass(frozen=True)
class ScoringJob(LiveModel):
    """A request to run a model on the cases that match `filters`.

    With `diagnoses`, it writes a whole reading of each one that has a reference. Without, it gives only probabilities,
    for every one.
    """

    filters: Filters = Filters()
    diagnoses: bool = False


@router.get("/jobs")
def list_jobs(
    call: Coordinating, limit: Limit = 20, before: Annotated[int | None, Query(ge=0, le=MAX_ID)] = None
) -> list[Job]:
    """List the jobs, newest first. For the next page, give the last one's id as `before`."""
    return running.jobs_for(call.workspace, call.user, limit, before)


@router.get("/jobs/{job_id}")
def follow_job(call: Coordinating, job_id: Id) -> Job:
    """Get a job's state and progress, and its result once it is done."""
    return running.job_for(call.workspace, call.user, job_id)


@router.post("/jobs/{job_id}/cancel")
def cancel_job(call: Coordinating, job_id: Id) -> Job:
    """Stop a job. What it has done is kept."""
    return running.cancel(call.workspace, call.user, job_id)


@router.post("/scoring")
def start_scoring(call: Coordinating, wanted: ScoringJob) -> Job:
    """Have a live model score or read cases, as a job. While the same job runs, this returns that one."""
    return _start(call, JobKind.SCORING, wanted.model, Scoring(wanted.filters, wanted.diagnoses))


@router.post("/model-checks")
def start_model_check(call: Administering, wanted: LiveModel) -> Job:
    """Try a model on the sample film, as a job whose result says what works."""
    return _start(call, JobKind.MODEL_CHECK, wanted.model, None)


def live_models(call: Caller) -> list[str]:
    return [name for name in models_at_hand(call) if not recorded_name(call.workspace, name)]


@asynccontextmanager
async def upload_job(call: Caller, kind: JobKind, subject: str = "") -> AsyncIterator[Work]:
    """Yield a new job whose folder is ready to receive an upload. If the block raises, the job is failed."""
    work = await run_in_threadpool(running.claim, call.workspace, call.user, kind, subject)
    try:
        work.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield work
    except BaseException:
        end_job(call.workspace, work.id, JobState.FAILED, "The upload did not finish.")
        raise


def _start(call: Caller, kind: JobKind, model: str, arguments: object) -> Job:
    if call.services.hosting.is_zero_gpu:
        raise InvalidInput("ZeroGPU has no time for a job. Run the model on another machine, and import its outputs.")
    if model not in (names := live_models(call)):  # a request may not point at a folder, or start a download
        raise NotFound(f"There is no live model “{model}” here. Choose one of {', '.join(names)}.")
    environment = call.services.model.options.as_environment()
    return running.start(call.workspace, call.user, kind, model, arguments, environment)
