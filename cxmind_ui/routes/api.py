"""The REST API. Where the web page has a route for the same work, the API reuses that route's handler."""

import tempfile
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool

from cxmind.accounts import people
from cxmind.accounts.users import User, tidy
from cxmind.cases.importing import Outcome
from cxmind.cases.search import Filters
from cxmind.cases.uploaded import ARCHIVE, Importing
from cxmind.errors import Conflict, NotFound
from cxmind.imaging.limits import MAX_FILE_BYTES
from cxmind.jobs.records import Job, JobKind
from cxmind.jobs.running import hand_over
from cxmind.team import batches
from cxmind.team.feed import Feed, changes_since
from cxmind.team.records import Batch, Rules
from cxmind.team.selecting import Selection
from cxmind.team.store import batch_named
from cxmind.workspace.workspace import MAX_ID
from cxmind_ui.routes import cases, errors, jobs, models, outputs, system, team
from cxmind_ui.routes.common import (
    API,
    SAVES_NOTHING,
    Call,
    Coordinating,
    Number,
    Refusal,
    Route,
    receive,
    upload_limit,
)
from cxmind_ui.uploads import uploaded
from evaluation.errors.choosing import Choice
from training.data import releases

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_FILE: dict[str, Any] = {"openapi_extra": {"requestBody": {"content": {"application/octet-stream": _BINARY}}}}
_ZIP: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"application/zip": _BINARY}}}}

# The guard checks the token. The dependency only puts the scheme into the OpenAPI document.
router = APIRouter(
    prefix=API,
    route_class=Route,
    dependencies=[Depends(HTTPBearer(auto_error=False))],
    responses={
        "4XX": {"model": Refusal, "description": "Refused"},
        "5XX": {"model": Refusal, "description": "Try again"},
    },
    generate_unique_id_function=lambda route: route.name,
)
Skip = Annotated[int, Query(ge=0, le=MAX_ID)]
HowImported = Annotated[Importing, Depends()]


@dataclass(frozen=True)
class NewBatch:
    """A request to make a batch.

    `readers` are user names. The batch gets the `cases` or, without any, all that match the `filters`. A `choice` takes
    only some of those.
    """

    readers: tuple[str, ...] = ()
    cases: tuple[Number, ...] = ()
    filters: Filters = Filters()
    rules: Rules = Rules()
    choice: Choice | None = None


@router.get("/me")
def me(call: Call) -> User:
    """Get the token's owner, in the role that the token has."""
    return call.user


@router.post("/films", **_FILE)
async def add_film(
    call: Call, request: Request, how: HowImported, x_file_name: Annotated[str, Header()]
) -> list[Outcome]:
    """Add one film, or a small zip of films and their case table. A film that is sent again is a duplicate.

    The body is the file. Its name, by which outputs find it, goes percent-encoded in the header `X-File-Name`.
    """
    run = how.begin(call.workspace, call.user)
    with tempfile.TemporaryFile() as file:
        await receive(request, MAX_FILE_BYTES, file.write, f"Send a large zip to {API}/imports.")
        source = uploaded(unquote(x_file_name), file, inside=False)
        outcomes = await run_in_threadpool(lambda: [*run.add([source]), *run.finish()])
    call.changed()
    return outcomes


@router.post("/imports", status_code=202, **_FILE)
async def start_import(call: Coordinating, request: Request, how: HowImported) -> Job:
    """Add a zip of films, with any case table in it, as a job. Sending it again adds nothing twice."""
    how.begin(call.workspace, call.user)  # so that a bad setting is refused before the upload
    async with jobs.upload_job(call, JobKind.FILM_IMPORT) as work:
        with (work.folder / ARCHIVE).open("wb") as file:
            await receive(request, upload_limit(call), file.write, "Split the zip.")
    return await run_in_threadpool(hand_over, work, how)


router.post("/outputs", status_code=202, name="add_outputs", **_FILE)(outputs.store)


@router.get("/cases")
def list_cases(call: Call, after: Skip = 0) -> cases.Found:
    """List the cases in order, 50 at a time. For the next page, give the last one's id as `after`."""
    return cases.find_cases(call, Filters(after=after))


router.post("/cases/search", tags=SAVES_NOTHING)(cases.find_cases)


@router.get("/batches")
def list_batches(call: Call, skip: Skip = 0) -> list[Batch]:
    """List the batches with each reader's progress, 50 at a time, the open ones first."""
    return batches.batches_for(call.workspace, call.user, skip)


@router.get("/batches/{name:path}")
def get_batch(call: Call, name: str) -> Batch:
    """Get a batch, with each reader's progress."""
    return batches.batch_for(call.workspace, call.user, name)


@router.put("/batches/{name:path}")
def put_batch(call: Coordinating, name: str, new: NewBatch) -> Batch:
    """Make a batch. If it is there with the same rules, it only gains the cases that it lacks, and none by a choice."""
    readers = tuple(people.named(call.workspace, reader).id for reader in new.readers)
    handout = team.Handout(readers, new.cases, new.filters, False, name or " ", new.rules, new.choice)
    if (batch_id := batch_named(call.workspace, tidy(name))) is None:
        team.hand_out(call, handout)
    elif not batches.has_rules(call.workspace, get_batch(call, name), new.rules):
        raise Conflict(f"There is already a batch “{name}”, with other rules. Choose another name.")
    elif not new.choice:
        team.add_cases(call, batch_id, handout)
    return get_batch(call, name)


@router.get("/releases")
def list_releases(call: Coordinating, skip: Skip = 0, limit: jobs.Limit = 50) -> list[releases.Manifest]:
    """List the releases, newest first."""
    return releases.all_releases(call.workspace, call.user)[skip : skip + limit]


@router.put("/releases/{name}")
def put_release(call: Coordinating, name: str, selection: Selection) -> releases.Manifest:
    """Freeze the signed reviews of training patients. One that is already there is returned as it is."""
    made = next((one for one in releases.all_releases(call.workspace, call.user) if one.name == name), None)
    if made and (made.batch, made.period) != (selection.batch, releases.period_of(selection)):
        raise Conflict(f"There is already a release “{name}”, of other reviews. Choose another name.")
    return made or releases.create_release(call.workspace, call.user, name, selection)


router.get("/releases/{name}", **_ZIP)(team.download_release)
router.get("/jobs")(jobs.list_jobs)
router.get("/jobs/{job_id}")(jobs.follow_job)
router.post("/jobs/{job_id}/cancel")(jobs.cancel_job)
router.post("/scoring", status_code=202)(jobs.start_scoring)
router.post("/model-checks", status_code=202)(jobs.start_model_check)
router.post("/workspace-checks", status_code=202, name="start_workspace_check")(system.check)
router.post("/runs", status_code=202, name="start_training")(models.start)
router.get("/errors/models")(errors.judged_models)
router.get("/errors")(errors.errors)
router.get("/errors/comparison")(errors.comparison)
router.get("/errors/counts")(errors.counts)


@router.get("/changes")
def changes(call: Coordinating, cursor: str = "", limit: jobs.Limit = 100) -> Feed:
    """Get the signatures, amendments, rulings and erasures since a cursor. Without one, it starts at the beginning."""
    return changes_since(call.workspace, call.user, cursor, limit)


@router.api_route("/{path:path}", methods=["GET", "POST", "PUT", "DELETE"], include_in_schema=False)
def unknown(_: Call, request: Request) -> None:
    """Refuse a request that no route above matches, in the same form as every other refusal."""
    raise NotFound(f"The API has no route {request.method} {request.url.path}.")
