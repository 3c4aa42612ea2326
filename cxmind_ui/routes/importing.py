"""Importing from the browser.

Gradio's own uploads are kept under their original names, where any visitor can fetch them. Here a file goes into a
temporary file that has no name, so not even a crash leaves a copy.
"""

import sqlite3
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import StreamingResponse

from cxmind.cases.importing import Import, Outcome, Result
from cxmind.cases.uploaded import Importing
from cxmind.errors import NotDurable
from cxmind.serial import to_json
from cxmind_ui.hosting import visitors
from cxmind_ui.hosting.settings import AuthMode
from cxmind_ui.routes.common import PREFIX, Call, Caller, Route, receive, storage_problem, upload_limit
from cxmind_ui.uploads import uploaded

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class Coming:
    names: list[str]


@dataclass(frozen=True)
class Line:
    """One line of an import's streamed progress.

    `found` is the number of outcomes that the files so far will give, which grows when a zip is opened.
    """

    outcome: Outcome
    found: int


@router.post("/imports")
def begin(call: Call, importing: Importing) -> str:
    most = visitors.MAX_IMAGES if call.services.auth_mode is AuthMode.DEMO else None
    return call.services.uploads.begin(importing.begin(call.workspace, call.user, most))


@router.post("/imports/{token}/names")
def name_files(call: Call, token: str, coming: Coming) -> None:
    call.services.uploads.get(call.user, token).expect(coming.names)


@router.post("/imports/{token}/files", response_model=Line)
async def add_file(call: Call, token: str, request: Request, x_file_name: Annotated[str, Header()]) -> Response:
    """Add the file in the request's body to an import, streaming a line of JSON for each outcome."""
    started = call.services.uploads.get(call.user, token)
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the answer's generator closes it)
    try:
        await receive(request, upload_limit(call), file.write, "Use `cxmind import` for more.")
    except BaseException:
        file.close()
        raise
    return StreamingResponse(_outcomes(call, started, unquote(x_file_name), file), media_type="application/x-ndjson")


@router.post("/imports/{token}/finish")
def finish(call: Call, token: str) -> list[Outcome]:
    return list(call.services.uploads.finish(call.user, token))


def _outcomes(call: Caller, started: Import, name: str, file: IO[bytes]) -> Iterator[str]:
    with file:
        try:
            for outcome in started.add([uploaded(name, file, inside="/" in name)]):
                call.services.confirm_saved()
                yield to_json(Line(outcome, started.found)) + "\n"
        except (NotDurable, OSError, sqlite3.OperationalError) as error:
            cause = f"{error} Add it again." if isinstance(error, NotDurable) else storage_problem(error)
            yield to_json(Line(Outcome(name, Result.REFUSED, cause), started.found)) + "\n"
    call.changed()
