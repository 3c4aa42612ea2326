"""Changing a case after its import: its notes, blacking out part of an image, and erasing its patient."""

from dataclasses import dataclass, replace

from cxmind.accounts.access import require_administrator, require_case, require_pixels
from cxmind.accounts.store import studies_showing
from cxmind.accounts.users import User
from cxmind.cases.records import case_number
from cxmind.cases.store.cases import (
    get_image,
    load_case,
    load_radiograph,
    mark_notes_edited,
    replace_pixels,
    update_case,
)
from cxmind.cases.store.index import reindex
from cxmind.cases.store.patients import cases_of_patient, delete_patient, log_erasure, log_in_study, models_trained_on
from cxmind.errors import NotFound
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.context import Notes
from cxmind.workspace.films import content_hash, pack
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class Erased:
    cases: int
    images: int
    marked_models: tuple[str, ...]


def set_notes(workspace: Workspace, user: User, case_id: int, notes: Notes) -> None:
    with workspace.writing():
        require_case(workspace, user, case_id)
        update_case(workspace, replace(load_case(workspace, case_id), notes=notes))
        mark_notes_edited(workspace, case_id)
        reindex(workspace, case_id)


def black_out(workspace: Workspace, user: User, image_id: int, region: Box) -> None:
    """Destroys the region, overlay included, in every stored image that has these pixels."""
    with workspace.writing():
        image = get_image(workspace, user, image_id)
        require_pixels(workspace, user, image.content)
        for study_id in studies_showing(workspace, image.content):
            log_in_study(workspace, user, study_id, f"Blacked out part of a film of case {case_number(image.case_id)}")
        film = load_radiograph(workspace, image).blacked_out(region.x1, region.y1, region.x2, region.y2)
        content = content_hash(film)
        workspace.films.write(content, pack(film))
        log_erasure(workspace, user, "black-out", replace_pixels(workspace, image.content, content))
    workspace.scrub()


def erase_patient(workspace: Workspace, user: User, patient_id: int) -> Erased:
    """Removes the patient's cases, images, readings and decisions, and marks the models that were trained on them."""
    require_administrator(user, "erase a patient")
    with workspace.writing():
        cases = cases_of_patient(workspace, patient_id)
        if not cases:
            raise NotFound(f"There is no patient P{patient_id}. They may already have been erased.")
        images = sum(len(load_case(workspace, case_id).images) for case_id in cases)
        models = models_trained_on(workspace, patient_id)
        delete_patient(workspace, patient_id)
        log_erasure(workspace, user, "patient", images)
    workspace.scrub()
    return Erased(len(cases), images, tuple(models))
