"""What an administrator brings to the Models page: a model's outputs, and the list of findings."""

import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import IO, Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from cxmind.errors import InvalidInput
from cxmind.imaging.limits import MB
from cxmind.models.store.recordings import recorded_name
from cxmind.outputs.importing import Settings, Survey, import_outputs, remove_model
from cxmind.outputs.previews import ShownOutput, samples_of
from cxmind.reasoning.outputs.forms import FRAMES, AmbiguousFrame, BoxFrame
from cxmind.reasoning.vocabulary import LISTS
from cxmind.review.findings_list import change_list, list_text, shipped_text
from cxmind_ui.routes.common import PREFIX, SAVES_NOTHING, Administering, Route, reply
from cxmind_ui.routes.importing import upload_limit
from training.runs.promotion import promote

router = APIRouter(prefix=PREFIX, route_class=Route)


@dataclass(frozen=True)
class OutputsPreview:
    """Where the boxes' frame is ambiguous, it has only the `question` about that, and the `frames` to choose from."""

    frames: dict[BoxFrame, str]
    question: str = ""
    summary: str = ""
    new: int = 0
    remarks: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    samples: tuple[ShownOutput, ...] = ()


@dataclass(frozen=True)
class Named:
    """An empty name is the machine's default model."""

    model: str


@dataclass(frozen=True)
class FindingLists:
    text: str
    shipped: dict[str, str]


@dataclass(frozen=True)
class Edited:
    text: str
    seen: str


async def _files(
    call: Administering, request: Request, inputs_bytes: Annotated[int, Query(ge=0)] = 0
) -> AsyncIterator[tuple[IO[bytes], IO[bytes] | None]]:
    """The body is a file of inputs of `inputs_bytes`, and then the file of outputs."""
    with tempfile.TemporaryFile() as outputs, tempfile.TemporaryFile() as inputs:
        async for chunk in request.stream():
            outputs.write(chunk[inputs.write(chunk[: inputs_bytes - inputs.tell()]) :])
            if inputs.tell() + outputs.tell() > (limit := upload_limit(call)):
                raise InvalidInput(f"The upload limit is {limit // MB:,} MB. Use `cxmind outputs import` for more.")
        yield outputs, inputs if inputs_bytes else None


Files = Annotated[tuple[IO[bytes], IO[bytes] | None], Depends(_files)]
Asked = Annotated[Settings, Depends()]


@router.post("/outputs/preview/files", tags=SAVES_NOTHING)
def preview(call: Administering, files: Files, settings: Asked) -> Response:
    try:
        survey = import_outputs(call.workspace, call.user, *files, settings, store=False)
    except AmbiguousFrame as error:
        return reply(OutputsPreview(FRAMES, str(error).partition(" Name one")[0]))
    remarks = tuple(survey.remarks)
    samples, _ = samples_of(call.workspace, survey)
    return reply(
        OutputsPreview(FRAMES, "", f"The file has {survey}.", survey.new, remarks, _unused(survey), tuple(samples))
    )


@router.post("/outputs/files")
def store(call: Administering, files: Files, settings: Asked) -> Response:
    survey = import_outputs(call.workspace, call.user, *files, settings, store=True)
    call.changed()
    return reply(f"Stored {survey}.")


@router.post("/outputs/serve")
def serve(call: Administering, named: Named) -> Response:
    if named.model and not recorded_name(call.workspace, named.model):  # the page may not point at a folder
        raise InvalidInput(f"There is no recorded model “{named.model}”.")
    promote(call.workspace, call.user, named.model or None, override=False)
    call.changed()
    return reply(None)


@router.post("/outputs/remove")
def remove(call: Administering, named: Named) -> Response:
    remove_model(call.workspace, call.user, named.model)
    call.changed()
    return reply(None)


@router.get("/vocabulary")
def lists(call: Administering) -> Response:
    return reply(FindingLists(list_text(call.workspace), {name: shipped_text(name) for name in LISTS}))


@router.post("/vocabulary")
def change(call: Administering, edited: Edited, store: bool = False) -> Response:
    changed = change_list(call.workspace, call.user, edited.text, seen=edited.seen, store=store)
    call.changed()
    return reply(str(changed))


def _unused(survey: Survey) -> tuple[str, ...]:
    return (*survey.malformed.rows, *survey.differing.rows, *survey.unmatched.rows)
