"""Limits on input. They lie above what hospitals bring, and keep one import within 1 GB of memory."""

from cxmind.errors import RefusedFile

MB = 1_000_000

MAX_FILE_BYTES = 200 * MB
MAX_TABLE_BYTES = 50 * MB
MAX_PIXELS = 50_000_000  # a 43 cm detector at 0.1 mm has 18 million; a stitched long-leg film, about 30
MAX_SIDE = 16_384  # the longest side of a browser's canvas
MIN_SIDE = 16


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise RefusedFile(
            f"The file is larger than the limit of {MAX_FILE_BYTES // MB} MB. Export the radiograph as a single image."
        )


def check_dimensions(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise RefusedFile(
            f"The image is {width} × {height} pixels; the limit is {MAX_PIXELS // MB} million pixels and {MAX_SIDE} "
            "a side. Export it at a lower resolution."
        )
    if min(width, height) < MIN_SIDE:
        raise RefusedFile(f"The image is only {width} × {height} pixels. Export the radiograph at full size.")
