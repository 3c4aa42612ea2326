"""Boxes on a film, and the frames in which models write them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from cxmind.errors import InvalidInput

MAX_LABEL = 60
UNNAMED = "region"

Coordinates = tuple[float, float, float, float]


@dataclass(frozen=True)
class Box:
    """A labelled rectangle, with corners as fractions (0 to 1) of the upright original image's sides.

    `image` is the index of that image among the reading's images.
    """

    x1: float
    y1: float
    x2: float
    y2: float
    label: str = UNNAMED
    image: int = 0

    def __post_init__(self) -> None:
        if not (0 <= self.x1 < self.x2 <= 1 and 0 <= self.y1 < self.y2 <= 1):
            corners = (self.x1, self.y1, self.x2, self.y2)
            raise InvalidInput(f"A box needs 0 ≤ x1 < x2 ≤ 1 and 0 ≤ y1 < y2 ≤ 1, but got {corners}.")
        if self.image < 0:
            raise InvalidInput(f"A box's image index cannot be negative, but got {self.image}.")
        # A label sits inside a trace's brackets, so it cannot hold any.
        label = " ".join(re.sub(r"[()\[\]<>]", " ", self.label).split())[:MAX_LABEL].strip()
        object.__setattr__(self, "label", label or UNNAMED)

    @property
    def area(self) -> float:
        return (self.x2 - self.x1) * (self.y2 - self.y1)

    def shared_area(self, other: Self) -> float:
        across, down = min(self.x2, other.x2) - max(self.x1, other.x1), min(self.y2, other.y2) - max(self.y1, other.y1)
        return max(across, 0) * max(down, 0) if self.image == other.image else 0

    def overlap(self, other: Self) -> float:
        """The intersection over the union."""
        shared = self.shared_area(other)
        return shared / (self.area + other.area - shared)

    def lies_opposite(self, side: str | None) -> bool:
        """Whether the box is clearly on the other side of a frontal film from the patient's `side`.

        The patient's right is on the image's left. Boxes near the midline are never flagged.

        >>> Box(0.1, 0.5, 0.4, 0.8).lies_opposite("left")
        True
        """
        centre = (self.x1 + self.x2) / 2
        return (side == "left" and centre < 0.45) or (side == "right" and centre > 0.55)


def same_places(some: Sequence[Box], others: Sequence[Box]) -> bool:
    """Return whether two sets of boxes mark the same places.

    Each box of either set must have one in the other that shares at least half of the smaller of the two.
    """

    def meet(one: Box, other: Box) -> bool:
        return one.shared_area(other) >= min(one.area, other.area) / 2

    return all(any(meet(a, b) for b in those) for these, those in ((some, others), (others, some)) for a in these)


def named_side(text: str) -> str | None:
    """Return "left" or "right" if `text` names just one of the two, or else None.

    >>> named_side("Left lower lung zone"), named_side("left and right bases")
    ('left', None)
    """
    sides = set(re.findall(r"\b(left|right)\b", text.lower()))
    return sides.pop() if len(sides) == 1 else None


_LENGTHS = ("width", "height", "left", "top")


@dataclass(frozen=True)
class Frame:
    """A model's coordinate system for boxes on one image: the image's size and offset in that system."""

    width: float
    height: float
    left: float = 0
    top: float = 0
    y_first: bool = False

    @classmethod
    def fitted(cls, width: int, height: int, side: float, y_first: bool = False) -> Self:
        """Return the frame of an image that is scaled to fit a square, and centred in it.

        >>> Frame.fitted(400, 200, 224)
        Frame(width=224.0, height=112.0, left=0.0, top=56.0, y_first=False)
        """
        across, down = (length * side / max(width, height) for length in (width, height))
        return cls(across, down, (side - across) / 2, (side - down) / 2, y_first)

    def spans(self) -> tuple[range, range]:
        """Return the integer coordinates that lie on the image, for each axis in the order the model writes them."""
        x = range(round(self.left), round(self.left + self.width) + 1)
        y = range(round(self.top), round(self.top + self.height) + 1)
        return (y, x) if self.y_first else (x, y)

    def write(self, box: Box) -> tuple[float, float, float, float]:
        """Return the box in this frame's coordinates, rounded to whole numbers that still enclose an area.

        A frame from 0 to 1 has three decimals instead.

        >>> PERCENT.write(Box(0.521, 0.55, 0.88, 0.551))
        (52, 55, 88, 56)
        """
        if max(self.width, self.height) <= 1:
            a, b, c, d = replace(self, **{part: 1000 * getattr(self, part) for part in _LENGTHS}).write(box)
            return a / 1000, b / 1000, c / 1000, d / 1000
        x1, x2 = _interval(box.x1, box.x2, self.left, self.width)
        y1, y2 = _interval(box.y1, box.y2, self.top, self.height)
        return (y1, x1, y2, x2) if self.y_first else (x1, y1, x2, y2)

    def read(self, coordinates: Coordinates, label: str = UNNAMED, image: int = 0) -> Box | None:
        """Convert coordinates in this frame to a `Box` clipped to the image, or None if no area is left."""
        a, b, c, d = coordinates
        x1, y1, x2, y2 = (b, a, d, c) if self.y_first else (a, b, c, d)
        x1, x2 = (min(max((x - self.left) / self.width, 0.0), 1.0) for x in (x1, x2))
        y1, y2 = (min(max((y - self.top) / self.height, 0.0), 1.0) for y in (y1, y2))
        return Box(x1, y1, x2, y2, label, image) if x1 < x2 and y1 < y2 else None


PERCENT = Frame(100, 100)


def resized(width: int, height: int, patch: int, min_pixels: int, max_pixels: int) -> tuple[int, int]:
    """Return the size to which Qwen's smart_resize scales an image. The one in transformers would import torch."""
    w, h = (max(round(side / patch), 2) for side in (width, height))
    if w * h * patch**2 > max_pixels:
        shrink = math.sqrt(width * height / max_pixels)
        w, h = (max(math.floor(side / shrink / patch), 1) for side in (width, height))
    if w * h * patch**2 < min_pixels:
        growth = math.sqrt(min_pixels / (width * height))
        w, h = (math.ceil(side * growth / patch) for side in (width, height))
    return w * patch, h * patch


def _interval(start: float, end: float, offset: float, size: float) -> tuple[int, int]:
    low = min(round(offset + start * size), round(offset + size) - 1)
    return low, max(round(offset + end * size), low + 1)
