"""The Models page's routes for importing a model's outputs, and for editing the list of findings."""

import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import IO, Annotated

from fastapi import APIRouter, Depends, Query, Request
from starlette.concurrency import run_in_threadpool

from cxmind.errors import InvalidInput
from cxmind.jobs.records import Job, JobKind
from cxmind.jobs.running import hand_over
from cxmind.models.store.recordings import recorded_name
from cxmind.models.versions import check_new_name
from cxmind.outputs.importing import Settings, Survey, import_outputs, remove_model
from cxmind.outputs.previews import ShownOutput, samples_of
from cxmind.reasoning.outputs.forms import FRAMES, AmbiguousFrame, BoxFrame
from cxmind.reasoning.vocabulary import LISTS
from cxmind.review.findings_list import change_list, list_text, shipped_text
from cxmind.workspace.workspace import MAX_ID
from cxmind_ui.routes.common import PREFIX, SAVES_NOTHING, Administering, Caller, Route, receive, upload_limit
from cxmind_ui.routes.jobs import upload_job
from training.runs.promotion import promote

router = APIRouter(prefix=PREFIX, route_class=Route)
InputsBytes = Annotated[int, Query(ge=0, le=MAX_ID)]


@dataclass(frozen=True)
class OutputsPreview:
    """What a file of a model's outputs holds, shown before it is imported.

    Where the boxes' frame is ambiguous, it has only the `question` about that, and the `frames` to choose from.
    """

    frames: dict[BoxFrame, str]
    question: str = ""
    summary: str = ""
    new: int = 0
    remarks: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    samples: tuple[ShownOutput, ...] = ()


@dataclass(frozen=True)
class Named:
    """The name of a model to serve or remove. An empty name is the machine's default model."""

    model: str


@dataclass(frozen=True)
class FindingLists:
    text: str
    shipped: dict[str, str]


@dataclass(frozen=True)
class Edited:
    text: str
    seen: str


async def _receive_both(
    call: Caller, request: Request, inputs_bytes: int, inputs: IO[bytes], outputs: IO[bytes]
) -> None:
    def write(chunk: bytes) -> None:
        outputs.write(chunk[inputs.write(chunk[: inputs_bytes - inputs.tell()]) :])

    await receive(request, upload_limit(call), write, "Use `cxmind outputs import` for more.")


async def _files(
    call: Administering, request: Request, inputs_bytes: InputsBytes = 0
) -> AsyncIterator[tuple[IO[bytes], IO[bytes] | None]]:
    """Yield the uploaded outputs, and the inputs if there are any, as temporary files.

    The first `inputs_bytes` bytes of the body are the file that the model was run on, and the rest is its outputs.
    """
    with tempfile.TemporaryFile() as outputs, tempfile.TemporaryFile() as inputs:
        await _receive_both(call, request, inputs_bytes, inputs, outputs)
        yield outputs, inputs if inputs_bytes else None


Files = Annotated[tuple[IO[bytes], IO[bytes] | None], Depends(_files)]
Asked = Annotated[Settings, Depends()]


@router.post("/outputs/preview/files", tags=SAVES_NOTHING)
def preview(call: Administering, files: Files, settings: Asked) -> OutputsPreview:
    try:
        survey = import_outputs(call.workspace, call.user, *files, settings, store=False)
    except AmbiguousFrame as error:
        return OutputsPreview(FRAMES, str(error).partition(" Name one")[0])
    remarks = tuple(survey.remarks)
    samples, _ = samples_of(call.workspace, survey)
    return OutputsPreview(FRAMES, "", f"The file has {survey}.", survey.new, remarks, _unused(survey), tuple(samples))


@router.post("/outputs/files")
async def store(call: Administering, request: Request, settings: Asked, inputs_bytes: InputsBytes = 0) -> Job:
    """Add a model's outputs, as a job. The body is the result file.

    Where its rows need the file that the model was run on, send that first, and give its length as `inputs_bytes`.
    Sending the same outputs again changes nothing.
    """
    if not await run_in_threadpool(recorded_name, call.workspace, settings.model):
        await run_in_threadpool(check_new_name, call.workspace, settings.model)
    async with upload_job(call, JobKind.OUTPUT_IMPORT, settings.model) as work:
        with (work.folder / "inputs").open("wb") as inputs, (work.folder / "outputs").open("wb") as outputs:
            await _receive_both(call, request, inputs_bytes, inputs, outputs)
    return await run_in_threadpool(hand_over, work, settings)


@router.post("/outputs/serve")
def serve(call: Administering, named: Named) -> None:
    if named.model and not recorded_name(call.workspace, named.model):  # the page may not point at a folder
        raise InvalidInput(f"There is no recorded model “{named.model}”.")
    promote(call.workspace, call.user, named.model or None, override=False)
    call.changed()


@router.post("/outputs/remove")
def remove(call: Administering, named: Named) -> None:
    remove_model(call.workspace, call.user, named.model)
    call.changed()


@router.get("/vocabulary")
def lists(call: Administering) -> FindingLists:
    return FindingLists(list_text(call.workspace), {name: shipped_text(name) for name in LISTS})


@router.post("/vocabulary")
def change(call: Administering, edited: Edited, store: bool = False) -> str:
    changed = change_list(call.workspace, call.user, edited.text, seen=edited.seen, store=store)
    call.changed()
    return str(changed)


def _unused(survey: Survey) -> tuple[str, ...]:
    return *survey.malformed.rows, *survey.differing.rows, *survey.unmatched.rows
