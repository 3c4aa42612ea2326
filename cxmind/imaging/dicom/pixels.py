"""Decoding DICOM pixel data into stored grey values, applying BitsStored, HighBit and PixelRepresentation."""

from typing import Any

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments
from pydicom.pixels.processing import apply_color_lut

from cxmind.errors import RefusedFile
from cxmind.imaging.dicom import codestreams
from cxmind.imaging.dicom.masks import has_overlay_in_pixels
from cxmind.imaging.dicom.values import number, text
from cxmind.imaging.formats import incomplete
from cxmind.imaging.limits import check_dimensions, check_file_size


def decode_words(dataset: Dataset, syntax: uid.UID) -> NDArray[Any]:
    """Decode the pixel data to a (rows, columns) array of unsigned integers, with bits beyond BitsStored kept.

    Colour is reduced to its luminance.
    """
    rows, columns = int(number(dataset, "Rows", 0)), int(number(dataset, "Columns", 0))
    if "FloatPixelData" in dataset or "DoubleFloatPixelData" in dataset:
        raise RefusedFile("The image has floating-point pixels. Export it with 8- or 16-bit pixels.")
    if not dataset.get("PixelData"):
        raise incomplete()
    check_dimensions(columns, rows)
    samples, bits = int(number(dataset, "SamplesPerPixel", 1)), int(number(dataset, "BitsAllocated", 0))
    if samples not in (1, 3) or bits not in (8, 16, 32):
        raise RefusedFile(f"The image has {samples} samples of {bits} bits a pixel. Export it as 8- or 16-bit grey.")
    check_file_size(rows * columns * samples * bits // 8)
    photometric = text(dataset, "PhotometricInterpretation")
    dtype = np.dtype(f"{'>' if syntax == uid.ExplicitVRBigEndian else '<'}u{bits // 8}")

    is_rgb = photometric == "RGB"
    if syntax in codestreams.SYNTAXES:
        array, converted = codestreams.decode(_frame(dataset), (rows, columns, samples), photometric)
        is_rgb = is_rgb or converted
        array = array.astype(f"u{max(bits // 8, array.itemsize)}", copy=False)
    elif syntax == uid.RLELossless:
        planes = imagecodecs.dicomrle_decode(_frame(dataset), dtype, out=rows * columns * samples * dtype.itemsize)
        array = _interleaved(_words(planes, dtype, rows * columns * samples), rows, columns, planar=True)
    elif syntax not in uid.UncompressedTransferSyntaxes:
        name = "that is private or unknown" if syntax.name == syntax else f"“{syntax.name}”"
        raise RefusedFile(f"The image uses a transfer syntax {name}, which is not read. Export it uncompressed.")
    elif photometric.endswith("_422"):  # two luminances, then the colour that they share
        array = _words(dataset.PixelData, dtype, rows * columns * 2).reshape(-1, 4)[:, :2].reshape(rows, columns, 1)
    else:
        data = dataset.PixelData
        if syntax == uid.ExplicitVRBigEndian and bits == 8 and dataset["PixelData"].VR == "OW":
            data = np.frombuffer(data, np.uint16).byteswap().tobytes()
        planar = number(dataset, "PlanarConfiguration", 0) == 1
        array = _interleaved(_words(data, dtype, rows * columns * samples), rows, columns, planar=planar)

    array = array.reshape(rows, columns, -1)
    if photometric == "PALETTE COLOR":
        palette = apply_color_lut(np.arange(2 ** min(bits, 16), dtype=array.dtype)[None], dataset)
        return np.asarray(cv2.cvtColor(palette, cv2.COLOR_RGB2GRAY)[0][array[..., 0]])
    return np.asarray(cv2.cvtColor(array, cv2.COLOR_RGB2GRAY)) if is_rgb and samples == 3 else array[..., 0]


def stored_values(words: NDArray[Any], dataset: Dataset, syntax: uid.UID) -> NDArray[Any]:
    if text(dataset, "PhotometricInterpretation") == "PALETTE COLOR":
        return words
    allocated = words.dtype.itemsize * 8
    stored = min(int(number(dataset, "BitsStored", allocated)), allocated) or allocated
    # Some writers compress more bits than they declare. High bits that no overlay claims are then the image's own.
    if syntax in codestreams.SYNTAXES and int(words.max()) >> stored and not has_overlay_in_pixels(dataset, allocated):
        stored = min(max(stored, codestreams.precision(_frame(dataset))), allocated)
    high = int(number(dataset, "HighBit", stored - 1))
    if syntax in codestreams.SYNTAXES or not stored - 1 <= high < allocated:
        high = stored - 1
    # Shift the spare high bits out, then shift back down; a signed shift extends the sign.
    raised = words << (allocated - 1 - high)
    if number(dataset, "PixelRepresentation", 0) == 1:
        raised = raised.view(f"i{words.dtype.itemsize}")
    raised >>= allocated - stored
    return np.asarray(raised)


def _frame(dataset: Dataset) -> bytes:
    _offset_table, *fragments = generate_fragments(dataset.PixelData)
    return b"".join(fragments)


def _words(data: bytes | bytearray, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    if len(data) < count * dtype.itemsize:
        raise incomplete()
    return np.frombuffer(data, dtype, count).astype(dtype.newbyteorder("="), copy=False)


def _interleaved(words: NDArray[Any], rows: int, columns: int, *, planar: bool) -> NDArray[Any]:
    return np.moveaxis(words.reshape(-1, rows, columns), 0, -1) if planar else words.reshape(rows, columns, -1)
