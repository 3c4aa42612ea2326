"""Data sets, frozen in the workspace under the hash of their examples and their images."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cxmind.errors import Conflict
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace, now
from training.data.examples import Example, Origin
from training.data.pairs import Pair


@dataclass(frozen=True)
class Snapshot:
    hash: str
    examples: int
    patients: int
    reviews: int
    model_labelled: int
    used_erased_patient: bool


def freeze(workspace: Workspace, examples: Sequence[Example]) -> str:
    name = _hash(examples, list(map(to_json, examples)))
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
    """Return a frozen data set's examples, without those of any patient who has been erased."""
    return [from_json(Example, row) for row in _rows(workspace, name)]


def thaw(workspace: Workspace, name: str) -> list[Example]:
    """Return a data set's examples exactly as they were frozen, or raise Conflict if they have changed."""
    examples = remaining_examples(workspace, name)
    if _hash(examples, _rows(workspace, name)) != name:
        raise Conflict(f"The data set {name} has changed: an image was replaced. Start a new run.")
    return examples


def describe_snapshot(workspace: Workspace, name: str) -> Snapshot:
    (row,) = workspace.rows("SELECT * FROM data_sets WHERE hash = ?", name)
    return Snapshot(
        name, row["examples"], row["patients"], row["reviews"], row["model_labelled"], bool(row["used_erased_patient"])
    )


def insert_release(workspace: Workspace, name: str, data_set: str, manifest: str, pairs: Sequence[Pair]) -> None:
    workspace.insert("releases", name=name, data_set=data_set, manifest=manifest)
    for pair in pairs:
        workspace.insert("release_pairs", release=name, case_id=pair.case_id, pair=to_json(pair))


def manifests(workspace: Workspace, name: str | None = None) -> list[str]:
    return workspace.column("SELECT manifest FROM releases WHERE name = coalesce(?, name) ORDER BY rowid DESC", name)


def counts_of_release(workspace: Workspace, release: str, data_set: str) -> tuple[int, ...]:
    """Count the examples, reviews, patients and pairs that a release still has."""
    sql = (
        "SELECT count(*), total(json_array_length(example, '$.reviews')), count(DISTINCT patient_id), "
        "(SELECT count(*) FROM release_pairs WHERE release = ?) FROM data_set_examples WHERE data_set = ?"
    )
    return tuple(map(int, workspace.db.execute(sql, (release, data_set)).fetchone()))


def pairs_in(workspace: Workspace, release: str) -> list[Pair]:
    sql = "SELECT pair FROM release_pairs WHERE release = ? ORDER BY id"
    return [from_json(Pair, text) for text in workspace.column(sql, release)]


def _rows(workspace: Workspace, name: str) -> list[str]:
    return workspace.column("SELECT example FROM data_set_examples WHERE data_set = ? ORDER BY id", name)


def _hash(examples: Sequence[Example], rows: Sequence[str]) -> str:
    """Return the hash that names a data set, from its rows and its images.

    The rows are hashed as they were stored, since `Example` may have gained fields since then. An image in the
    workspace is already named in its row by its content, so only the bytes of other image files are read.
    """
    digest = hashlib.sha256()
    for row in rows:
        digest.update(row.encode())
    for file in dict.fromkeys(shown.content for e in examples for shown in e.context.images if not shown.image_id):
        digest.update(Path(file).read_bytes())
    return digest.hexdigest()[:16]
