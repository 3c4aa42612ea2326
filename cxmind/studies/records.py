"""A study, its cases, its readers and their ratings, as they are recorded."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from cxmind.reasoning.context import Context
from cxmind.studies.assignment import Item, Purpose
from cxmind.studies.blinding import Parts
from cxmind.studies.design import Design
from cxmind.studies.marks import Phase

# Entries of the log that the methods read back.
UNBLINDED = "Unblinded"
MERGED = "Merged the ratings of install"


class StudyState(StrEnum):
    DRAFT = "draft"
    RUNNING = "running"
    CLOSED = "closed"
    UNBLINDED = "unblinded"


class Standing(StrEnum):
    ACTIVE = "active"
    WITHDRAWN = "withdrawn"  # the ratings so far count
    EXCLUDED = "excluded"  # they do not


@dataclass(frozen=True)
class Study:
    id: int
    state: StudyState
    design: Design
    is_joined: bool
    site: str
    cases_hash: str | None
    parts: Parts | None
    used_erased_patient: bool


@dataclass(frozen=True)
class StudyCase:
    case_id: int
    is_practice: bool
    context: Context
    truth: tuple[str, ...] | None


@dataclass(frozen=True)
class StudyReader:
    """A person who rates in a study, with their pseudonym, standing and consent.

    From the launch on, the centre and the experience are those that the account had then.
    """

    id: int
    user_id: int
    name: str
    pseudonym: int | None
    centre: str
    experience: int | None
    standing: Standing
    consented_at: str | None
    is_usable: bool


@dataclass(frozen=True)
class ListedItem:
    """An item in its place in one reader's list."""

    id: int
    position: int
    item: Item
    is_finished: bool


@dataclass(frozen=True)
class ReaderProgress:
    """How far a reader has got with their items, and how long they took. It says nothing of any arm."""

    reader: StudyReader
    items: int
    finished: int
    active_seconds: float
    last_active: str | None


class Status(StrEnum):
    RATED = "rated"
    CANNOT_ASSESS = "cannot assess"
    NOT_RATED = "not rated"


@dataclass(frozen=True)
class Observation:
    """One row of a study's ratings in long format. The export's data dictionary explains each field."""

    reader: str
    centre: str
    experience: str
    case: str
    arm: str
    other_arm: str
    left_arm: str
    criterion: str
    checkpoint: int | None
    phase: Phase
    purpose: Purpose
    status: Status
    score: int | None
    earlier_scores: tuple[int | None, ...]
    truth: bool | None
    position: int
    item_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    comment: str
    session: int = 1
    phase_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None


@dataclass(frozen=True)
class Departures:
    """How many of an install's readers left a study, and whether one of the study's patients was erased.

    The ratings of `withdrawn` readers are kept, and those of `excluded` readers are left out.
    """

    withdrawn: Annotated[int, Field(ge=0)]
    excluded: Annotated[int, Field(ge=0)]
    erased_a_patient: bool


@dataclass(frozen=True)
class CentreRatings:
    """One install's ratings for a study, as the file that it sends to the lead centre.

    `site` identifies the install and never changes, so a later file replaces an earlier one. A file of the first
    release has no `departures`.
    """

    format: Literal["cxmind-ratings-1"]
    design_hash: str
    site: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
    cases_hash: str
    parts: Parts
    made_at: str
    observations: tuple[Observation, ...]
    departures: Departures | None = None


@dataclass(frozen=True)
class LogEntry:
    time: str
    user: str
    action: str


def pseudonym(number: int | None) -> str:
    return f"R{number or 0:02}"
