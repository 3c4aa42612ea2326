"""Parsing Label Studio's exports, whose boxes are in percent and are rotated about their top left corner."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from cxmind.exchange.boxes.annotations import Annotation, enclosing

LABELS = "rectanglelabels"


def from_tasks(tasks: Iterable[Mapping[str, Any]]) -> Iterator[Annotation]:
    """Yield the annotations in Label Studio's tasks, from its JSON or the rows of its JSON-MIN or CSV.

    A model's predictions in a task are not read.
    """
    for number, task in enumerate(tasks, 1):
        data = task.get("data", task)
        where, image = f"Task {task.get('id', number)}", unquote(data.get("image") or next(iter(data.values())))
        if "annotations" in task:
            reads = [
                (one.get("completed_by"), [own | own["value"] for own in one["result"] if "value" in own])
                for one in task["annotations"]
                if not one.get("was_cancelled")
            ]
        else:
            reads = [(task.get("annotator"), [own for cell in task.values() if isinstance(cell, list) for own in cell])]
        for reader, results in reads:
            yield Annotation(where, image, reader=str(reader or ""))
            for result in (one for one in results if isinstance(one, dict) and LABELS in one):
                width, height = size = result["original_width"], result["original_height"]
                x, y, turn = result["x"] * width / 100, result["y"] * height / 100, result.get("rotation") or 0
                corners = x, y, x + result["width"] * width / 100, y + result["height"] * height / 100
                for label in result[LABELS]:
                    yield Annotation(
                        where,
                        image,
                        label,
                        enclosing(corners, turn, (x, y)),
                        size,
                        str(reader or ""),
                        is_turned=bool(turn),
                    )
