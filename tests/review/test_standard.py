"""One rule says what is true of a case, and every figure follows it."""

import io
import zipfile

import pytest

from cxmind.accounts.store import ensure_user, set_preferences
from cxmind.accounts.users import Preferences, Role
from cxmind.cases.records import Split
from cxmind.cases.store.cases import earlier_studies, load_case
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.review.acts import Edit
from cxmind.review.differences import differences
from cxmind.review.merging import merged_reviews
from cxmind.review.standard import Basis, Known, standard_of
from cxmind.review.store.summaries import diagnoses_of
from cxmind.studies import running
from cxmind.studies.truth import truth_of
from cxmind.team.selecting import Selection
from cxmind.team.settling import settle
from evaluation.datasets.referenced import referenced_cases
from evaluation.studies.export import export
from evaluation.team.report import team_document
from tests.support.films import noise, picture, write
from tests.support.scripted import Desk, add_case
from tests.support.studies import Trial, design


@pytest.fixture
def bring(cxmind, tmp_path):
    def run(table):
        for seed, name in enumerate("ab"):
            write(tmp_path / f"in/{name}.png", picture(noise(seed, top=256).astype("uint8")))
        write(tmp_path / "in/cases.csv", table)
        return cxmind("import", tmp_path / "in")

    return run


def rule(workspace, user, case, name, verdict):
    settle(workspace, user, case, Question(), Step(StepKind.FINDING, name), verdict)


def test_a_table_says_nothing_of_a_finding_that_it_never_looked_for(bring, workspace, user):
    bring("image,findings,split\na.png,Mass,val\nb.png,No Finding,val")
    assert standard_of(workspace, load_case(workspace, 2)) == {"Mass": Known(False, Basis.IMPORTED)}
    assert truth_of(workspace, design("aided"), 2) is None
    assert [one.sample.truth.labels.assessed for one in referenced_cases(workspace, user, Split.VAL)] == [("Mass",)] * 2
    bring("image,findings,assessed\nb.png,No Finding,Effusion|Pneumothorax|Fracture")
    assert truth_of(workspace, design("aided"), 2) == () and "Mass" in load_case(workspace, 2).reference.assessed


def test_each_finding_takes_its_best_source(bring, desk, workspace, user):
    bring("image,Mass,Nodule\na.png,1,1")
    set_preferences(workspace, user, Preferences(read_first=True))
    desk.open(1).do("first_read", findings=(Edit(finding=Finding("Fracture")),))
    desk.run().do("correct", "Fracture", finding=Finding("Fracture", "left"))
    assert desk.review.decision_on(desk.entry("Fracture")).reason == "missed finding"
    desk.accept_rest().do("sign")
    rule(workspace, user, 1, "Nodule", Verdict.ABSENT)
    rule(workspace, user, 1, "Pneumothorax", Verdict.UNSURE)
    assert standard_of(workspace, load_case(workspace, 1)) == {
        "Nodule": Known(False, Basis.RULED),
        "Mass": Known(True, Basis.IMPORTED),
        "Fracture": Known(True, Basis.READ_FIRST),
        "Effusion": Known(True, Basis.REVIEWED),
    }


def test_the_teams_report_follows_rulings_and_says_what_it_left_out(bring, desk, workspace, user):
    bring("image,findings\na.png,Mass")
    desk.open(2, run=False).run(1).do("sign")
    desk.open(1).do("add", finding=Finding("Edema"), matters=True)
    desk.accept_rest().do("sign")
    assert "mattered clinically: 1" in team_document(workspace, user, Selection()).html()
    rule(workspace, user, 1, "Edema", Verdict.ABSENT)
    page = team_document(workspace, user, Selection()).html()
    assert "mattered clinically: 0" in page and "image/jpeg" not in page
    assert "1 that were signed before the model had finished" in page and "imported reference</td>" in page


def test_a_ruling_reaches_a_studys_exported_truth_and_the_readers_who_were_analysed_are_named(desk, workspace, user):
    trial = Trial(workspace, user, design("aided"), cases=24)
    desk.open(1).accept_rest().do("sign")
    rule(workspace, user, 1, "Effusion", Verdict.PRESENT)
    trial.launch()
    for reader, most in zip(trial.readers, (None, None, 1), strict=True):
        trial.rate(reader, lambda shown, _: 1 + shown.position % 5, most)
    trial.do(running.close)
    trial.do(running.unblind)
    files = zipfile.ZipFile(io.BytesIO(trial.do(export)))
    assert b"-1,case0001,truth,1" in (imrmc := files.read("imrmc/1-Effusion.imrmc")) and b"NR: 2" in imrmc
    assert b"that of 2 readers" in files.read("methods.txt") and b"2 analysed" in files.read("figures/flow.svg")
    assert not any(b"'+" in files.read(name) for name in files.namelist() if name.startswith("tables/"))


def test_mimics_metadata_orders_studies_by_date_and_rounded_ids_are_refused(bring, workspace):
    assert "“1E+12” is not an ID" in (ran := bring("image,patient\na.png,1E+12\nb.png,1E+12")).err + ran.out
    bring("dicom_id,subject_id,study_id,StudyDate,StudyTime\na,99,59,21500102,93014.531\nb,99,51,21500301,93014.531")
    assert [(one.image.case_id, one.days_before) for one in earlier_studies(workspace, 2)] == [(1, 58)]


def test_a_reader_who_names_only_the_parent_finding_is_counted_alike_everywhere(workspace, user):
    case_id = add_case(workspace, user)
    for reader, name in (("Ann", "Mass"), ("Bo", "Lung Lesion")):
        own = Desk(workspace, ensure_user(workspace, reader, Role.COORDINATOR)).open(case_id)
        own.do("add", finding=Finding(name))
        own.accept_rest().do("sign", nothing_else=True)
    (merged,) = merged_reviews(workspace)
    assert merged.verdicts[Step(StepKind.FINDING, "Mass")] is Verdict.PRESENT
    assert standard_of(workspace, load_case(workspace, case_id))["Mass"] == Known(True, Basis.REVIEWED)
    signatures = diagnoses_of(workspace, case_id)
    assert "Mass" not in {one.finding for one in differences(signatures)}


def test_the_command_lists_and_rules_on_a_difference_that_a_majority_has_settled(cxmind, workspace, user):
    case_id = add_case(workspace, user)
    for reader, action in (("Ann", "accept"), ("Bo", "accept"), ("Cy", "reject")):
        own = Desk(workspace, ensure_user(workspace, reader, Role.COORDINATOR)).open(case_id)
        own.do(action, "Effusion")
        own.accept_rest().do("sign")
    assert "unless you rule: 0001" in cxmind("batch", "settle").out
    assert "Effusion is absent" in cxmind("batch", "settle", case_id, "effusion", "absent").out
    assert standard_of(workspace, load_case(workspace, case_id))["Effusion"] == Known(False, Basis.RULED)
    assert cxmind("batch", "settle").out == "Nothing waits for a ruling.\n"
    assert "has decided that" in cxmind("batch", "settle", case_id, "Hernia", "present").err
