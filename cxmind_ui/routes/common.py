"""What all routes share: the caller and their role, uploads, downloads, and the handling of errors."""

import errno
import json
import pathlib
import sqlite3
import tempfile
import zipfile
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.routing import APIRoute
from pydantic import Field
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException

from cxmind.accounts.users import Role, User
from cxmind.errors import (
    Conflict,
    CxMindError,
    Damaged,
    Forbidden,
    InvalidInput,
    NeedsConfirmation,
    NotDurable,
    NotFound,
    NotSignedIn,
    TooManyTries,
)
from cxmind.imaging.limits import MAX_TABLE_BYTES, MB
from cxmind.models.serving import served_name, serving
from cxmind.models.versions import STARTER, trained_versions
from cxmind.words import well_formed
from cxmind.workspace.contents import CORRUPT, is_corruption
from cxmind.workspace.workspace import MAX_ID, Workspace
from cxmind_ui.hosting import visitors
from cxmind_ui.hosting.settings import QUOTA_HEADER, AuthMode
from cxmind_ui.services import Services
from cxmind_ui.uploads import MAX_UPLOAD_BYTES

PREFIX = "/gradio_api/cxmind"
API = "/api/v1"
# The tags of a POST that stores nobody's work, and so does not wait for the durable copy.
SAVES_NOTHING: list[str | Enum] = ["saves nothing"]

_STATUS = {
    NotSignedIn: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    Damaged: 409,
    NeedsConfirmation: 428,
    TooManyTries: 429,
    NotDurable: 503,
}


@dataclass(frozen=True)
class Caller:
    """The user behind a request, with the app's services and the workspace: in a demo, the visitor's own."""

    services: Services
    workspace: Workspace
    user: User

    def changed(self, *, only_own: bool = False) -> None:
        self.services.model.wake(self.workspace)
        self.services.changes.announce(self.user.id if only_own else None)


async def _services(request: Request) -> Services:
    """Return the services that the guard has put on the request. A route that bypassed the guard fails here."""
    services: Services = request.state.services
    return services


def _caller(least: Role) -> Callable[[Request], Coroutine[Any, Any, Caller]]:
    async def caller(request: Request) -> Caller:
        state = request.state
        if state.user is None:
            raise NotSignedIn("You are not signed in, or your login has expired.")
        if request.headers.get("x-acting-as", "") not in ("", str(state.user.id)):
            raise NotSignedIn("Somebody else has signed in with this browser since this page was opened.")
        if not state.user.role.covers(least):
            raise Forbidden(f"This is for {least}s, and you are a {state.user.role}.")
        if state.visit and request.method != "GET":
            state.visit.count_change()
        # Work is asked for by the page's own posts, which carry the visitor's quota.
        if request.method != "GET" and (token := request.headers.get(QUOTA_HEADER)):
            state.services.model.charge_to(state.workspace, state.user, token)
        return Caller(state.services, state.workspace, state.user)

    return caller


# Every route takes one of these four. The core checks again, and knows which cases are whose.
Open = Annotated[Services, Depends(_services)]
Call = Annotated[Caller, Depends(_caller(Role.READER))]
Coordinating = Annotated[Caller, Depends(_caller(Role.COORDINATOR))]
Administering = Annotated[Caller, Depends(_caller(Role.ADMINISTRATOR))]

Id = Annotated[int, Path(ge=0, le=MAX_ID)]
Number = Annotated[int, Field(ge=0, le=MAX_ID)]


async def _body(_: Coordinating, request: Request) -> bytes:
    content = bytearray()
    await receive(request, MAX_TABLE_BYTES, content.extend, "Split the file.")
    return bytes(content)


File = Annotated[bytes, Depends(_body)]


async def receive(request: Request, limit: int, write: Callable[[bytes], object], advice: str) -> None:
    """Stream the request's body to `write`. Past `limit` bytes, refuse it with `advice` in the message."""
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise InvalidInput(f"The upload limit is {limit // MB:,} MB. {advice}")
        write(chunk)


def upload_limit(call: Caller) -> int:
    return visitors.MAX_UPLOAD_BYTES if call.services.auth_mode is AuthMode.DEMO else MAX_UPLOAD_BYTES


def models_at_hand(call: Caller) -> list[str]:
    """Return the names of the models that a page may choose: the served one, the starter and those trained.

    If the model runs on a remote server, which may be alone in knowing its name, the name under which it last ran comes
    first.
    """
    workspace = call.workspace
    trained = [version.name for version in trained_versions(workspace)]
    on_server = [served_name(workspace)] if call.services.model.status.is_remote else []
    return list(dict.fromkeys((*on_server, serving(workspace), STARTER, *trained)))


def zipped(workspace: Workspace, write: Callable[[pathlib.Path], object]) -> Response:
    """Return a zip of what `write` puts into a folder, streamed from a temporary file that has no name."""
    archive = tempfile.TemporaryFile()  # noqa: SIM115 (it is closed once it has been sent)
    with workspace.scratch() as folder, zipfile.ZipFile(archive, "w") as packed:
        write(folder)
        for file in sorted(filter(pathlib.Path.is_file, folder.rglob("*"))):
            packed.write(file, file.relative_to(folder))
    archive.seek(0)
    return StreamingResponse(
        iter(partial(archive.read, 2**20), b""), media_type="application/zip", background=BackgroundTask(archive.close)
    )


@dataclass(frozen=True)
class Refusal:
    """The body of an error response. `error` is a message that gives the cause."""

    error: str


def refusal(status: int, message: str) -> Response:
    return JSONResponse(vars(Refusal(message)), status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


def storage_problem(error: OSError | sqlite3.OperationalError) -> str:
    is_full = getattr(error, "errno", None) == errno.ENOSPC or "disk is full" in str(error)
    cause = "its disk is full" if is_full else getattr(error, "strerror", None) or error
    return f"The server cannot use its workspace: {cause}."


class _WellFormedRequest(Request):
    """A request whose JSON has each lone surrogate replaced with U+FFFD, since no file or database holds one."""

    async def json(self) -> Any:
        return json.loads(well_formed(json.dumps(await super().json(), ensure_ascii=False)))


class Route(APIRoute):
    """A route that answers a change only once it is in the durable copy, and turns errors into responses.

    The page retries a request after a status of 500 or more, and after its user has signed in again.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            services: Services = request.state.services
            mirror = services.mirror if request.method != "GET" and self.tags != SAVES_NOTHING else None
            try:
                if mirror and mirror.problem:  # so that what cannot be saved is not done either
                    await run_in_threadpool(mirror.confirm)
                response = await handle(_WellFormedRequest(request.scope, request.receive))
                if mirror:
                    await run_in_threadpool(mirror.confirm)
                return response
            except CxMindError as error:
                return refusal(_STATUS.get(type(error), 400), str(error))
            except HTTPException as error:
                return refusal(error.status_code, f"{error.detail}.")
            except RequestValidationError as error:
                problem = error.errors()[0]
                place = ".".join(map(str, problem["loc"][1:] or problem["loc"]))  # without "body" or "query"
                return refusal(400, f"{place}: {problem['msg']}.")
            except (OSError, sqlite3.OperationalError) as error:
                return refusal(507, storage_problem(error))
            except sqlite3.DatabaseError as error:
                if not is_corruption(error):
                    raise
                return refusal(507, CORRUPT)

        return handler
