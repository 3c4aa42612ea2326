"""Cases and their images, as stored."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.accounts.users import User, require_case
from cxmind.errors import Forbidden, NotFound
from cxmind.imaging.radiograph import Display, Facts, Radiograph, View
from cxmind.reasoning.context import Notes
from cxmind.serial import from_json
from cxmind.workspace.workspace import Row, Workspace

_DAY = 86_400
_IMAGE_COLUMNS = "id, case_id, content, width, height, facts"


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"


@dataclass(frozen=True)
class Reference:
    """What a case table gives as the truth. It reaches neither the model nor the reading room."""

    findings: tuple[str, ...] | None = None
    report: str = ""


@dataclass(frozen=True)
class StoredImage:
    id: int
    case_id: int
    content: str
    width: int
    height: int
    facts: Facts


@dataclass(frozen=True)
class Case:
    """`images` has the frontal views first."""

    id: int
    patient_id: int
    split: Split
    centre: str
    label: str
    age: int | None
    sex: str | None
    notes: Notes
    reference: Reference
    images: tuple[StoredImage, ...]

    @property
    def number(self) -> str:
        return case_number(self.id)

    @property
    def views(self) -> str:
        return "+".join(dict.fromkeys(image.facts.view for image in self.images if image.facts.view))


@dataclass(frozen=True)
class Prior:
    image: StoredImage
    days_before: int | None


def case_number(case_id: int) -> str:
    return f"{case_id:04}"


def get_case(workspace: Workspace, user: User, case_id: int) -> Case:
    with workspace.snapshot():
        require_case(workspace, user, case_id)
        return load_case(workspace, case_id)


def load_case(workspace: Workspace, case_id: int) -> Case:
    """For callers that have already checked access."""
    (row,) = workspace.rows(
        "SELECT cases.*, split FROM cases JOIN patients ON patients.id = patient_id WHERE cases.id = ?", case_id
    )
    images = map(_image, workspace.rows(f"SELECT {_IMAGE_COLUMNS} FROM images WHERE case_id = ? ORDER BY id", case_id))
    return Case(
        id=case_id,
        patient_id=row["patient_id"],
        split=Split(row["split"]),
        centre=row["centre"],
        label=row["label"],
        age=row["age"],
        sex=row["sex"],
        notes=from_json(Notes, row["notes"]),
        reference=from_json(Reference, row["reference"]),
        images=tuple(sorted(images, key=lambda image: image.facts.view is View.LATERAL)),
    )


def earlier_studies(workspace: Workspace, case_id: int) -> list[Prior]:
    """The first image of each of the patient's earlier cases, latest first. An unknown order is never guessed."""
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
    """An image of a case that the user may see, or of the same patient, since it may hang as a prior."""
    image = load_image(workspace, image_id)
    try:
        require_case(workspace, user, image.case_id)
    except Forbidden:
        if not workspace.value(
            "SELECT 1 FROM cases this JOIN cases other USING (patient_id) JOIN worklist ON case_id = other.id "
            "WHERE this.id = ? AND user_id = ?",
            image.case_id,
            user.id,
        ):
            raise
    return image


def load_image(workspace: Workspace, image_id: int) -> StoredImage:
    """For callers that have already checked access."""
    row = workspace.row(f"SELECT {_IMAGE_COLUMNS} FROM images WHERE id = ?", image_id)
    if row is None:
        raise NotFound(f"There is no image {image_id}. It may have been erased.")
    return _image(row)


def load_display(workspace: Workspace, image: StoredImage) -> Display:
    return from_json(Display, workspace.value("SELECT display FROM images WHERE id = ?", image.id))


def load_radiograph(workspace: Workspace, image: StoredImage) -> Radiograph:
    return Radiograph(*workspace.films.read(image.content), load_display(workspace, image), image.facts)


def _image(row: Row) -> StoredImage:
    return StoredImage(**{**row, "facts": from_json(Facts, row["facts"])})
