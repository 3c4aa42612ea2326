"""A damaged file gives an outcome, never a traceback or a hang."""

import faulthandler
import io
import random
import zipfile

import imagecodecs
import openpyxl
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from cxmind.cases.importing import Import
from cxmind.cases.sources import Source
from tests.support.films import dataset, dicom, encoded, noise, picture


def packed(syntax, stream=None):
    film = dataset(PixelData=encapsulate([bytes(stream)])) if stream else dataset()
    if syntax == uid.RLELossless:
        film.compress(syntax)
    film.file_meta.TransferSyntaxUID = syntax
    return encoded(film)


def seeds():
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as entries:
        entries.writestr("a/film", dicom())
    book = openpyxl.Workbook()
    book.active.append(["image", "age"])
    book.active.append(["a.png", 40])
    book.save(sheet := io.BytesIO())
    header = {
        "WindowCenter": 9,
        "WindowWidth": 99,
        "PixelSpacing": [8, 7],
        "PatientAge": "040Y",
        "StudyDate": "20200101",
    }
    return {
        "plain.dcm": dicom(**header),
        "deflated.dcm": packed(uid.DeflatedExplicitVRLittleEndian),
        "rle.dcm": packed(uid.RLELossless),
        "lossless.dcm": packed(uid.JPEGLosslessSV1, imagecodecs.ljpeg_encode(noise(), bitspersample=12)),
        "ls.dcm": packed(uid.JPEGLSLossless, imagecodecs.jpegls_encode(noise())),
        "j2k.dcm": packed(uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(noise(), 0, codecformat="j2k")),
        "film.png": picture(noise()),
        "film.jpg": picture(format="JPEG"),
        "film.tif": picture(noise(), "TIFF", compression="tiff_lzw"),
        "films.zip": archive.getvalue(),
        "cases.csv": 'image;age;history\r\na.png;40;"café; cough"\r\n'.encode("cp1252"),
        "cases.xlsx": sheet.getvalue(),
    }


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(min(len(data), rng.choice([200, 900, len(data)])))
        data[at : at + rng.choice([1, 1, 1, 4, 0])] = rng.choice([rng.randbytes(1), b"\xff" * 4, b"\0", b""])
    return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.15 else data)


@pytest.mark.parametrize("runs", [120, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", seeds())
def test_a_damaged_file_always_has_an_outcome(workspace, user, name, runs):
    seed, rng, results = seeds()[name], random.Random(name), set()
    faulthandler.dump_traceback_later(300, exit=True)  # a hang inside a decoder cannot be interrupted any other way
    try:
        for _ in range(runs):
            data = damaged(seed, rng)
            outcomes = list(Import(workspace, user).add([Source(name, len(data), lambda data=data: io.BytesIO(data))]))
            assert outcomes and all(outcome.reason or outcome.case for outcome in outcomes)
            results |= {outcome.result for outcome in outcomes}
    finally:
        faulthandler.cancel_dump_traceback_later()
    assert "refused" in results
