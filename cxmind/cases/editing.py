"""Changing a case after its import: its notes, facts and tags, black-outs, and erasing its patient."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from cxmind.accounts.access import require_administrator, require_case, require_coordinator, require_pixels
from cxmind.accounts.store import blind_readers, studies_showing
from cxmind.accounts.users import Role, User, tidy
from cxmind.cases.store.cases import (
    get_image,
    load_case,
    load_radiograph,
    mark_notes_edited,
    replace_pixels,
    set_facts,
    set_own_notes,
    update_case,
)
from cxmind.cases.store.films import insert_black_out
from cxmind.cases.store.index import reindex
from cxmind.cases.store.patients import cases_of_patient, delete_patient, log_erasure, log_in_study, models_trained_on
from cxmind.cases.store.tags import delete_tag, insert_tag
from cxmind.cases.table import MAX_LABEL_LENGTH
from cxmind.errors import Conflict, InvalidInput, NotFound
from cxmind.imaging.dicom.header import OLDEST
from cxmind.imaging.radiograph import View
from cxmind.reasoning.boxes import MAX_LABEL, Box
from cxmind.reasoning.context import Notes
from cxmind.words import case_number
from cxmind.workspace.films import content_hash, pack
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class Erased:
    cases: int
    images: int
    marked_models: tuple[str, ...]


def set_notes(workspace: Workspace, user: User, case_id: int, notes: Notes) -> None:
    """Save a case's clinical notes.

    While anybody reads the case in a blind batch, notes written by a reader, or by anyone who reads it in that batch,
    are saved as their private copy, and reach no other reader.
    """
    with workspace.writing():
        require_case(workspace, user, case_id)
        blind = blind_readers(workspace, case_id)
        is_own = user.id in blind or (bool(blind) and user.role is Role.READER)
        set_own_notes(workspace, user, case_id, notes if is_own else None)
        if is_own:
            return
        update_case(workspace, replace(load_case(workspace, case_id), notes=notes))
        mark_notes_edited(workspace, case_id)
        reindex(workspace, case_id)


@dataclass(frozen=True)
class CaseFacts:
    """The facts of a case that a coordinator may edit. `views` has one for each of the case's own images."""

    label: str
    centre: str
    age: Annotated[int, Field(ge=0, le=150)] | None
    sex: Literal["M", "F"] | None
    views: tuple[View, ...]
    extras: dict[str, str]

    def __post_init__(self) -> None:
        if any(len(text) > MAX_LABEL_LENGTH for text in (self.label, self.centre, *self.extras, *self.extras.values())):
            raise InvalidInput(f"A label, a centre or a column may have {MAX_LABEL_LENGTH} characters. Shorten it.")


def edit_facts(workspace: Workspace, user: User, case_id: int, facts: CaseFacts) -> None:
    require_coordinator(user, "edit a case's facts")
    with workspace.writing():
        require_case(workspace, user, case_id)
        case = load_case(workspace, case_id)
        if len(facts.views) != len(case.images):
            raise Conflict("The case's images have changed. Open it again.")
        age, extras = facts.age and min(facts.age, OLDEST), {name: text for name, text in facts.extras.items() if text}
        update_case(
            workspace,
            replace(case, label=tidy(facts.label), centre=tidy(facts.centre), age=age, sex=facts.sex, extras=extras),
        )
        for image, view in zip(case.images, facts.views, strict=True):
            set_facts(workspace, image.id, replace(image.facts, view=view))
        reindex(workspace, case_id)


def set_tag(workspace: Workspace, user: User, case_id: int, tag: str, *, is_on: bool) -> None:
    """Add a tag to a case, or remove it. A reader removes only their own tags, and a coordinator anybody's."""
    if not 0 < len(tag := tidy(tag)) <= MAX_LABEL:
        raise InvalidInput(f"A tag has 1 to {MAX_LABEL} characters.")
    with workspace.writing():
        require_case(workspace, user, case_id)
        if is_on:
            insert_tag(workspace, user, case_id, tag)
        else:
            delete_tag(workspace, case_id, tag, user if user.role is Role.READER else None)
        reindex(workspace, case_id)


def black_out(workspace: Workspace, user: User, image_id: int, *regions: Box) -> None:
    """Permanently black out the regions, overlay included, in this image and all others with the same pixels."""
    image = get_image(workspace, user, image_id)
    require_pixels(workspace, user, image.content)
    film = load_radiograph(workspace, image)
    for region in regions:
        film = film.blacked_out(region)
    content, packed = content_hash(film), pack(film)  # slow, and so done before the write lock is taken
    with workspace.writing():
        if is_current := get_image(workspace, user, image_id).content == image.content:
            require_pixels(workspace, user, image.content)
            for study_id in studies_showing(workspace, image.content):
                log_in_study(
                    workspace, user, study_id, f"Blacked out part of a film of case {case_number(image.case_id)}"
                )
            workspace.films.write(content, packed)
            for region in regions:
                insert_black_out(workspace, image.content, region)
            log_erasure(workspace, user, "black-out", replace_pixels(workspace, image.content, content))
    workspace.scrub() if is_current else black_out(workspace, user, image_id, *regions)


def erase_patient(workspace: Workspace, user: User, patient_id: int) -> Erased:
    """Permanently delete a patient's cases, images, readings and decisions.

    Models that were trained on the patient are marked as having used an erased patient.
    """
    require_administrator(user, "erase a patient")
    with workspace.writing():
        cases = cases_of_patient(workspace, patient_id)
        if not cases:
            raise NotFound(f"There is no patient P{patient_id}. They may already have been erased.")
        images = [image for case_id in cases for image in load_case(workspace, case_id).images]
        for image in images:
            workspace.films.doubt(image.content)
        models = models_trained_on(workspace, patient_id)
        delete_patient(workspace, patient_id)
        log_erasure(workspace, user, "patient", len(images))
    workspace.scrub()
    return Erased(len(cases), len(images), tuple(models))
