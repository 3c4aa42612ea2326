import json

import pytest
from PIL import Image

from cxmind.accounts.store import set_preferences
from cxmind.accounts.users import Preferences
from cxmind.cases.hanging import pictures_of
from cxmind.cases.records import Split
from cxmind.cases.table import CaseRow
from cxmind.models.profiles import load_profiles
from cxmind.models.versions import SMALL_MODEL, STARTER
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.parser import parse_trace
from cxmind.review.acts import Edit
from tests.support.scripted import add_case
from training.data.conversations import conversations
from training.data.examples import ACCEPTED, ACCEPTED_WITH_ALL, OWN, Weights
from training.data.reviews import gather
from training.runs import planning


def weights(workspace, user):
    (example,) = gather(workspace, user).examples
    return {target.step.subject or target.step.kind: target.weights for target in example.targets}


def talk(workspace, user, profile="smolvlm"):
    (example,) = gather(workspace, user).examples
    return list(conversations(example, pictures_of(workspace, user, example.context), load_profiles()[profile]))


def test_corrections_outweigh_acceptances_and_undecided_steps_are_never_targets(desk, workspace, user):
    desk.open().do("accept", "differential")
    desk.do("correct", "Effusion", boxes=(Box(0.5, 0.5, 0.9, 0.9),))
    desk.run().do("accept_all", "Nodule", "summary")
    desk.do("sign")
    assert weights(workspace, user) == {
        "differential": Weights(ACCEPTED, 0, ACCEPTED),
        "Effusion": Weights(ACCEPTED, OWN, OWN),
        "Nodule": Weights(ACCEPTED_WITH_ALL, 0, ACCEPTED_WITH_ALL),
        "Pneumothorax": Weights(),
        "summary": Weights(),
    }
    trace, *direct = talk(workspace, user)
    assert "Pneumothorax ❌" not in "".join(span.text for span in trace.spans if span.weight)
    assert [span.weight for span in trace.spans if span.text == "</answer>"] == [ACCEPTED, OWN, ACCEPTED_WITH_ALL, 0, 0]
    assert [(one.answer, one.spans[0].weight) for one in direct] == [("Yes", 1), ("No", 1)]


def test_contradicted_reasoning_and_its_box_are_left_out(desk, workspace, user):
    argued = desk.open().entry("Effusion").checkpoint.think
    desk.do("reject", "Effusion")
    desk.accept_rest().do("sign")
    assert weights(workspace, user)["Effusion"] == Weights(0, 0, OWN)
    assert argued.split(" (")[0] not in talk(workspace, user)[0].answer


def test_a_first_read_weighs_like_a_correction(desk, workspace, user):
    set_preferences(workspace, user, Preferences(read_first=True))
    desk.open().do("first_read", findings=(Edit(finding=Finding("pleural effusion")),))
    desk.accept_rest().do("sign")
    assert [weights(workspace, user)[name].answer for name in ("Effusion", "Nodule")] == [OWN, ACCEPTED]


@pytest.mark.parametrize("affirmed", [False, True])
def test_a_missed_finding_joins_the_differential_and_silence_is_absence_only_if_affirmed(
    desk, workspace, user, affirmed
):
    desk.open().do("add", finding=Finding("Mass"), think="A round opacity.")
    desk.accept_rest().do("sign", nothing_else=affirmed)
    (example,) = gather(workspace, user).examples
    assert example.targets[0].checkpoint.answer.endswith("Pneumothorax, Mass]")
    assert ("Edema" in example.absent) == affirmed and "Mass" not in example.absent


def test_a_model_without_inline_boxes_learns_them_from_follow_ups(desk, workspace, user):
    desk.open().do("correct", "Effusion", boxes=(Box(0.5, 0.25, 0.9, 0.75),))
    desk.do("sign")
    trace, _, located = talk(workspace, user, "qwen3-vl")
    assert "500" not in trace.answer and json.loads(located.answer.strip("`json"))[0]["bbox_2d"] == [500, 250, 900, 750]


def test_only_signed_reviews_of_training_patients_count(desk, workspace, user):
    desk.open(add_case(workspace, user, CaseRow(split=Split.TEST))).accept_rest().do("sign")
    desk.open().do("sign")
    desk.open().accept_rest()
    gathered = gather(workspace, user)
    assert (gathered.examples, gathered.left_out.held_out, gathered.left_out.undecided) == ((), 1, 1)


@pytest.mark.parametrize(
    ("kind", "trace"),
    [
        ("traces", lambda row: row["trace"]),
        ("messages", lambda row: row["messages"][1]["content"]),
        ("swift", lambda row: row["messages"][1]["content"]),
        ("trl", lambda row: row["completion"][0]["content"]),
        ("easyr1", lambda row: row["answer"]),
    ],
)
def test_an_export_holds_well_formed_traces_and_no_label(desk, workspace, user, cxmind, tmp_path, kind, trace):
    desk.open(add_case(workspace, user, CaseRow(label="Jane Roe", centre="St Elsewhere"))).do("reject", "Nodule")
    desk.run().do("accept_all", "differential", "Effusion")
    desk.do("sign")
    assert cxmind("export", tmp_path / "out", "--format", kind, "--json").json["traces"] == 1
    text = (tmp_path / "out" / f"{kind}.jsonl").read_text()
    row = json.loads(text)
    answers = [checkpoint.answer for checkpoint in parse_trace(trace(row)) if not checkpoint.flaw]
    assert answers[1:3] == ["Effusion ✅", "Nodule ✅"] and len(answers) == 4
    assert row["source"] == f"review {desk.review_id}" and Image.open(tmp_path / "out" / row["images"][0]).size == (
        40,
        48,
    )
    assert "Roe" not in text and "Elsewhere" not in text


def test_the_default_recipe_adds_grpo_for_a_starter_with_enough_training_cases(desk, workspace, user, monkeypatch):
    monkeypatch.setattr(planning, "GRPO_FROM", 2)
    chosen = []
    for split in (Split.TRAIN, Split.VAL, Split.TRAIN):
        desk.open(add_case(workspace, user, CaseRow(split=split))).accept_rest().do("sign")
        chosen.append(planning.default_recipe(workspace, STARTER))
    assert chosen == ["corrections", "corrections", "curriculum"]
    assert {planning.default_recipe(workspace, other) for other in (SMALL_MODEL, "gone")} == {"corrections"}
