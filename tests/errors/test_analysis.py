"""The analysis of errors, against counts made by hand from the table in conftest.py."""

import io
import zipfile

import pytest
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role
from cxmind.cases.editing import erase_patient, set_tag
from cxmind.cases.importing import SAMPLE
from cxmind.errors import Forbidden
from cxmind.models.store.versions import insert_version
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.team.batches import create_batch
from cxmind.team.records import Rules
from cxmind.team.settling import settle
from evaluation.errors import store
from evaluation.errors.analysis import analyse
from evaluation.errors.gallery import Behind, gallery
from evaluation.errors.judging import judge_waiting
from evaluation.errors.marking import Judgement
from evaluation.estimates import Paired, Transition, rate
from tests.support.films import write
from tests.support.scripted import add_case


def cells(counts):
    own = counts if isinstance(counts, dict) else vars(counts)
    return [own[name] for name in ("true_positives", "false_positives", "false_negatives", "true_negatives")]


def fresh(workspace, user, model):
    judge_waiting(workspace)
    return analyse(workspace, user, model)


def test_the_counts_by_finding_kind_and_slice_are_those_made_by_hand(two_models, cxmind):
    found = cxmind("errors", "--model", "OLD", "--json").json
    assert {name: cells(one) for name, one in found["findings"].items()} == {
        "Effusion": [2, 1, 1, 2],
        "Mass": [1, 0, 1, 4],
    }
    assert [found["kinds"][kind]["count"] for kind in ("missed", "false")] == [2, 1] and found["not_judged"] == 2
    assert {name: cells(one) for name, one in found["slices"]["centre"].items()} == {
        "Leeds": [2, 0, 2, 2],
        "York": [1, 1, 0, 4],
    }
    assert (
        found["slices"]["age"]["under 40"]["wrong_cases"]["count"] == 1 and "1 to 2" in found["slices"]["column dose"]
    )
    assert list(found["slices"]["standard"]) == ["imported reference"]
    assert "0.67 (0.21 to 0.94); 2 of 3" in cxmind("errors", "--model", "old").out
    assert "These have: new, old" in cxmind("errors", "--model", "nobody").err


def test_two_versions_are_compared_case_by_case(two_models, cxmind, workspace):
    found = cxmind("errors", "--model", "new", "--against", "old", "--json").json
    listed = {name: [tuple(one.values()) for one in found[name]] for name in (one.name.lower() for one in Transition)}
    assert listed == {
        "fixed": [(2, "Effusion"), (4, "Effusion")],
        "still_wrong": [(3, "Mass")],
        "newly_wrong": [(5, "Mass")],
        "not_judged": [(7, "Effusion")],
    }
    flags = ("--not-judged", "--model", "new", "--against", "old")
    assert "with 1 case" in cxmind("batch", "create", "Rest", *flags).out


@pytest.mark.parametrize(("fixed", "broken"), [(2, 1), (0, 7), (12, 12), (140, 101)])
def test_the_paired_test_and_the_intervals_are_those_of_statsmodels(fixed, broken):
    paired = Paired.of([Transition.FIXED] * fixed + [Transition.NEWLY_WRONG] * broken + [None] * 9)
    assert paired.p == pytest.approx(mcnemar([[9, fixed], [broken, 0]], exact=True).pvalue)
    own = rate(fixed, fixed + broken)
    assert (own.low, own.high) == pytest.approx(proportion_confint(fixed, fixed + broken, method="wilson"), abs=1e-9)


def test_the_kept_counts_follow_rulings_tags_training_and_erasure(two_models, desk, workspace, user):
    fresh(workspace, user, "old")
    desk.open(4).accept_rest().do("sign")
    settle(workspace, user, 4, Question(), Step(StepKind.FINDING, "Effusion"), Verdict.PRESENT, None)
    set_tag(workspace, user, 2, "hard", is_on=True)
    found = fresh(workspace, user, "old")
    assert cells(found.findings["Effusion"]) == [3, 0, 1, 2] and cells(found.slices["tag"]["hard"]) == [0, 0, 1, 1]
    assert cells(found.slices["standard"]["adjudicated review"]) == [1, 0, 0, 0]
    with workspace.writing():
        insert_version(workspace, "old", None, {1})
    erase_patient(workspace, user, 2)
    found = fresh(workspace, user, "old")
    assert cells(found.findings["Effusion"]) == [2, 0, 0, 2] and cells(found.trained_on) == [1, 0, 0, 1]
    assert store.kept_counts(workspace, "old", 99)[0] == store.counts_of(workspace, "old", range(9))


def test_a_right_answer_on_a_wrong_step_and_the_first_wrong_step(desk, workspace, user):
    desk.open().do("correct", "Effusion", boxes=(Box(0.6, 0.6, 0.9, 0.9, "left base"),))
    desk.accept_rest().do("sign", nothing_else=True)
    desk.open().do("correct", "Nodule", think="The shadow is a nipple.")
    desk.accept_rest().do("sign", nothing_else=True)
    desk.open().do("add", finding=Finding("Fracture"))
    desk.accept_rest().do("sign", nothing_else=True)
    desk.open().do("reject", "Pneumothorax")
    desk.accept_rest().do("sign", nothing_else=True)
    desk.open().accept_rest().do("sign", nothing_else=True)
    found = fresh(workspace, user, "scripted")
    assert [one.count for one in found.kinds.values()] == [2, 0, 1, 1]
    assert [one.count for one in found.first_wrong_step.values()] == [1, 1, 1, 1, 0]
    assert (found.right_on_wrong_step.count, found.right_on_wrong_step.of) == (2, 3)
    (moved,) = gallery(workspace, user, Behind("scripted", (Judgement.WRONG_PLACE,), "Effusion")).exhibits
    assert moved.case_id == 1 and moved.boxes[0].x1 == 0.6 != moved.readings[0].boxes[0].x1


def test_a_read_first_review_has_its_own_row(desk, workspace, user):
    case_id = add_case(workspace, user)
    create_batch(workspace, user, "First", Rules(read_first=True), [case_id], [user.id])
    desk.open(case_id).do("first_read", nothing_else=True)
    desk.accept_rest().do("sign", nothing_else=True)
    rows = fresh(workspace, user, "scripted").slices["standard"]
    assert list(rows) == ["read-first review"] and rows["read-first review"].false_positives == 1


def test_nobody_learns_of_a_case_that_they_are_still_to_read(two_models, workspace, user):
    lead, reader = (ensure_user(workspace, role, role) for role in (Role.COORDINATOR, Role.READER))
    create_batch(workspace, user, "Blind", Rules(is_blind=True), [2], [lead.id])
    found = fresh(workspace, lead, "old")
    assert cells(found.findings["Effusion"]) == [2, 1, 0, 2] and found.hidden == 1
    assert [one.case_id for one in gallery(workspace, lead, Behind("old")).exhibits] == [3, 4]
    assert [one.case_id for one in gallery(workspace, lead, Behind("new", against="old")).exhibits] == [4]
    with pytest.raises(Forbidden):
        analyse(workspace, reader, "old")


def test_a_batch_downloads_its_methods_flow_figures_and_tables(two_models, cxmind, desk, tmp_path):
    cxmind("batch", "create", "Week 1", "--top", 4, "--model", "old", "--seed", 7, "--blind")
    desk.open(7).accept_rest().do("sign", nothing_else=True)
    cxmind("batch", "close", "Week 1")
    assert not cxmind("batch", "bundle", "Week 1", tmp_path / "paper.zip").failed
    files = zipfile.ZipFile(io.BytesIO((tmp_path / "paper.zip").read_bytes()))
    methods = files.read("methods.txt").decode()
    assert all(
        part in methods for part in ("seed 7", "operating points", "1 reader", "the batch was closed", "old (in 1)")
    )
    assert b"4 chosen" in files.read("figures/flow.svg") and "tables/04-old_by_finding.csv" in files.namelist()


def test_a_live_model_reads_the_referenced_cases_once(starter, cxmind, tmp_path):
    write(tmp_path / "in/a.dcm", SAMPLE.read_bytes())
    write(tmp_path / "in/cases.csv", "image,findings\na.dcm,Mass")
    cxmind("import", tmp_path / "in")
    assert "scored 1 more case" in cxmind("model", "score", starter).out
    assert "scored 0 more cases" in cxmind("model", "score", starter).out
    assert cxmind("errors", "--json").json["findings"]["Mass"]["true_positives"] == 1
    assert cxmind("job", "list").out.count("done") == 3
