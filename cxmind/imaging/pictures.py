"""Reading PNG, JPEG and TIFF files as radiographs. Only the pixels are kept."""

import io
from typing import Any

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, TiffImageFile

from cxmind.errors import RefusedFile
from cxmind.imaging.formats import incomplete
from cxmind.imaging.limits import MAX_PIXELS, MB, check_dimensions
from cxmind.imaging.radiograph import Display, Mask, Radiograph, VoiWindow, full_range

_WHITE_IS_ZERO = 0
_PNG_BIT_DEPTH = 24  # the byte's offset in the file


def read_picture(data: bytes) -> Radiograph:
    try:
        image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "TIFF"))
    except Image.DecompressionBombError:
        raise RefusedFile(
            f"The image has more than the limit of {MAX_PIXELS // MB} million pixels. Export it at a lower resolution."
        ) from None
    except UnidentifiedImageError:
        raise RefusedFile(
            "The picture is incomplete, or of a kind that is not read. Save it again as an 8- or 16-bit PNG."
        ) from None
    check_dimensions(*image.size)
    tags = image.tag_v2 if isinstance(image, TiffImageFile) else None
    if tags is not None and _is_stack(image):
        raise RefusedFile("This TIFF holds several images. Save each radiograph as a file of its own.")

    if image.format == "PNG" and data[_PNG_BIT_DEPTH] == 16 and image.mode in ("RGB", "RGBA", "LA"):
        grey, alpha = _deep_colour(image, imagecodecs.png_decode(data))
    elif tags is not None and image.mode in ("RGB", "RGBA") and tags[BITSPERSAMPLE][0] == 16:
        grey, alpha = _deep_colour(image, imagecodecs.tiff_decode(data))
    else:
        grey, alpha = _grey(image)

    deep = grey.dtype != np.uint8
    pixels, slope, intercept = as_uint16(grey)
    mask = np.zeros(pixels.shape, np.uint8)
    if alpha is not None and alpha.any():  # an alpha channel that hides everything is an exporter's mistake
        mask[alpha == 0] = Mask.BLACK
    seen = grey[mask == Mask.NONE] if mask.any() else grey
    windows: tuple[VoiWindow, ...] = (full_range(float(seen.min()), float(seen.max())),)
    pixels[mask == Mask.BLACK] = 0
    if not deep:  # eight bits are already a picture for the screen, while deeper files seldom fill their range
        windows = (VoiWindow("As saved", 127.5, 255), *windows)
    # Pillow itself inverts a WhiteIsZero TIFF of up to eight bits, but not a deeper one.
    inverted = deep and tags is not None and tags.get(PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO
    return Radiograph(pixels, mask, Display(windows, slope, intercept, inverted))


def as_uint16(values: NDArray[Any]) -> tuple[NDArray[np.uint16], float, float]:
    """Return `values` as 16-bit pixels, with the slope and the intercept that restore them.

    They are restored exactly if they are integers within a 16-bit range.
    """
    low, high = float(values.min()), float(values.max())
    if not np.isfinite(high - low):
        raise RefusedFile("The image has pixels that are not numbers. Export it with 8- or 16-bit pixels.")
    if values.dtype.kind in "iu" and high - low <= 0xFFFF:
        offset = 0 if low >= 0 and high <= 0xFFFF else int(low)
        pixels = values.astype(np.uint16)
        pixels -= np.uint16(offset % 0x10000)  # modulo 2¹⁶, which is exact here and needs no wider copy
        return pixels, 1, offset
    slope = (high - low) / 0xFFFF or 1
    scaled = values.astype(np.float32)
    scaled -= low
    scaled /= slope
    return np.rint(scaled, out=scaled).clip(0, 0xFFFF, out=scaled).astype(np.uint16), slope, low


def _is_stack(image: Image.Image) -> bool:
    """Return whether a TIFF has a second page of the same size. A smaller page is only a thumbnail."""
    size = image.size
    try:
        image.seek(1)
    except EOFError:
        return False
    same = image.size == size
    image.seek(0)
    return same


def _grey(image: Image.Image) -> tuple[NDArray[Any], NDArray[Any] | None]:
    try:
        image.load()
    except OSError as error:
        if "truncated" in str(error).lower():
            raise incomplete() from None
        raise
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        return np.asarray(image), None
    if image.has_transparency_data:
        image = image.convert("LA")
        return np.asarray(image.getchannel("L")), np.asarray(image.getchannel("A"))
    return np.asarray(image.convert("L")), None


def _deep_colour(image: Image.Image, samples: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Grey and alpha from 16-bit samples with several channels, which Pillow would cut to eight bits."""
    if samples.shape[-1] > 4:  # a TIFF with a plane per channel
        samples = np.moveaxis(samples, 0, -1)
    channels = samples.shape[-1]
    grey = samples[..., 0] if channels == 2 else cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    alpha = _upright(samples[..., -1] > 0, orientation) if channels in (2, 4) else None
    return _upright(grey, orientation), alpha


def _upright(plane: NDArray[Any], orientation: int) -> NDArray[Any]:
    image = Image.fromarray(np.ascontiguousarray(plane))
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.asarray(ImageOps.exif_transpose(image))
