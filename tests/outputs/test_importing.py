import json

import pytest
from PIL import Image

from cxmind.cases.store.cases import load_case, reference_boxes
from cxmind.models.serving import serving
from tests.support.films import write

SAID = "<think>There is a left effusion.</think><answer>Effusion</answer>"
CHAT = {"choices": [{"message": {"content": SAID}}]}
ASKED = [{"role": "user", "content": "<image>Which findings are there?"}, {"role": "assistant", "content": "Mass"}]


def answers(desk, case_id=1):
    return desk.open(case_id, run=False).answers


@pytest.mark.parametrize(
    "content",
    [
        [{"messages": ASKED, "images": ["/data/x/a.png"], "id": 3, "predict": SAID}],
        [{"messages": ASKED, "images": [{"path": "C:\\data\\A.PNG", "bytes": None}], "response": SAID}],
        [{"id": "vllm-1", "custom_id": "id-a", "response": {"body": CHAT}, "error": None}],
        [{"custom_id": "a", "response": CHAT}],
        "\ufeff" + json.dumps([{"image_path": ["a.jpg"], "pred": SAID, "answer": "Mass"}], indent=1),
        f"My run\n\nImage;Output\na.png;{SAID}\n;\n",
    ],
)
def test_each_writers_file_is_read_as_it_is_and_importing_twice_changes_nothing(bring, desk, content):
    assert "1 new output of mine" in bring(content).out
    assert "0 new outputs of mine; 1 row already there" in bring(content).out
    assert answers(desk) == ["Effusion ✅", "Effusion"]


@pytest.mark.parametrize(
    "content",
    [
        [
            {"prompt": "user\nWhich findings are there?\nassistant\n", "predict": one, "label": "x"}
            for one in (SAID, "Mass")
        ],
        [{"input": "", "output": one, "gts": "x", "score": 1, "step": 5} for one in (SAID, "Mass")],
        "".join(f"[prompt] Diagnosis\n[output] \n{one}\n[ground_truth] x\n[score] 1\n\n" for one in (SAID, "Mass")),
    ],
)
def test_rows_that_name_no_film_are_matched_by_order_only_when_asked(bring, desk, tmp_path, content):
    assert "No row names its film" in bring(content).err
    write(inputs := tmp_path / "inputs.csv", "image\nb.png\na.png\nc.png")
    assert "2 outputs for 3 inputs" in bring(content, "--by-order", "--inputs", inputs).err
    write(inputs, "image\nb.png\na.png")
    assert not bring(content, "--by-order", "--inputs", inputs).failed
    assert (answers(desk, 2)[-1], answers(desk, 1)[-1]) == ("Effusion", "Mass")


def test_rows_that_are_not_used_are_counted_and_listed(bring, desk):
    rows = [
        {"image": "a.png", "predict": SAID},
        {"image": "z.png", "predict": SAID},
        {"image": "b.png", "predict": None},
    ]
    rows += [{"image": "a.png", "predict": "Mass"}, {"id": 2, "predict": SAID}]
    found = bring("\n".join((*map(json.dumps, rows), '{"image": "c.p')), "--json").json
    assert [found[part]["count"] for part in ("unmatched", "malformed", "differing")] == [2, 2, 1]
    assert found["malformed"]["rows"] == [
        "Row 3: its “predict” is empty, or is not one text.",
        "Row 6: it is not valid JSON.",
    ]
    assert answers(desk)[-1] == "Effusion"


def test_an_ambiguous_frame_or_a_cut_file_stores_nothing_and_nor_does_a_preview(bring, cxmind, desk, tmp_path):
    rows = [{"image": "b.png", "pred": SAID}, {"image": "a.png", "pred": "An effusion [100, 50, 150, 100] is seen."}]
    assert "--frame" in bring(rows).err and "after row 1" in bring(json.dumps(rows)[:-20]).err
    assert "the film's own pixels" in bring(rows, "--frame", "pixels", "--preview", tmp_path / "seen.jpg").out
    assert Image.open(tmp_path / "seen.jpg").width == 720 and cxmind("outputs", "list", "--json").json == []
    bring(rows, "--frame", "pixels")
    (box,) = desk.open(1, run=False).entry("Effusion").checkpoint.boxes
    assert (box.x1, box.y1, box.x2, box.y2) == (0.5, 0.5, 0.75, 1)


@pytest.mark.parametrize(
    "table",
    [
        "id,Pleural_Effusion,Mass,Unicorn\nID-a,0.9,0.2,0.1",
        "Image;Pleural Effusion;Mass;Unicorn\na.png;0,9;20%;0,1\nb.png;7;0;0",
        "image,Effusion,Effusion_pred,Mass,Mass prob,Unicorn_score,pred\na.png,0,0.9,1,0.2,0.1,Effusion",
        "file,finding,prediction,prob\na.png,effusion,1,0.9\na.png,Mass,0,0.2\na.png,Unicorn,0,0.1",
        "file,finding,probability\na.png,effusion,0.9\na.png,Mass,0.2\na.png,Unicorn,0.1",
    ],
)
def test_a_table_of_probabilities_becomes_a_step_for_each_finding(bring, desk, table):
    assert "“Unicorn”" in bring(table).out
    assert answers(desk)[1:] == ["Effusion ✅", "Mass ❌", "Effusion"]
    assert (
        desk.entry("Effusion").checkpoint.probability == 0.9
        and desk.entry("Effusion").checkpoint.authors.answer == "rule"
    )
    desk.do("reject", "Mass")
    assert desk.answers[1:] == ["Effusion ✅", "Mass ✅", "Effusion, Mass"]


def test_scored_boxes_are_a_models_output_and_never_a_reference(bring, desk, workspace, tmp_path):
    index = {
        "images": [{"id": 7, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": "Mass"}, {"id": 2, "name": "Nodule"}],
    }
    boxes = [{"image_id": 7, "category_id": n, "bbox": [20, 10, 80, 40], "score": s} for n, s in ((1, 0.8), (2, 0.03))]
    assert "Add the COCO file" in bring(json.dumps(boxes)).err
    write(tmp_path / "index.json", json.dumps(index))
    assert not bring(json.dumps(boxes), "--inputs", tmp_path / "index.json").failed
    assert answers(desk)[1:] == ["Mass ✅", "Nodule ❌", "Mass"] and desk.entry("Nodule").checkpoint.boxes == ()
    assert (
        desk.entry("Mass").checkpoint.boxes[0].x2 == 0.5 and reference_boxes(workspace, load_case(workspace, 1)) == ()
    )
    assert "no scores" in bring("image,finding,x,y,width,height\na.png,Mass,1,1,9,9", model="other").err


def test_outputs_can_be_removed_until_a_reader_has_worked_on_them(bring, cxmind, desk, workspace):
    bring([{"image": "a.png", "pred": "Mass"}])
    assert serving(workspace) == "mine" and answers(desk)[-1] == "Mass"
    assert not cxmind("outputs", "remove", "MINE").failed and serving(workspace) != "mine"
    bring([{"image": "a.png", "pred": SAID}])
    assert answers(desk)[-1] == "Effusion"
    desk.do("accept", "Effusion")
    assert "so it stays" in cxmind("outputs", "remove", "mine").err


def test_a_name_is_checked_and_no_file_name_is_stored(bring, cxmind, workspace):
    rows = [{"image": "/Smith_John/a.png", "pred": SAID}]
    assert "letters, digits" in bring(rows, model="../x").err and "already" in bring(rows, model="starter").err
    bring(rows)
    assert "Smith" not in "".join(workspace.db.conn.iterdump())
    assert not cxmind("erase", "P1", "--yes").failed
    assert cxmind("outputs", "list", "--json").json == [{"name": "mine", "outputs": 0, "reviews": 0}]


def test_a_box_table_keeps_its_own_films_and_its_row_numbers(bring, desk, tmp_path):
    table = "image,finding,x,y,width,height,score\nb.png,Mass,1,1,9,9,0.9\nb.png,Mass,20,1,9,9,0.8"
    table += "\na.png,Nodule,1,1,9,9,0.7"
    found = bring(f"{table}\nc.png,Mass,1,1,9,9,\nz.png,Mass,1,1,9,9,0.9", "--json").json
    assert [found[part]["rows"][0][:5] for part in ("malformed", "unmatched")] == ["Row 5", "Row 6"]
    write(tmp_path / "inputs.csv", "image\na.png\nb.png")
    assert "2 rows already there" in bring(table, "--by-order", "--inputs", tmp_path / "inputs.csv").out
    assert answers(desk, 2)[-1] == "Mass"
