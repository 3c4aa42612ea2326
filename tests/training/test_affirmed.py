"""Only what a reader affirmed, and no other reader disputes, is a target in any format."""

import json
import random
import re
from contextlib import suppress

import pytest

from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role
from cxmind.cases.editing import erase_patient
from cxmind.cases.records import Split
from cxmind.cases.table import CaseRow
from cxmind.errors import Conflict, InvalidInput
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.parser import parse_trace
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.steps import Step, StepKind
from cxmind.review.report import report_text
from cxmind.review.votes import opinion_of
from cxmind.team.batches import hand_out
from cxmind.team.settling import disputes, settle
from tests.support.scripted import Desk, ScriptedEngine, add_case
from training.data.reviews import gather
from training.data.trainers import Format

LEFT, RIGHT = Box(0.6, 0.6, 0.9, 0.9, "left base"), Box(0.1, 0.6, 0.4, 0.9, "right base")
NAMES = ("Effusion", "Nodule", "Pneumothorax")


@pytest.fixture
def taught(cxmind, tmp_path):
    """Each patient's texts that a plain trainer would learn from a format."""

    def export(kind):
        if cxmind("export", tmp_path / kind, "--format", kind, "--yes").failed:
            return []
        if kind == Format.VERL:  # it has a prompt and a reward, and no text to learn
            return []
        rows = map(json.loads, (tmp_path / kind / f"{kind}.jsonl").read_text().splitlines())
        turns = ("messages", "completion", "chosen")
        return [
            (
                row["patient"],
                next((row[name][-1]["content"] for name in turns if name in row), None)
                or row.get("trace", row.get("answer")),
            )
            for row in rows
        ]

    return export


def team(workspace, user, count, cases):
    desks = [Desk(workspace, ensure_user(workspace, f"Reader {n}", Role.READER)) for n in range(count)]
    ids = [add_case(workspace, user, CaseRow(split=Split.TRAIN)) for _ in range(cases)]
    hand_out(workspace, user, ids, [desk.user.id for desk in desks])
    return desks, ids


def test_an_offered_box_is_the_models_until_it_is_kept(desk, workspace, user, taught):
    desk.engine.write = lambda _, prefix, __: (
        one for one in ["</" if "])" in prefix[-9:] else " Nearest is (left lung [", "think>"]
    )
    offered = desk.open().entry("Nodule").checkpoint.boxes
    desk.do("reject", "Nodule")
    desk.accept_rest().do("sign")
    assert offered and opinion_of(desk.review).votes["Nodule"].boxes == ()
    assert all("<think>Nodule:</think><answer>Nodule ✅" in text for kind in Format for _, text in taught(kind))
    desk.do("reopen")
    desk.do("correct", "Nodule", keeps_offer=True)
    desk.accept_rest().do("sign")
    assert opinion_of(desk.review).votes["Nodule"].boxes == offered
    assert parse_trace(taught("pairs")[0][1])[-1].boxes == offered


@pytest.mark.parametrize(
    ("keeps", "answer", "count", "reason"),
    [(True, "Effusion (bilateral) ✅", 2, "missed finding"), (False, "Effusion (left) ✅", 1, "wrong place")],
)
def test_a_second_lesion_leaves_the_models_undecided(desk, keeps, answer, count, reason):
    models = desk.open().entry("Effusion").checkpoint
    desk.do("add", finding=Finding("Effusion", "left"), boxes=(LEFT,))
    assert desk.entry("Effusion").offer == models and opinion_of(desk.review).votes["Effusion"].boxes == (LEFT,)
    desk.do("correct", "Effusion", keeps_offer=keeps)
    entry = desk.entry("Effusion")
    assert (entry.checkpoint.answer, len(entry.standing_boxes), entry.offer) == (answer, count, None)
    assert desk.review.decision_on(entry).reason == reason


def test_a_disputed_side_is_left_out_and_stays_in_the_queue_until_a_review_is_chosen(workspace, user, cxmind, taught):
    desks, (case,) = team(workspace, user, 2, 1)
    for desk, side, box in zip(desks, ("left", "right"), (LEFT, RIGHT), strict=True):
        desk.open(case).do("correct", "Effusion", finding=Finding("Effusion", side), boxes=(box,))
        desk.accept_rest().do("sign")
    assert "stays in the queue" in cxmind("batch", "settle", case, "Effusion", "present").out
    assert cxmind("release", "create", "one", "--json").json["left_out"]["tied_steps"] == 1
    assert "<think>Effusion:</think><answer>Effusion ✅" in taught("trl")[0][1] and taught("pairs") == []
    cxmind("batch", "settle", case, "Effusion", "--reader", "Reader 1")
    assert "Effusion (right) ✅" in taught("trl")[0][1] and disputes(workspace, user) == []
    erase_patient(workspace, user, 1)
    (listed,) = cxmind("release", "list", "--json").json
    assert (listed["examples"], listed["reviews"], listed["erased"]) == (0, 0, 1)


def test_a_trace_that_was_signed_early_ends_with_what_was_affirmed_or_has_no_line(desk, cxmind, taught, tmp_path):
    desk.open(run=False).run(2).do("accept", "Effusion")
    desk.do("sign")
    desk.open(run=False).run(3).do("accept", "Nodule")
    desk.do("sign")
    ((_, text),) = taught("easyr1")
    assert [one.answer for one in parse_trace(text)] == ["Effusion ✅", "Effusion"]
    assert "1 with no decided final answer" in cxmind("export", tmp_path / "again", "--format", "easyr1").out


class Stubborn(ScriptedEngine):
    def write(self, prompt, prefix, limits):
        yield " Pleural air remains."


def test_words_that_go_against_the_readers_are_neither_reported_nor_taught(workspace, user, taught):
    desk = Desk(workspace, user, Stubborn()).open(question=Question(QuestionKind.REPORT))
    desk.do("correct", "findings", answer="Multiple masses. No pneumothorax.", think="Round opacities.")
    desk.run().do("correct", "impression", answer="Masses.")
    desk.do("sign")
    assert desk.review.decision_on(desk.entry("findings")).reason == "missed finding"
    assert "air" not in report_text(workspace, user, desk.review) + taught("trl")[0][1]


@pytest.mark.parametrize("seed", range(2))
def test_no_format_teaches_what_generated_readers_rejected_disputed_or_left(workspace, user, taught, seed):
    rng, (desks, cases), rulings = random.Random(seed), team(workspace, user, 2, 8), {}
    said = {}
    for case in cases:
        for desk in desks[: rng.randint(1, 2)]:
            desk.open(case)
            for number in range(rng.randint(2, 7)):
                name, (side, box) = rng.choice(NAMES), rng.choice([("left", LEFT), ("right", RIGHT)])
                action, details = rng.choice(
                    [
                        *[("accept", {})] * 3,
                        *((action, {}) for action in ("reject", "undo")),
                        ("correct", {"finding": Finding(name, side), "boxes": (box,)}),
                        ("correct", {"think": f"Own words {desk.user.id}-{number}."}),
                        ("correct", {"keeps_offer": True}),
                    ]
                )
                with suppress(InvalidInput, Conflict):
                    desk.do(action, *(() if action == "undo" else (name,)), **details)
                desk.run()
            desk.do("sign")
            review = desk.review
            said.setdefault(case, []).append(
                {s.subject: e for s, e in review.entries.items() if s.subject and review.decision_on(e)}
            )
    for dispute in disputes(workspace, user)[::2]:
        rulings[dispute.case_id, dispute.title] = verdict = rng.choice([Verdict.PRESENT, Verdict.ABSENT])
        settle(workspace, user, dispute.case_id, Question(), Step(StepKind.FINDING, dispute.title), verdict)

    checked = 0
    for patient, text in (pair for kind in Format for pair in taught(kind)):
        case = int(patient[1:])
        for step in (one for one in parse_trace(text) if one.subject.startswith(NAMES) and one.verdict):
            finding, checked = Finding.parse(step.subject), checked + 1
            entries = [own[finding.name] for own in said[case] if finding.name in own]
            assert {rulings.get((case, finding.name)) or one.checkpoint.verdict for one in entries} == {step.verdict}
            backers = [one for one in entries if one.checkpoint.verdict is step.verdict]
            if finding.side and step.verdict is Verdict.PRESENT:
                assert {Finding.parse(one.checkpoint.subject).side for one in backers} - {None} == {finding.side}
            for box in step.boxes:
                assert any(box.overlap(own) > 0.9 for one in backers for own in one.standing_boxes)
            if words := re.sub(r"^\w+:| ?\(.*?\)", "", step.think).strip():
                assert any(words in one.checkpoint.think and one.reasoning_stands for one in backers)
    assert checked > 30


def test_a_finding_that_one_reader_added_and_the_others_outvoted_is_absent_and_no_candidate(workspace, user):
    desks, (case,) = team(workspace, user, 3, 1)
    for desk, added in zip(desks, (("Mass", "Edema"), ("Mass",), ()), strict=True):
        desk.open(case)
        for name in added:
            desk.do("add", finding=Finding(name))
        desk.accept_rest().do("sign", nothing_else=True)
    (example,) = gather(workspace, user).examples
    assert example.targets[0].checkpoint.answer.endswith("[Effusion, Nodule, Pneumothorax, Mass]")
    assert example.targets[-1].checkpoint.answer == "Effusion, Mass" and example.targets[-1].weights.answer
    assert example.verdicts[Step(StepKind.FINDING, "Edema")] is Verdict.ABSENT
    assert dict(example.support)["Edema"] == pytest.approx(1 / 3)
