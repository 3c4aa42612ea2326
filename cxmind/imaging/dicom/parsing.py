"""Parsing a DICOM file's bytes into a data set, with or without its preamble and file meta information."""

import io
import zlib

import pydicom
from pydicom import Dataset, uid
from pydicom.filereader import read_dataset

from cxmind.errors import RefusedFile
from cxmind.imaging.dicom.values import text
from cxmind.imaging.formats import incomplete
from cxmind.imaging.limits import MAX_FILE_BYTES, check_file_size

_PREAMBLE = 128
_MAX_READS = 1_000_000  # a radiograph's header takes a few thousand; each parsed element costs about 300 bytes


class _BoundedReads(io.BytesIO):
    """A stream that caps its reads, so that a file of millions of tiny elements cannot fill the memory."""

    reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > _MAX_READS:
            raise RefusedFile("The DICOM header is far longer than a radiograph's. Export the image again.")
        return super().read(size)


def parse(data: bytes) -> tuple[Dataset, uid.UID]:
    """The data set and its transfer syntax."""
    if data.startswith(b"DICM") and data[_PREAMBLE : _PREAMBLE + 4] != b"DICM":
        data = bytes(_PREAMBLE) + data
    stream = _BoundedReads(data)
    stream.seek(_PREAMBLE + 4 if data[_PREAMBLE : _PREAMBLE + 4] == b"DICM" else 0)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, vr, length: tag.group != 2)
    syntax = uid.UID(text(meta, "TransferSyntaxUID"))
    dataset: Dataset
    try:
        if syntax == uid.DeflatedExplicitVRLittleEndian:
            dataset = read_dataset(_BoundedReads(_inflate(stream.read())), False, True)
        else:
            stream.seek(0)
            dataset = pydicom.dcmread(stream, force=True)
    except (EOFError, OSError):
        raise incomplete() from None
    if "MediaStorageSOPClassUID" in meta and "SOPClassUID" not in dataset:
        dataset.SOPClassUID = meta.MediaStorageSOPClassUID
    if not syntax:
        syntax = uid.ExplicitVRBigEndian if dataset.original_encoding[1] is False else uid.ExplicitVRLittleEndian
    return dataset, syntax


def _inflate(deflated: bytes) -> bytes:
    """Decompress a deflated data set, up to the limit on file size. pydicom would inflate without a bound."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    data = inflater.decompress(deflated, MAX_FILE_BYTES + 1)
    check_file_size(len(data))
    if not inflater.eof:
        raise incomplete()
    return data
