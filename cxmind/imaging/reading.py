"""The single entry point for image files, which turns their bytes into a radiograph or refuses them."""

import logging
import warnings
from pathlib import Path

from cxmind.errors import RefusedFile
from cxmind.imaging.dicom.reader import read_dicom
from cxmind.imaging.formats import SNIFF_BYTES, Format, refusal, sniff
from cxmind.imaging.limits import check_file_size
from cxmind.imaging.pictures import read_picture
from cxmind.imaging.radiograph import Identity, Radiograph

# These libraries quote header values, names among them, when they complain about a file.
for _library in ("pydicom", "PIL", "imagecodecs"):
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", module=_library)


def read_radiograph(data: bytes) -> tuple[Radiograph, Identity]:
    check_file_size(len(data))
    found = sniff(data[:SNIFF_BYTES])
    if found not in (Format.DICOM, Format.PICTURE):
        raise refusal(found)
    try:
        return read_dicom(data) if found is Format.DICOM else (read_picture(data), Identity())
    except RefusedFile:
        raise
    except Exception as error:
        # Decoders raise nearly every built-in error on damaged input, in words that may quote the header.
        raise RefusedFile(
            f"The {found.value} file is damaged and cannot be read ({type(error).__name__}). Copy or export it again."
        ) from None


def read_file(path: Path) -> Radiograph:
    """The radiograph in one file, with the file's name in any refusal."""
    try:
        check_file_size(path.stat().st_size)
        return read_radiograph(path.read_bytes())[0]
    except OSError as error:
        raise RefusedFile(f"{path}: {error.strerror}.") from None
    except RefusedFile as error:
        raise RefusedFile(f"{path}: {error}") from None
