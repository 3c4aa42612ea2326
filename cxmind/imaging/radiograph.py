"""A radiograph: its pixels at full depth, how to display them, and the few header facts that are kept."""

from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from math import ceil
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cxmind.reasoning.boxes import Box


class Mask(IntEnum):
    """What covers a pixel on screen."""

    NONE = 0
    BLACK = 1  # behind a shutter or blacked out; the pixel itself is zero
    OVERLAY = 2  # shown to the reader, kept from the model


class Curve(StrEnum):
    LINEAR = "linear"
    SIGMOID = "sigmoid"
    TABLE = "table"


@dataclass(frozen=True)
class VoiWindow:
    """A map from pixel values to brightness, over `center ± width / 2`.

    The linear curve is DICOM's LINEAR_EXACT; a LINEAR window is converted to it on reading. A table (a VOI LUT) has
    entries from 0 to 65535, spread evenly over the same range.
    """

    name: str
    center: float
    width: float
    curve: Curve = Curve.LINEAR
    table: tuple[int, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Display:
    """How a film's pixels are shown: the rescale, the windows and the polarity.

    A pixel's value is `slope × pixel + intercept`. The first window is the default; inversion comes last.
    """

    windows: tuple[VoiWindow, ...]
    slope: float = 1
    intercept: float = 0
    inverted: bool = False


class SpacingKind(StrEnum):
    CALIBRATED = "calibrated"
    DETECTOR = "at detector"


@dataclass(frozen=True)
class Spacing:
    millimetres: float
    kind: SpacingKind


class View(StrEnum):
    PA = "PA"
    AP = "AP"
    LATERAL = "LAT"
    UNKNOWN = ""


@dataclass(frozen=True)
class Facts:
    """The allow-listed facts from a film's header. Nothing else from a header is stored.

    `left_edge` is the patient's side at the image's left.
    """

    view: View = View.UNKNOWN
    age: int | None = None
    sex: str | None = None
    spacing: Spacing | None = None
    left_edge: str | None = None
    warnings: tuple[str, ...] = ()

    @property
    def caption(self) -> str:
        """The image's name in a model's prompt: its view, or "film" if the view is unknown."""
        return {View.LATERAL: "lateral", View.UNKNOWN: "film"}.get(self.view, self.view.value)


@dataclass(frozen=True, repr=False)
class Origin:
    """The header fields of a film's DICOM source, as text, which an export needs to refer to that film."""

    AccessionNumber: str = ""
    StudyInstanceUID: str = ""
    SeriesInstanceUID: str = ""
    SOPInstanceUID: str = ""
    SOPClassUID: str = ""
    PatientID: str = ""
    IssuerOfPatientID: str = ""
    PatientName: str = ""
    PatientBirthDate: str = ""
    PatientSex: str = ""
    StudyID: str = ""
    StudyDate: str = ""
    StudyTime: str = ""
    Rows: str = ""
    Columns: str = ""
    RescaleSlope: str = ""
    RescaleIntercept: str = ""


@dataclass(frozen=True, repr=False)
class Identity:
    """Header fields that identify someone. They are hashed to link images, and never stored in the database."""

    institution: str = ""
    issuer: str = ""
    patient_id: str = ""
    name: str = ""
    birth_date: str = ""
    study: str = ""
    seconds: float | None = None  # when the study was made
    origin: Origin | None = None


@dataclass(frozen=True, eq=False)
class Radiograph:
    """A decoded film, upright and with square pixels, with its display settings and header facts.

    `pixels` and `mask` are (height, width). `source_display` holds the modality LUT and shutters that were applied to
    these pixels, as the DICOM JSON that `dicom.source_display` gives.
    """

    pixels: NDArray[np.uint16]
    mask: NDArray[np.uint8]
    display: Display
    facts: Facts = Facts()
    source_display: str = ""

    def blacked_out(self, region: Box) -> Self:
        """Return a copy in which every pixel that the region touches is set to zero and masked as black."""
        pixels, mask, under = self.pixels.copy(), self.mask.copy(), pixels_under(region, self.pixels.shape)
        pixels[under], mask[under] = 0, Mask.BLACK
        return replace(self, pixels=pixels, mask=mask)


def pixels_under(region: Box, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and the columns that a region touches."""
    height, width = shape
    rows = slice(int(region.y1 * height), ceil(region.y2 * height))
    return rows, slice(int(region.x1 * width), ceil(region.x2 * width))


def full_range(low: float, high: float) -> VoiWindow:
    return VoiWindow("Full range", (low + high) / 2, high - low or 1)
