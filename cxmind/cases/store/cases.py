"""The SQL of cases and their images."""

import json
from collections.abc import Sequence
from dataclasses import replace

from cxmind.accounts.access import require_case, require_films
from cxmind.accounts.users import User
from cxmind.cases.records import Case, Prior, Reference, Split, StoredImage
from cxmind.errors import Damaged, NotFound
from cxmind.imaging.radiograph import Display, Facts, Radiograph, View
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.context import Notes
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.serial import from_json, to_json, to_plain
from cxmind.words import case_number
from cxmind.workspace.checking import REPAIR
from cxmind.workspace.health import mark_film
from cxmind.workspace.workspace import Row, Workspace

_DAY = 86_400
_IMAGE_COLUMNS = "id, case_id, content, width, height, facts, own_id"


def get_case(workspace: Workspace, user: User, case_id: int) -> Case:
    with workspace.snapshot():
        require_case(workspace, user, case_id)
        return case_as_seen_by(workspace, user.id, case_id)


def case_as_seen_by(workspace: Workspace, user_id: int, case_id: int) -> Case:
    """Return the case, with the user's private notes from a blind batch, if any, in place of the shared notes."""
    case = load_case(workspace, case_id)
    own = workspace.value("SELECT notes FROM own_notes WHERE case_id = ? AND user_id = ?", case_id, user_id)
    return replace(case, notes=from_json(Notes, own)) if own else case


def set_own_notes(workspace: Workspace, user: User, case_id: int, notes: Notes | None) -> None:
    workspace.execute("DELETE FROM own_notes WHERE case_id = ? AND user_id = ?", case_id, user.id)
    if notes:
        workspace.insert("own_notes", case_id=case_id, user_id=user.id, notes=to_json(notes))


def load_case(workspace: Workspace, case_id: int) -> Case:
    """Return the case without checking access, which the caller has already done."""
    row = workspace.row(
        "SELECT cases.*, split FROM cases JOIN patients ON patients.id = patient_id WHERE cases.id = ?", case_id
    )
    if row is None:
        raise NotFound(f"There is no case {case_id}. It may have been erased.")
    images = map(_image, workspace.rows(f"SELECT {_IMAGE_COLUMNS} FROM images WHERE case_id = ? ORDER BY id", case_id))
    reference = replace(from_json(Reference, row["reference"]), assessed=tuple(json.loads(row["assessed"])))
    return Case(
        id=case_id,
        patient_id=row["patient_id"],
        split=Split(row["split"]),
        centre=row["centre"],
        label=row["label"],
        age=row["age"],
        sex=row["sex"],
        notes=from_json(Notes, row["notes"]),
        reference=reference.listed(load_vocabulary(workspace.folder)),
        images=tuple(sorted(images, key=lambda image: image.facts.view is View.LATERAL)),
        extras=json.loads(row["extras"]),
    )


def earlier_studies(workspace: Workspace, case_id: int) -> list[Prior]:
    """Return the case's priors: the first image of each of the patient's earlier cases, latest first.

    A case that is not known to be earlier is left out.
    """
    rows = workspace.rows(
        "SELECT other.id, this.seconds - other.seconds AS seconds FROM cases this JOIN cases other USING (patient_id) "
        "WHERE this.id = ? AND coalesce(other.seconds < this.seconds, other.sequence < this.sequence) "
        "ORDER BY this.seconds - other.seconds NULLS LAST, other.sequence DESC",
        case_id,
    )
    return [
        Prior(load_case(workspace, row["id"]).images[0], row["seconds"] and round(row["seconds"] / _DAY))
        for row in rows
    ]


def get_image(workspace: Workspace, user: User, image_id: int) -> StoredImage:
    image = load_image(workspace, image_id)
    require_films(workspace, user, image.case_id)
    return image


def load_image(workspace: Workspace, image_id: int) -> StoredImage:
    """Return the image's record without checking access, which the caller has already done."""
    row = workspace.row(f"SELECT {_IMAGE_COLUMNS} FROM images WHERE id = ?", image_id)
    if row is None:
        raise NotFound(f"There is no image {image_id}. It may have been erased.")
    return _image(row)


def load_display(workspace: Workspace, image: StoredImage) -> Display:
    return from_json(Display, workspace.value("SELECT display FROM images WHERE id = ?", image.id))


def load_source_display(workspace: Workspace, image: StoredImage) -> str:
    return str(workspace.value("SELECT source_display FROM images WHERE id = ?", image.id))


def set_source_display(workspace: Workspace, image_id: int, text: str) -> None:
    workspace.execute("UPDATE images SET source_display = ?1 WHERE id = ?2 AND source_display != ?1", text, image_id)


def load_radiograph(workspace: Workspace, image: StoredImage) -> Radiograph:
    try:
        return Radiograph(*workspace.films.read(image.content), load_display(workspace, image), image.facts)
    except Damaged as error:
        raise _damaged(workspace, image, str(error)) from None


def packed_film(workspace: Workspace, image: StoredImage) -> bytes:
    if fault := workspace.films.plain_fault(image.content, image.width * image.height):
        raise _damaged(workspace, image, fault)
    return workspace.films.path(image.content).read_bytes()


def cases_by_id(workspace: Workspace, last: int) -> list[int]:
    return workspace.column("SELECT id FROM cases WHERE id <= ?", last)


def image_with(workspace: Workspace, fingerprint: str) -> StoredImage:
    return load_image(workspace, workspace.value("SELECT id FROM images WHERE fingerprint = ?", fingerprint))


def fingerprint_of(workspace: Workspace, image_id: int) -> str:
    fingerprint: str = workspace.value("SELECT fingerprint FROM images WHERE id = ?", image_id)
    return fingerprint


def insert_source_name(workspace: Workspace, image_id: int, name: str) -> None:
    workspace.execute("INSERT OR IGNORE INTO source_names VALUES (?, ?)", name, image_id)


def images_with_name(workspace: Workspace, name: str) -> list[int]:
    return workspace.column("SELECT image_id FROM source_names WHERE name = ?", name)


def centres(workspace: Workspace) -> list[str]:
    """Return the distinct centres of all cases, in order.

    It steps through the index from one name to the next; DISTINCT would read an entry for every case.
    """
    names = [""]
    while name := workspace.value("SELECT min(centre) FROM cases WHERE centre > ?", names[-1]):
        names.append(name)
    return names[1:]


def cases_in_split(workspace: Workspace, split: Split) -> list[Case]:
    sql = "SELECT cases.id FROM cases JOIN patients ON patients.id = patient_id WHERE split = ? ORDER BY cases.id"
    return [load_case(workspace, case_id) for case_id in workspace.column(sql, split)]


def cases_labelled(workspace: Workspace, label: str) -> list[int]:
    return workspace.column("SELECT id FROM cases WHERE label = ? COLLATE NOCASE", label)


def images_with_id(workspace: Workspace, own_id: str) -> list[int]:
    return workspace.column("SELECT id FROM images WHERE own_id = ?", own_id) if own_id else []


def set_own_id(workspace: Workspace, image_id: int, own_id: str) -> None:
    workspace.update("images", image_id, own_id=own_id)


def has_held_a_case(workspace: Workspace) -> bool:
    return workspace.exists("SELECT 1 FROM sqlite_sequence WHERE name = 'cases'")


def case_of_study(workspace: Workspace, study: str | None) -> int | None:
    case_id: int | None = workspace.value("SELECT id FROM cases WHERE study = ?", study)
    return case_id


def case_of_image(workspace: Workspace, fingerprint: str) -> int | None:
    case_id: int | None = workspace.value("SELECT case_id FROM images WHERE fingerprint = ?", fingerprint)
    return case_id


def insert_case(
    workspace: Workspace, patient_id: int, study: str | None, seconds: float | None, centre: str, facts: Facts
) -> int:
    return workspace.insert(
        "cases", patient_id=patient_id, study=study, seconds=seconds, centre=centre, age=facts.age, sex=facts.sex
    )


def update_case(workspace: Workspace, case: Case, order: float | None = None) -> None:
    assessed = (reference := to_plain(case.reference)).pop("assessed")
    workspace.execute(
        "UPDATE cases SET centre = ?, label = ?, notes = ?, reference = ?, age = ?, sex = ?, extras = ?, "
        "assessed = ?, sequence = coalesce(?, sequence) WHERE id = ?",
        *(
            case.centre,
            case.label,
            to_json(case.notes),
            json.dumps(reference, separators=(",", ":")),
            case.age,
            case.sex,
        ),
        *(json.dumps(case.extras), json.dumps(assessed), order, case.id),
    )


def reference_boxes(workspace: Workspace, case: Case) -> tuple[Box, ...]:
    """Return the imported reference boxes of the case. Each box's `image` is an index into `case.images`."""
    return tuple(
        replace(box, image=place) for place, one in enumerate(case.images) for box in image_boxes(workspace, one.id)
    )


def image_boxes(workspace: Workspace, image_id: int) -> tuple[Box, ...]:
    return from_json(
        tuple[Box, ...], workspace.value("SELECT boxes FROM image_boxes WHERE image_id = ?", image_id) or "[]"
    )


def set_reference_boxes(workspace: Workspace, image_id: int, boxes: Sequence[Box]) -> None:
    sql = "INSERT OR REPLACE INTO image_boxes SELECT id, ? FROM images WHERE id = ?"
    workspace.execute(sql, to_json(tuple(boxes)), image_id)


def has_edited_notes(workspace: Workspace, case_id: int) -> bool:
    """Return whether a person wrote the case's notes, and not a case table."""
    return workspace.exists("SELECT 1 FROM cases WHERE id = ? AND has_edited_notes", case_id)


def mark_notes_edited(workspace: Workspace, case_id: int) -> None:
    workspace.update("cases", case_id, has_edited_notes=True)


def insert_image(workspace: Workspace, case_id: int, fingerprint: str, content: str, film: Radiograph) -> None:
    height, width = film.pixels.shape
    described = {"width": width, "height": height, "facts": to_json(film.facts), "display": to_json(film.display)}
    workspace.insert("images", case_id=case_id, fingerprint=fingerprint, content=content, **described)


def replace_image(workspace: Workspace, image_id: int, fingerprint: str, content: str, film: Radiograph) -> None:
    workspace.films.doubt(load_image(workspace, image_id).content)
    described = {"facts": to_json(film.facts), "display": to_json(film.display)}
    workspace.update("images", image_id, fingerprint=fingerprint, content=content, **described)


def set_facts(workspace: Workspace, image_id: int, facts: Facts) -> None:
    workspace.update("images", image_id, facts=to_json(facts))


def count_images(workspace: Workspace) -> int:
    count: int = workspace.value("SELECT count(*) FROM images")
    return count


def replace_pixels(workspace: Workspace, old: str, new: str) -> int:
    """Point every image with the content hash `old` at `new`, and return how many images there were.

    The old pixels' file is marked for deletion once no image uses it.
    """
    workspace.films.doubt(old)
    return len(workspace.column("UPDATE images SET content = ? WHERE content = ? RETURNING id", new, old))


def _damaged(workspace: Workspace, image: StoredImage, fault: str) -> Damaged:
    load_image(workspace, image.id)  # a film that has just been erased is not a damaged one
    if not workspace.db.conn.in_transaction:  # one that only reads cannot begin to write
        mark_film(workspace, image.content, f"{fault} {REPAIR}")
    return Damaged(f"Case {case_number(image.case_id)}: {fault} {REPAIR}")


def _image(row: Row) -> StoredImage:
    return StoredImage(**{**row, "facts": from_json(Facts, row["facts"])})
