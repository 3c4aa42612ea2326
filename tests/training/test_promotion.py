from dataclasses import replace

import pytest

from cxmind.cases.editing import erase_patient
from cxmind.cases.records import Reference, Split
from cxmind.cases.table import CaseRow
from cxmind.models.calibration import Calibration, Curve
from cxmind.models.opening import served
from cxmind.models.serving import serving
from cxmind.models.store.versions import chosen, used_erased_patient
from cxmind.models.versions import ModelVersion, resolve
from cxmind.serial import to_json
from tests.support.films import write
from tests.support.scripted import add_case, scripted_model
from training.runs import comparing, promotion, running
from training.runs import store as run_store

RECIPE = '[promotion]\npatients = {}\n[[stages]]\nname = "a"\nmax_steps = 1'


@pytest.fixture
def train(desk, workspace, user, cxmind, tiny, tmp_path):
    write(workspace.folder / "profiles.toml", "[smolvlm]\nthink_tokens = 4")
    desk.open().accept_rest().do("sign")
    for findings in (("Effusion",), ()):
        add_case(workspace, user, CaseRow(split=Split.VAL, reference=Reference(findings, assessed=("Effusion",))))
    cxmind("model", "use", tiny())
    return lambda patients: cxmind("train", write(tmp_path / "r.toml", RECIPE.format(patients)), "--name", "v1")


def test_a_version_that_is_no_worse_is_promoted_and_can_be_rolled_back(train, cxmind, workspace, tiny):
    assert "2 imported references" in train(2).out and serving(workspace) == str(tiny())
    assert not cxmind("model", "use", "v1").failed and chosen(workspace) == "v1"
    assert not cxmind("model", "rollback").failed and chosen(workspace) == str(tiny())


def test_rolling_back_again_goes_further_back_and_not_to_the_rejected_version(train, cxmind, workspace):
    train(3)
    cxmind("model", "use", "v1", "--override")
    cxmind("model", "rollback")
    assert not cxmind("model", "rollback").failed and chosen(workspace) == "starter-4"
    assert "nothing to roll back to" in cxmind("model", "rollback").err


def test_too_few_patients_need_an_override_which_is_recorded(train, cxmind, workspace):
    train(3)
    assert "tested on 2 patients" in cxmind("model", "use", "v1").err and chosen(workspace) != "v1"
    assert not cxmind("model", "use", "v1", "--override").failed
    assert "asks for 3" in workspace.value("SELECT overridden FROM promotions WHERE model = 'v1'")


def test_a_worse_version_or_a_stale_comparison_needs_an_override(train, cxmind, workspace):
    train(2)
    trial = promotion.last_trial(workspace, "v1")
    trial.comparison.overall["micro_f1"] = replace(trial.comparison.overall["micro_f1"], is_worse=True)
    workspace.execute("UPDATE trials SET trial = ?", to_json(trial))
    assert "worse on micro_f1" in cxmind("model", "use", "v1").err
    cxmind("model", "use", "default")
    assert "not been compared" in cxmind("model", "use", "v1").err


def test_a_failed_run_says_why_and_leaves_the_served_model_alone(train, workspace, tiny, monkeypatch):
    monkeypatch.setattr("training.runs.running.run_stage", lambda *_: 1 / 0)
    assert "Training failed: ZeroDivisionError" in train(2).err
    assert run_store.get_run(workspace, "v1").state == "failed" and serving(workspace) == str(tiny())
    assert not (workspace.adapters / "v1").exists()


def test_test_patients_never_choose_a_model(train, cxmind, workspace):
    train(2)
    workspace.execute("UPDATE patients SET split = 'test' WHERE split = 'val'")
    assert "never used to choose" in cxmind("model", "compare", "v1").err


def test_a_version_is_judged_under_curves_that_were_fitted_on_other_patients(
    train, cxmind, workspace, user, monkeypatch
):
    train(2)
    for findings in (("Effusion",), ()) * 2:
        add_case(workspace, user, CaseRow(split=Split.VAL, reference=Reference(findings, assessed=("Effusion",))))
    version = ModelVersion("v1", "base", calibration=Calibration({"Effusion": Curve(bias=-9)}, 6, False))
    models = {"v1": served(replace(scripted_model(), version=version))}
    monkeypatch.setattr(comparing, "open_model", lambda options, *_: models.get(options.model) or scripted_model())
    sizes, fit = [], comparing.curves_for
    monkeypatch.setattr(
        comparing, "curves_for", lambda *given, **named: sizes.append(len(given[2])) or fit(*given, **named)
    )
    assert not cxmind("model", "compare", "v1").failed
    assert sorted(6 - size for size in sizes) == [1, 1, 1, 1, 2]


@pytest.mark.slow
def test_a_version_that_saw_an_erased_patient_is_rolled_back_to_only_with_an_override(train, cxmind, workspace):
    train(2)
    for command in (("model", "use", "v1"), ("model", "use", "starter-4"), ("erase", "P1", "--yes")):
        assert not cxmind(*command).failed
    assert "since been erased" in cxmind("model", "rollback").err and chosen(workspace) == "starter-4"
    assert not cxmind("model", "rollback", "--override").failed and chosen(workspace) == "v1"


@pytest.mark.slow
def test_a_patient_who_is_erased_during_a_run_is_not_in_its_version(train, desk, workspace, user, monkeypatch):
    desk.open().accept_rest().do("sign")
    seen, run_stage = [], running.run_stage

    def erasing(*given):
        if not seen:
            erase_patient(workspace, user, 1)
        seen.append(1)
        return run_stage(*given)

    monkeypatch.setattr(running, "run_stage", erasing)
    assert not train(2).failed and len(seen) == 2
    assert not used_erased_patient(workspace, "v1") and resolve("v1", workspace).reviews == (desk.review_id,)
