"""The record types of cases, images and patients, and of each reader's status on a case."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from cxmind.imaging.covering import Text
from cxmind.imaging.radiograph import Facts
from cxmind.reasoning.context import Notes
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.words import case_number


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"


@dataclass(frozen=True)
class Reference:
    """The ground truth that a case table gives for a case. Neither the model nor the reading room is shown it.

    `assessed` are the findings that the table looked for. A finding that is neither assessed nor named is unknown, not
    absent.
    """

    findings: tuple[str, ...] | None = None
    report: str = ""
    uncertain: tuple[str, ...] = ()  # neither present nor absent
    assessed: tuple[str, ...] = ()

    def listed(self, vocabulary: Vocabulary) -> "Reference":
        """Return the reference with its findings under the names that the vocabulary now gives them."""

        def named(names: Sequence[str]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(vocabulary.listed(name) or name for name in names))

        return Reference(
            self.findings and named(self.findings), self.report, named(self.uncertain), named(self.assessed)
        )

    @property
    def verdicts(self) -> dict[str, bool]:
        """Whether each finding is present, for those that the reference is sure of."""
        if self.findings is None:
            return {}
        absent = {name: False for name in self.assessed if name not in self.uncertain}
        return absent | dict.fromkeys(self.findings, True)


@dataclass(frozen=True)
class StoredImage:
    """The record of an imported image, whose pixels are stored under the hash `content`.

    `own_id` is the image's ID in the imported case table, if the person importing asked for that to be kept.
    """

    id: int
    case_id: int
    content: str
    width: int
    height: int
    facts: Facts
    own_id: str = ""


@dataclass(frozen=True)
class Case:
    """One exam of one patient, with its images, of which the frontal views come first."""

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
    extras: dict[str, str] = field(default_factory=dict)

    @property
    def number(self) -> str:
        return case_number(self.id)

    @property
    def own_id(self) -> str:
        return next((image.own_id for image in self.images if image.own_id), "")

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
    """A patient's record: their split, their cases, and the corrections made to either.

    `models` names the model versions trained on the patient, and `studies` the launched studies with one of their
    cases.
    """

    id: int
    split: Split
    cases: tuple[int, ...]
    models: tuple[str, ...]
    studies: tuple[str, ...]
    corrections: tuple[PatientCorrection, ...]


@dataclass(frozen=True)
class FoundText:
    """A line of text burned into an image. Outgoing copies cover it, unless a coordinator has marked it safe."""

    id: int
    image_id: int
    text: Text
    is_cleared: bool


@dataclass(frozen=True)
class Prior:
    image: StoredImage
    days_before: int | None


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


@dataclass(frozen=True)
class Holder:
    """A person who is assigned to read a case or has begun to, with their status on that case."""

    user_id: int
    name: str
    status: CaseStatus
    signed_at: str | None


def team_status(holders: Sequence[Holder]) -> CaseStatus:
    """Return a case's overall status from its readers' statuses.

    A skip does not count as done: the case stays skipped until that reader's assignment is moved or taken back.
    """
    statuses = {holder.status for holder in holders} or {CaseStatus.UNREAD}
    if CaseStatus.SKIPPED in statuses:
        return CaseStatus.SKIPPED
    return statuses.pop() if len(statuses) == 1 else CaseStatus.IN_PROGRESS
