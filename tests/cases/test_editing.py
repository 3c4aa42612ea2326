import pytest

from cxmind.accounts.store import ensure_user
from cxmind.accounts.users import Role
from cxmind.cases.editing import black_out, erase_patient, set_notes
from cxmind.cases.hanging import pictures_of
from cxmind.cases.store.cases import load_case
from cxmind.cases.table import CaseRow
from cxmind.errors import Forbidden
from cxmind.models.store.versions import used_erased_patient
from cxmind.models.versions import ModelVersion, register
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.context import Notes
from tests.support.scripted import add_case


def stored_bytes(workspace):
    return b"".join(path.read_bytes() for path in workspace.folder.rglob("*") if path.is_file())


def test_notes_reach_the_model_and_decisions_are_kept(desk, workspace, user):
    desk.open().do("accept", "Effusion")
    kept = desk.entry("Effusion")
    set_notes(workspace, user, desk.case_id, Notes("Fever <image>", "Smoker", "CRP 120"))
    desk.open(desk.case_id)
    assert "Indication: Fever ‹image>\nHistory: Smoker\nLabs: CRP 120" in desk.engine.calls[-1][0].text
    assert desk.entry("Effusion") == kept


def test_a_black_out_reaches_the_stored_file_and_the_model(desk, workspace, user):
    (before,) = load_case(workspace, desk.open().case_id).images
    black_out(workspace, user, before.id, Box(0, 0, 1, 0.25))
    (after,) = load_case(workspace, desk.case_id).images
    assert not workspace.films.path(before.content).exists()
    assert not workspace.films.read(after.content)[0][:12].any()
    assert pictures_of(workspace, user, desk.review.reading.context)[0].load().getbbox() == (0, 12, 40, 48)
    assert desk.run().engine.forgotten == 1


def test_erasing_leaves_no_byte_of_the_patient_and_marks_their_models(desk, workspace, user, tmp_path):
    other = add_case(workspace, user)
    desk.open(add_case(workspace, user, CaseRow(label="zebralabel", notes=Notes(history="quaggahistory"))))
    desk.do("correct", "Effusion", think="okapireasoning")
    desk.do("sign")
    patient = load_case(workspace, desk.case_id).patient_id
    (tmp_path / "adapter").mkdir()
    register(workspace, ModelVersion("v1", "base"), tmp_path / "adapter", {patient})
    assert b"okapireasoning" in stored_bytes(workspace)

    assert erase_patient(workspace, user, patient).marked_models == ("v1",)

    assert [word for word in (b"zebra", b"quagga", b"okapi") if word in stored_bytes(workspace)] == []
    assert workspace.column("SELECT id FROM cases") == [other] and len([*workspace.folder.glob("images/*/*")]) == 1
    assert used_erased_patient(workspace, "v1")
    assert workspace.rows("SELECT user_id, kind, images FROM erasures") == [
        {"user_id": user.id, "kind": "patient", "images": 1}
    ]


def test_only_an_administrator_erases(workspace, user):
    add_case(workspace, user)
    with pytest.raises(Forbidden):
        erase_patient(workspace, ensure_user(workspace, "Reader", Role.READER), 1)
