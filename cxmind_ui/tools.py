"""Gradio's own API, which is also the MCP tools: reading a film, and continuing from a correction.

The film is sent as base 64 text, so it never enters Gradio's file cache. Each call works in a temporary workspace that
is deleted afterwards.
"""

import base64
import io
import secrets
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gradio as gr

from cxmind.cases.importing import Import, Result
from cxmind.cases.sources import Source
from cxmind.errors import CxMindError, InvalidInput, ModelError
from cxmind.models.serving import served_name
from cxmind.models.store.recordings import recorded_name
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.questions import Question, parse_question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.vocabulary import FILE, Vocabulary, load_vocabulary
from cxmind.review.acts import Edit
from cxmind.review.corrections import as_readers, blank, corrected
from cxmind.review.entries import Entry
from cxmind.review.opening import continue_from, open_review
from cxmind.review.pages import NOTICE
from cxmind.review.state import ReadingStatus
from cxmind.review.store.reviews import load_review
from cxmind.serial import from_plain, to_plain
from cxmind.worker.status import ModelState
from cxmind_ui.hosting.settings import QUOTA_HEADER
from cxmind_ui.hosting.visitors import Visit
from cxmind_ui.services import Services

_LOOK_SECONDS, _LONGEST_SECONDS = 0.05, 600
_MOST_CHECKPOINTS = 50


@dataclass(frozen=True)
class ToolCheckpoint:
    """A checkpoint as the tools give it, and as they take it back."""

    kind: StepKind
    subject: str = ""
    think: str = ""
    answer: str = ""
    verdict: Verdict | None = None
    probability: float | None = None
    boxes: tuple[Box, ...] = ()


def read_film(film: str, request: gr.Request, question: str = "") -> Iterator[dict[str, Any]]:
    """Read a chest X-ray, streaming one think/answer checkpoint at a time. Research use only; not a medical device.

    Args:
        film: A DICOM, PNG or JPEG file in base 64, or as a data URL. It is not stored.
        question: A question about the film. Leave it empty for an open diagnosis.

    Returns:
        The checkpoints so far, with boxes as fractions of the film, and whether the reading is done.
    """
    yield from _reading(request, film, question, [])


def continue_reading(
    film: str, checkpoints: list[dict[str, Any]], request: gr.Request, question: str = ""
) -> Iterator[dict[str, Any]]:
    """Correct a reading of a chest X-ray, and have the model go on from there. Research use only.

    Args:
        film: The same film as was read, in base 64 or as a data URL.
        checkpoints: The checkpoints from read_film, up to the corrected one, with its verdict (present, absent or unsure), think or boxes changed.
        question: The same question as was asked.

    Returns:
        The corrected checkpoints and those that follow them, and whether the reading is done.
    """  # noqa: E501 (Gradio reads one line for each argument)
    yield from _reading(request, film, question, checkpoints)


def _reading(request: gr.Request, film: str, question: str, given: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    services: Services = request.state.services
    try:
        if services.hosting.demo:
            services.visitors.count_call(request.state.address)
        if recorded_name(services.workspace, services.model.status.name):
            raise InvalidInput("This server serves recorded outputs, so it has no model that can read a new film.")
        with services.visitors.passing() as visit:
            if (services.workspace.folder / FILE).exists():
                shutil.copy(services.workspace.folder / FILE, visit.workspace.folder)
            waiting = _while_the_model_works(services, visit)
            while not served_name(visit.workspace):  # or the reading would be begun again once the model is known
                next(waiting)
            review_id = _begin(visit, film, from_plain(str, question), from_plain(list[ToolCheckpoint], given))
            if token := request.headers.get(QUOTA_HEADER):
                services.model.charge_to(visit.workspace, visit.user, token)
            yield from _follow(visit, review_id, waiting)
    except CxMindError as error:
        raise gr.Error(str(error), print_exception=False) from None


def _begin(visit: Visit, film: str, text: str, given: list[ToolCheckpoint]) -> int:
    try:
        content = base64.b64decode("".join(str(film).rpartition(";base64,")[2].split()), validate=True)
    except ValueError:
        raise InvalidInput(
            "The film must be a file's bytes in base 64, or a data URL. A path or a link is not read."
        ) from None
    if len(given) > _MOST_CHECKPOINTS:
        raise InvalidInput(f"A reading may have {_MOST_CHECKPOINTS} checkpoints, but got {len(given)}.")
    workspace, question = visit.workspace, parse_question(text) if text.strip() else Question()
    outcome = next(Import(workspace, visit.user).add([Source("film", len(content), lambda: io.BytesIO(content))]))
    if outcome.result is not Result.IMPORTED or not outcome.case:
        raise InvalidInput(f"The film cannot be read. {outcome.reason}")
    with workspace.writing(durable=False):
        review_id = open_review(workspace, visit.user, int(outcome.case), question)
        if given:
            continue_from(workspace, review_id, [_entry(one, load_vocabulary(workspace.folder)) for one in given])
    return review_id


def _entry(given: ToolCheckpoint, vocabulary: Vocabulary) -> Entry:
    """Convert a checkpoint that a tool's caller has sent back into an entry of the reading.

    It counts as the caller's correction if its `verdict` differs from the one in its `answer`, or if its step takes a
    verdict and it has no answer.
    """
    if any(box.image for box in given.boxes):
        raise InvalidInput("There is one film, so every box's image must be 0.")
    step = Step(given.kind, vocabulary.canonical(given.subject) if given.kind is StepKind.FINDING else given.subject)
    checkpoint = Checkpoint(given.think, given.answer, given.boxes, given.probability)
    entry = Entry(secrets.token_hex(12), step, checkpoint, given.answer, "given")
    if not step.has_verdict or (given.answer and given.verdict in (None, checkpoint.verdict)):
        return entry
    edit = Edit(given.verdict, think=given.think, boxes=None if given.answer else given.boxes)
    return as_readers(corrected(entry if given.answer else blank(step), edit, vocabulary), entry.id)


def _while_the_model_works(services: Services, visit: Visit) -> Iterator[None]:
    """Wake the model and yield after a short wait, again and again. Raise if it fails or takes too long."""
    deadline = time.monotonic() + _LONGEST_SECONDS
    while time.monotonic() < deadline:
        if services.model.status.state is ModelState.FAILED:
            raise ModelError("The model is not running. The server's page says why.")
        services.model.wake(visit.workspace)
        time.sleep(_LOOK_SECONDS)
        yield
    raise ModelError(f"The model did not finish within {_LONGEST_SECONDS // 60} minutes.")


def _follow(visit: Visit, review_id: int, waiting: Iterator[None]) -> Iterator[dict[str, Any]]:
    sent = 0
    for _ in waiting:
        reading = load_review(visit.workspace, review_id).reading
        if reading.status is ReadingStatus.FAILED:
            raise ModelError(reading.error or "The model could not go on.")
        steps, is_done = list(map(_shown, reading.trace.entries.values())), reading.status is ReadingStatus.DONE
        for count in range(min(sent + 1, len(steps)) if is_done else sent + 1, len(steps) + 1):
            yield {"checkpoints": steps[:count], "is_done": is_done and count == len(steps), "notice": NOTICE}
        if is_done:
            return
        sent = len(steps)


def _shown(entry: Entry) -> dict[str, Any]:
    one, step = entry.checkpoint, entry.step
    verdict, think = one.verdict if step.has_verdict else None, one.think if entry.reasoning_stands else ""
    plain: dict[str, Any] = to_plain(
        ToolCheckpoint(step.kind, step.subject, think, one.answer, verdict, one.probability, entry.standing_boxes)
    )
    return plain
