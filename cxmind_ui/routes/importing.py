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
from cxmind.errors import NotDurable, RefusedFile
from cxmind.imaging.limits import MB
from cxmind.serial import to_json
from cxmind_ui.hosting import visitors
from cxmind_ui.hosting.settings import AuthMode
from cxmind_ui.routes.common import PREFIX, Call, Caller, Route, reply, storage_problem
from cxmind_ui.uploads import MAX_UPLOAD_BYTES, uploaded

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class Beginning:
    centre: str = ""
    overwrite: bool = False
    keeps_columns: bool = False
    keeps_id: bool = False
    only_keys: bool = False


@dataclass(frozen=True)
class Coming:
    names: list[str]


@dataclass(frozen=True)
class Line:
    """`found` is the number of outcomes that the files so far will give, which grows when a zip is opened."""

    outcome: Outcome
    found: int


def upload_limit(call: Caller) -> int:
    return visitors.MAX_UPLOAD_BYTES if call.services.auth_mode is AuthMode.DEMO else MAX_UPLOAD_BYTES


@router.post("/imports")
def begin(call: Call, beginning: Beginning) -> Response:
    most = visitors.MAX_IMAGES if call.services.auth_mode is AuthMode.DEMO else None
    started = Import(
        call.workspace,
        call.user,
        beginning.centre,
        most,
        overwrite=beginning.overwrite,
        keeps_columns=beginning.keeps_columns,
        keeps_id=beginning.keeps_id,
        only_keys=beginning.only_keys,
    )
    return reply(call.services.uploads.begin(started))


@router.post("/imports/{token}/names")
def name_files(call: Call, token: str, coming: Coming) -> Response:
    call.services.uploads.get(call.user, token).expect(coming.names)
    return reply(None)


@router.post("/imports/{token}/files")
async def add_file(call: Call, token: str, request: Request, x_file_name: Annotated[str, Header()]) -> Response:
    """The body is the file. The answer has a line of JSON for each outcome, as it comes."""
    started = call.services.uploads.get(call.user, token)
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the answer's generator closes it)
    try:
        async for chunk in request.stream():
            file.write(chunk)
            if file.tell() > (limit := upload_limit(call)):
                raise RefusedFile(f"The upload limit is {limit // MB:,} MB. Use `cxmind import` for more.")
    except BaseException:
        file.close()
        raise
    return StreamingResponse(_outcomes(call, started, unquote(x_file_name), file), media_type="application/x-ndjson")


@router.post("/imports/{token}/finish")
def finish(call: Call, token: str) -> Response:
    return reply(list(call.services.uploads.finish(call.user, token)))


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
