"""Computing lengths and cardiothoracic ratios from the lines that a reader has drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot
from typing import Literal

from cxmind.cases.records import StoredImage
from cxmind.review.acts import Measurement


@dataclass(frozen=True)
class Measured:
    """A measured length with its one line, or a cardiothoracic ratio with its two.

    `image` is an index into the reading's images.
    """

    image: int
    lines: tuple[Measurement, ...]
    value: float
    unit: Literal["mm", "px", ""]

    @property
    def name(self) -> str:
        return "length" if self.unit else "cardiothoracic ratio"

    @property
    def figure(self) -> str:
        return f"{self.value:.1f} {self.unit}" if self.unit else f"CTR {self.value:.2f}"


def measured(lines: Sequence[Measurement], images: Sequence[StoredImage]) -> list[Measured]:
    found = []
    for place, image in enumerate(images):
        own = [line for line in lines if line.image == place]
        found += [Measured(place, (line,), *length_of(line, image)) for line in own if line.kind == "length"]
        widths = sorted((line for line in own if line.kind == "ratio"), key=_width)
        if len(widths) == 2 and _width(widths[1]):
            found.append(Measured(place, tuple(widths), _width(widths[0]) / _width(widths[1]), ""))
    return found


def length_of(line: Measurement, image: StoredImage) -> tuple[float, Literal["mm", "px"]]:
    """Return a line's length and unit: millimetres if the film has a real pixel spacing, or else pixels."""
    pixels = hypot((line.x2 - line.x1) * image.width, (line.y2 - line.y1) * image.height)
    return (pixels * spacing.millimetres, "mm") if (spacing := image.facts.spacing) else (pixels, "px")


def _width(line: Measurement) -> float:
    return abs(line.x2 - line.x1)
