"""A study's record can be trusted."""

from dataclasses import replace

import pytest

from cxmind.accounts.store import local_user
from cxmind.errors import Conflict, NeedsConfirmation
from cxmind.serial import to_json, to_plain
from cxmind.studies import drafting, exchange, running
from cxmind.studies.design import Arm, ArmSource, edited
from cxmind.studies.outputs import import_outputs
from cxmind.studies.readiness import readiness
from cxmind.studies.store import load_study, outputs_of
from cxmind.workspace.workspace import Workspace
from evaluation.studies.export import analyse, results
from tests.support.studies import Trial, add_reader, design, is_fine, table


def by_quality(shown, slot):
    return 4 if is_fine(shown) else 2


def test_an_edit_changes_only_what_its_author_changed():
    seen = design(consent="")
    third, fourth = (Arm(name, ArmSource.IMPORTED) for name in ("Third", "Fourth"))
    now = replace(seen, arms=(*seen.arms, third), consent="Yes.")
    assert edited(now, to_plain(seen), to_plain(replace(seen, repeats=20))) == replace(now, repeats=20)
    wanted = replace(seen, arms=(seen.arms[1], fourth))
    assert edited(now, to_plain(seen), to_plain(wanted)).arms == (seen.arms[1], third, fourth)
    with pytest.raises(Conflict, match="changed the consent"):
        edited(now, {"consent": ""}, {"consent": "Mine."})


def test_losing_outputs_or_an_edited_rubric_is_asked_about(workspace, user):
    plan = design()
    trial = Trial(workspace, user, own := replace(plan, rubric=replace(plan.rubric, title="Ours")))
    for change, words in ((replace(own, arms=own.arms[:1]), "4 outputs of “Numbat”"), (plan, "edits to the rubric")):
        with pytest.raises(NeedsConfirmation, match=words):
            trial.do(drafting.set_design, change, confirmed=False)
    with pytest.raises(NeedsConfirmation, match="2 outputs"):
        trial.do(drafting.remove_cases, [1], confirmed=False)
    trial.do(drafting.set_design, replace(own, repeats=5), confirmed=False)
    assert len(outputs_of(workspace, trial.id)) == 8


@pytest.mark.parametrize(
    ("name", "text"), [("AI", "AI report: fine"), ("ai", "By A.I."), ("B", "Model B says"), ("GPT-4", "gpt4")]
)
def test_a_short_or_respelt_name_blocks_the_launch(workspace, user, name, text):
    trial = Trial(workspace, user)
    trial.do(drafting.set_design, design(arms=(*design().arms, Arm(name, ArmSource.IMPORTED))))
    trial.do(import_outputs, name, table([("case", "output"), *((case, text) for case in trial.cases)]))
    found = readiness(workspace, load_study(workspace, trial.id))
    assert f"would see “{name}”" in found.blockers[0]
    assert any(f"Every output of “{name}” opens with" in warning for warning in found.warnings)


def test_a_late_file_is_disclosed_and_then_final_and_its_withdrawals_reach_the_methods(workspace, user, tmp_path):
    lead, elsewhere = Trial(workspace, user).launch().finish(by_quality), Workspace(tmp_path / "other")
    joined = exchange.join_study(elsewhere, local_user(elsewhere), to_json(lead.do(exchange.protocol_of)).encode())
    other = Trial(elsewhere, local_user(elsewhere), study=joined).launch()
    for reader in other.readers:
        other.rate(reader, lambda *_: 3)
    other.do(running.withdraw, other.readers[0].id, keep_ratings=False)
    other.do(running.close)
    for _ in range(2):
        lead.do(exchange.merge_return, to_json(other.do(exchange.make_return)).encode())
    found = results(workspace, *lead.do(analyse))
    tables = {one.title: one.rows for one in found.tables}
    assert tables["Differences"][0][2][:5] == "−1.20" and tables["Differences without late files"][0][2][:5] == "−2.00"
    assert "merged after the unblinding" in found.methods and "1 withdrawn reader were left out" in found.methods
    other.do(running.withdraw, other.readers[1].id, keep_ratings=False)
    with pytest.raises(Conflict, match="can no longer be replaced"):
        lead.do(exchange.merge_return, to_json(other.do(exchange.make_return)).encode())


def test_a_withdrawn_readers_cases_are_handed_on_once(workspace, user):
    trial = Trial(workspace, user).launch()
    trial.do(running.withdraw, trial.readers[0].id, keep_ratings=True)
    trial.do(running.add_reader, add_reader(workspace, user, "Fourth").id, trial.readers[0].id)
    with pytest.raises(Conflict, match="replaced already"):
        trial.do(running.add_reader, add_reader(workspace, user, "Fifth").id, trial.readers[0].id)
