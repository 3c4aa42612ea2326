"""Detecting a file's format from its first bytes. Names and extensions are not trusted."""

from enum import Enum

from cxmind.errors import RefusedFile

SNIFF_BYTES = 132


class Format(Enum):
    DICOM = "DICOM"
    PICTURE = "picture"
    ZIP = "zip"
    PDF = "PDF"
    OTHER_ARCHIVE = "archive"
    OTHER_PICTURE = "other picture"
    EMPTY = "empty"
    UNKNOWN = "unknown"


_SIGNATURES = {
    Format.PICTURE: (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    Format.ZIP: (b"PK\x03\x04", b"PK\x05\x06"),
    Format.PDF: (b"%PDF",),
    Format.OTHER_ARCHIVE: (b"Rar!", b"7z\xbc\xaf", b"\x1f\x8b"),
    Format.OTHER_PICTURE: (b"GIF8", b"BM", b"RIFF", b"\0\0\0\x0cjP"),
}

_REFUSALS = {
    Format.ZIP: "This is a zip archive, not one image. Import it to unpack it.",
    Format.PDF: "This is a PDF document, not a radiograph. Export the image itself as DICOM, PNG, JPEG or TIFF.",
    Format.OTHER_ARCHIVE: "This is a RAR, 7z or gzip archive. Unpack it, or pack the images as a zip.",
    Format.OTHER_PICTURE: "This picture format is not read. Save it as DICOM, PNG, JPEG or TIFF.",
    Format.EMPTY: "The file is empty. Copy it again.",
    Format.UNKNOWN: "This is not a DICOM, PNG, JPEG or TIFF file. Export the radiograph in one of those formats.",
}


def sniff(head: bytes) -> Format:
    """
    >>> sniff(bytes(128) + b"DICM").name, sniff(b"%PDF-1.7").name
    ('DICOM', 'PDF')
    """
    if not head:
        return Format.EMPTY
    if head[128:132] == b"DICM" or head.startswith(b"DICM"):  # first, since a preamble may itself be a TIFF header
        return Format.DICOM
    for found, signatures in _SIGNATURES.items():
        if head.startswith(signatures):
            return found
    if head[4:12] in (b"ftypheic", b"ftypavif", b"ftypmif1"):
        return Format.OTHER_PICTURE
    # Without a preamble, DICOM opens with a low element of group 0002 or 0008, in either byte order.
    little = head[:2] in (b"\x02\0", b"\x08\0") and head[3:4] == b"\0"
    return Format.DICOM if little or head.startswith(b"\0\x08\0") else Format.UNKNOWN


def refusal(found: Format) -> RefusedFile:
    return RefusedFile(_REFUSALS[found])


def incomplete() -> RefusedFile:
    return RefusedFile("The file is incomplete: it ends before its image does. Copy or export it again.")
