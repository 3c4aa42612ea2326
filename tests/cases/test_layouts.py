"""Tables and sets as their publishers, and pandas, write them."""

import json

import pyarrow as pa
import pytest
from pyarrow import parquet

from cxmind.cases.store.cases import load_case
from cxmind.reasoning.vocabulary import load_vocabulary
from evaluation.datasets.opening import open_data
from tests.support.films import noise, picture, write

CHEXPERT = """Path,Sex,Age,Frontal/Lateral,AP/PA,No Finding,Edema,Pleural Effusion
CheXpert-v1.0/train/patient00001/study1/view1_frontal.jpg,Female,68,Frontal,AP,,-1.0,1.0
CheXpert-v1.0/train/patient00001/study1/view2_lateral.jpg,Female,68,Lateral,,,-1.0,1.0
CheXpert-v1.0/train/patient00001/study2/view1_frontal.jpg,Female,68,Frontal,PA,1.0,0.0,
"""
PADCHEST = """,ImageID,ImageDir,StudyID,PatientID,PatientSex_DICOM,ViewPosition_DICOM,Projection,Labels
0,a.png,0,7,111,F,POSTEROANTERIOR,AP_horizontal,"['pleural effusion', ' kyphosis']"
1,b.png,0,7,111,F,LATERAL,L,"['pleural effusion', ' kyphosis']"
2,c.png,0,8,111,F,,COSTAL,['normal']
"""


def films(folder, *names):
    for seed, name in enumerate(names):
        write(folder / name, picture(noise(seed, top=256).astype("uint8")))


def described(workspace):
    cases = [load_case(workspace, case_id) for case_id in workspace.column("SELECT id FROM cases")]
    return [(case.patient_id, case.views, case.reference.findings, case.reference.uncertain) for case in cases]


def labels(path):
    return [
        (sorted(s.truth.labels.present), "Edema" in s.truth.labels.assessed)
        for s in open_data(path, load_vocabulary()).samples
    ]


def test_chexpert_is_imported_and_evaluated_on(cxmind, workspace, tmp_path):
    films(tmp_path, *(line.partition(",")[0] for line in CHEXPERT.splitlines()[1:]))
    assert not cxmind("import", write(tmp_path / "CheXpert-v1.0/train.csv", CHEXPERT).parent).failed
    assert described(workspace) == [(1, "AP+LAT", ("Effusion",), ("Edema",)), (1, "PA", (), ())]
    assert labels(tmp_path / "CheXpert-v1.0") == [(["Effusion"], False), ([], True)]


def test_padchest_is_imported_and_evaluated_on(cxmind, workspace, tmp_path):
    films(folder := tmp_path / "padchest", "0/a.png", "0/b.png", "0/c.png")
    write(folder / "PADCHEST_chest_x_ray_images_labels_160K_01.02.19.csv", PADCHEST)
    assert not cxmind("import", folder).failed
    assert described(workspace) == [(1, "AP+LAT", ("Effusion", "kyphosis"), ()), (1, "", (), ())]
    assert labels(folder) == [(["Effusion"], False), ([], False)]  # these rows never name an edema


@pytest.mark.parametrize("patient", ["0", "111", "1111", "1234"])
def test_any_number_in_a_table_is_a_patient(cxmind, workspace, tmp_path, patient):
    films(tmp_path / "in", "a.png", "b.png")
    write(tmp_path / "in/cases.csv", f"image,patient\na.png,{patient}\nb.png,{patient}")
    assert [one["patient"] for one in cxmind("import", tmp_path / "in", "--json").json["imported"]] == [1, 1]


def test_a_label_that_holds_the_answer_becomes_the_reference_and_says_so(cxmind, workspace, tmp_path):
    films(tmp_path / "in", "a.png", "b.png")
    write(tmp_path / "in/cases.csv", "image,Label\na.png,PNEUMONIA\nb.png,NORMAL")
    assert "taken as the reference" in cxmind("import", tmp_path / "in").out
    assert [one[2] for one in described(workspace)] == [("Pneumonia",), ()] and not load_case(workspace, 1).label


def test_slakes_english_chest_questions_keep_their_splits(tmp_path):
    films(tmp_path / "imgs", "xmlab1/source.jpg")
    row = {"img_name": "xmlab1/source.jpg", "question": "Is it healthy?", "answer": "No", "qid": 1}
    row |= {"q_lang": "en", "location": "Lung", "modality": "X-Ray"}
    write(tmp_path / "validate.json", json.dumps([row, row | {"q_lang": "zh"}, row | {"modality": "CT"}]))
    (sample,) = open_data(tmp_path, load_vocabulary()).samples
    assert (sample.split, sample.question.kind, sample.truth.answer) == ("val", "yes_no", "No")


def test_thinkvg_is_read_from_parquet_with_a_leading_slash(tmp_path):
    films(tmp_path / "mimic/files", "p10/p10000032/s1/a.jpg")
    row = {"image_path": "/p10/p10000032/s1/a.jpg", "question": "Any fluid?", "question_type": "closed_ended_questions"}
    row |= {
        "thinkVG": "<think>Fluid (left base [180, 200, 290, 300]).</think>",
        "response": "<response><answer>Yes</answer></response>",
    }
    parquet.write_table(pa.Table.from_pylist([row]), write(tmp_path / "set/data/train-00000.parquet", ""))
    (sample,) = open_data(tmp_path / "set", load_vocabulary(), tmp_path / "mimic").samples
    assert (sample.patient, sample.truth.answer, len(sample.truth.boxes)) == ("mimic:10000032", "Yes", 1)


def test_chexperts_view_is_read_from_the_first_column_too(cxmind, workspace, tmp_path):
    rows = [line.split(",") for line in CHEXPERT.splitlines()]
    films(tmp_path, *(row[0] for row in rows[1:]))
    moved = "\n".join(",".join([row[4], *row[:4], *row[5:]]) for row in rows)
    assert not cxmind("import", write(tmp_path / "CheXpert-v1.0/train.csv", moved).parent).failed
    assert [views for _, views, *_ in described(workspace)] == ["AP+LAT", "PA"]
