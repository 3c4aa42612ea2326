"""A reader's actions on a study's item (marks), and the scoresheet that follows from them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from cxmind.errors import InvalidInput
from cxmind.reasoning.context import MAX_NOTE
from cxmind.studies.rubrics import Criterion, Kind, Rubric

MAX_SECONDS = 3600


class MarkAction(StrEnum):
    SCORE = "score"
    COMMENT = "comment"
    REVEAL = "reveal"  # commits an unaided read, and asks for the aid
    LOOK = "look"  # only adds time


class Phase(StrEnum):
    ONLY = ""
    UNAIDED = "unaided"
    AIDED = "aided"


@dataclass(frozen=True)
class Mark:
    """One thing that a reader does to a study's item, such as giving a score or a comment.

    A score of None is "cannot assess". `seconds` is the active time since the mark before.
    """

    key: str
    action: MarkAction
    slot: int = 0
    score: int | None = None
    comment: str = ""
    seconds: float = 0

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w-]{8,64}", self.key, re.ASCII):
            raise InvalidInput("A mark's key must be 8 to 64 letters, digits or dashes.")
        if len(self.comment) > MAX_NOTE:
            raise InvalidInput(f"The comment may have {MAX_NOTE} characters, but has {len(self.comment)}. Shorten it.")
        if not 0 <= self.seconds <= MAX_SECONDS:
            raise InvalidInput(f"A mark's time is 0 to {MAX_SECONDS} seconds, but got {self.seconds}.")


@dataclass(frozen=True)
class Slot:
    """One thing to score in an item. `checkpoint` counts from 1."""

    criterion: Criterion
    phase: Phase = Phase.ONLY
    checkpoint: int | None = None


@dataclass
class Scoresheet:
    """An item's scores, comment and time so far, as they follow from its marks.

    `history` has every score that each slot was given, in order.
    """

    history: dict[int, list[int | None]] = field(default_factory=dict)
    comment: str = ""
    is_revealed: bool = False
    seconds: float = 0
    unaided_seconds: float = 0

    @property
    def scores(self) -> dict[int, int | None]:
        return {slot: scores[-1] for slot, scores in self.history.items()}


def slots_of(rubric: Rubric, cards: int, only: Phase = Phase.ONLY) -> list[Slot]:
    if rubric.kind is Kind.CHECKPOINTS:
        return [Slot(rubric.criteria[0], checkpoint=number) for number in range(1, cards + 1)]
    phases = (Phase.UNAIDED, Phase.AIDED) if rubric.kind is Kind.AIDED and not only else (only,)
    return [Slot(criterion, phase) for phase in phases for criterion in rubric.criteria]


def sheet_of(marks: Iterable[Mark]) -> Scoresheet:
    sheet = Scoresheet()
    for mark in marks:
        sheet.seconds += mark.seconds
        sheet.unaided_seconds += 0 if sheet.is_revealed else mark.seconds
        sheet.is_revealed |= mark.action is MarkAction.REVEAL
        if mark.action is MarkAction.SCORE:
            sheet.history.setdefault(mark.slot, []).append(mark.score)
        elif mark.action is MarkAction.COMMENT:
            sheet.comment = mark.comment
    return sheet
