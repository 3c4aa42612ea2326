"""Whose reviews set a retrained version's thresholds."""

import pytest

from cxmind.cases.records import Split
from cxmind.cases.table import CaseRow
from cxmind.errors import InvalidInput
from cxmind.models.calibration import Calibration, Curve
from cxmind.models.versions import ModelVersion
from tests.support.scripted import Desk, ScriptedEngine, add_case, scripted_model
from training.data.reviews import gather
from training.recipes import Calibrating
from training.stages import calibration


@pytest.mark.parametrize(("needed", "patients", "flagged"), [(8, 8, {"Effusion"}), (9, 0, set())])
def test_unseen_patients_calibrate_it_and_with_too_few_it_is_brought_to_its_own_readers_scale(
    workspace, user, monkeypatch, needed, patients, flagged
):
    """The model gives an effusion 0.8. Its reader rejects that in the trained cases, and accepts it in the others."""
    desk = Desk(workspace, user)
    for number in range(16):
        desk.open(add_case(workspace, user, CaseRow(split=Split.TRAIN)))
        if number < 8:
            desk.do("reject", "Effusion")
        desk.accept_rest().do("sign")
    trained = [one for one in gather(workspace, user).examples if one.reviews[0] <= 8]
    monkeypatch.setattr(calibration, "open_version", lambda *_: scripted_model(ScriptedEngine()))
    version = ModelVersion("v1", "base", reviews=(1,), calibration=Calibration({"Effusion": Curve(bias=9)}, 99, True))
    fitted = calibration.calibrated(
        workspace, user, version, Calibrating(patients=needed), trained, None, print
    ).calibration
    assert (fitted.patients, fitted.flagged({"Effusion": 0.8})) == (patients, flagged)


@pytest.mark.parametrize(
    ("rule", "readout", "inherited", "steers"),
    [
        (Calibrating(), False, False, False),
        (Calibrating(), False, True, True),
        (Calibrating(), True, False, True),
        (Calibrating("cxr"), True, False, False),
        (Calibrating(own_verdicts=True), True, True, False),
        (Calibrating(operating_points=True), False, False, True),
    ],
)
def test_what_decides_a_new_versions_verdicts(rule, readout, inherited, steers):
    parent = ModelVersion("v1", "base", calibration=Calibration({}, 99, inherited), readout=readout)
    assert rule.steers(parent) is steers


def test_a_recipe_cannot_ask_for_both():
    with pytest.raises(InvalidInput, match="both operating_points and own_verdicts"):
        Calibrating(operating_points=True, own_verdicts=True)


def test_operating_points_that_are_asked_for_decide_even_with_too_few_patients_to_refit_them(workspace, user):
    version = ModelVersion("v1", "base", calibration=Calibration({"Mass": Curve(bias=1)}, 99, False))
    kept = calibration.calibrated(workspace, user, version, Calibrating(operating_points=True), [], None, print)
    assert kept.calibration == Calibration({"Mass": Curve(bias=1)}, 0, True)
