"""Radiograph files made for a test."""

import io

import numpy as np
from PIL import Image
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import DigitalXRayImageStorageForPresentation, ExplicitVRLittleEndian, generate_uid


def noise(seed=0, shape=(48, 40), top=4096):
    return np.random.default_rng(seed).integers(0, top, shape, dtype=np.uint16)


def ramp(top=4096, shape=(32, 64)):
    """Rises from left to right."""
    return np.tile(np.linspace(0, top - 1, shape[1]).round().astype(np.uint16), (shape[0], 1))


def dataset(pixels=None, **header):
    """A 12-bit PA chest. A header value of None leaves that element out."""
    pixels = noise() if pixels is None else pixels
    film = Dataset()
    film.file_meta = FileMetaDataset()
    film.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    defaults = {
        "SOPClassUID": DigitalXRayImageStorageForPresentation,
        "SOPInstanceUID": generate_uid(),
        "StudyInstanceUID": generate_uid(),
        "Modality": "DX",
        "BodyPartExamined": "CHEST",
        "ViewPosition": "PA",
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 12,
        "HighBit": 11,
        "PixelRepresentation": 0,
        "PixelData": pixels.tobytes(),
    }
    for keyword, value in (defaults | header).items():
        if value is not None:
            setattr(film, keyword, value)
    return film


def encoded(film):
    film.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


def dicom(pixels=None, **header):
    return encoded(dataset(pixels, **header))


def picture(pixels=None, format="PNG", **options):
    pixels = noise(top=256).astype(np.uint8) if pixels is None else pixels
    Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path
