"""Putting one radiograph into the workspace, with what its table row says."""

from dataclasses import dataclass, replace

from cxmind.accounts.users import User
from cxmind.cases.linking import place
from cxmind.cases.records import Reference
from cxmind.cases.store.cases import case_of_image, insert_image, load_case, update_case
from cxmind.cases.store.index import reindex
from cxmind.cases.store.worklist import assign
from cxmind.cases.table import CaseRow
from cxmind.imaging.radiograph import Identity, Radiograph
from cxmind.reasoning.context import Notes
from cxmind.serial import to_json
from cxmind.workspace.films import content_hash, pack
from cxmind.workspace.workspace import Workspace


@dataclass(frozen=True)
class Stored:
    case_id: int
    patient_id: int
    is_new: bool
    warnings: tuple[str, ...]


def file_image(workspace: Workspace, user: User, film: Radiograph, identity: Identity, row: CaseRow) -> Stored:
    """Adds the image and puts its case on the user's worklist. An image that is already there only gains the row."""
    content, display = content_hash(film), to_json(film.display)
    fingerprint = workspace.keyed_hash(
        "image", content, display, identity.issuer, identity.patient_id, identity.study, film.facts.view
    )
    # Packing is slow, so it is done before the write lock is taken.
    packed = None if case_of_image(workspace, fingerprint) else pack(film)
    warnings = list(film.facts.warnings)
    with workspace.writing():
        case_id = case_of_image(workspace, fingerprint)
        is_new = case_id is None
        if case_id is None:
            case_id, linking = place(workspace, identity, film.facts, row)
            warnings += linking
            workspace.films.write(content, packed or pack(film))
            facts = replace(film.facts, view=row.view or film.facts.view)
            insert_image(workspace, case_id, fingerprint, content, replace(film, facts=facts))
        case = load_case(workspace, case_id)
        if row.split and row.split is not case.split:
            warnings.append(f"Row {row.number}, column “split”: the patient is already in {case.split}, for good.")
        if not is_new and (row.patient or row.study):
            warnings.append("It was imported before, so it stays with the patient and the case that it has.")
        notes = Notes(**{name: text or getattr(case.notes, name) for name, text in vars(row.notes).items()})
        findings = case.reference.findings if row.reference.findings is None else row.reference.findings
        changed = replace(
            case,
            centre=case.centre or row.centre,
            label=row.label or case.label,
            notes=notes,
            reference=Reference(findings, row.reference.report or case.reference.report),
            age=case.age if row.age is None else row.age,
            sex=row.sex or case.sex,
        )
        update_case(workspace, changed, row.order)
        assign(workspace, user, case_id)
        reindex(workspace, case_id)
    return Stored(case_id, case.patient_id, is_new, tuple(warnings))
