"""Decoding compressed pixel data with imagecodecs: pydicom's plug-in for 12-bit and lossless JPEG is GPL."""

import struct
from typing import Any

import imagecodecs
from numpy.typing import NDArray
from pydicom import uid

from cxmind.errors import RefusedFile
from cxmind.imaging.formats import incomplete

SYNTAXES = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)

_END_OF_IMAGE = b"\xff\xd9"
_J2K_START = b"\xff\x4f\xff\x51"
_JPEG_LS = 0xF7
_LOSSLESS = 0xC3
_FRAME_MARKERS = {*range(0xC0, 0xD0), _JPEG_LS} - {0xC4, 0xC8, 0xCC}
_MAX_J2K_TILES = 4096  # OpenJPEG allocates for every tile before it reads any


def decode(stream: bytes, shape: tuple[int, int, int], photometric: str) -> tuple[NDArray[Any], bool]:
    """Decode a compressed frame, and return its samples and whether colour has already been turned into RGB.

    The stream itself says which codec it needs, since transfer syntaxes are sometimes mislabelled. Its size is checked
    against the header's (rows, columns, samples) first, because the limits were checked on the header.
    """
    if _END_OF_IMAGE not in stream[-1024:]:  # libjpeg would paint the missing part grey
        raise incomplete()
    if not stream.startswith(b"\xff\xd8"):
        start = stream.index(_J2K_START)
        right, bottom, left, top, tile_width, tile_height = struct.unpack_from(">6I", stream, start + 8)
        _check((bottom - top, right - left, *struct.unpack_from(">H", stream, start + 40)), shape)
        if right * bottom > _MAX_J2K_TILES * tile_width * tile_height:
            raise RefusedFile("The JPEG 2000 image has too many tiles. Export it uncompressed.")
        return imagecodecs.jpeg2k_decode(stream), photometric in ("YBR_RCT", "YBR_ICT")
    marker = stream[(start := _frame_start(stream)) + 1]
    _check(struct.unpack_from(">HHB", stream, start + 5), shape)
    if marker == _JPEG_LS:
        return imagecodecs.jpegls_decode(stream), False
    if marker != _LOSSLESS:
        return imagecodecs.jpeg8_decode(stream), True
    try:
        return imagecodecs.jpeg8_decode(stream), True
    except imagecodecs.Jpeg8Error:  # libjpeg-turbo rejects some Huffman tables that older modalities write
        return imagecodecs.jpegsof3_decode(stream), False


def precision(stream: bytes) -> int:
    """Return the bits per sample that a JPEG, JPEG-LS or JPEG 2000 stream declares."""
    if stream.startswith(b"\xff\xd8"):
        return stream[_frame_start(stream) + 4]
    return (stream[stream.index(_J2K_START) + 42] & 0x7F) + 1


def _frame_start(stream: bytes) -> int:
    position = 2
    while (marker := stream[position + 1]) not in _FRAME_MARKERS:
        position += 1 if marker == 0xFF else 2 + int.from_bytes(stream[position + 2 : position + 4])
    return position


def _check(found: tuple[int, ...], expected: tuple[int, int, int]) -> None:
    if found != expected:
        raise RefusedFile("The compressed image is not the size that the DICOM header gives. Export it again.")
