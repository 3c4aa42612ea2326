"""The grey-scale pipeline of DICOM PS3.3 C.11: modality LUT or rescale, VOI LUT or window, then polarity."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from cxmind.errors import RefusedFile
from cxmind.imaging.dicom.values import is_little_endian, number, numbers, text, texts, values
from cxmind.imaging.pictures import as_uint16
from cxmind.imaging.radiograph import Curve, Display, VoiWindow, full_range
from cxmind.imaging.rendering import WHITE, shows_nothing

_MAX_WINDOWS = 8
# A window's explanation is free text and could hold anything, so only one made of these words is kept.
_WINDOW_NAME = re.compile(
    r"(?:(?:NORMAL|HARD(?:ER)?|SOFT(?:ER)?|LUNGS?|BONES?|TISSUES?|MEDIASTIN(?:UM|AL)|CHEST|THORAX|ABDOMEN|RIBS?|SPINE"
    r"|LINES?|TUBES?|DEFAULT|STANDARD|ORIGINAL|AUTO|FULL|WIDE|NARROW|HIGH|LOW|MEDIUM|CONTRAST|BRIGHT(?:ER)?|DARK(?:ER)?"
    r"|LINEAR|SIGMOID|WINDOW|LUT|VOI|\d(?!\d))[ _-]?){1,4}"
)


@dataclass(frozen=True, eq=False)
class _Lut:
    first: int
    entries: NDArray[np.uint16]
    white: int


def apply_pipeline(stored: NDArray[Any], dataset: Dataset) -> tuple[NDArray[np.uint16], Display, str | None]:
    """Return the pixels after any modality LUT, the display steps left for the viewer, and any warning."""
    photometric = text(dataset, "PhotometricInterpretation")
    if photometric and not photometric.startswith("MONOCHROME"):  # the pipeline is not defined for colour
        pixels, slope, intercept = as_uint16(stored)
        return pixels, Display((full_range(float(stored.min()), float(stored.max())),), slope, intercept), None

    is_image = _not_padding(stored, dataset)
    rescale = number(dataset, "RescaleSlope", 1) or 1, number(dataset, "RescaleIntercept", 0)
    if lut := modality_lut(stored, dataset):
        indices = stored.astype(np.int32)
        indices -= lut.first
        stored, rescale = lut.entries[indices.clip(0, len(lut.entries) - 1, out=indices)], (1, 0)
    pixels, step, offset = as_uint16(stored)
    slope, intercept = rescale[0] * step, rescale[0] * offset + rescale[1]
    own = pixels.ravel() if is_image is None else pixels[is_image]
    low, high = sorted(float(pixel) * slope + intercept for pixel in (own.min(), own.max()))
    if not np.isfinite(high - low):
        raise RefusedFile("The image's rescale values are damaged. Export it again.")
    windows = [
        *_voi_luts(dataset, signed=min(low, float(pixels.min()) * slope + intercept) < 0 or stored.dtype.kind == "i"),
        *_windows(dataset),
    ]
    inverted = photometric == "MONOCHROME1" or _presentation_inverts(dataset)
    as_stored = Display((*windows, full_range(low, high)), slope, intercept, inverted)
    fallback = replace(as_stored, windows=(full_range(low, high), *windows))
    if shows_nothing(own, as_stored) and not shows_nothing(own, fallback):
        return pixels, fallback, "The stored window shows nothing of this image, so its own range is used instead."
    return pixels, as_stored, None


def modality_lut(stored: NDArray[Any], dataset: Dataset) -> _Lut | None:
    for item in values(dataset, "ModalityLUTSequence")[:1]:
        if (lut := _read_lut(item, dataset, signed=stored.dtype.kind == "i")) is None:
            raise RefusedFile("The image's modality LUT is damaged, so its grey levels are unknown. Export it again.")
        return lut
    return None


def polarity_is_ambiguous(dataset: Dataset) -> bool:
    """Return whether PhotometricInterpretation and the presentation LUT disagree about inverting the image.

    MONOCHROME1 and INVERSE together mean one inversion, not two. If only one of them calls for it, the image is still
    inverted.
    """
    declared = text(dataset, "PresentationLUTShape") in ("IDENTITY", "INVERSE")
    return declared and _presentation_inverts(dataset) != (text(dataset, "PhotometricInterpretation") == "MONOCHROME1")


def _not_padding(stored: NDArray[Any], dataset: Dataset) -> NDArray[np.bool_] | None:
    """Return a mask of the pixels that are not padding (PS3.3 C.7.5.1.1.2).

    It is None if the header names no padding value, or if every pixel is padding.
    """
    if not (first := _padding_word(dataset, "PixelPaddingValue", stored)):
        return None
    ends = first + _padding_word(dataset, "PixelPaddingRangeLimit", stored)
    is_image = (stored < min(ends)) | (stored > max(ends))
    return is_image if is_image.any() else None


def _padding_word(dataset: Dataset, keyword: str, stored: NDArray[Any]) -> list[int]:
    """Return a padding tag's value as a list of one, or an empty list if the tag is absent.

    Writers use US and SS interchangeably, so the value is signed only if the pixels are.
    """
    order: Literal["little", "big"] = "little" if is_little_endian(dataset) else "big"
    words = (
        int.from_bytes(one[:2], order) if isinstance(one, bytes) else int(one) for one in values(dataset, keyword)[:1]
    )
    return [(word + 0x8000) % 0x10000 - 0x8000 if stored.dtype.kind == "i" else word % 0x10000 for word in words]


def _presentation_inverts(dataset: Dataset) -> bool:
    for item in values(dataset, "PresentationLUTSequence")[:1]:
        if lut := _read_lut(item, dataset, signed=False):
            return bool(lut.entries[0] > lut.entries[-1])
    return text(dataset, "PresentationLUTShape") == "INVERSE"


def _voi_luts(dataset: Dataset, *, signed: bool) -> Iterator[VoiWindow]:
    for index, item in enumerate(values(dataset, "VOILUTSequence")[:_MAX_WINDOWS], 1):
        if lut := _read_lut(item, dataset, signed=signed):
            width = len(lut.entries) - 1
            table = tuple(np.rint(lut.entries * (WHITE / lut.white)).astype(int).tolist())
            name = _name(text(item, "LUTExplanation"))
            yield VoiWindow(f"{name} LUT" if name else f"LUT {index}", lut.first + width / 2, width, Curve.TABLE, table)


def _windows(dataset: Dataset) -> Iterator[VoiWindow]:
    function = text(dataset, "VOILUTFunction")
    names = dict(enumerate(texts(dataset, "WindowCenterWidthExplanation")))
    pairs = zip(numbers(dataset, "WindowCenter")[:_MAX_WINDOWS], numbers(dataset, "WindowWidth"), strict=False)
    for index, (center, width) in enumerate(pairs):
        name = _name(names.get(index, "")) or f"Window {index + 1}"
        if width > 0 and function in ("SIGMOID", "LINEAR_EXACT"):
            yield VoiWindow(name, center, width, Curve.SIGMOID if function == "SIGMOID" else Curve.LINEAR)
        elif width >= 1:
            yield VoiWindow(name, center - 0.5, max(width - 1, 1e-3))  # C.11.2.1.2.1; a width of 1 is a threshold


def _name(explanation: str) -> str:
    return explanation.replace("_", " ").capitalize() if _WINDOW_NAME.fullmatch(explanation) else ""


def _read_lut(item: Dataset, dataset: Dataset, *, signed: bool) -> _Lut | None:
    # Writers use US and SS interchangeably for the descriptor, so it is read as raw 16-bit words.
    descriptor = [int(value) & 0xFFFF for value in numbers(item, "LUTDescriptor")]
    data = values(item, "LUTData")
    if len(descriptor) != 3 or not data:
        return None
    count, first, bits = descriptor[0] or 0x10000, descriptor[1], descriptor[2]
    if first >= 0x8000 and (signed or numbers(item, "LUTDescriptor")[1] < 0):
        first -= 0x10000
    if isinstance(data[0], bytes):
        entries = np.frombuffer(data[0], "<u2" if is_little_endian(dataset) else ">u2", len(data[0]) // 2)
    else:
        entries = np.asarray(data).astype("<u2")
    if bits == 8 and len(entries) == (count + 1) // 2:  # two entries to a word
        entries = entries.astype("<u2").view(np.uint8)
    if count < 2 or len(entries) < count:
        return None
    entries = entries[:count].astype(np.uint16)
    depth = max(bits if 8 <= bits <= 16 else 8, int(entries.max()).bit_length())
    return _Lut(first, entries, 2**depth - 1)
