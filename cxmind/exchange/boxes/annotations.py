"""One box as a file gives it, before it is matched with a film."""

import math
from dataclasses import dataclass

from cxmind.cases.lookup import ROBOFLOW
from cxmind.cases.records import StoredImage
from cxmind.errors import InvalidInput
from cxmind.reasoning.boxes import Box, Coordinates, Frame

_TOLERANCE = 0.02


@dataclass(frozen=True)
class Annotation:
    """One entry of a box file: a box on a named image, or a statement about the image.

    Without `corners`, the entry only lists an image. With `is_normal`, it says that the image has none of the file's
    findings.

    `where` is the entry's position in the file, for messages. `size` is the width and height of the picture that was
    annotated, if the file states them. With `is_case`, `image` names a case, and `place` is an index into that case's
    images. `is_turned` marks a rotated box, which may overhang the picture.
    """

    where: str
    image: str
    finding: str = ""
    corners: Coordinates | None = None
    size: tuple[float, float] | None = None
    reader: str = ""
    score: float | None = None
    is_normal: bool = False
    is_case: bool = False
    place: int = 0
    is_turned: bool = False

    def box_on(self, image: StoredImage, label: str) -> Box:
        """Return the annotation as a box on the stored film, refusing one that does not fit the film.

        Corners that are all at most 1 are fractions of the picture's sides, and others are its pixels.
        """
        assert self.corners is not None
        width, height = self.size or (image.width, image.height)
        is_stretched = ROBOFLOW.search(self.image) and width == height  # as Roboflow resizes by default
        if abs(width / height * image.height / image.width - 1) > _TOLERANCE and not is_stretched:
            raise InvalidInput(
                f"{self.where}: the picture is {width:g}×{height:g}, but the upright film is "
                f"{image.width}×{image.height}."
            )
        frame = Frame(1, 1) if max(self.corners) <= 1 else Frame(width, height)
        is_inside = max(self.corners[2] / frame.width, self.corners[3] / frame.height) <= 1 + _TOLERANCE
        if not (is_inside or self.is_turned) or (box := frame.read(self.corners, label)) is None:
            advice = (
                ""
                if self.size
                else " If it was drawn on a resized copy, give that size as image_width and image_height."
            )
            raise InvalidInput(
                f"{self.where}: the box is empty, or does not lie on the {width:g}×{height:g} film.{advice}"
            )
        return box


def enclosing(corners: Coordinates, degrees: float, pivot: tuple[float, float] | None = None) -> Coordinates:
    """Return the axis-aligned box around a box rotated clockwise about `pivot`, or else about its centre.

    >>> enclosing((100, 240, 300, 260), 90)
    (190.0, 150.0, 210.0, 350.0)
    """
    x1, y1, x2, y2 = corners
    centre, turn = complex(*(pivot or ((x1 + x2) / 2, (y1 + y2) / 2))), math.radians(degrees)
    points = [
        centre + (complex(x, y) - centre) * complex(math.cos(turn), math.sin(turn)) for x in (x1, x2) for y in (y1, y2)
    ]
    xs, ys = [round(point.real, 6) for point in points], [round(point.imag, 6) for point in points]
    return min(xs), min(ys), max(xs), max(ys)
