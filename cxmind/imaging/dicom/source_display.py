"""Keeping a header's modality LUT and shutters, which importing applies to the pixels, for DICOM exports.

A presentation state replaces all of its image's display attributes, so it has to repeat these. They hold numbers only.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from cxmind.imaging.dicom.greyscale import modality_lut
from cxmind.imaging.dicom.masks import applied_shutters
from cxmind.imaging.dicom.values import lut_item


def source_display(dataset: Dataset, stored: NDArray[Any]) -> str:
    """Return the header's shutters and modality LUT as DICOM JSON, or the empty string if it has neither."""
    found = applied_shutters(dataset, stored)
    if lut := modality_lut(stored, dataset):
        found.ModalityLUTSequence = [lut_item(lut.first, np.asarray(lut.entries))]
        found.ModalityLUTSequence[0].ModalityLUTType = "US"
    return found.to_json() if found else ""
