"""Header values read forgivingly: one that is missing, empty or malformed counts as absent."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.errors import BytesLengthException
from pydicom.multival import MultiValue

Key = str | tuple[int, int]


def values(dataset: Dataset, key: Key) -> list[Any]:
    """Return a DICOM element's values or a sequence's items, or an empty list if it is missing or malformed."""
    try:
        value = dataset[key].value
    except (KeyError, ValueError, TypeError, OverflowError, NotImplementedError, BytesLengthException):
        return []
    if value is None or value in ("", b""):
        return []
    return list(value) if isinstance(value, MultiValue | list | tuple) or dataset[key].VR == "SQ" else [value]


def texts(dataset: Dataset, key: Key) -> list[str]:
    """The values as upper-case text."""
    return [
        (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip(" \0").upper()
        for value in values(dataset, key)
    ]


def text(dataset: Dataset, key: Key) -> str:
    return "\\".join(texts(dataset, key))


def numbers(dataset: Dataset, key: Key) -> list[float]:
    try:
        found = [float(str(value).replace(",", ".")) for value in values(dataset, key)]
    except ValueError:
        return []
    return found if all(map(math.isfinite, found)) else []


def number(dataset: Dataset, key: Key, default: float) -> float:
    return next(iter(numbers(dataset, key)), default)


def is_little_endian(dataset: Dataset) -> bool:
    return dataset.original_encoding[1] is not False


def lut_item(first: int, entries: NDArray[np.uint16]) -> Dataset:
    """An item of a LUT sequence, with entries of 16 bits."""
    item = Dataset()
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 0x10000, first, 16])
    item.add_new("LUTData", "OW", entries.astype("<u2").tobytes())
    return item
