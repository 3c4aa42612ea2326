"""Changing a case after its import: its notes, blacking out part of an image, and erasing its patient."""

from dataclasses import dataclass

from cxmind.accounts.users import User, require_administrator, require_case
from cxmind.cases.index import reindex
from cxmind.cases.records import get_image, load_radiograph
from cxmind.errors import NotFound
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.context import Notes
from cxmind.serial import to_json
from cxmind.workspace.films import content_hash, pack
from cxmind.workspace.workspace import Workspace, now


@dataclass(frozen=True)
class Erased:
    cases: int
    images: int
    marked_models: tuple[str, ...]


def set_notes(workspace: Workspace, user: User, case_id: int, notes: Notes) -> None:
    with workspace.writing():
        require_case(workspace, user, case_id)
        workspace.execute("UPDATE cases SET notes = ? WHERE id = ?", to_json(notes), case_id)
        reindex(workspace, case_id)


def black_out(workspace: Workspace, user: User, image_id: int, region: Box) -> None:
    """Destroys the region, overlay included, in every stored image that has these pixels."""
    with workspace.writing():
        image = get_image(workspace, user, image_id)
        film = load_radiograph(workspace, image).blacked_out(region.x1, region.y1, region.x2, region.y2)
        content = content_hash(film)
        workspace.films.write(content, pack(film))
        copies = workspace.value("SELECT count(*) FROM images WHERE content = ?", image.content)
        workspace.execute("UPDATE images SET content = ? WHERE content = ?", content, image.content)
        workspace.insert("erasures", user_id=user.id, kind="black-out", images=copies, created_at=now())
        workspace.owe_scrub()
    workspace.scrub()


def erase_patient(workspace: Workspace, user: User, patient_id: int) -> Erased:
    """Removes the patient's cases, images, readings and decisions, and marks the models that were trained on them."""
    require_administrator(user, "erase a patient")
    with workspace.writing():
        cases = workspace.column("SELECT id FROM cases WHERE patient_id = ?", patient_id)
        if not cases:
            raise NotFound(f"There is no patient P{patient_id}. They may already have been erased.")
        images = workspace.value(
            "SELECT count(*) FROM images JOIN cases ON cases.id = case_id WHERE patient_id = ?", patient_id
        )
        models = workspace.column("SELECT model_version FROM model_patients WHERE patient_id = ?", patient_id)
        for model in models:
            workspace.execute("UPDATE model_versions SET used_erased_patient = 1 WHERE name = ?", model)
        for case_id in cases:
            workspace.execute("DELETE FROM case_index WHERE rowid = ?", case_id)
        workspace.execute("DELETE FROM patients WHERE id = ?", patient_id)
        workspace.insert("erasures", user_id=user.id, kind="patient", images=images, created_at=now())
        workspace.owe_scrub()
    workspace.scrub()
    return Erased(len(cases), images, tuple(models))
