import zipfile

import pytest

from cxmind.cases import sources
from cxmind.cases.hanging import case_context
from cxmind.cases.importing import Import
from cxmind.cases.store.cases import load_case
from tests.support.films import dicom, noise, picture, write


@pytest.fixture
def bring(workspace, user, tmp_path):
    """Imports a folder of the given files, and returns each one's outcome."""

    def run(files, centre=""):
        for name, data in files.items():
            write(tmp_path / "in" / name, data)
        outcomes = Import(workspace, user, centre).add_paths([tmp_path / "in" / name for name in files])
        return {outcome.file.removeprefix(f"{tmp_path}/in/"): outcome for outcome in outcomes}

    return run


def zipped(tmp_path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(tmp_path / "scratch.zip", "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return (tmp_path / "scratch.zip").read_bytes()


def captions(workspace, outcome):
    return [image.caption for image in case_context(workspace, load_case(workspace, int(outcome.case))).images]


def test_one_bad_file_never_stops_the_rest_and_nothing_is_added_twice(bring, tmp_path):
    files = {"a.dcm": dicom()[:-99], "b.dcm": dicom(), "c.pdf": b"%PDF-1.4", "d.png": picture()}
    assert [outcome.result for outcome in bring(files).values()] == ["refused", "imported", "refused", "imported"]
    assert [outcome.result for outcome in bring(files).values()] == ["refused", "duplicate", "refused", "duplicate"]
    assert {name: (tmp_path / "in" / name).read_bytes() for name in files} == files


def test_frontal_lateral_and_prior_hang_together_whatever_their_order(bring, workspace):
    now = {"PatientID": "7431", "StudyInstanceUID": "1.2.3", "StudyDate": "20240301"}
    outcomes = bring(
        {
            "lateral": dicom(noise(1), ViewPosition="LL", **now),
            "frontal": dicom(noise(2), **now),
            "earlier": dicom(noise(3), PatientID="7431", StudyDate="20240220", ViewPosition="AP"),
        }
    )
    assert outcomes["lateral"].case == outcomes["frontal"].case != outcomes["earlier"].case
    assert captions(workspace, outcomes["frontal"]) == ["PA", "lateral", "prior AP, 10 days earlier"]
    assert captions(workspace, outcomes["earlier"]) == ["AP"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"PatientID": ""}, {"PatientID": ""}),
        ({"PatientID": "ANONYMOUS"}, {"PatientID": "ANONYMOUS"}),
        ({"PatientID": "000000"}, {"PatientID": "000000"}),
        ({"PatientID": "7431", "IssuerOfPatientID": "A"}, {"PatientID": "7431", "IssuerOfPatientID": "B"}),
        ({"PatientID": "7431", "InstitutionName": "A"}, {"PatientID": "7431", "InstitutionName": "B"}),
        ({"PatientID": "7431", "PatientBirthDate": "19500101"}, {"PatientID": "7431", "PatientBirthDate": "19700101"}),
    ],
)
def test_a_strangers_film_never_hangs_as_a_prior(bring, workspace, first, second):
    outcomes = bring(
        {"a": dicom(noise(1), StudyDate="20200101", **first), "b": dicom(noise(2), StudyDate="20210101", **second)}
    )
    assert outcomes["a"].patient != outcomes["b"].patient
    assert captions(workspace, outcomes["b"]) == ["PA"]


def test_one_id_at_two_centres_is_two_patients(bring):
    north = bring({"a": dicom(noise(1), PatientID="7431")}, "North")["a"]
    assert bring({"b": dicom(noise(2), PatientID="7431")}, "South")["b"].patient != north.patient
    assert bring({"c": dicom(noise(3), PatientID="7431")}, "north")["c"].patient == north.patient


def test_a_table_alone_brings_its_images_and_names_the_row_of_a_missing_one(bring, workspace, tmp_path):
    write(tmp_path / "in" / "films" / "a.png", picture())
    table = (
        "image,patient,split,centre,history,findings\nfilms/a.png,7,test,North,Cough,pleural effusion\nb.png,8,,,,\n"
    )
    imported, missing = (outcome for outcome in bring({"list.csv": table}).values() if outcome.result != "table")
    imported, missing = sorted((imported, missing), key=lambda outcome: outcome.result)
    case = load_case(workspace, int(imported.case))
    assert (case.split, case.centre, case.notes.history, case.reference.findings) == (
        "test",
        "North",
        "Cough",
        ("Effusion",),
    )
    assert "Row 3" in missing.reason and "b.png" in missing.reason


def test_a_table_warns_that_its_text_may_identify_someone(bring):
    assert "identify" in bring({"t.csv": "image\na.png", "a.png": picture()})["t.csv"].warnings[0]


def test_a_bad_table_holds_back_its_images_since_a_split_is_for_good(bring):
    outcomes = bring({"t.csv": "image,split\na.png,tset", "a.png": picture()})
    assert "Row 2, column “split”" in outcomes["t.csv"].reason
    assert outcomes["a.png"].result == "refused"


def test_a_patients_split_never_changes(bring, workspace):
    bring({"t.csv": "image,patient,split\na.png,7,test", "a.png": picture()})
    later = bring({"t.csv": "image,patient,split\nb.dcm,7,train", "b.dcm": dicom()})["b.dcm"]
    assert load_case(workspace, int(later.case)).split == "test" and "already in test" in later.warnings[0]


def test_no_zip_entry_is_written_anywhere(bring, tmp_path):
    outcomes = bring({"cd.zip": zipped(tmp_path, {"../../escape.dcm": dicom(), f"{tmp_path}/absolute.png": picture()})})
    assert [outcome.result for outcome in outcomes.values()] == ["imported", "imported"]
    assert not [*tmp_path.parent.rglob("escape.dcm"), *tmp_path.rglob("absolute.png")]


def test_zips_may_nest_two_deep_and_no_deeper(bring, tmp_path):
    twice = zipped(tmp_path, {"inner.zip": zipped(tmp_path, {"film": dicom()})})
    assert [outcome.result for outcome in bring({"two.zip": twice}).values()] == ["imported"]
    (outcome,) = bring({"three.zip": zipped(tmp_path, {"two.zip": twice})}).values()
    assert "nested 2 deep" in outcome.reason


@pytest.mark.parametrize(
    ("limit", "words"), [("MAX_ZIP_ENTRIES", "limit of 2 files"), ("MAX_ZIP_UNPACKED", "would unpack")]
)
def test_a_zip_past_a_limit_is_refused_whole(bring, tmp_path, monkeypatch, limit, words):
    monkeypatch.setattr(sources, limit, 2)
    (outcome,) = bring({"big.zip": zipped(tmp_path, dict.fromkeys("abc", dicom()))}).values()
    assert words in outcome.reason


def test_a_file_past_the_size_limit_is_refused_unread(workspace, user, tmp_path):
    with write(tmp_path / "huge.dcm", dicom()).open("r+b") as file:
        file.truncate(10**10)
    (outcome,) = Import(workspace, user).add_paths([tmp_path / "huge.dcm"])
    assert "limit of 200 MB" in outcome.reason
