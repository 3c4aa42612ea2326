"""Patients, and the logs of what has been corrected or erased."""

from typing import Literal

from cxmind.accounts.users import User
from cxmind.cases.records import PatientCorrection, Split
from cxmind.reasoning.context import Context
from cxmind.serial import from_json, to_json
from cxmind.workspace.workspace import Workspace, now


def patient_linked(workspace: Workspace, link: str | None) -> int | None:
    patient_id: int | None = workspace.value("SELECT id FROM patients WHERE link = ?", link)
    return patient_id


def has_other_birth(workspace: Workspace, link: str, birth: str | None) -> bool:
    return workspace.exists("SELECT 1 FROM patients WHERE link = ? AND birth != ?", link, birth)


def learn_birth(workspace: Workspace, patient_id: int, birth: str | None) -> None:
    workspace.execute("UPDATE patients SET birth = coalesce(birth, ?) WHERE id = ?", birth, patient_id)


def patients_so_far(workspace: Workspace) -> int:
    """Return how many patients have ever been created, erased ones included."""
    return workspace.value("SELECT seq FROM sqlite_sequence WHERE name = 'patients'") or 0


def insert_patient(workspace: Workspace, link: str | None, birth: str | None, split: Split) -> int:
    return workspace.insert("patients", link=link, birth=birth, split=split)


def cases_of_patient(workspace: Workspace, patient_id: int) -> list[int]:
    return workspace.column("SELECT id FROM cases WHERE patient_id = ? ORDER BY id", patient_id)


def models_trained_on(workspace: Workspace, patient_id: int) -> list[str]:
    return workspace.column("SELECT model_version FROM model_patients WHERE patient_id = ?", patient_id)


def studies_of_patient(workspace: Workspace, patient_id: int) -> dict[int, str]:
    """Return {study id: title} for the launched studies that have one of the patient's cases."""
    rows = workspace.rows(
        "SELECT DISTINCT study_id, design ->> 'title' AS title FROM cases JOIN study_cases ON case_id = cases.id "
        "JOIN studies ON studies.id = study_id WHERE patient_id = ? AND state != 'draft'",
        patient_id,
    )
    return {row["study_id"]: row["title"] for row in rows}


def log_in_study(workspace: Workspace, user: User, study_id: int, action: str) -> None:
    """Add an entry to a study's log. `action` must name a reader only by pseudonym, since the log is exported."""
    workspace.insert("study_log", study_id=study_id, user_id=user.id, action=action, created_at=now())


def update_split(workspace: Workspace, patient_id: int, split: Split) -> None:
    workspace.update("patients", patient_id, split=split)


def transfer_case(workspace: Workspace, case_id: int, old: int, new: int) -> None:
    """Move a case from the patient `old` to `new`, along with the records of its use in training.

    The case's time and order are cleared, since they had meaning only among the old patient's cases.
    """
    workspace.update("cases", case_id, patient_id=new, seconds=None, sequence=None)
    sql = "INSERT OR IGNORE INTO model_patients SELECT ?, model_version FROM model_patients WHERE patient_id = ?"
    workspace.execute(sql, new, old)
    workspace.execute(
        "UPDATE data_set_examples SET patient_id = ?1 WHERE patient_id = ?2 AND "
        "example ->> '$.context.images[0].image_id' IN (SELECT id FROM images WHERE case_id = ?3)",
        *(new, old, case_id),
    )


def merge_into(workspace: Workspace, emptied: int, kept: int) -> None:
    """Delete the patient `emptied`, who has no case left, and move their remaining records to `kept`.

    `kept` also takes over the hashed patient ID, unless they already have one.
    """
    for table in ("patient_corrections", "data_set_examples"):
        workspace.execute(f"UPDATE {table} SET patient_id = ? WHERE patient_id = ?", kept, emptied)
    (old,) = workspace.rows("DELETE FROM patients WHERE id = ? RETURNING link, birth", emptied)
    workspace.execute("UPDATE patients SET link = ?, birth = ? WHERE id = ? AND link ISNULL", *old.values(), kept)


def last_boxed_image(workspace: Workspace, case_id: int) -> int:
    """Return the highest index of an image on which any review of the case has had a box, or 0."""
    place: int = workspace.value(
        "SELECT coalesce(max(box.value ->> 'image'), 0) FROM reviews JOIN checkpoints ON review_id = reviews.id "
        "JOIN json_each(entry, '$.checkpoint.boxes') box WHERE case_id = ?",
        case_id,
    )
    return place


def hangings(workspace: Workspace, case_id: int) -> list[Context]:
    """Return the distinct contexts (images and notes) with which readings and studies have shown the case."""
    sql = (
        "SELECT context FROM readings JOIN reviews ON reviews.id = review_id WHERE case_id = ?1 "
        "UNION SELECT context FROM study_cases WHERE case_id = ?1"
    )
    return [from_json(Context, text) for text in workspace.column(sql, case_id)]


def rehang(workspace: Workspace, case_id: int, old: Context, new: Context) -> None:
    for sql in (
        "UPDATE readings SET context = ?3 WHERE context = ?2 "
        "AND review_id IN (SELECT id FROM reviews WHERE case_id = ?1)",
        "UPDATE study_cases SET context = ?3 WHERE context = ?2 AND case_id = ?1",
    ):
        workspace.execute(sql, case_id, to_json(old), to_json(new))
    workspace.execute("UPDATE reviews SET revision = revision + 1 WHERE case_id = ?", case_id)


def log_correction(workspace: Workspace, user: User, patient_id: int, description: str) -> None:
    entry = {"patient_id": patient_id, "user_id": user.id, "description": description, "created_at": now()}
    workspace.insert("patient_corrections", **entry)


def corrections_of(workspace: Workspace, patient_id: int) -> list[PatientCorrection]:
    sql = (
        "SELECT created_at AS time, name AS user, description FROM patient_corrections "
        "JOIN users ON users.id = user_id WHERE patient_id = ? ORDER BY patient_corrections.id"
    )
    return [PatientCorrection(**row) for row in workspace.rows(sql, patient_id)]


def delete_patient(workspace: Workspace, patient_id: int) -> None:
    """Delete a patient and all their records, and mark models trained on them as having used an erased patient."""
    for sql in (
        "UPDATE model_versions SET used_erased_patient = 1 "
        "WHERE name IN (SELECT model_version FROM model_patients WHERE patient_id = ?)",
        "DELETE FROM case_index WHERE rowid IN (SELECT id FROM cases WHERE patient_id = ?)",
        "DELETE FROM patients WHERE id = ?",
    ):
        workspace.execute(sql, patient_id)


def log_erasure(workspace: Workspace, user: User, kind: Literal["patient", "black-out", "reread"], images: int) -> None:
    workspace.insert("erasures", user_id=user.id, kind=kind, images=images, created_at=now())
    workspace.owe_scrub()
