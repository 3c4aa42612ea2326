import csv
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from cxmind.cases.editing import black_out
from cxmind.cases.filing import file_image
from cxmind.cases.store.cases import load_case, load_radiograph
from cxmind.cases.table import CaseRow
from cxmind.imaging.reading import read_file, read_radiograph
from cxmind.imaging.rendering import render
from cxmind.reasoning.boxes import Box
from tests.support.films import dataset, dicom, encoded, ramp


def test_the_listed_films_match_their_references(shared):
    with (shared / "faults/manifest.csv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table):
            reference = Image.open(shared / "faults" / row["reference"]).convert("L")
            shown = render(read_file(shared / "faults" / row["file"])).resize(reference.size, Image.Resampling.BOX)
            assert np.abs(np.asarray(shown, float) - np.asarray(reference)).mean() < 1.5, row["file"]


@pytest.mark.parametrize(("signed", "padding"), [(0, (4000, 4095)), (1, (-2000, -1990))])
def test_a_range_of_padding_is_left_out_of_the_default_window(signed, padding):
    pixels = ramp(1001).astype(np.int16)
    pixels[:2], pixels[2:4] = padding
    film = dataset(pixels, PixelRepresentation=signed)
    for keyword, value in zip(("PixelPaddingValue", "PixelPaddingRangeLimit"), padding, strict=True):
        film.add_new(keyword, "SS" if signed else "US", value)
    (window,) = read_radiograph(encoded(film))[0].display.windows
    assert (window.center, window.width) == (500, 1000)


def test_a_window_that_shows_nothing_gives_way_and_says_so():
    film, _ = read_radiograph(dicom(ramp(), WindowCenter=30000, WindowWidth=100))
    assert render(film).getextrema() == (0, 255) and "shows nothing" in film.facts.warnings[0]
    assert not read_radiograph(dicom(ramp(), WindowCenter=2000, WindowWidth=100))[0].facts.warnings


def deep(encode, syntax):
    film = dataset(pixels := ramp(2**14), PixelData=encapsulate([encode(pixels)]))
    film.file_meta.TransferSyntaxUID = syntax
    return encoded(film)


@pytest.mark.parametrize(
    ("encode", "syntax"),
    [(imagecodecs.jpegls_encode, uid.JPEGLSLossless), (imagecodecs.jpeg2k_encode, uid.JPEG2000Lossless)],
)
def test_a_stream_deeper_than_its_header_keeps_its_high_bits(encode, syntax):
    assert np.array_equal(read_radiograph(deep(encode, syntax))[0].pixels, ramp(2**14))


def test_importing_again_replaces_a_misread_film_and_keeps_its_black_out(workspace, user):
    right, identity = read_radiograph(deep(imagecodecs.jpegls_encode, uid.JPEGLSLossless))
    case_id = file_image(workspace, user, replace(right, pixels=right.pixels & 4095), identity, CaseRow()).case_id
    black_out(workspace, user, 1, Box(0, 0, 1, 0.25))
    assert "misread" in file_image(workspace, user, right, identity, CaseRow()).warnings[0]
    (image,) = load_case(workspace, case_id).images
    pixels = load_radiograph(workspace, image).pixels
    assert not pixels[:8].any() and np.array_equal(pixels[8:], right.pixels[8:])
