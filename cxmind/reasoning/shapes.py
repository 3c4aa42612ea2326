"""Parsing unguided output into checkpoints, for each shape (format): interleaved, ThinkVG's and CURV's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum

from cxmind.reasoning.boxes import MAX_LABEL, Box, Frame
from cxmind.reasoning.checkpoints import Checkpoint, Flaw
from cxmind.reasoning.parser import COORDINATES, parse_trace, read_checkpoint

_LOCATION = re.compile(rf"<ref>([^<]{{0,{2 * MAX_LABEL}}})</ref>\s{{0,9}}<box>\s{{0,9}}{COORDINATES.pattern}")
_TAG = re.compile(r"</?[a-z]{1,12}>")


class Shape(StrEnum):
    INTERLEAVED = "interleaved"
    THINKVG = "thinkvg"
    CURV = "curv"


def parse_output(text: str, shape: Shape, frames: Sequence[Frame]) -> tuple[Checkpoint, ...]:
    """Parse a model's text into checkpoints by its shape, falling back on interleaved think and answer.

    >>> curv = "<findings>Small effusion.</findings><thinking>Blunt angle.</thinking><impression>Effusion</impression>"
    >>> [(checkpoint.think, checkpoint.answer) for checkpoint in parse_output(curv, Shape.CURV, ())]
    [('', 'Small effusion.'), ('Blunt angle.', 'Effusion')]
    """
    if shape is Shape.THINKVG and "<response>" in text:
        return (_thinkvg(text, frames),)
    if shape is Shape.CURV and "<findings>" in text:
        return _curv(text, frames)
    return parse_trace(text, frames)


def _thinkvg(text: str, frames: Sequence[Frame]) -> Checkpoint:
    """Parse ThinkVG's output into one checkpoint.

    It is reasoning with inline boxes, then a response that holds the answer and the regions that it rests on.
    """
    reasoning, _, response = text.partition("<response>")
    answer, closed = _section(response, "answer")
    checkpoint = read_checkpoint(_TAG.sub("", reasoning), answer, frames)
    boxes: list[Box] = list(checkpoint.boxes)
    flaw = checkpoint.flaw if closed and "</response>" in response else Flaw.CUT_OFF
    for location in _LOCATION.finditer(response):
        a, b, c, d = map(float, location.groups()[1:])
        box = frames[0].read((a, b, c, d), location[1])
        if box is None:
            flaw = flaw or Flaw.BAD_BOX
        elif not any(replace(other, label=box.label) == box for other in boxes):
            boxes.append(box)
    return replace(checkpoint, boxes=tuple(boxes), flaw=flaw)


def _curv(text: str, frames: Sequence[Frame]) -> tuple[Checkpoint, ...]:
    """Parse CURV's output into checkpoints: the findings, which have no reasoning, then the impression.

    Its thinking becomes the impression's reasoning.
    """
    names = ("findings", "thinking", "impression")
    (findings, _), (thinking, _), (impression, _) = sections = [_section(text, name) for name in names]
    rest = text
    for name, (content, _) in zip(names, sections, strict=True):
        rest = rest.replace(f"<{name}>{content}", "", 1).replace(f"</{name}>", "", 1)
    first = Checkpoint("", findings.strip(), flaw=None if sections[0][1] else Flaw.CUT_OFF)
    if first.flaw and "<thinking>" not in text and not impression:
        return (first,)
    last = read_checkpoint(f"{thinking} {_TAG.sub('', rest)}", impression, frames)
    flaw = Flaw.CUT_OFF if not sections[2][1] else Flaw.STRAY_TEXT if rest.strip() else last.flaw
    return first, replace(last, flaw=flaw)


def _section(text: str, name: str) -> tuple[str, bool]:
    """The text from the opening tag to the next tag of any kind, and whether that one closes it."""
    after = text.partition(f"<{name}>")[2]
    end = _TAG.search(after)
    return (after[: end.start()], end[0] == f"</{name}>") if end else (after, False)
