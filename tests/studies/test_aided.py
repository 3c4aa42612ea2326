"""The study of whether the model helps: crossovers, the reference standard, and the paper's download."""

import io
import random
import zipfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from cxmind.accounts import people
from cxmind.accounts.users import Details, Role
from cxmind.cases.store.cases import get_case
from cxmind.errors import Conflict, Forbidden
from cxmind.models.options import ModelOptions
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.studies import drafting, generating, rating, running, washout
from cxmind.studies.assignment import items_for
from cxmind.studies.design import Arm, ArmSource, Hypothesis, Measure
from cxmind.studies.marks import MarkAction
from cxmind.studies.truth import truth_of
from cxmind.team.batches import hand_out
from cxmind.team.settling import settle
from evaluation.agreement.ratings import Statistic
from evaluation.studies.export import analyse, export
from tests.support.scripted import Desk, add_case
from tests.support.studies import Trial, add_reader, design


def later(monkeypatch, **time):
    monkeypatch.setattr(washout, "now", lambda: (datetime.now(UTC) + timedelta(**time)).isoformat())


def tables(trial):
    return {
        one.title: [dict(zip(one.columns, row, strict=True)) for row in one.rows]
        for one in trial.do(analyse)[1].tables()
    }


def helped(rng):
    """Every other case has an effusion, which this reader sees better with the aid."""

    def rule(shown, slot):
        is_ill = shown.context.images[0].image_id % 2 == 0
        return 1 + 3 * (is_ill ^ (rng.random() < (0.05 if slot.phase == "aided" else 0.35))) + rng.randint(0, 1)

    return rule


def test_a_crossover_is_counterbalanced_and_reads_each_case_once_each_way():
    plan = design("aided", washout_days=7)
    lists = [items_for(plan, reader, range(8), []) for reader in range(1, 5)]
    for items in lists:
        assert (
            len({(one.case_id, one.phase) for one in items}) == len({(one.case_id, one.session) for one in items}) == 16
        )
    assert set(Counter((one.case_id, one.phase, one.session) for items in lists for one in items).values()) == {2}
    assert Counter(items[0].phase for items in lists) == {"unaided": 2, "aided": 2}


def test_the_washout_is_enforced_and_explained(workspace, user, monkeypatch):
    trial = Trial(workspace, user, design("aided", washout_days=7)).launch()
    reader = trial.readers[0]
    shown = [trial.show(reader, position) for position in trial.show(reader).positions]
    assert (
        sorted((one.slots[0].phase, bool(one.outputs)) for one in shown)
        == [("aided", True)] * 2 + [("unaided", False)] * 2
    )
    with pytest.raises(Conflict, match="other session"):
        trial.show(reader, 5)
    trial.rate(reader, lambda *_: 3)
    with pytest.raises(Conflict):
        trial.mark(reader, next(one.position for one in shown if not one.outputs), MarkAction.REVEAL)
    later(monkeypatch, days=6)
    with pytest.raises(Conflict, match="second opens on"):
        trial.show(reader)
    assert rating.invitations(workspace, reader)[0].second_opens
    later(monkeypatch, days=7, minutes=1)
    assert trial.show(reader).positions == (5, 6, 7, 8)
    with pytest.raises(Conflict, match="other session"):
        trial.mark(reader, 1, score=5)
    row = tables(trial.finish(lambda *_: 4))["Reading times"][0]
    assert (row["Median seconds unaided"], row["Median seconds aided"]) == ("4", "4")


def test_an_aid_that_helps_is_shown_to_and_the_download_has_the_paper(workspace, user, cxmind):
    plan = design("aided", arms=design().arms, hypothesis=Hypothesis(Measure.AUC, 0.05))
    trial = Trial(workspace, user, plan, cases=40).launch().finish(helped(random.Random(0)))
    found = tables(trial)
    assert found["The declared hypothesis"][0]["Hypothesis"] == "AUC is non-inferior, by a margin of 0.05"
    assert (
        found["Accuracy"][0]["Difference (95% CI)"].startswith("+0.")
        and "No reader has rated" in found["Accuracy"][-1]["Note"]
    )
    assert {row["Centre"] for row in found["Accuracy by centre"]} == {"North", "South"}
    everyone = next(row for row in found["Over-reliance by reader"] if row["Reader"] == "All")
    changes = found["What the aid changed"][0]
    assert [everyone[name].split()[0] for name in ("Turned wrong", "Turned right")] == [
        changes[name].split()[0] for name in ("For the worse", "For the better")
    ]
    files = zipfile.ZipFile(io.BytesIO(trial.do(export)))
    assert {"figures/roc.svg", "figures/flow.svg", "tables/02-Accuracy.csv"} <= set(files.namelist())
    assert "non-inferior, with a margin of 0.05" in files.read("methods.txt").decode()
    assert cxmind("size", "--pilot", trial.id, "--effect", 0.2, "--json").json[-1]["cases"] >= 20


def test_the_standard_is_what_has_been_settled(workspace, user):
    case, plan = add_case(workspace, user), design("aided")
    desks = [Desk(workspace, one) for one in (user, add_reader(workspace, user, "Ada"))]
    hand_out(workspace, user, [case], [desks[1].user.id])
    desks[0].open(case).accept_rest().do("sign")
    assert truth_of(workspace, plan, case) == ("Effusion",)
    desks[1].open(case).do("reject", "Effusion")
    desks[1].accept_rest().do("sign")
    assert truth_of(workspace, plan, case) is None
    settle(workspace, user, case, Question(), Step(StepKind.FINDING, "Effusion"), Verdict.ABSENT)
    assert truth_of(workspace, plan, case) == ()


def test_a_coordinator_who_rates_learns_nothing_until_they_have_finished(workspace, user):
    people.invite(workspace, user, Details("Lead", Role.COORDINATOR, "North"))
    lead, trial = people.named(workspace, "Lead"), Trial(workspace, user)
    trial.do(running.add_reader, lead.id)
    trial.launch().do(running.close)
    for act in (
        partial(running.unblind, study_id=trial.id),
        partial(get_case, case_id=1),
        partial(rating.preview, study_id=trial.id, position=1, is_revealed=True),
    ):
        with pytest.raises(Forbidden, match="finished rating"):
            act(workspace, lead)
    trial.do(running.reopen)
    rating.consent(workspace, lead, trial.id)
    trial.rate(lead, lambda *_: 3)
    trial.do(running.close)
    running.unblind(workspace, lead, trial.id)
    assert "1 also coordinated" in zipfile.ZipFile(io.BytesIO(trial.do(export))).read("methods.txt").decode()


def test_generating_can_be_cancelled(workspace, user, tiny):
    trial = Trial(workspace, user)
    trial.do(drafting.set_design, design(arms=(Arm("Bilby", ArmSource.MODEL, str(tiny())),)))
    job = trial.do(generating.start_generating, ModelOptions())
    trial.do(generating.cancel_generating)
    assert job.is_running and generating.generating_job(workspace, int(job.subject)).state == "cancelled"


def test_an_interval_that_cannot_be_estimated_says_so():
    found = Statistic.around(-0.2, 0.3, 2)
    assert (found.value, found.low, found.high) == (-0.2, None, None) and "too few" in found.note
