"""What every route is given, and how its result or its error is sent."""

import errno
import sqlite3
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute

from cxmind.accounts.users import User
from cxmind.errors import Conflict, CxMindError, Forbidden, NotFound
from cxmind.models.supervisor import Supervisor
from cxmind.serial import to_json
from cxmind.workspace.workspace import Workspace
from cxmind_ui.changes import Changes
from cxmind_ui.uploads import Uploads

PREFIX = "/gradio_api/cxmind"
MAX_ID = 2**53

_STATUS = {NotFound: 404, Forbidden: 403, Conflict: 409}


@dataclass(frozen=True)
class Services:
    """What one running app shares between its requests."""

    workspace: Workspace
    supervisor: Supervisor
    changes: Changes
    uploads: Uploads = field(default_factory=Uploads)

    def changed(self) -> None:
        self.supervisor.wake()
        self.changes.announce()


@dataclass(frozen=True)
class Caller:
    services: Services
    workspace: Workspace
    user: User


async def _caller(request: Request) -> Caller:
    """The guard has put these on the request. A route that it did not pass through fails here."""
    services: Services = request.state.services
    return Caller(services, services.workspace, request.state.user)


Call = Annotated[Caller, Depends(_caller)]
Id = Annotated[int, Path(ge=0, le=MAX_ID)]


def reply(value: object) -> Response:
    return Response(to_json(value), media_type="application/json")


def refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


def storage_problem(error: OSError | sqlite3.OperationalError) -> str:
    is_full = getattr(error, "errno", None) == errno.ENOSPC or "disk is full" in str(error)
    cause = "its disk is full" if is_full else getattr(error, "strerror", None) or error
    return f"The server cannot use its workspace: {cause}."


class Route(APIRoute):
    """Turns errors into messages. A page tries again after a status of 500 or more, and never after a lower one."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            try:
                return await handle(request)
            except CxMindError as error:
                return refusal(_STATUS.get(type(error), 400), str(error))
            except RequestValidationError as error:
                problem = error.errors()[0]
                return refusal(400, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}.")
            except (OSError, sqlite3.OperationalError) as error:
                return refusal(507, storage_problem(error))

        return handler
