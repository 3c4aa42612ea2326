"""Putting one radiograph into the workspace, with what its table row says."""

from dataclasses import dataclass, replace

from cxmind.accounts.users import User
from cxmind.cases.index import reindex
from cxmind.cases.linking import place
from cxmind.cases.records import Reference, load_case
from cxmind.cases.table import CaseRow
from cxmind.cases.worklist import assign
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


def store(workspace: Workspace, user: User, film: Radiograph, identity: Identity, row: CaseRow) -> Stored:
    """Adds the image and puts its case on the user's worklist. An image that is already there only gains the row."""
    content, display = content_hash(film), to_json(film.display)
    fingerprint = workspace.keyed_hash(
        "image", content, display, identity.issuer, identity.patient_id, identity.study, film.facts.view
    )
    find = "SELECT case_id FROM images WHERE fingerprint = ?"
    packed = None if workspace.value(find, fingerprint) else pack(film)  # slow, so before the write lock is taken
    warnings = list(film.facts.warnings)
    with workspace.writing():
        case_id = workspace.value(find, fingerprint)
        if is_new := case_id is None:
            case_id, linking = place(workspace, identity, film.facts, row)
            warnings += linking
            workspace.films.write(content, packed or pack(film))
            height, width = film.pixels.shape
            workspace.insert(
                "images",
                case_id=case_id,
                fingerprint=fingerprint,
                content=content,
                width=width,
                height=height,
                facts=to_json(replace(film.facts, view=row.view or film.facts.view)),
                display=display,
            )
        case = load_case(workspace, case_id)
        if row.split and row.split is not case.split:
            warnings.append(f"Row {row.number}, column “split”: the patient is already in {case.split}, for good.")
        if not is_new and (row.patient or row.study):
            warnings.append("It was imported before, so it stays with the patient and the case that it has.")
        notes = Notes(**{name: text or getattr(case.notes, name) for name, text in vars(row.notes).items()})
        findings = case.reference.findings if row.reference.findings is None else row.reference.findings
        workspace.execute(
            "UPDATE cases SET centre = ?, label = ?, notes = ?, reference = ?, "
            "age = coalesce(?, age), sex = coalesce(?, sex), sequence = coalesce(?, sequence) WHERE id = ?",
            case.centre or row.centre,
            row.label or case.label,
            to_json(notes),
            to_json(Reference(findings, row.reference.report or case.reference.report)),
            row.age,
            row.sex,
            row.order,
            case_id,
        )
        assign(workspace, user, case_id)
        reindex(workspace, case_id)
    return Stored(case_id, case.patient_id, is_new, tuple(warnings))
