"""The SQL of recorded models and of their outputs. Callers hold the transaction."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.outputs.forms import Form
from cxmind.reasoning.questions import Question
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace, now


@dataclass(frozen=True)
class Recording:
    """A recorded model's output for one film: `text`, or else scores and boxes under its own labels.

    A finding is present if its score is at or above `threshold`.
    """

    form: Form
    text: str = ""
    scores: dict[str, float] = field(default_factory=dict)
    boxes: dict[str, tuple[Box, ...]] = field(default_factory=dict)
    threshold: float = 0.5


@dataclass(frozen=True)
class RecordedModel:
    name: str
    outputs: int
    reviews: int


def recorded_name(workspace: Workspace, name: str) -> str | None:
    """Return a recorded model's name as it was first spelt, ignoring case, or None if there is no such model."""
    found: str | None = workspace.value("SELECT name FROM recorded_models WHERE name = ?", name)
    return found


def recorded_names(workspace: Workspace) -> list[str]:
    return workspace.column("SELECT name FROM recorded_models ORDER BY name")


def recorded_models(workspace: Workspace) -> list[RecordedModel]:
    """Return each recorded model, with its counts of outputs and of reviews that a reader has acted on."""
    rows = workspace.rows(
        "SELECT name, (SELECT count(*) FROM recorded_outputs WHERE model = name) AS outputs, (SELECT count(*) "
        "FROM reviews WHERE model = name AND EXISTS (SELECT 1 FROM acts WHERE review_id = reviews.id)) AS reviews "
        "FROM recorded_models ORDER BY name"
    )
    return [RecordedModel(**row) for row in rows]


def labels_of(workspace: Workspace, name: str) -> list[str]:
    labels: list[str] = json.loads(workspace.value("SELECT labels FROM recorded_models WHERE name = ?", name) or "[]")
    return labels


def put_model(workspace: Workspace, name: str, labels: Iterable[str]) -> None:
    """Store a recorded model with its labels, or add the labels to a model that is already stored."""
    known = json.dumps(list(dict.fromkeys((*labels_of(workspace, name), *labels))))
    sql = "INSERT INTO recorded_models VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET labels = excluded.labels"
    workspace.execute(sql, name, known, now())


def delete_model(workspace: Workspace, name: str) -> None:
    workspace.execute("DELETE FROM recorded_models WHERE name = ?", name)


def recordings_of(workspace: Workspace, name: str, image_id: int) -> dict[Question, Recording]:
    """Return a recorded model's outputs for one film, by question, in the order of their import."""
    sql = "SELECT question, recording FROM recorded_outputs WHERE image_id = ? AND model = ? ORDER BY id"
    rows = workspace.rows(sql, image_id, name)
    return {from_json(Question, row["question"]): from_json(Recording, row["recording"]) for row in rows}


def put_recording(workspace: Workspace, name: str, image_id: int, question: Question, recording: Recording) -> None:
    """Store a recorded model's output for one film and question, unless the film has been erased.

    An output that is already stored stays, since readers may have seen it.
    """
    workspace.execute(
        "INSERT OR IGNORE INTO recorded_outputs (model, image_id, question, recording) "
        "SELECT ?, id, ?, ? FROM images WHERE id = ?",
        *(name, to_json(question), to_json(recording), image_id),
    )


def questions_answered(workspace: Workspace, name: str, case_id: int) -> list[Question]:
    """Return the questions that a recorded model has answered about a case, in the order of their import."""
    sql = (
        "SELECT question FROM images JOIN recorded_outputs own ON image_id = images.id "
        "WHERE case_id = ? AND model = ? GROUP BY question ORDER BY min(own.id)"
    )
    return [from_json(Question, text) for text in workspace.column(sql, case_id, name)]
