"""Storing one imported radiograph in the workspace, with the details from its row in a case table."""

from dataclasses import dataclass, replace
from typing import Any

from cxmind.accounts.access import may_describe, require_case, require_patient
from cxmind.accounts.store import holders, studies_showing
from cxmind.accounts.users import User
from cxmind.cases.linking import is_linked, place
from cxmind.cases.naming import remember_source
from cxmind.cases.origins import keep_link
from cxmind.cases.records import Case, Reference, StoredImage
from cxmind.cases.rereading import repair, replace_misread
from cxmind.cases.store.cases import (
    case_of_image,
    centres,
    has_edited_notes,
    image_with,
    insert_image,
    load_case,
    set_own_id,
    set_source_display,
    update_case,
)
from cxmind.cases.store.index import reindex
from cxmind.cases.store.patients import log_erasure
from cxmind.cases.store.worklist import assign
from cxmind.cases.table import CaseRow
from cxmind.imaging.radiograph import Identity, Radiograph
from cxmind.reasoning.context import Notes
from cxmind.serial import to_json
from cxmind.workspace.films import content_hash, pack
from cxmind.workspace.workspace import Workspace

_REFERENCE = ("findings", "report", "uncertain")
_CORRECTING = "An administrator can correct that on the Cases page."


@dataclass(frozen=True)
class Stored:
    """The result of storing one imported image.

    For a case that already existed, `updated` names the columns that the table row changed, and `kept` the columns that
    the row was not allowed to change.
    """

    case_id: int
    patient_id: int
    is_new: bool
    warnings: tuple[str, ...]
    updated: tuple[str, ...]
    kept: tuple[str, ...]
    image_id: int
    is_repaired: bool


def file_image(
    workspace: Workspace,
    user: User,
    film: Radiograph,
    identity: Identity,
    row: CaseRow,
    file_name: str = "",
    *,
    overwrite: bool = False,
) -> Stored:
    """Store an imported image, apply its table row to its case, and put the case on the user's worklist.

    An image that is already stored is not added again, but a damaged or misread copy is replaced. The row replaces a
    reference, or notes that a person has edited, only with `overwrite`.
    """
    fingerprint = _fingerprint(workspace, content := content_hash(film), film, identity)
    # Packing and checking are slow, so they are done before the write lock is taken.
    packed = None if case_of_image(workspace, fingerprint) else pack(film)
    is_repaired = not packed and bool(workspace.films.fault(image_with(workspace, fingerprint).content))
    warnings = list(film.facts.warnings)
    with workspace.writing():
        case_id = case_of_image(workspace, fingerprint)
        is_new = case_id is None
        if case_id is None:
            case_id, linking = place(workspace, identity, film.facts, replace(row, centre=_spelling(workspace, row)))
            warnings += linking
            if not (was_there := bool(holders(workspace, case_id))):
                assign(workspace, user, case_id)
            require_patient(workspace, user, case_id)
            if (
                was_there
                and _may_replace(workspace, user, case_id)
                and replace_misread(workspace, case_id, fingerprint, film)
            ):
                log_erasure(workspace, user, "reread", 1)
                warnings.append("An earlier release had misread this film. The stored copy has been replaced.")
            else:
                workspace.films.write(content, packed or pack(film))
                facts = replace(film.facts, view=row.view or film.facts.view)
                insert_image(workspace, case_id, fingerprint, content, replace(film, facts=facts))
        else:
            was_there = True
            require_case(workspace, user, case_id)
            if is_repaired:
                warnings.append(repair(workspace, image_with(workspace, fingerprint), film, overwrite=overwrite))
                log_erasure(workspace, user, "reread", 1)
        assign(workspace, user, case_id)
        case = load_case(workspace, case_id)
        if row.split and row.split is not case.split:
            warnings.append(f"Row {row.number}, column “split”: the patient is already in {case.split}. {_CORRECTING}")
        if not is_new and row.patient and not is_linked(workspace, case.patient_id, identity, row):
            warnings.append(f"It was imported before under another patient, and stays there. {_CORRECTING}")
        updated, kept = _describe(workspace, user, case, row, overwrite)
        image_id = (image := image_with(workspace, fingerprint)).id
        if row.own_id not in ("", image.own_id):
            if may_describe(workspace, user, case_id) and (overwrite or not image.own_id):
                set_own_id(workspace, image_id, row.own_id)
                updated += ("id",)
            else:
                kept += ("id",)
        reindex(workspace, case_id)
        set_source_display(workspace, image_id, film.source_display)
        keep_link(workspace, image_id, identity.origin)
        remember_source(workspace, image_id, file_name, identity.origin)
    updated = updated if was_there else ()
    return Stored(case_id, case.patient_id, is_new, tuple(warnings), updated, kept, image_id, is_repaired)


def find_image(workspace: Workspace, user: User, film: Radiograph, identity: Identity) -> StoredImage | None:
    """The stored image that was imported from this film, if there is one."""
    fingerprint = _fingerprint(workspace, content_hash(film), film, identity)
    if (case_id := case_of_image(workspace, fingerprint)) is None:
        return None
    require_case(workspace, user, case_id)
    return image_with(workspace, fingerprint)


def _fingerprint(workspace: Workspace, content: str, film: Radiograph, identity: Identity) -> str:
    who = identity.issuer, identity.patient_id, identity.study
    return workspace.keyed_hash("image", content, to_json(film.display), *who, film.facts.view)


def _may_replace(workspace: Workspace, user: User, case_id: int) -> bool:
    """Return whether the user may replace films of the case that an earlier version of the app decoded wrongly.

    A launched study's films stay as they were rated.
    """
    is_frozen = any(studies_showing(workspace, image.content) for image in load_case(workspace, case_id).images)
    return may_describe(workspace, user, case_id) and not is_frozen


def _describe(
    workspace: Workspace, user: User, case: Case, row: CaseRow, overwrite: bool
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Apply a table row to the case, and return the names of the columns updated and of those kept unchanged.

    An empty cell changes nothing.
    """
    old, new = _facts(case), _facts(replace(row, centre=case.centre or _spelling(workspace, row)))
    differing = [name for name, value in new.items() if value not in (None, "", old[name])]
    differing = [name for name in differing if name != "uncertain" or row.reference.findings is not None]
    guarded = [name for name in _REFERENCE if old[name] not in (None, "")]
    guarded = [name for name in guarded if name != "uncertain" or case.reference.findings is not None]
    guarded += vars(case.notes) if has_edited_notes(workspace, case.id) else ()
    if not may_describe(workspace, user, case.id):
        return (), tuple(differing)
    kept = tuple(name for name in differing if name in guarded and not overwrite)
    updated = tuple(name for name in differing if name not in kept)
    facts = old | {name: new[name] for name in updated}
    notes = Notes(**{name: facts.pop(name) for name in vars(case.notes)})
    reference = Reference(**{name: facts.pop(name) for name in _REFERENCE}, assessed=case.reference.assessed)
    if row.reference.findings is not None and not {"findings", "uncertain"} & set(kept):
        earlier = () if "findings" in updated else reference.assessed  # a table that agrees adds to what is known
        reference = replace(reference, assessed=tuple(sorted({*earlier, *row.reference.assessed})))
    update_case(
        workspace,
        replace(case, notes=notes, reference=reference, extras=case.extras | dict(row.extras), **facts),
        row.order,
    )
    return updated, kept


def _facts(one: Case | CaseRow) -> dict[str, Any]:
    """Return the facts of a case or a table row, keyed by their columns in a case table."""
    own = {"centre": one.centre, "label": one.label, "age": one.age, "sex": one.sex}
    return own | vars(one.notes) | {name: getattr(one.reference, name) for name in _REFERENCE}


def _spelling(workspace: Workspace, row: CaseRow) -> str:
    """Return the row's centre, spelt as a known centre if the two differ only in their capitals."""
    return next((name for name in centres(workspace) if name.casefold() == row.centre.casefold()), row.centre)
