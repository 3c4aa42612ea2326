import gzip
import json

import numpy as np
import pytest

from cxmind.errors import InvalidInput
from cxmind.reasoning.vocabulary import load_vocabulary
from evaluation.datasets.opening import open_data
from tests.support.data import write_cxr
from tests.support.films import picture, write

WIDE = picture(np.zeros((100, 200), np.uint8), "JPEG")
MIMIC = "p10/p10000032/s501/a.jpg"


def opened(path):
    return open_data(path, load_vocabulary())


def lines(*rows):
    return "\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows)


def corners(box):
    return pytest.approx((box.x1, box.y1, box.x2, box.y2))


def test_a_bad_row_is_reported_with_its_line_and_the_rest_are_kept(tmp_path):
    with (write_cxr(tmp_path, 2, 0) / "cases.csv").open("a") as table:
        table.write("\n\nimages/gone.png,7,train,PA,Mass\nimages/0.png,8,train,PA,Mass")
    data = opened(tmp_path)
    assert [(row.file, row.line) for row in data.bad_rows] == [("cases.csv", 5), ("cases.csv", 6)]
    assert [sample.question.title for sample in data.samples[3:]] == [
        "Diagnosis",
        "Locate Effusion",
        "Locate right lung",
        "Locate left lung",
    ]
    assert corners(data.samples[4].truth.boxes[0]) == (0.625, 0.625, 0.875, 0.875)


def test_the_public_sets_are_read_whole_and_split_by_patient(shared):
    for name, count in (("cxr", 3863), ("vqa_rad", 794)):
        data = opened(shared / name)
        assert data.bad_rows == [] and sum(sample.question.kind != "locate" for sample in data.samples) == count
        assert len({(sample.patient, sample.split) for sample in data.samples}) == len(
            {sample.patient for sample in data.samples}
        )


def test_nihs_own_layout(tmp_path):
    write(tmp_path / "images_001" / "images" / "1_000.png", picture(np.zeros((100, 100), np.uint8)))
    write(tmp_path / "test_list.txt", "1_000.png\n")
    header = "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,View Position,Size[W,H]"
    write(
        tmp_path / "Data_Entry_2017.csv",
        lines(header, "1_000.png,Pleural_Thickening|Infiltration,0,1,058Y,M,PA,2,2", "2.png,Mass,0,2,9,F,AP,2,2"),
    )
    write(
        tmp_path / "BBox_List_2017.csv",
        lines("Image Index,Finding Label,Bbox [x,y,w,h],,,", "1_000.png,Infiltrate,10,20,30,40,,,"),
    )
    data = opened(tmp_path)
    diagnosis, located = data.samples
    assert (diagnosis.split, diagnosis.context.age, diagnosis.truth.labels.present) == (
        "test",
        58,
        {"Infiltration", "Pleural Thickening"},
    )
    assert located.question.text == "Infiltration" and corners(located.truth.boxes[0]) == (0.1, 0.2, 0.4, 0.6)
    assert data.bad_rows[0].line == 3


def test_mimic_cxr_jpgs_layout(tmp_path):
    for name in (MIMIC, MIMIC.replace("a.", "b.")):
        write(tmp_path / "files" / name, WIDE)
    write(tmp_path / "files/p10/p10000032/s501.txt", " FINAL REPORT\n FINDINGS: Fluid.\n\n IMPRESSION: Effusion.")
    tables = {
        "metadata": lines("dicom_id,subject_id,study_id,ViewPosition", "a,10000032,501,LATERAL", "b,10000032,501,PA"),
        "split": lines("dicom_id,study_id,subject_id,split", "a,501,10000032,validate", "b,501,10000032,validate"),
        "chexpert": lines("subject_id,study_id,Edema,No Finding,Pleural Effusion,Pneumonia", "10000032,501,-1.0,,1.0,"),
    }
    for name, text in tables.items():
        write(tmp_path / f"mimic-cxr-2.0.0-{name}.csv.gz", gzip.compress(text.encode()))
    diagnosis, report = opened(tmp_path).samples
    assert (diagnosis.truth.labels.present, diagnosis.truth.labels.assessed) == (
        {"Effusion"},
        ("Effusion", "Pneumonia"),
    )
    assert (report.question.kind, report.split, report.view) == ("report", "val", "PA")
    assert [shown.content[-5:] for shown in report.context.images] == ["b.jpg", "a.jpg"]


def test_gemex_boxes_come_off_their_letterboxed_canvas(tmp_path):
    write(tmp_path / MIMIC, WIDE)
    row = {
        "image_path": MIMIC,
        "question": "Which?",
        "reason": "Seen.",
        "ori_report": "secret",
        "visual_regions": ["spine"],
    }
    row |= {"visual_locations": [[56, 56, 112, 168]], "choices": ["A: x", "B: y, z", "C: w"], "answer": ["A", "C"]}
    data = opened(write(tmp_path / "multi.jsonl", lines(row, "{broken", row | {"answer": "F"})))
    (sample,) = data.samples
    assert (sample.split, sample.patient, sample.question.kind) == ("test", "mimic:10000032", "multiple_choice")
    assert sample.truth.answer == "A) ✅, C) ✅" and corners(sample.truth.boxes[0]) == (0.25, 0, 0.5, 1)
    assert [row.line for row in data.bad_rows] == [2, 3] and "secret" not in repr(sample)


def test_gemexs_training_json_and_thinkvg(tmp_path):
    write(tmp_path / MIMIC, WIDE)
    turns = ["<image>\nWhich? <choices>: [A: x, B: y, z]", "<answer> B <reason> Seen. <location> [[56, 56, 112, 168]]"]
    row = {"image": MIMIC, "q_type": "single_choice_questions", "conversations": [{"value": turn} for turn in turns]}
    data = opened(write(tmp_path / "train.json", json.dumps([row, {"q_type": "x"}], indent=1)))
    assert (data.samples[0].question.options, data.samples[0].truth.answer) == (("x", "y, z"), "B) ✅")
    assert data.bad_rows[0].line == 14

    response = (
        "<response><answer>No.</answer><location><ref>spine</ref><box>[84, 84, 168, 252]</box></location></response>"
    )
    row = {"image_path": MIMIC, "question": "Is it?", "question_type": "closed", "response": response}
    (sample,) = opened(write(tmp_path / "vg.jsonl", lines(row | {"thinkVG": "At (spine [84,84,168,252]) no."}))).samples
    assert (sample.truth.answer, sample.truth.reason) == ("No", "At (spine) no.")
    assert [corners(box) for box in sample.truth.boxes] == [(0.25, 0, 0.5, 1)]


def test_messages_with_and_without_images(tmp_path):
    write(tmp_path / "a.jpg", WIDE)

    def row(asked, reply, **extra):
        return {"messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": reply}], **extra}

    rows = [
        row(
            "<image>Is it?\nUse <think> tags.", "<think>So.</think><answer>Yes</answer>", images=["a.jpg"], split="test"
        )
    ]
    rows += [
        row("What is a bulla?", "An air space."),
        row("Is it?", "<think>cut"),
        row("<image>Is it?", "No", images=["b.jpg"]),
    ]
    data = opened(write(tmp_path / "rows.jsonl", lines(*rows)))
    assert [(s.question.kind, s.truth.answer, len(s.context.images)) for s in data.samples] == [
        ("yes_no", "Yes", 1),
        ("free", "An air space.", 0),
    ]
    assert [row.line for row in data.bad_rows] == [3, 4]


def test_an_unknown_layout_lists_the_known_ones(tmp_path):
    with pytest.raises(InvalidInput, match="These can: a folder with cases"):
        opened(tmp_path)
