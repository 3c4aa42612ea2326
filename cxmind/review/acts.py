"""The acts that a reader can perform on a review, and the decisions on checkpoints that result from them."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from cxmind.errors import InvalidInput
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.context import MAX_NOTE
from cxmind.reasoning.findings import Finding

MAX_BOXES = 20
MAX_FINDINGS = 50

_Share = Annotated[float, Field(ge=0, le=1)]


class Action(StrEnum):
    ACCEPT = "accept"
    ACCEPT_ALL = "accept_all"
    CORRECT = "correct"
    REJECT = "reject"
    UNSURE = "unsure"
    ADD = "add"
    EXPLAIN = "explain"  # changes only a correction's reason, or whether it matters clinically
    UNDO = "undo"

    MEASURE = "measure"
    STOP = "stop"
    RESUME = "resume"
    READ_AGAIN = "read_again"
    FIRST_READ = "first_read"
    SIGN = "sign"
    SKIP = "skip"
    REOPEN = "reopen"


class Reason(StrEnum):
    FALSE_FINDING = "false finding"
    MISSED_FINDING = "missed finding"
    WRONG_PLACE = "wrong place"
    WRONG_SEVERITY = "wrong severity"
    FAULTY_REASONING = "faulty reasoning"
    REFINED = "refined"  # to a kind of the model's finding, which is no error


def _check_length(name: str, text: str) -> None:
    if len(text) > MAX_NOTE:
        raise InvalidInput(f"The {name} may have {MAX_NOTE} characters, but has {len(text)}. Shorten it.")


@dataclass(frozen=True)
class Edit:
    """The parts of a checkpoint that the reader sets; None leaves a part as it is.

    `finding` renames or qualifies a finding, `candidates` replaces a differential, and `answer` is for free text.
    `keeps_offer` keeps or drops what a correction has left undecided: the model's boxes, or another lesion that the
    model called.
    """

    verdict: Verdict | None = None
    finding: Finding | None = None
    candidates: tuple[str, ...] | None = None
    answer: str | None = None
    think: str | None = None
    boxes: tuple[Box, ...] | None = None
    keeps_offer: bool | None = None

    def __post_init__(self) -> None:
        _check_length("reasoning", self.think or "")
        _check_length("answer", self.answer or "")
        _check_length("list of candidates", ", ".join(self.candidates or ()))
        if len(self.boxes or ()) > MAX_BOXES:
            raise InvalidInput(f"A checkpoint may have {MAX_BOXES} boxes, but got {len(self.boxes or ())}.")


@dataclass(frozen=True)
class Measurement:
    """A line drawn on an image: a length, or one of the two widths of a cardiothoracic ratio.

    The coordinates are fractions of the image's width and height.
    """

    kind: Literal["length", "ratio"]
    image: Annotated[int, Field(ge=0)]
    x1: _Share
    y1: _Share
    x2: _Share
    y2: _Share


@dataclass(frozen=True)
class Act:
    """One thing that a reader does to a review, such as accepting a checkpoint or signing.

    `key` is an idempotency key, which makes a retry harmless. It is also the id of the checkpoint that the act makes,
    if it makes one, so that a page can go on deciding without waiting for the server's answer.

    `checkpoints` are the ids of the checkpoints acted on, as they were on screen. `findings` are those of a first read,
    and `note` is its comment or why a case is skipped. `nothing_else` affirms that the findings which nobody mentioned
    are absent. `measurements` are all that are on the films once the act is done; version 0.2 stored them with the
    signature.
    """

    key: str
    action: Action
    checkpoints: tuple[str, ...] = ()
    edit: Edit = Edit()
    reason: Reason | None = None
    matters: bool | None = None
    findings: tuple[Edit, ...] = ()
    note: str = ""
    nothing_else: bool = False
    measurements: Annotated[tuple[Measurement, ...], Field(max_length=100)] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w-]{8,64}", self.key, re.ASCII):
            raise InvalidInput("An act's key must be 8 to 64 letters, digits or dashes.")
        _check_length("note", self.note)
        on_one = (Action.ACCEPT, Action.CORRECT, Action.REJECT, Action.UNSURE, Action.EXPLAIN)
        if self.action in on_one and len(self.checkpoints) != 1:
            raise InvalidInput(f"“{self.action}” names one checkpoint, but got {len(self.checkpoints)}.")
        if any(edit.finding is None for edit in ((self.edit,) if self.action is Action.ADD else self.findings)):
            raise InvalidInput("Name the finding to add.")
        if len(self.findings) > MAX_FINDINGS:
            raise InvalidInput(f"A first read may have {MAX_FINDINGS} findings, but has {len(self.findings)}.")
        if self.action is Action.SKIP and not self.note.strip():
            raise InvalidInput("Say why the case is skipped.")


@dataclass(frozen=True)
class Decision:
    """The effect of one act on one checkpoint. `result_id` is the reader's checkpoint that replaced it, if any."""

    key: str
    action: Action
    reading_id: int
    checkpoint_id: str | None = None
    result_id: str | None = None
    reason: Reason | None = None
    matters: bool | None = None
    undoes: str | None = None
