"""Cases, their images, and where each stands with a reader."""

from dataclasses import dataclass
from enum import StrEnum

from cxmind.imaging.radiograph import Facts
from cxmind.reasoning.context import Notes


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"


@dataclass(frozen=True)
class Reference:
    """What a case table gives as the truth. It reaches neither the model nor the reading room."""

    findings: tuple[str, ...] | None = None
    report: str = ""
    uncertain: tuple[str, ...] = ()  # neither present nor absent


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
class PatientCorrection:
    time: str
    user: str
    description: str


@dataclass(frozen=True)
class Patient:
    """`models` were trained on them, and `studies` were launched with one of their cases."""

    id: int
    split: Split
    cases: tuple[int, ...]
    models: tuple[str, ...]
    studies: tuple[str, ...]
    corrections: tuple[PatientCorrection, ...]


@dataclass(frozen=True)
class Prior:
    image: StoredImage
    days_before: int | None


def case_number(case_id: int) -> str:
    return f"{case_id:04}"


class CaseStatus(StrEnum):
    UNREAD = "unread"
    IN_PROGRESS = "in progress"
    SIGNED = "signed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Flag:
    id: int
    case_id: int
    number: str
    reader: str
    note: str
    created_at: str
