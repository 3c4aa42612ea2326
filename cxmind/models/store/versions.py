"""The SQL of model versions and of which one is served. Callers hold the transaction."""

from cxmind.accounts.users import User
from cxmind.workspace.workspace import Workspace, now


def chosen(workspace: Workspace) -> str | None:
    reference: str | None = workspace.value("SELECT model FROM promotions ORDER BY id DESC LIMIT 1")
    return reference


def choices_made(workspace: Workspace) -> int:
    count: int = workspace.value("SELECT count(*) FROM promotions")
    return count


def choices(workspace: Workspace) -> list[tuple[str | None, str]]:
    """Each chosen model with the one that it replaced, oldest first."""
    return [(row["model"], row["previous"]) for row in workspace.rows("SELECT * FROM promotions ORDER BY id")]


def insert_choice(workspace: Workspace, user: User, model: str | None, previous: str, overridden: str) -> None:
    workspace.insert(
        "promotions", user_id=user.id, created_at=now(), model=model, previous=previous, overridden=overridden
    )


def version_names(workspace: Workspace) -> list[str]:
    """Return the names of the workspace's trained versions, oldest first."""
    return workspace.column("SELECT name FROM model_versions ORDER BY created_at")


def insert_version(workspace: Workspace, name: str, parent: str | None, patients: set[int]) -> None:
    """Record a trained version with the patients that it and its parent were trained on.

    Erasing a patient can then find the versions that used them.
    """
    inherited = workspace.column("SELECT patient_id FROM model_patients WHERE model_version = ?", parent)
    present = [p for p in {*patients, *inherited} if workspace.exists("SELECT 1 FROM patients WHERE id = ?", p)]
    erased = used_erased_patient(workspace, parent or "") or not patients.issubset(present)
    workspace.execute("INSERT OR REPLACE INTO model_versions VALUES (?, ?, ?)", name, erased, now())
    for patient_id in present:
        workspace.execute("INSERT OR IGNORE INTO model_patients VALUES (?, ?)", patient_id, name)


def used_erased_patient(workspace: Workspace, name: str) -> bool:
    return bool(workspace.value("SELECT used_erased_patient FROM model_versions WHERE name = ?", name))


def batches_with_a_model(workspace: Workspace) -> list[str]:
    return workspace.column("SELECT name FROM batches WHERE model NOTNULL AND closed_at ISNULL")
