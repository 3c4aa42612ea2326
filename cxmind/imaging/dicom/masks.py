"""Display shutters (PS3.3 C.7.6.11, C.7.6.15) and overlay planes (C.9.2). DICOM counts rows and columns from 1."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from cxmind.imaging.dicom.values import is_little_endian, number, numbers, texts, values
from cxmind.imaging.limits import MAX_PIXELS, MAX_SIDE
from cxmind.imaging.radiograph import Mask

_OVERLAY_GROUPS = range(0x6000, 0x6020, 2)
_ROWS, _COLUMNS, _TYPE, _ORIGIN, _BITS, _BIT_POSITION, _DATA = 0x10, 0x11, 0x40, 0x50, 0x100, 0x102, 0x3000
_EDGES = ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")
_SHUTTERS = {
    "RECTANGULAR": tuple(f"Shutter{edge}Edge" for edge in _EDGES),
    "CIRCULAR": ("CenterOfCircularShutter", "RadiusOfCircularShutter"),
    "POLYGONAL": ("VerticesOfThePolygonalShutter",),
}
_FAR = 4 * MAX_SIDE


def read_mask(dataset: Dataset, words: NDArray[Any]) -> NDArray[np.uint8]:
    mask = np.zeros(words.shape, np.uint8)
    for opening in _openings(dataset, words.shape).values():
        mask[opening == 0] = Mask.BLACK
    shutter_group = _shutter_group(dataset)
    for group in _OVERLAY_GROUPS:
        if (plane := _overlay(dataset, group, words)) is not None:
            mask[plane & (mask != Mask.BLACK)] = Mask.BLACK if group == shutter_group else Mask.OVERLAY
    return mask


def applied_shutters(dataset: Dataset, words: NDArray[Any]) -> Dataset:
    """Return the shutters that `read_mask` applies, as the attributes of a DICOM presentation state.

    A bitmap shutter excludes the other shapes.
    """
    found, group = Dataset(), _shutter_group(dataset)
    if group in _OVERLAY_GROUPS and _overlay(dataset, group, words) is not None:
        bits = np.packbits(read_mask(dataset, words) == Mask.BLACK, bitorder="little").tobytes()
        found.ShutterShape, found.ShutterOverlayGroup = "BITMAP", group
        for element, kind, value in (
            (_ROWS, "US", words.shape[0]),
            (_COLUMNS, "US", words.shape[1]),
            (_TYPE, "CS", "G"),
            (_ORIGIN, "SS", [1, 1]),
            (_BITS, "US", 1),
            (_BIT_POSITION, "US", 0),
            (_DATA, "OW", bits + bytes(len(bits) % 2)),
        ):
            found.add_new((group, element), kind, value)
    elif shapes := list(_openings(dataset, words.shape)):
        found.ShutterShape = shapes
        for keyword in (keyword for shape in shapes for keyword in _SHUTTERS[shape]):
            setattr(found, keyword, _integers(dataset, keyword))
    if found:
        found.ShutterPresentationValue = 0
    return found


def has_overlay_in_pixels(dataset: Dataset, allocated: int) -> bool:
    return any(_spare_bit(dataset, group, allocated) for group in _OVERLAY_GROUPS)


def _spare_bit(dataset: Dataset, group: int, allocated: int) -> int | None:
    bit = int(number(dataset, (group, _BIT_POSITION), 0))
    return bit if number(dataset, "BitsStored", 16) <= bit < allocated else None


def _integers(dataset: Dataset, *keywords: str) -> list[int]:
    return [int(min(max(value, -_FAR), _FAR)) for keyword in keywords for value in numbers(dataset, keyword)]


def _shutter_group(dataset: Dataset) -> int:
    return int(number(dataset, "ShutterOverlayGroup", 0)) if "BITMAP" in texts(dataset, "ShutterShape") else 0


def _openings(dataset: Dataset, size: tuple[int, ...]) -> dict[str, NDArray[np.uint8]]:
    """Return a mask of the area that each shutter leaves visible, by the shutter's shape.

    A shutter that hides everything is a writer's mistake, and is left out.
    """
    found = {shape: np.zeros(size, np.uint8) for shape in texts(dataset, "ShutterShape") if shape in _SHUTTERS}
    for shape, opening in found.items():
        match shape, _integers(dataset, *_SHUTTERS[shape]):
            case "RECTANGULAR", [left, right, upper, lower]:
                cv2.rectangle(opening, (left - 1, upper - 1), (right - 1, lower - 1), 1, cv2.FILLED)
            case "CIRCULAR", [row, column, radius] if radius > 0:
                cv2.circle(opening, (column - 1, row - 1), radius, 1, cv2.FILLED)
            case "POLYGONAL", vertices if len(vertices) >= 6 and len(vertices) % 2 == 0:
                cv2.fillPoly(opening, [np.array(vertices, np.int32).reshape(-1, 2)[:, ::-1] - 1], 1)
    return {shape: opening for shape, opening in found.items() if opening.any()}


def _overlay(dataset: Dataset, group: int, words: NDArray[Any]) -> NDArray[np.bool_] | None:
    rows, columns = (int(number(dataset, (group, element), 0)) for element in (_ROWS, _COLUMNS))
    if not 0 < rows * columns <= MAX_PIXELS:
        return None
    data = values(dataset, (group, _DATA))
    if not data:  # the retired form, in a spare bit of each pixel
        bit = _spare_bit(dataset, group, words.dtype.itemsize * 8)
        return np.asarray(words & (1 << bit) != 0) if bit else None
    packed = np.frombuffer(data[0], np.uint8)
    if not is_little_endian(dataset) and dataset[group, _DATA].VR == "OW":
        packed = packed.view(np.uint16).byteswap().view(np.uint8)
    bits = np.unpackbits(packed, count=rows * columns, bitorder="little").reshape(rows, columns)
    row, column = [*numbers(dataset, (group, _ORIGIN)), 1, 1][:2]
    shift = np.array([[1, 0, column - 1], [0, 1, row - 1]], np.float64)
    return np.asarray(cv2.warpAffine(bits, shift, words.shape[::-1], flags=cv2.INTER_NEAREST) > 0)
