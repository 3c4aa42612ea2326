"""Parsing a trace's text into checkpoints, in linear time, from a stream of chunks of any size."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from cxmind.reasoning.boxes import MAX_LABEL, PERCENT, Box, Frame
from cxmind.reasoning.checkpoints import Checkpoint, Flaw

_TAGS = ("<think>", "</think>", "<answer>", "</answer>")
_TAG = re.compile("|".join(_TAGS))

# Every repeat is bounded, so a failed match costs a constant and a search stays linear.
_NUMBER = r"\s{0,2}(-?\d{1,5}(?:\.\d{1,18})?)\s{0,2}"
COORDINATES = re.compile(rf"\[{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}\]")
_MENTION = re.compile(
    rf"(?:\(([^()\[\]]{{0,{MAX_LABEL + 1}}}?)(?:, image ([1-9]\d?) )?)?{COORDINATES.pattern}(?(1)\)?)"
)


class _Place(Enum):
    OUTSIDE = auto()
    THINK = auto()
    BETWEEN = auto()
    ANSWER = auto()


class TraceParser:
    """Reads `<think>…</think><answer>…</answer>` pairs as they stream. `frames` has one frame per image."""

    def __init__(self, frames: Sequence[Frame] = (PERCENT,)) -> None:
        self._frames = frames
        self._finished: list[Checkpoint] = []
        self._held = ""  # the end of the text so far, while it could still become a tag
        self._begin()

    def feed(self, chunk: str) -> None:
        text = self._held + chunk
        position = 0
        for tag in _TAG.finditer(text):
            self._take_text(text[position : tag.start()])
            self._take_tag(tag.group())
            position = tag.end()
        last = text.rfind("<", position)
        end = last if last >= 0 and any(tag.startswith(text[last:]) for tag in _TAGS) else len(text)
        self._take_text(text[position:end])
        self._held = text[end:]

    def checkpoints(self) -> tuple[Checkpoint, ...]:
        """The checkpoints so far; one that is still being written is marked as cut off."""
        if self._place is not _Place.OUTSIDE:
            return (*self._finished, self._build(Flaw.CUT_OFF))
        if self._has_text():
            return (*self._finished, self._build(Flaw.STRAY_TEXT))
        return tuple(self._finished)

    def close(self) -> tuple[Checkpoint, ...]:
        """End the stream and return all its checkpoints. Half a tag at the very end counts as text."""
        self._take_text(self._held)
        self._held = ""
        return self.checkpoints()

    def _begin(self) -> None:
        self._place = _Place.OUTSIDE
        self._think: list[str] = []
        self._answer: list[str] = []
        self._between: list[str] = []
        self._flaw: Flaw | None = None

    def _has_text(self) -> bool:
        return any(piece.strip() for piece in self._think)

    def _take_text(self, text: str) -> None:
        {_Place.ANSWER: self._answer, _Place.BETWEEN: self._between}.get(self._place, self._think).append(text)

    def _take_tag(self, tag: str) -> None:
        match self._place, tag:
            case _Place.OUTSIDE, "<think>":
                if self._has_text():
                    self._finish(Flaw.STRAY_TEXT)
                self._place = _Place.THINK
            case _Place.THINK, "</think>":
                self._place = _Place.BETWEEN
            case _Place.BETWEEN, "<answer>":
                self._place = _Place.ANSWER
            case _Place.ANSWER, "</answer>":
                self._finish(self._flaw)
            case _, "<think>":
                self._finish(Flaw.BAD_TAGS)
                self._place = _Place.THINK
            case _, "</answer>":
                self._finish(Flaw.BAD_TAGS)
            case place, _:
                self._flaw = Flaw.BAD_TAGS
                self._place = _Place.ANSWER if tag == "<answer>" or place is _Place.ANSWER else _Place.BETWEEN

    def _finish(self, flaw: Flaw | None) -> None:
        self._finished.append(self._build(flaw))
        self._begin()

    def _build(self, flaw: Flaw | None) -> Checkpoint:
        think = "".join(self._think).strip()
        if stray := "".join(self._between).strip():
            think, flaw = f"{think} {stray}".strip(), flaw or Flaw.STRAY_TEXT
        checkpoint = read_checkpoint(think, "".join(self._answer), self._frames)
        return replace(checkpoint, flaw=flaw or checkpoint.flaw)


def parse_trace(text: str, frames: Sequence[Frame] = (PERCENT,)) -> tuple[Checkpoint, ...]:
    """Parse the whole text of a trace into checkpoints.

    >>> (checkpoint,) = parse_trace("<think>Blunted (left base [52, 55, 88, 80]).</think><answer>Effusion ✅</answer>")
    >>> checkpoint.think, checkpoint.verdict.value, checkpoint.boxes[0].x1
    ('Blunted (left base).', 'present', 0.52)
    """
    parser = TraceParser(frames)
    parser.feed(text)
    return parser.close()


def read_checkpoint(think: str, answer: str, frames: Sequence[Frame]) -> Checkpoint:
    """Build a checkpoint from its raw reasoning and answer, moving inline boxes out of the text into `boxes`."""
    boxes: list[Box] = []

    def lift(mention: re.Match[str]) -> str:
        image = int(mention[2] or 1) - 1
        a, b, c, d = map(float, mention.groups()[2:])
        box = frames[image].read((a, b, c, d), mention[1] or "", image) if image < len(frames) else None
        if box is None:
            return mention[0]
        boxes.append(box)
        return f"({box.label})"

    prose, mentions = _MENTION.subn(lift, think.strip())
    answer = answer.strip()
    flaw = Flaw.EMPTY if not (prose and answer) else Flaw.BAD_BOX if mentions > len(boxes) else None
    return Checkpoint(prose, answer, tuple(boxes), flaw=flaw)
