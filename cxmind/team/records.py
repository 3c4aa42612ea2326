"""Batches and comments."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated

from pydantic import Field

from cxmind.errors import InvalidInput
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.context import MAX_NOTE
from cxmind.workspace.workspace import MAX_ID


@dataclass(frozen=True)
class Rules:
    """The rules under which a batch's cases are read.

    Without `reads_per_case`, every reader gets every case. `findings` are those on which each reader must give a
    verdict. `model` names the recorded model whose outputs are read, in place of the served model's.
    """

    reads_per_case: Annotated[int, Field(ge=1)] | None = None
    due: date | None = None
    instructions: str = ""
    findings: tuple[str, ...] = ()
    read_first: bool = False
    is_blind: bool = False
    model: str = ""

    def __post_init__(self) -> None:
        if len(self.instructions) > MAX_NOTE:
            raise InvalidInput(f"The instructions may have {MAX_NOTE} characters, but have {len(self.instructions)}.")


@dataclass(frozen=True)
class Share:
    """One reader's progress in a batch: how many cases they were assigned, and have signed or skipped."""

    user_id: int
    name: str
    assigned: int
    signed: int
    skipped: int
    is_active: bool


@dataclass(frozen=True)
class Batch:
    id: int
    name: str
    rules: Rules
    model: str | None
    created_at: str
    closed_at: str | None
    shares: tuple[Share, ...]


@dataclass(frozen=True)
class Skip:
    case_id: int
    user_id: int
    reader: str
    reason: str
    time: str


@dataclass(frozen=True)
class About:
    """The subject of a comment: the whole case, one step of a review, or one box of that step.

    `step` is the step's title.
    """

    review_id: Annotated[int, Field(ge=0, le=MAX_ID)] | None = None
    step: Annotated[str, Field(max_length=MAX_NOTE)] = ""
    box: Box | None = None
    number: Annotated[int, Field(ge=0, le=1000)] = 0  # the step's place in its review, from 1


@dataclass(frozen=True)
class CaseComment:
    id: int
    case_id: int
    user_id: int
    author: str
    thread: int | None
    text: str
    about: About
    returned_to: int | None
    is_resolved: bool
    created_at: str
