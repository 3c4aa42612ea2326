import json
from dataclasses import replace

import pytest

from cxmind.accounts.store import ensure_user, set_preferences
from cxmind.accounts.users import Preferences, Role
from cxmind.cases.editing import erase_patient
from cxmind.cases.records import Reference, Split
from cxmind.cases.store.worklist import assign
from cxmind.cases.table import CaseRow
from cxmind.errors import Conflict, InvalidInput
from cxmind.models.profiles import load_profiles
from cxmind.reasoning.boxes import Box, named_side
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.shapes import parse_output
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.team.settling import disputes
from evaluation.datasets.referenced import referenced_cases
from evaluation.datasets.samples import Sample, Truth, file_pictures, on_files
from tests.models.test_guided import Saying
from tests.support.data import film, write_cxr
from tests.support.films import write
from tests.support.scripted import Desk, add_case
from training.data.conversations import conversations
from training.data.reviews import gather
from training.data.samples import examples_of
from training.data.sources import Sources
from training.data.store import describe_snapshot, freeze, thaw
from training.data.teaching import Teacher
from training.recipes import Disagreement, Method, Questions, Recipe, Source, Stage, Use, find_recipe, known_recipes

VOCABULARY = load_vocabulary()


def examples(workspace, user, stage=Stage("a"), earlier=(), **recipe):  # noqa: B008
    return Sources(workspace, user, Recipe((stage,), **recipe), earlier).for_stage(stage)


def read_by(workspace, case_id, name, *rejected):
    reader = ensure_user(workspace, name, Role.READER)
    assign(workspace, reader, case_id)
    desk = Desk(workspace, reader).open(case_id)
    for finding in rejected:
        desk.do("reject", finding)
        desk.run()
    desk.accept_rest().do("sign")


def answers(workspace, user, *disagreement):
    (example,) = gather(workspace, user, *disagreement).examples
    return [target.checkpoint.answer for target in example.targets[1:] if target.weights.answer]


def test_readers_are_merged_by_majority(workspace, user):
    case_id = add_case(workspace, user)
    for name, rejected in {"A": ["Nodule"], "B": ["Effusion", "Nodule"], "C": []}.items():
        read_by(workspace, case_id, name, *rejected)
    assert answers(workspace, user) == ["Effusion ✅", "Nodule ✅", "Pneumothorax ❌", "Effusion, Nodule"]
    assert gather(workspace, user).examples[0].source == "reviews 1, 2, 3" and disputes(workspace, user) == []


def test_a_tie_waits_for_adjudication_or_is_kept_as_uncertain(workspace, user, cxmind):
    case_id = add_case(workspace, user)
    read_by(workspace, case_id, "A", "Nodule")
    read_by(workspace, case_id, "B")
    assert answers(workspace, user) == ["Effusion ✅", "Pneumothorax ❌"]
    assert answers(workspace, user, Disagreement.UNCERTAIN)[1::2] == ["Nodule ❓", "Effusion, Nodule ❓"]
    assert cxmind("batch", "settle").out == "0001 Nodule, opposite verdicts: A: present; B: absent\n"
    assert not cxmind("batch", "settle", "1", "nodule", "present").failed
    assert answers(workspace, user)[-1] == "Effusion, Nodule" and disputes(workspace, user) == []


def test_each_correction_is_also_a_prompt_that_starts_just_before_it(desk, workspace, user):
    desk.open().do("reject", "Nodule")
    desk.accept_rest().do("sign")
    found = examples(workspace, user, Stage("a", Method.GRPO, batch=10))
    assert [(example.question.kind, example.given) for example in found] == [
        ("diagnosis", 0),
        *[("yes_no", 0)] * 3,
        ("diagnosis", 2),
    ]
    assert all(example.reviews == (desk.review_id,) for example in found)
    assert len(examples(workspace, user, Stage("a", Method.GRPO, batch=10, questions=Questions.CLOSED))) == 3


def test_a_stage_can_leave_out_the_diagnoses_that_find_nothing(desk, workspace, user):
    desk.open().accept_rest().do("sign")
    (abnormal,) = examples(workspace, user)
    read_by(
        workspace,
        add_case(workspace, user),
        "Ada",
        *(s.subject for s, v in abnormal.verdicts.items() if v == "present"),
    )
    assert sorted(example.is_normal for example in examples(workspace, user)) == [False, True]
    assert examples(workspace, user, Stage("a", normal=0)) == [abnormal]


def test_new_corrections_come_with_a_replay_of_earlier_data(desk, workspace, user, tmp_path):
    for _ in range(3):
        desk.open().accept_rest().do("sign")
    earlier = [
        *examples(workspace, user),
        *examples(workspace, user, Stage("a", data=(Source(str(write_cxr(tmp_path / "cxr")), limit=3),))),
    ]
    desk.open().accept_rest().do("sign")
    counts = [len(examples(workspace, user, earlier=earlier, replay=replay)) for replay in (0, 2, 99)]
    assert counts == [1, 3, 7] and examples(workspace, user, earlier=earlier)[0].reviews == (desk.review_id,)


def test_a_snapshot_is_frozen_hashed_and_marked_when_a_patient_is_erased(desk, workspace, user):
    desk.open().do("correct", "Effusion", think="okapi")
    desk.do("sign")
    frozen = examples(workspace, user)
    name = freeze(workspace, frozen)
    desk.do("reopen")
    assert thaw(workspace, name) == frozen and freeze(workspace, frozen * 2) != name
    erase_patient(workspace, user, 1)
    assert describe_snapshot(workspace, name).used_erased_patient
    assert b"okapi" not in (workspace.folder / "cxmind.db").read_bytes()
    with pytest.raises(Conflict, match="has changed"):
        thaw(workspace, name)


def test_a_patient_with_a_film_in_a_held_out_split_is_refused(workspace, user, tmp_path):
    table = write_cxr(tmp_path, 2, 1) / "cases.csv"
    table.write_text(table.read_text().replace(",2,test", ",1,test"))
    stage = Stage("a", data=(Source(str(tmp_path)),))
    sources = Sources(workspace, user, Recipe((stage,)))
    assert {example.patient for example in sources.for_stage(stage)} == {"nih:0"}
    assert "images/1.png: its patient is also in a validation or test split." in sources.problems


def test_grpos_open_questions_are_about_findings_and_never_about_where_a_lung_is(workspace, user, tmp_path):
    stage = Stage("a", Method.GRPO, (Source(str(write_cxr(tmp_path, 2, 0))),), Questions.OPEN, batch=10)
    asked = sorted((one.question.kind, one.question.text) for one in examples(workspace, user, stage))
    assert asked == [("diagnosis", ""), ("diagnosis", ""), ("locate", "Effusion")]


def test_traces_from_labels_agree_with_them_and_come_back_from_an_export(workspace, user, cxmind, tmp_path):
    data = write_cxr(tmp_path / "cxr")
    assert not cxmind("traces", data, tmp_path / "out").failed
    file = tmp_path / "out" / "traces.jsonl"
    assert {json.loads(line)["origin"] for line in file.open()} == {"model-labelled"}
    built, exported = (examples(workspace, user, Stage("a", data=(Source(str(path)),))) for path in (data, file))
    assert [example.targets for example in exported] == [example.targets for example in built]
    for example in (example for example in built if example.question.kind == "diagnosis"):
        assert example.targets[-1].checkpoint.answer == ("Effusion" if int(example.patient[4:]) % 2 else "No Finding")
        boxes = [box for target in example.targets for box in target.checkpoint.boxes]
        assert not any(box.lies_opposite(named_side(box.label)) for box in boxes)


def sample(tmp_path, question, truth):
    return Sample("s", "p", Split.TRAIN, on_files([write(tmp_path / "a.png", film(1, 1))]), question, truth)


@pytest.mark.parametrize(
    ("use", "profile", "kind", "expected"),
    [
        (
            Use.UNCERTAINTY,
            "qwen3-vl",
            "free",
            '[{"bbox_2d": [0, 0, 500, 500], "label": "apex", "uncertainty": "Likely air."}]',
        ),
        (Use.INSTRUCTIONS, "smolvlm", "yes_no", "Yes"),
        (
            Use.TRACES,
            "smolvlm",
            "yes_no",
            "<think>Evidence: Likely air. (apex [0, 0, 50, 50])</think><answer>Yes</answer>",
        ),
        (
            Use.TRACES,
            "thinkvg",
            "yes_no",
            "<answer>Yes</answer><location><ref>apex</ref><box>[0, 0, 168, 168]</box></location></response>",
        ),
    ],
)
def test_a_grounded_answer_is_taught_in_each_papers_shape(tmp_path, use, profile, kind, expected):
    truth = Truth(answer="Yes", reason="Likely air.", boxes=(Box(0, 0, 0.5, 0.5, "apex"),))
    (example,) = examples_of(sample(tmp_path, Question(QuestionKind(kind), "Is it?"), truth), use, VOCABULARY)
    assert next(conversations(example, file_pictures(example.context), load_profiles()[profile])).answer.endswith(
        expected
    )


REPORT = f"FINDINGS: There is a small effusion. No pneumothorax. {'The bones are fine. ' * 25}IMPRESSION: Effusion."


def test_a_teacher_writes_the_reasoning_and_the_report_gives_the_answers(tmp_path):
    engine = Saying(*["The angle is blunt. And th"] * 5)
    example = Teacher(engine, VOCABULARY).example(sample(tmp_path, Question(), Truth(report=REPORT)))
    assert {step.subject: verdict for step, verdict in example.verdicts.items()} == {
        "Effusion": Verdict.PRESENT,
        "Pneumothorax": Verdict.ABSENT,
    }
    assert example.origin == "model-labelled" and example.targets[1].checkpoint.think == "The angle is blunt."

    curv = Teacher(engine, VOCABULARY).example(sample(tmp_path, Question(QuestionKind.REPORT), Truth(report=REPORT)))
    profile = load_profiles()["curv"]
    taught = next(conversations(curv, file_pictures(curv.context), profile)).answer
    assert parse_output(taught, profile.output, ())[1] == curv.targets[1].checkpoint


@pytest.mark.parametrize(
    ("report", "said", "reason"),
    [
        ("FINDINGS: Effusion.", "", "lacks FINDINGS or IMPRESSION"),
        ("FINDINGS: Effusion. IMPRESSION: Effusion.", "", "more than 120"),
        (REPORT, "The report says so.", "“The report”"),
        (REPORT, "It is unchanged.", "“unchanged”"),
        (REPORT, "There is no effusion.", "denies Effusion"),
        (REPORT, "There is a mass.", "affirms Mass"),
    ],
    ids=lambda value: value[:20],
)
def test_a_short_report_or_a_trace_that_departs_from_it_is_refused(tmp_path, report, said, reason):
    with pytest.raises(InvalidInput, match=reason):
        Teacher(Saying(said), VOCABULARY).example(sample(tmp_path, Question(), Truth(report=report)))


def test_each_held_out_case_takes_its_most_independent_reference(desk, workspace, user):
    row = CaseRow(split=Split.VAL)
    desk.open(add_case(workspace, user, replace(row, reference=Reference(("Mass",))))).accept_rest().do("sign")
    desk.open(add_case(workspace, user, row)).accept_rest().do("sign")
    set_preferences(workspace, user, Preferences(read_first=True))
    desk.open(add_case(workspace, user, row)).do("first_read", nothing_else=True)
    desk.accept_rest().do("sign")
    found = [(one.basis, one.sample.truth.labels.present) for one in referenced_cases(workspace, user, Split.VAL)]
    assert found == [("imported reference", {"Mass"}), ("ordinary review", {"Effusion"}), ("read-first review", set())]


def test_the_recipes_that_ship_are_valid_and_the_curriculum_can_be_switched_off():
    recipes = {name: find_recipe(name, None)[1] for name in known_recipes(None)}
    assert set(recipes) == {
        "cold-start",
        "corrections",
        "cpu",
        "curriculum",
        "paper",
        "qlora",
        "starter",
        "starter-4",
    }
    mixed = replace(recipes["cpu"], curriculum=False).schedule
    assert [(stage.name, stage.questions, stage.max_steps) for stage in mixed[2:]] == [("grpo-mixed", "all", 50)]
