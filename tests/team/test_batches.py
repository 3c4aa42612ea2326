"""Batches, blinding, differences, discussion and releases."""

import csv
import json
from collections import defaultdict

import numpy as np
import pytest

from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role
from cxmind.cases.editing import erase_patient, set_notes, set_tag
from cxmind.cases.records import CaseStatus, Reference, Split
from cxmind.cases.search import Disagreement, Filters, matching, search
from cxmind.cases.table import CaseRow
from cxmind.errors import Conflict, Forbidden, InvalidInput
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.context import Notes
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.team import batches, discussion, settling
from cxmind.team.comparing import compare_reads
from cxmind.team.discussion import NewComment
from cxmind.team.records import About, Rules
from cxmind.team.selecting import Selection, selected_diagnoses
from evaluation.team.agreement import agreement_by_finding
from tests.support.scripted import Desk, ScriptedEngine, add_case
from training.data.reviews import gather

LEFT, RIGHT = Box(0.6, 0.6, 0.9, 0.9), Box(0.1, 0.6, 0.4, 0.9)


@pytest.fixture
def pair(workspace):
    return [Desk(workspace, ensure_user(workspace, name, Role.READER)) for name in ("Ada", "Ben")]


def batch_of(workspace, user, desks, count=1, **rules):
    cases = [
        add_case(workspace, user, CaseRow(split=Split.TRAIN, reference=Reference(("Mass",)))) for _ in range(count)
    ]
    return batches.create_batch(workspace, user, "March", Rules(**rules), cases, [one.user.id for one in desks]), cases


def sign(desk, case, *acts):
    desk.open(case)
    for action, names, details in acts:
        desk.do(action, *names, **details)
        desk.run()
    desk.accept_rest().do("sign")


def test_cases_are_dealt_evenly_and_unsigned_ones_can_be_moved(workspace, user, pair):
    ada, ben = pair
    batch, cases = batch_of(workspace, user, pair, 4, reads_per_case=1)
    sign(ada, cases[0])
    assert batches.move_cases(workspace, user, batch, ada.user.id, ben.user.id) == 1
    assert [(one.assigned, one.signed) for one in batches.find_batch(workspace, "march").shares] == [(1, 1), (3, 0)]
    with pytest.raises(Forbidden):
        ada.open(cases[2])


def test_a_skip_is_not_done_and_waits_in_the_queue(workspace, user, pair):
    _, (case,) = batch_of(workspace, user, pair)
    sign(pair[0], case)
    pair[1].open(case).do("skip", note="Rotated")
    assert [one.reason for one in batches.skipped(workspace, user)] == ["Rotated"]
    for status in CaseStatus:
        found = search(workspace, user, Filters(status=status)).matches
        assert [one.status for one in found] == ([status] if status is CaseStatus.SKIPPED else [])


def test_a_finding_that_every_reader_must_answer_is_asked_of_each(workspace, user, pair):
    _, (case,) = batch_of(workspace, user, pair, findings=("ptx", "Fracture"))
    with pytest.raises((Conflict, InvalidInput), match="Fracture"):
        pair[0].open(case).accept_rest().do("sign")


def test_a_blind_batch_tells_nothing_until_it_closes_and_an_amendment_hides_no_disagreement(workspace, user, pair):
    ada, ben = pair
    batch, (case,) = batch_of(workspace, user, pair, is_blind=True)
    sign(ada, case)
    sign(ben, case, ("reject", ["Effusion"], {}))
    set_tag(workspace, ben.user, case, "hard", is_on=True)
    discussion.add_comment(workspace, ben.user, case, NewComment("12345678", "No effusion here."))
    telling = (
        Filters(finding="Mass"),
        Filters(disagreement=Disagreement.READERS),
        Filters("mass"),
        Filters(tag="hard"),
    )
    assert [matching(workspace, ada.user, one) for one in telling] == [[]] * 4
    assert len(compare_reads(workspace, ada.user, case).reads) == 1 and not discussion.comments_on(
        workspace, ada.user, case
    )
    batches.close_batch(workspace, user, batch)
    ada.do("reopen")
    ada.do("reject", "Effusion")
    ada.accept_rest().do("sign")
    found = compare_reads(workspace, ada.user, case)
    assert [one.kind for one in found.differences] == ["opposite verdicts"] and found.reads[0].signature.is_amended


@pytest.mark.parametrize(
    ("hers", "his", "kind"),
    [
        ({"finding": Finding("Mass")}, None, "not named by all"),
        ({"finding": Finding("Mass", "left")}, {"finding": Finding("Mass", "right")}, "different sides"),
        (
            {"finding": Finding("Mass"), "boxes": (LEFT,)},
            {"finding": Finding("Mass"), "boxes": (RIGHT,)},
            "boxes that do not overlap",
        ),
    ],
)
def test_every_kind_of_difference_is_found_and_can_be_settled(workspace, user, pair, hers, his, kind):
    _, (case,) = batch_of(workspace, user, pair)
    for desk, added in zip(pair, (hers, his), strict=True):
        sign(desk, case, *([("add", [], added)] if added else []))
    mass, unsettled = Step(StepKind.FINDING, "Mass"), Filters(disagreement=Disagreement.UNSETTLED)
    assert [one.kind for one in compare_reads(workspace, user, case).differences] == [kind]
    assert matching(workspace, user, unsettled) == [case]
    assert (mass in gather(workspace, user).examples[0].verdicts) == bool(his)
    settling.settle(workspace, user, case, Question(), mass, Verdict.PRESENT, pair[0].review_id)
    (target,) = (one for one in gather(workspace, user).examples[0].targets if one.step == mass)
    assert not matching(workspace, user, unsettled) and target.checkpoint == pair[0].entry("Mass").checkpoint


def test_a_returned_case_is_back_on_the_list_and_comments_are_never_exported(workspace, user, pair, cxmind, tmp_path):
    ada = pair[0]
    _, (case,) = batch_of(workspace, user, [ada])
    sign(ada, case)
    for _ in range(2):
        discussion.add_comment(
            workspace, user, case, NewComment("12345678", "An okapi?", About(ada.review_id), returns=True)
        )
    assert search(workspace, ada.user, Filters()).matches[0].status is CaseStatus.IN_PROGRESS
    assert len(discussion.comments_on(workspace, ada.user, case)) == 1
    assert not cxmind("export", tmp_path / "out").failed and "okapi" not in (tmp_path / "out/traces.jsonl").read_text()
    erase_patient(workspace, user, 1)
    assert not any(b"okapi" in file.read_bytes() for file in workspace.folder.glob("cxmind.db*"))


def test_a_release_is_frozen_counts_what_it_leaves_out_and_its_pairs_train_dpo(
    workspace, user, pair, cxmind, tmp_path, tiny
):
    from datasets import Image, List, load_dataset
    from trl import DPOConfig, DPOTrainer

    ada, ben = pair
    _, (first, second) = batch_of(workspace, user, pair, 2)
    sign(ada, first, ("reject", ["Effusion"], {}), ("reject", ["Nodule"], {"matters": True}))
    sign(ben, first, ("reject", ["Nodule"], {}))
    made = cxmind("release", "create", "r1", "--batch", "March", "--json").json
    assert (
        made["reviews"] == 2
        and sum(made["left_out"].values()) == 1
        and "never changes" in cxmind("release", "create", "r1").err
    )
    sign(ada, second, ("reject", ["Nodule"], {}))
    assert not cxmind("release", "export", "r1", tmp_path / "r1", "--format", "pairs").failed
    rows = list(map(json.loads, (tmp_path / "r1/pairs.jsonl").read_text().splitlines()))
    assert {row["case"] for row in rows} == {"0001"} and rows[0]["model"] == "scripted"
    assert "Nodule ✅" in rows[-1]["chosen"][0]["content"] and "Nodule ❌" in rows[-1]["rejected"][0]["content"]
    data = load_dataset(
        "json", data_files=str(tmp_path / "r1/pairs.jsonl"), split="train", cache_dir=tmp_path / "cache"
    )
    data = data.map(lambda row: {"images": [str(tmp_path / "r1" / name) for name in row["images"]]})
    settings = DPOConfig(
        tmp_path / "dpo", max_steps=1, use_cpu=True, bf16=False, report_to="none", max_length=None, save_strategy="no"
    )
    trainer = DPOTrainer(
        str(tiny("qwen2_5-vl")), args=settings, train_dataset=data.cast_column("images", List(Image()))
    )
    assert trainer.train().training_loss == pytest.approx(np.log(2), abs=0.01)


def test_the_report_scores_the_model_against_the_settled_reviews(workspace, user, pair, cxmind, tmp_path):
    _, cases = batch_of(workspace, user, pair, 2)
    for desk in pair:
        sign(desk, cases[0], ("reject", ["Effusion"], {"matters": True}))
        sign(desk, cases[1])
    assert not cxmind("report", tmp_path / "r.html", "--batch", "March").failed
    page = (tmp_path / "r.html").read_text()
    assert "1 of 2" in page and "1 of 1" in page and "in view" in page and "data:image/jpeg" in page
    assert "no batch" in cxmind("report", tmp_path / "r.html", "--batch", "April").err


@pytest.mark.slow
def test_five_published_readers_replayed_as_a_blind_batch_give_their_own_kappas(workspace, user, shared):
    names, reads = ("Atelectasis", "Cardiomegaly", "Effusion", "Mass", "Nodule", "Pneumothorax"), defaultdict(dict)
    for row in csv.DictReader((shared / "cxr/five_readers.csv").open()):
        reads[row["Image ID"]][row["Reader ID"]] = {name for name in names if row[name] == "YES"}
    cases = {add_case(workspace, user): own for own in reads.values()}
    engine = ScriptedEngine(candidates=("Effusion",), present=())
    desks = {
        name: Desk(workspace, ensure_user(workspace, name, Role.READER), engine) for name in next(iter(cases.values()))
    }
    batch = batches.create_batch(
        workspace, user, "Replay", Rules(is_blind=True), list(cases), [d.user.id for d in desks.values()]
    )
    for case, own in cases.items():
        for reader, present in own.items():
            desk = desks[reader].open(case, run=False).run(3)
            for name in sorted(present):
                desk.do("add", finding=Finding(name))
            desk.do("sign", nothing_else=True)
    assert {(one.assigned, one.signed) for one in batches.find_batch(workspace, "Replay").shares} == {(len(cases),) * 2}
    batches.close_batch(workspace, user, batch)
    differing = [case for case, own in cases.items() if len(set(map(frozenset, own.values()))) > 1]
    assert matching(workspace, user, Filters(disagreement=Disagreement.READERS)) == differing
    found = agreement_by_finding(selected_diagnoses(workspace, user, Selection("Replay")))
    assert len(found) == len(names)
    for one in found:
        yes = np.array([sum(one.finding in present for present in own.values()) for own in cases.values()])
        observed, share = ((yes * (yes - 1) + (5 - yes) * (4 - yes)) / 20).mean(), yes.mean() / 5
        rng = share**2 + (1 - share) ** 2
        assert one.kappa.value == pytest.approx((observed - rng) / (1 - rng))


def test_a_closed_batch_never_changes(workspace, user, pair):
    ada, ben = pair
    batch, (case,) = batch_of(workspace, user, pair)
    sign(ada, case)
    ben.open(case).do("skip", note="Rotated")
    batches.close_batch(workspace, user, batch)
    closed = batches.find_batch(workspace, "March")
    with pytest.raises(InvalidInput, match="already has this case"):
        batches.clear_skip(workspace, user, case, ben.user.id, ada.user.id)
    batches.clear_skip(workspace, user, case, ben.user.id, None)
    ada.do("reopen")
    assert batches.find_batch(workspace, "March") == closed


def test_a_required_finding_must_be_listed(workspace, user, pair):
    with pytest.raises(InvalidInput, match="Did you mean Pneumothorax"):
        batch_of(workspace, user, pair, findings=("Pnemothorax",))


def test_held_out_reviews_of_another_batch_are_not_counted(desk, workspace, user, pair):
    desk.open(add_case(workspace, user, CaseRow(split=Split.VAL))).accept_rest().do("sign")
    sign(pair[0], batch_of(workspace, user, pair)[1][0])
    assert [gather(workspace, user, selection=one).left_out.held_out for one in (Selection("March"), Selection())] == [
        0,
        1,
    ]


def test_notes_do_not_pass_between_blind_readers(workspace, user, pair):
    _, (case,) = batch_of(workspace, user, pair, is_blind=True)
    set_notes(workspace, pair[0].user, case, Notes("A mass, I think"))
    assert [desk.open(case).review.reading.context.notes.indication for desk in pair] == ["A mass, I think", ""]
    assert matching(workspace, pair[1].user, Filters("think")) == []


def test_cases_that_are_handed_out_after_their_batch_was_closed_reach_the_reader(workspace, user, pair):
    reader = pair[0].user
    batches.hand_out(workspace, user, [add_case(workspace, user)], [reader.id])
    batches.close_batch(workspace, user, 1)
    batches.hand_out(workspace, user, [add_case(workspace, user)], [reader.id])
    assert [batch.closed_at for batch in batches.batches_for(workspace, reader)] == [None]
