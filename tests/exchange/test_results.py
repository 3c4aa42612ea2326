"""Signed reviews in other systems' formats, the way back to a source, and boxes on their way in."""

import csv
import gzip
import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import highdicom
import numpy as np
import openpyxl
import pydicom
import pypdfium2
import pytest
from PIL import Image

from cxmind.cases.editing import erase_patient
from cxmind.cases.search import Filters, matching
from cxmind.cases.store.cases import image_boxes
from cxmind.exchange.pdf import report_pdf
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.findings import Finding
from cxmind.review.acts import Measurement
from cxmind.team.discussion import NewComment, add_comment
from cxmind.team.records import About
from cxmind.workspace.mirror import Mirror
from tests.support.films import dicom, noise, write

BOX = Box(0.25, 0.5, 0.75, 0.875, "left base")
SOURCE = {
    "PatientID": "007",
    "PatientName": "Okapi^Zoë",
    "AccessionNumber": "ACC991",
    "SeriesInstanceUID": "1.2.3.4",
    "SpecificCharacterSet": "ISO_IR 192",
    "StudyDate": "20240102",
    "StudyTime": "1200",
    "StudyID": "1",
}
LINES = (
    Measurement("length", 0, 0, 0, 1, 0),
    Measurement("ratio", 0, 0.3, 0.5, 0.7, 0.5),
    Measurement("ratio", 0, 0.1, 0.6, 0.9, 0.6),
)


@pytest.fixture
def signed(desk, cxmind, tmp_path):
    """A MONOCHROME1 film whose pixels are twice as high as they are wide."""
    film = dicom(noise(1), **SOURCE, PhotometricInterpretation="MONOCHROME1", ImagerPixelSpacing=[0.4, 0.2])
    assert not cxmind("import", write(tmp_path / "in/a.dcm", film), "--key", tmp_path / "key.csv").failed
    desk.open(1).do("correct", "Effusion", boxes=(BOX,))
    desk.run().do("add", finding=Finding("=Sign of\\Ørsted"))
    desk.do("measure", measurements=LINES)
    desk.accept_rest().do("sign", nothing_else=True)
    return desk


def test_the_spreadsheet_has_a_row_for_each_finding_and_no_formula(signed, cxmind, tmp_path):
    for kind in ("csv", "xlsx"):
        assert cxmind("results", tmp_path / "out", "--format", kind, "--json").json["reviews"] == 1
    effusion, nodule, _, added = csv.DictReader((tmp_path / "out/findings.csv").open(encoding="utf-8-sig"))
    assert (effusion["model_probability"], effusion["reason"], effusion["boxes_by"]) == ("0.8", "wrong place", "reader")
    assert (nodule["reader_verdict"], nodule["boxes"], added["model_verdict"]) == ("absent", "", "") and added[
        "finding"
    ][0] == "'"
    book = openpyxl.load_workbook(tmp_path / "out/reviews.xlsx")
    assert [row[4:6] for row in book["Measurements"].values][1:] == [(8, "mm"), (0.5, None)]
    assert all(cell.data_type != "f" for row in book["Findings"] for cell in row)


def test_dicom_refers_to_the_source_in_its_own_pixels_and_says_who_decided(signed, cxmind, tmp_path):
    assert "key table" in cxmind("results", tmp_path / "out", "--format", "dicom").err
    ran = cxmind("results", tmp_path / "out", "--format", "dicom", "--key", tmp_path / "key.csv")
    assert not ran.failed, ran.err
    source, (boxes, report) = pydicom.dcmread(tmp_path / "in/a.dcm"), sorted((tmp_path / "out").iterdir())
    state, read = pydicom.dcmread(boxes), highdicom.sr.srread(report)
    (group,) = read.content.get_planar_roi_measurement_groups()
    corners = [[10, 24], [30, 24], [30, 42], [10, 42], [10, 24]]
    assert (
        group.roi.value.tolist()
        == corners
        == np.reshape(state.GraphicAnnotationSequence[0].GraphicObjectSequence[0].GraphicData, (5, 2)).tolist()
    )
    assert group.roi.ContentSequence[0].referenced_sop_instance_uid == source.SOPInstanceUID
    assert {one.name.meaning: one.value.meaning for one in group.get_qualitative_evaluations()}[
        "Box drawn by"
    ] == "reader"
    assert [one.value.meaning for one in group.finding_sites] == ["Effusion"]
    assert (read.PatientID, read.PatientName, read.StudyInstanceUID) == ("007", "Okapi^Zoë", source.StudyInstanceUID)
    assert state.PresentationLUTShape == "INVERSE" and "RESEARCH" in read.SeriesDescription
    for file in (boxes, report) if shutil.which("dciodvfy") else ():
        said = subprocess.run(["dciodvfy", file], capture_output=True, text=True, errors="replace").stderr
        assert "Error" not in said, said


def test_a_key_table_that_a_spreadsheet_has_changed_sends_nothing_astray(signed, cxmind, tmp_path):
    changed = write(tmp_path / "changed.csv", (tmp_path / "key.csv").read_bytes().replace(b'"007"', b"7"))
    assert (
        "Row 2 of the key table has been changed"
        in cxmind("results", tmp_path / "out", "--format", "dicom", "--key", changed).err
    )


def test_the_link_is_in_no_copy_and_goes_with_its_patient(signed, workspace, user, cxmind, tmp_path):
    def holders(folder):
        files = (file for file in folder.rglob("*") if file.is_file())
        return [
            file.suffix
            for file in files
            if b"ACC991" in (gzip.decompress if file.suffix == ".gz" else bytes)(file.read_bytes())
        ]

    assert not holders(workspace.folder) and not cxmind("pacs", "link", "on").failed
    cxmind("import", tmp_path / "in")
    assert (
        holders(workspace.folder) == [".json"] and not cxmind("results", tmp_path / "out", "--format", "dicom").failed
    )
    cxmind("backup", tmp_path / "b.zip")
    shutil.unpack_archive(tmp_path / "b.zip", tmp_path / "copies/backup")
    cxmind("export", tmp_path / "copies/export")
    (tmp_path / "copies/durable").mkdir()
    (mirror := Mirror(workspace.folder, tmp_path / "copies/durable")).start()
    mirror.stop()
    assert not holders(tmp_path / "copies")
    erase_patient(workspace, user, 1)
    assert not holders(workspace.folder)


def test_a_restore_says_that_it_lacks_the_links_unless_the_backup_has_them(signed, cxmind, tmp_path):
    cxmind("pacs", "link", "on")
    cxmind("import", tmp_path / "in")
    assert "--with-links" in cxmind("backup", tmp_path / "plain.zip").err
    cxmind("backup", tmp_path / "whole.zip", "--with-links")
    plain, whole = (
        cxmind("restore", tmp_path / f"{one}.zip", "--workspace", tmp_path / one) for one in ("plain", "whole")
    )
    assert "without the links" in plain.err and "without" not in whole.err
    assert not cxmind("results", tmp_path / "out", "--format", "dicom", "--workspace", tmp_path / "whole").failed


def test_the_key_table_is_made_again_from_the_sources_and_a_source_finds_its_case(
    signed, workspace, user, cxmind, tmp_path
):
    write(tmp_path / "in/never imported.dcm", dicom(noise(2)))
    ran = cxmind("key", tmp_path / "again.csv", tmp_path / "in")
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "key.csv").read_bytes()
    assert "not in this workspace" in ran.err and workspace.column("SELECT id FROM cases") == [1]
    assert [matching(workspace, user, Filters(text)) for text in ("acc991", "A.DCM", "b.dcm")] == [[1], [1], []]


def test_a_pdf_has_chinese_and_sets_hebrew_and_arabic_from_the_right(desk, workspace, user):
    desk.open().do("correct", "Effusion", think="左侧胸腔积液 #panic() *not bold*")
    desk.run().do("correct", "Nodule", think="אב גד")
    desk.run().do("correct", "Pneumothorax", think="لا يوجد")
    desk.do("measure", measurements=LINES)
    desk.accept_rest().do("sign")
    (page,) = pypdfium2.PdfDocument(report_pdf(workspace, user, desk.review))
    text = (letters := page.get_textpage()).get_text_range()
    assert "左侧胸腔积液" in text and "#panic() *not bold*" in text and text.count("CTR 0.50") == 2
    for first, last in ("אד", "يد"):
        assert letters.get_charbox(text.index(first))[0] > letters.get_charbox(text.index(last))[0]


def test_coco_goes_out_and_comes_back_and_a_repeated_export_asks_before_it_deletes_what_is_stale(
    signed, workspace, user, cxmind, tmp_path
):
    signed.open().accept_rest().do("sign")
    for kind in ("coco", "pdf"):
        assert not cxmind("results", tmp_path / "out", "--format", kind).failed
    coco = json.loads((tmp_path / "out/annotations.json").read_text())
    assert coco["annotations"][0]["bbox"] == [10, 48, 20, 36] and Image.open(
        tmp_path / "out" / coco["images"][0]["file_name"]
    ).size == (40, 96)
    assert not cxmind("boxes", tmp_path / "out/annotations.json").failed
    assert image_boxes(workspace, 1) == (Box(0.25, 0.5, 0.75, 0.875, "Effusion"),)
    erase_patient(workspace, user, 2)
    write(tmp_path / "out/notes.pdf", "mine")
    before = sorted((tmp_path / "out").rglob("*"))
    assert "This deletes 1 file" in cxmind("results", tmp_path / "out", "--format", "pdf").err
    assert sorted((tmp_path / "out").rglob("*")) == before
    for kind in ("coco", "pdf"):
        cxmind("results", tmp_path / "out", "--format", kind, "--yes")
    names = sorted(file.name for file in (tmp_path / "out").rglob("*.*"))
    assert names == ["annotations.json", "case-0001-1.png", "case-0001-review-1.pdf", "notes.pdf"]
    assert (tmp_path / "out/case-0001-review-1.pdf").read_bytes().startswith(b"%PDF")


def test_dicom_has_no_comment_and_the_same_bytes_each_time(signed, workspace, user, cxmind, tmp_path):
    add_comment(workspace, user, 1, NewComment("a-key-0001", "A private remark", About(signed.review_id)))
    written = []
    for name in ("first", "second"):
        cxmind("results", tmp_path / name, "--format", "dicom", "--key", tmp_path / "key.csv")
        written.append([file.read_bytes() for file in sorted((tmp_path / name).iterdir())])
    assert written[0] == written[1] and len(written[0]) == 2 and b"private" not in b"".join(written[0])


def test_a_reopened_review_and_a_box_on_a_prior_are_counted(desk, cxmind, tmp_path):
    for number, day in enumerate(("20230101", "20240101")):
        write(tmp_path / f"in/{number}.dcm", dicom(noise(number), **SOURCE | {"StudyDate": day}))
    cxmind("import", tmp_path / "in", "--key", tmp_path / "key.csv")
    desk.open(1).accept_rest().do("sign")
    desk.do("reopen")
    desk.open(2).do("correct", "Effusion", boxes=(BOX, replace(BOX, image=1)))
    desk.accept_rest().do("sign")
    said = cxmind("results", tmp_path / "out", "--format", "dicom", "--key", tmp_path / "key.csv").out
    assert "1 review (left out: 1 for being reopened, of case 0001; 1 mark on a prior" in said


def test_ohif_draws_and_names_the_boxes(signed, cxmind, tmp_path):
    """With the loader that OHIF publishes on npm, which scripts/test installs."""
    cxmind("results", tmp_path / "out", "--format", "dicom", "--key", tmp_path / "key.csv")
    script = Path(__file__).with_name("ohif") / "load.cjs"
    ran = subprocess.run(
        ["node", script, tmp_path / "out/case-0001-review-1-report.dcm"], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    drawn = json.loads(ran.stdout.splitlines()[-1])
    assert [one["label"] for one in drawn] == ["Effusion", "8.00 mm", "0.50 1"]
    assert drawn[0]["points"] == [[10, 24], [30, 24], [30, 42], [10, 42], [10, 24]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "derived_dx12_plain",
        "derived_cr12_modality_lut_12bit_entries",
        "derived_dx14_voi_lut_and_window",
        "derived_dx12_shutter",
    ],
)
def test_dcmtk_shows_the_film_through_the_presentation_state_as_the_reader_saw_it(desk, cxmind, shared, tmp_path, name):
    film = shared / f"radiographs/files/{name}.dcm"
    cxmind("import", film, "--key", tmp_path / "key.csv")
    desk.open(1).accept_rest().do("sign")
    assert not cxmind("results", tmp_path / "out", "--format", "dicom", "--key", tmp_path / "key.csv").failed
    state = tmp_path / "out/case-0001-review-1-boxes-1.dcm"
    subprocess.run(["dcmp2pgm", "-p", state, film, tmp_path / "shown.pgm"], check=True)
    reference = Image.open(shared / f"radiographs/expected/{name}.dcm.png")
    averaged = Image.open(tmp_path / "shown.pgm").resize(reference.size, Image.Resampling.BOX)
    shown, expected = (np.asarray(one, float) for one in (averaged, reference))
    assert np.abs(shown - expected).mean() < 1.5  # dcmp2pgm, like the reference, leaves shutters to its caller
    assert pydicom.dcmread(state).get("ShutterLeftVerticalEdge") == pydicom.dcmread(film).get("ShutterLeftVerticalEdge")
