"""Readings made from a recorded model's imported output. They need no worker, and are complete at once."""

from dataclasses import replace

from cxmind.errors import CxMindError
from cxmind.models.model import Request
from cxmind.models.recorded import Recorded
from cxmind.reasoning.context import Context
from cxmind.reasoning.steps import Written
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.entries import models_entries
from cxmind.review.state import Reading, ReadingStatus, Review, Trace
from cxmind.review.store import reviews as store
from cxmind.workspace.workspace import Workspace


def start_recorded(
    workspace: Workspace,
    review_id: int,
    model: str,
    context: Context,
    trace: Trace,
    parent: Reading | None = None,
    branch: str | None = None,
) -> None:
    """Start a reading, and complete it at once from a recorded model's imported output.

    Where the model has no output, the reading is marked as failed for that reason, and the reader can still add
    findings.
    """
    cause = None
    try:
        trace = replace(trace, linked=(*trace.linked, *models_entries(_rest(workspace, model, context, trace), model)))
    except CxMindError as error:
        cause = str(error)
    reading_id = store.start_reading(workspace, review_id, model, context, trace, parent, branch)
    if cause:
        store.set_reading_status(workspace, reading_id, ReadingStatus.FAILED, cause)


def is_replaced(workspace: Workspace, review: Review) -> bool:
    """Return whether the recorded model's output now gives other steps than the review has, or is gone."""
    try:
        return (
            _rest(workspace, review.model, review.reading.context, Trace(review.question, ()))
            != review.reading.trace.written
        )
    except CxMindError:
        return True


def _rest(workspace: Workspace, model: str, context: Context, trace: Trace) -> Written:
    if trace.pending is None:
        return {}
    request = Request(load_vocabulary(workspace.folder), context, (), trace.question, trace.written)
    return next(Recorded(workspace, model).write(request))
