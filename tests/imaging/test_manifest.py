"""The public set of hospital files, against DCMTK's renderings."""

import csv

import numpy as np
import pytest
from PIL import Image

from benchmarks.rendering import grey_error
from cxmind.cases.importing import Import
from cxmind.errors import RefusedFile
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import render


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "radiographs"


def test_every_film_that_should_match_its_reference_does(folder):
    rows = [row for row in csv.DictReader((folder / "manifest.csv").open()) if row["check"] == "match"]
    errors = {row["file"]: grey_error(folder / row["file"], folder / row["reference"]) for row in rows}
    assert len(errors) > 30
    assert {file: error for file, error in errors.items() if error > 1.5} == {}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("DICOMDIR", "folder"),
        ("real_breast_mg12_voi_luts.dcm", "mammogram"),
        ("refuse_ct_slice.dcm", "CT"),
        ("refuse_encapsulated_pdf.dcm", "PDF"),
        ("refuse_incomplete_copy.dcm", "incomplete"),
        ("refuse_structured_report.dcm", "structured report"),
    ],
)
def test_what_is_no_radiograph_is_refused_by_name(folder, name, words):
    with pytest.raises(RefusedFile, match=f": .*{words}"):
        read_file(folder / "files" / name)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("derived_cr12_mono1_identity.dcm", "polarity"),
        ("derived_cr12_mono2_inverse.dcm", "polarity"),
        ("derived_dx14_for_processing.dcm", "unprocessed"),
        ("real_leg_cr10_mono1_jpeg_lossless.dcm", "chest"),
    ],
)
def test_a_doubtful_film_opens_with_a_warning(folder, name, words):
    assert words in " ".join(read_file(folder / "files" / name).facts.warnings).lower()


@pytest.mark.parametrize("codec", ["big_endian", "jpeg_lossless", "jpegls", "rle"])
def test_lossless_codecs_give_identical_pixels(folder, codec):
    plain, other = (read_file(folder / "files" / f"derived_dx12_{name}.dcm") for name in ("plain", codec))
    assert np.array_equal(plain.pixels, other.pixels)


def test_tall_pixels_are_stretched(folder):
    name = "derived_dx12_nonsquare_pixels.dcm"
    film, grid = render(read_file(folder / "files" / name)), Image.open(folder / "expected" / f"{name}.png")
    assert film.height / film.width == pytest.approx(2 * grid.height / grid.width, rel=0.01)


def test_a_spacing_that_would_make_a_tiny_chest_is_not_used(folder):
    assert read_file(folder / "files" / "real_chest_sc8_jpeg_baseline.dcm").facts.spacing is None


def test_a_cd_gives_its_radiographs_names_its_ct_and_ignores_the_rest(folder, workspace, user):
    outcomes = list(Import(workspace, user).add_paths([folder / "files" / "derived_cd_export.zip"]))
    assert len({outcome.patient for outcome in outcomes if outcome.result == "imported"}) == 2
    (refused,) = (outcome for outcome in outcomes if outcome.result == "refused")
    assert "CT" in refused.reason
