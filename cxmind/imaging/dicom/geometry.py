"""A DICOM film's pixel aspect ratio, pixel spacing and patient orientation."""

import numpy as np
from pydicom import Dataset

from cxmind.imaging.dicom.values import numbers, text, texts
from cxmind.imaging.radiograph import Spacing, SpacingKind

_MIN_CHEST_MM = 250  # less than any grown chest's width
_ADULT = 16


def pixel_aspect(dataset: Dataset) -> float:
    """Return a pixel's height over its width, or 1 if the ratio is missing, within 1% of 1, or beyond 8 to 1."""
    keywords = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")
    height, width = next(filter(None, (_pair(dataset, keyword) for keyword in keywords)), (1, 1))
    return height / width if 1 / 8 <= height / width <= 8 and abs(height / width - 1) > 0.01 else 1


def read_spacing(dataset: Dataset, age: int | None) -> tuple[Spacing | None, str | None]:
    """Return the pixel spacing or None, and a warning if the header's spacing is not trusted.

    The spacing is that of the film once resampled to square pixels. By PS3.3 10.7.1, PixelSpacing is calibrated only if
    the header says so, or if it differs from ImagerPixelSpacing.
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
    """Return the patient's side (R, L or None) at the image's left, and a warning if it is mirrored or rotated.

    PatientOrientation gives the patient's direction along a row and down a column. As in a PACS, the tag is used to
    label the image and never to turn it: it is wrong often enough that obeying it would mirror good films.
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
