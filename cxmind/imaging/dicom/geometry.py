"""The shape and size of a pixel, and which way up the patient is."""

import numpy as np
from pydicom import Dataset

from cxmind.imaging.dicom.values import numbers, text, texts
from cxmind.imaging.radiograph import Spacing, SpacingKind

_MIN_CHEST_MM = 250  # less than any grown chest's width
_ADULT = 16


def pixel_aspect(dataset: Dataset) -> float:
    """A pixel's height over its width; 1 when it is within a percent of that."""
    keywords = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")
    height, width = next(filter(None, (_pair(dataset, keyword) for keyword in keywords)), (1, 1))
    return height / width if 1 / 8 <= height / width <= 8 and abs(height / width - 1) > 0.01 else 1


def read_spacing(dataset: Dataset, age: int | None) -> tuple[Spacing | None, str | None]:
    """Return the pixel spacing, once pixels are square, or a warning about why the header's is not used.

    By PS3.3 10.7.1, PixelSpacing is calibrated only if it says so or differs from ImagerPixelSpacing.
    """
    spacing, imager = _pair(dataset, "PixelSpacing"), _pair(dataset, "ImagerPixelSpacing")
    declared = text(dataset, "PixelSpacingCalibrationType") in ("GEOMETRY", "FIDUCIAL")
    if spacing and (declared or (imager and not np.allclose(spacing, imager, rtol=1e-3))):
        return Spacing(min(spacing), SpacingKind.CALIBRATED), None
    if imager:
        return Spacing(min(imager), SpacingKind.DETECTOR), None
    if not spacing:
        return None, None
    # A capture is often a downsized copy that still carries its original's spacing.
    is_capture = text(dataset, "SOPClassUID").startswith("1.2.840.10008.5.1.4.1.1.7")
    is_adult_chest = text(dataset, "BodyPartExamined") in ("CHEST", "THORAX") and (age or 0) >= _ADULT
    if is_capture or (is_adult_chest and spacing[1] * dataset.Columns < _MIN_CHEST_MM):
        return None, "The pixel spacing may date from before the image was resized, so lengths are given in pixels."
    return Spacing(min(spacing), SpacingKind.DETECTOR), None


def _pair(dataset: Dataset, keyword: str) -> tuple[float, float] | None:
    found = numbers(dataset, keyword)
    return (found[0], found[1]) if len(found) == 2 and min(found) > 0 else None


def read_left_edge(dataset: Dataset) -> tuple[str | None, str | None]:
    """The patient's side at the image's left, and a warning if the film is not in the usual hanging.

    PatientOrientation gives the patient's direction along a row and down a column. As in a PACS, it labels the image
    and never turns it: the tag is wrong often enough that obeying it would mirror good films.
    """
    directions = [direction[:1] for direction in texts(dataset, "PatientOrientation")]
    match directions:
        case ["L", "F"]:
            return "R", None
        case ["R", "F"]:
            return "L", "The header says the film is mirrored: the patient's left is on the left. Check the marker."
        case ["H" | "F", "L" | "R" | "A" | "P"] | ["L" | "R" | "A" | "P", "H"]:
            return None, "The header says the film is on its side or upside down. Check the marker."
    return None, None
