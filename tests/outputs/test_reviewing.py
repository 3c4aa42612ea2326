import csv
import json
import subprocess
import sys

import pytest
from PIL import Image

from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Preferences, Role
from cxmind.cases.search import Filters, matching
from cxmind.cases.store.worklist import case_status
from cxmind.errors import NotFound
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import parse_question
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.conflicts import conflicts
from cxmind.review.progress import change_preferences
from cxmind.team.batches import find_batch
from cxmind.team.settling import disputes
from tests.support.films import noise, picture, write
from tests.support.scripted import Desk
from training.data.reviews import gather

OPEN = (
    "<think>The film is adequate.\n\nThere is a left effusion.\n\nNo pneumothorax is seen.\n\n"
    "The effusion is large, and hides the base.</think><answer>Effusion</answer>"
)
ASKED = "Does this film show pneumonia? Options:\nA) Yes\nB) No"
CLOSED = "<think>The lungs are well inflated.\n\nThe base shows pneumonia.</think><answer> A </answer>"


def lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def sign(desk):
    for entry in desk.review.undecided:
        desk.do("accept", entry.step.subject or entry.step.kind)
    desk.do("sign")


def test_a_correction_keeps_the_later_steps_and_marks_those_that_contradict_it(bring, desk, cxmind, tmp_path):
    bring([{"image": "a.png", "pred": OPEN}])
    before = desk.open(1, run=False).review.entries
    desk.do("reject", "Effusion")
    assert list(desk.review.entries) == list(before) and desk.answers[-1] == "No Finding"
    assert [step.subject for step in conflicts(desk.review, load_vocabulary())] == ["4"]
    desk.do("undo")
    assert desk.review.entries == before
    desk.do("reject", "Effusion")
    desk.do("add", finding=Finding("Mass"), think="A round density.")
    sign(desk)
    assert not cxmind("export", tmp_path / "out", "--format", "messages").failed
    (row,) = lines(tmp_path / "out" / "messages.jsonl")
    assert (row["model"], row["id"]) == ("mine", "ID-a")
    assert row["messages"][-1]["content"] == (
        "<think>The film is adequate.\n\nNo pneumothorax is seen.\n\nA round density.</think><answer>Mass</answer>"
    )
    (example,) = gather(desk.workspace, desk.user).examples
    assert [one.checkpoint.answer for one in example.interleaved().targets] == [
        "Differential Diagnoses: [Effusion, Pneumothorax, Mass]",
        *("Effusion ❌", "Pneumothorax ❌", "Mass ✅", "Mass"),
    ]


def test_a_closed_question_is_exported_with_its_prompt_its_letter_and_the_cases_own_columns(
    bring, desk, cxmind, tmp_path
):
    bring([{"image": "a.png", "question": ASKED, "pred": CLOSED}])
    desk.open(1, run=False).do("reject", "yes_no")
    assert [step.subject for step in conflicts(desk.review, load_vocabulary())] == ["2"]
    sign(desk)
    for kind in ("trl", "pairs", "traces"):
        assert not cxmind("export", tmp_path / "out", "--format", kind).failed
    (row,), (pair,) = (lines(tmp_path / "out" / f"{kind}.jsonl") for kind in ("trl", "pairs"))
    assert row["prompt"] == [{"role": "user", "content": ASKED}]
    assert row["completion"][0]["content"] == "<think>The lungs are well inflated.</think><answer>B</answer>"
    assert pair["rejected"][0]["content"].endswith("<answer>A</answer>") and pair["chosen"] == row["completion"]
    assert not cxmind("results", tmp_path / "results-out", "--format", "csv").failed
    (line,) = csv.DictReader((tmp_path / "results-out" / "findings.csv").read_text("utf-8-sig").splitlines())
    wanted = (
        "finding",
        "model_verdict",
        "reader_verdict",
        "model_version",
        "id",
        "centre",
        "view",
        "sex",
        "age",
        "scanner",
    )
    assert [line[name] for name in wanted] == [
        "Pneumonia",
        "present",
        "absent",
        "mine",
        "ID-a",
        "Leeds",
        "PA",
        "F",
        "60",
        "GE",
    ]
    assert matching(desk.workspace, desk.user, Filters("id-B")) == [2]


def test_a_case_with_no_output_says_so_and_gets_one_that_comes_later(bring, desk):
    bring([{"image": "a.png", "pred": OPEN}])
    assert "no recorded output" in desk.open(2, run=False).review.reading.error
    with pytest.raises(NotFound, match="Is there a mass"):
        desk.open(1, parse_question("Is there a mass?"))
    bring([{"image": "b.png", "question": ASKED, "pred": CLOSED}])
    assert desk.open(2, run=False).answers[-1] == "Yes"


def test_two_batches_name_two_models_and_a_reader_still_has_one_vote(bring, cxmind, workspace, user):
    bring([{"image": "a.png", "pred": OPEN}], model="one")
    bring([{"image": "a.png", "pred": "No effusion is seen. There is a mass."}], model="two")
    ann = Desk(workspace, ensure_user(workspace, "Ann", Role.READER))
    for model in ("one", "two"):
        assert "1 case" in cxmind("batch", "create", model, 1, 2, "--reader", "Ann", "--model", model).out
    for model, signed, status in (("one", [1, 0], "unread"), ("two", [1, 1], "signed")):
        assert ann.open(1, run=False).review.model == model
        sign(ann)
        assert [find_batch(workspace, name).shares[0].signed for name in ("one", "two")] == signed
        assert case_status(workspace, ann.user, 1) == status
    assert disputes(workspace, user) == []
    change_preferences(workspace, user, Preferences(model="two"))
    sign(Desk(workspace, user).open(1, run=False))
    assert [one.title for one in disputes(workspace, user)] == ["Effusion"]
    assert not cxmind("batch", "settle", 1, "Effusion", "absent").failed
    found = {one.wording.model: one.targets[-1].checkpoint.answer for one in gather(workspace, user).examples}
    assert found == {"one": "Mass", "two": "Mass"}


def test_a_worklist_names_its_model(bring, desk, workspace, user):
    for model in ("one", "two"):
        bring([{"image": "a.png", "pred": OPEN}], model=model)
    sign(desk.open(1, run=False))
    change_preferences(workspace, user, Preferences(model="two"))
    assert case_status(workspace, user, 1) == "unread" and desk.open(1, run=False).review.model == "two"
    change_preferences(workspace, user, Preferences())
    assert case_status(workspace, user, 1) == "signed" and desk.open(1, run=False).review.model == "one"


def test_read_takes_a_recorded_model_without_torch_and_training_refuses_one(bring, cxmind, workspace, tmp_path):
    bring([{"image": "a.png", "pred": OPEN}])
    script = "import sys, atexit, cxmind_ui.cli as c; atexit.register(lambda: print('torch' in sys.modules)); c.main()"
    ran = subprocess.run(
        [sys.executable, "-c", script, "read", tmp_path / "films" / "a.png"], capture_output=True, text=True
    )
    assert ran.stdout.endswith("Final answer: Effusion\n\nFalse\n"), ran.stderr
    assert "no weights" in cxmind("train", "corrections").err and "live model" in cxmind("model", "learning", "on").err


def test_a_blind_batch_holds_its_readers_to_one_model_and_no_choice_undoes_a_batchs_progress(bring, cxmind, workspace):
    for model in ("one", "two"):
        bring([{"image": name, "pred": OPEN} for name in ("a.png", "b.png")], model=model)
    ann, bob = (Desk(workspace, ensure_user(workspace, name, Role.READER)) for name in ("Ann", "Bob"))
    cxmind("batch", "create", "blind", 1, "--reader", "Ann", "--reader", "Bob", "--blind")
    cxmind("batch", "create", "open", 2, "--reader", "Ann")
    for case in (1, 2):
        sign(ann.open(case, run=False))
    for reader in (ann, bob):
        change_preferences(workspace, reader.user, Preferences(model="two"))
    assert find_batch(workspace, "open").shares[0].signed == 1 and ann.open(2, run=False).review.model == "two"
    assert "blind batch" in cxmind("model", "use", "two").err and not cxmind("model", "use", "two", "--override").failed
    assert bob.open(1, run=False).review.model == "one"


def test_no_finding_is_not_exported_while_another_models_reader_calls_one(bring, cxmind, desk, workspace, tmp_path):
    bring([{"image": "a.png", "pred": "There is no effusion. The film is normal."}], model="one")
    bring([{"image": "a.png", "pred": "There is a mass."}], model="two")
    desk.open(1, run=False).accept_rest().do("sign", nothing_else=True)
    ann = Desk(workspace, ensure_user(workspace, "Ann", Role.READER))
    cxmind("batch", "create", "two", 1, "--reader", "Ann", "--model", "two")
    sign(ann.open(1, run=False))
    assert [one.decided for one in gather(workspace, desk.user).examples if one.wording.model == "one"] == [()]
    assert "no recorded model" in cxmind("export", tmp_path / "out", "--model", "typo").err


def test_an_output_for_a_cases_second_film_is_exported_with_that_film(cxmind, desk, tmp_path):
    for seed, (name, shape) in enumerate((("pa", (40, 40)), ("lat", (40, 80)))):
        write(tmp_path / "in" / f"{name}.png", picture(noise(seed, shape, 250).astype("uint8")))
    write(tmp_path / "in" / "t.csv", "image,patient,study,view,split\npa.png,7,1,PA,train\nlat.png,7,1,lateral,train")
    cxmind("import", tmp_path / "in")
    said = "There is a mass [0.1, 0.2, 0.5, 0.6]."
    cxmind("outputs", "import", write(tmp_path / "o", json.dumps({"image": "lat.png", "pred": said})), "--model", "m")
    assert desk.open(1, run=False).entry("Mass").checkpoint.boxes[0].image == 1
    sign(desk)
    cxmind("export", tmp_path / "out", "--format", "trl")
    (row,) = lines(tmp_path / "out" / "trl.jsonl")
    assert [Image.open(tmp_path / "out" / name).size for name in row["images"]] == [(80, 40)]
    assert "[0.1, 0.2, 0.5, 0.6]" in row["completion"][0]["content"]
