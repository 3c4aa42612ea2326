"""Data sets, frozen in the workspace under the hash of their examples and their images."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cxmind.errors import Conflict
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace, now
from training.data.examples import Example, Origin


@dataclass(frozen=True)
class Snapshot:
    hash: str
    examples: int
    patients: int
    reviews: int
    model_labelled: int
    used_erased_patient: bool


def freeze(workspace: Workspace, examples: Sequence[Example]) -> str:
    name = _hash(examples)
    with workspace.writing():
        if not workspace.value("SELECT 1 FROM data_sets WHERE hash = ?", name):
            workspace.insert(
                "data_sets",
                hash=name,
                examples=len(examples),
                patients=len({example.patient for example in examples}),
                reviews=len({review for example in examples for review in example.reviews}),
                model_labelled=sum(example.origin is Origin.MODEL_LABELLED for example in examples),
                created_at=now(),
            )
            for example in examples:
                patient = int(example.patient[1:]) if example.reviews else None
                workspace.insert("data_set_examples", data_set=name, patient_id=patient, example=to_json(example))
    return name


def remaining_examples(workspace: Workspace, name: str) -> list[Example]:
    """Its examples, without those of any patient who has been erased."""
    rows = workspace.column("SELECT example FROM data_set_examples WHERE data_set = ? ORDER BY id", name)
    return [from_json(Example, row) for row in rows]


def thaw(workspace: Workspace, name: str) -> list[Example]:
    """Exactly what was frozen."""
    examples = remaining_examples(workspace, name)
    if _hash(examples) != name:
        raise Conflict(f"The data set {name} has changed: a patient was erased, or an image replaced. Start a new run.")
    return examples


def describe_snapshot(workspace: Workspace, name: str) -> Snapshot:
    (row,) = workspace.rows("SELECT * FROM data_sets WHERE hash = ?", name)
    return Snapshot(
        name, row["examples"], row["patients"], row["reviews"], row["model_labelled"], bool(row["used_erased_patient"])
    )


def _hash(examples: Sequence[Example]) -> str:
    """A stored image is already named by its content; a file's bytes are read."""
    digest = hashlib.sha256()
    for example in examples:
        digest.update(to_json(example).encode())
    for file in dict.fromkeys(shown.content for e in examples for shown in e.context.images if not shown.image_id):
        digest.update(Path(file).read_bytes())
    return digest.hexdigest()[:16]
