"""Patients, and the log of what has been erased."""

from typing import Literal

from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.workspace.workspace import Workspace, now


def patient_linked(workspace: Workspace, link: str | None) -> int | None:
    patient_id: int | None = workspace.value("SELECT id FROM patients WHERE link = ?", link)
    return patient_id


def has_other_birth(workspace: Workspace, link: str, birth: str | None) -> bool:
    return workspace.exists("SELECT 1 FROM patients WHERE link = ? AND birth != ?", link, birth)


def learn_birth(workspace: Workspace, patient_id: int, birth: str | None) -> None:
    workspace.execute("UPDATE patients SET birth = coalesce(birth, ?) WHERE id = ?", birth, patient_id)


def patients_so_far(workspace: Workspace) -> int:
    """Erased ones included."""
    return workspace.value("SELECT seq FROM sqlite_sequence WHERE name = 'patients'") or 0


def insert_patient(workspace: Workspace, link: str | None, birth: str | None, split: Split) -> int:
    return workspace.insert("patients", link=link, birth=birth, split=split)


def cases_of_patient(workspace: Workspace, patient_id: int) -> list[int]:
    return workspace.column("SELECT id FROM cases WHERE patient_id = ? ORDER BY id", patient_id)


def models_trained_on(workspace: Workspace, patient_id: int) -> list[str]:
    return workspace.column("SELECT model_version FROM model_patients WHERE patient_id = ?", patient_id)


def delete_patient(workspace: Workspace, patient_id: int) -> None:
    """With all that is theirs. The models that were trained on them are marked."""
    for sql in (
        "UPDATE model_versions SET used_erased_patient = 1 "
        "WHERE name IN (SELECT model_version FROM model_patients WHERE patient_id = ?)",
        "DELETE FROM case_index WHERE rowid IN (SELECT id FROM cases WHERE patient_id = ?)",
        "DELETE FROM patients WHERE id = ?",
    ):
        workspace.execute(sql, patient_id)


def log_erasure(workspace: Workspace, user: User, kind: Literal["patient", "black-out"], images: int) -> None:
    workspace.insert("erasures", user_id=user.id, kind=kind, images=images, created_at=now())
    workspace.owe_scrub()
