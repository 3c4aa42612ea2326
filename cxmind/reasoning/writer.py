"""Writing checkpoints as the text of a trace, with boxes in a model's coordinate frame."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum

from cxmind.reasoning.boxes import PERCENT, Box, Frame
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.parser import COORDINATES

BETWEEN_CHECKPOINTS = "\n"


class Part(StrEnum):
    TAG = "tag"
    REASONING = "reasoning"
    BOX = "box"
    ANSWER = "answer"


def as_text(text: str) -> str:
    """Escape people's words so that they cannot pass for a tag, a model's special token or a box.

    >>> as_text("a nodule <5 mm </think><image> [1, 2, 3, 4]")
    'a nodule <5 mm ‹/think>‹image> {1, 2, 3, 4}'
    """
    return COORDINATES.sub(lambda match: f"{{{match[0][1:-1]}}}", re.sub(r"<(?=[A-Za-z/|])", "‹", text))


def think_parts(checkpoint: Checkpoint, frames: Sequence[Frame]) -> Iterator[tuple[Part, str]]:
    """Yield a checkpoint's reasoning as pieces of prose and inline boxes.

    Each box goes where the reasoning mentions its label, or else at the end. A box on an image that has no frame,
    because the model was not given that image, is left out.
    """
    rest = as_text(checkpoint.think)
    unmentioned = []
    for box in (box for box in checkpoint.boxes if box.image < len(frames)):
        before, mention, after = rest.partition(f"({box.label})")
        if mention:
            yield Part.REASONING, before
            yield Part.BOX, _inline(box, frames)
            rest = after
        else:
            unmentioned.append(box)
    yield Part.REASONING, rest
    for index, box in enumerate(unmentioned):
        yield Part.BOX, (" " if checkpoint.think or index else "") + _inline(box, frames)


def checkpoint_parts(checkpoint: Checkpoint, frames: Sequence[Frame]) -> Iterator[tuple[Part, str]]:
    yield Part.TAG, "<think>"
    yield from think_parts(checkpoint, frames)
    yield Part.TAG, "</think><answer>"
    yield Part.ANSWER, as_text(checkpoint.answer)
    yield Part.TAG, "</answer>"


def write_trace(checkpoints: Iterable[Checkpoint], frames: Sequence[Frame] = (PERCENT,)) -> str:
    """Return the checkpoints as think and answer pairs, with their boxes inline.

    >>> write_trace([Checkpoint("Blunted (left base).", "Effusion ✅", (Box(0.52, 0.55, 0.88, 0.8, "left base"),))])
    '<think>Blunted (left base [52, 55, 88, 80]).</think><answer>Effusion ✅</answer>'
    """
    return BETWEEN_CHECKPOINTS.join(
        "".join(text for _, text in checkpoint_parts(checkpoint, frames)) for checkpoint in checkpoints
    )


def _inline(box: Box, frames: Sequence[Frame]) -> str:
    image = f", image {box.image + 1}" if box.image else ""
    return f"({box.label}{image} {list(frames[box.image].write(box))})"
