"""A DICOM file's bytes to a radiograph."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cxmind.imaging.dicom import header
from cxmind.imaging.dicom.geometry import pixel_aspect, read_left_edge, read_spacing
from cxmind.imaging.dicom.greyscale import apply_pipeline
from cxmind.imaging.dicom.kinds import require_radiograph
from cxmind.imaging.dicom.masks import read_mask
from cxmind.imaging.dicom.parsing import parse
from cxmind.imaging.dicom.pixels import decode_words, stored_values
from cxmind.imaging.dicom.source_display import source_display
from cxmind.imaging.limits import check_dimensions
from cxmind.imaging.radiograph import Facts, Identity, Mask, Radiograph


def read_dicom(data: bytes) -> tuple[Radiograph, Identity]:
    dataset, syntax = parse(data)
    require_radiograph(dataset)
    words = decode_words(dataset, syntax)
    mask = read_mask(dataset, words)
    pixels, display, window_warning = apply_pipeline(stored := stored_values(words, dataset, syntax), dataset)

    if (aspect := pixel_aspect(dataset)) != 1:
        pixels, mask = _squared(pixels, aspect, cv2.INTER_LINEAR), _squared(mask, aspect, cv2.INTER_NEAREST)
    pixels[mask == Mask.BLACK] = 0

    age = header.read_age(dataset)
    spacing, spacing_warning = read_spacing(dataset, age)
    left_edge, hanging_warning = read_left_edge(dataset)
    warnings = [*header.read_warnings(dataset), *filter(None, (window_warning, hanging_warning, spacing_warning))]
    if (mask == Mask.OVERLAY).any():
        warnings.append("An overlay is shown, but kept from the model.")
    facts = Facts(header.read_view(dataset), age, header.read_sex(dataset), spacing, left_edge, tuple(warnings))
    return Radiograph(pixels, mask, display, facts, source_display(dataset, stored)), header.read_identity(dataset)


def _squared(plane: NDArray[Any], aspect: float, interpolation: int) -> NDArray[Any]:
    """Resample a plane to square pixels, stretching along the pixels' longer side so that no detail is lost."""
    height, width = plane.shape
    size = (width, round(height * aspect)) if aspect > 1 else (round(width / aspect), height)
    check_dimensions(*size)
    return np.asarray(cv2.resize(plane, size, interpolation=interpolation))
