"""Which patient and which case an image belongs to. Only keyed hashes of what identifies them are stored."""

import re
from dataclasses import replace

from cxmind.cases.records import Split
from cxmind.cases.store.cases import case_of_study, insert_case
from cxmind.cases.store.patients import has_other_birth, insert_patient, learn_birth, patient_linked, patients_so_far
from cxmind.cases.table import CaseRow
from cxmind.imaging.radiograph import Facts, Identity
from cxmind.workspace.workspace import Workspace

_PLACEHOLDER = re.compile(
    r"(?:anon(?:ym[a-z]*)?|unknown|unk|none|null|nil|nan|na|noid|no|notavailable|missing|removed|redacted|deleted|empty"
    r"|deidentified|default|dummy|test|temp|tmp|demo|sample|emergency|patient|pat|pid|id|johndoe|janedoe)*"
    r"(?:0*|(\D)\1{2,}|(\d)\2{3,}|0?1234(?:5(?:6(?:7(?:8(?:90?)?)?)?)?)?)"
)
_SHIFT_SECONDS = 2**40

# Of every ten new patients, the ninth and the tenth are held out.
_HELD_OUT = {9: Split.VAL, 0: Split.TEST}


def is_placeholder(patient_id: str) -> bool:
    """Return whether a patient ID is a placeholder, which anonymisers and hurried staff give to many people.

    >>> [is_placeholder(text) for text in ("", "Anonymous", "N/A", "0000000", "123456", "ANON-0042", "7")]
    [True, True, True, True, True, False, False]
    """
    return _PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", patient_id.casefold())[:64]) is not None


def place(workspace: Workspace, identity: Identity, facts: Facts, row: CaseRow) -> tuple[int, list[str]]:
    """Find or create the case and patient of an imported image, and return the case's id and any warnings."""
    warnings = []
    identity, source = _identified(identity, row)
    link = birth = None
    # Whoever numbers the patients in a table comes to 0, 1111 and 1234 too.
    if re.fullmatch(r"0|[1-9]\d{0,4}", row.patient) or not is_placeholder(identity.patient_id):
        link = workspace.keyed_hash("patient", *source)
        birth = workspace.keyed_hash("birth", *source, identity.birth_date) if identity.birth_date else None
        if has_other_birth(workspace, link, birth):
            warnings.append("Another patient has this ID but a different birth date, so the two are kept apart.")
            link = birth
    elif identity.patient_id:
        warnings.append("The patient ID is a placeholder, so this study is not linked to any other.")

    # Anonymisers also reuse study UIDs, so without a link everything else that is known has to match as well.
    owner = (link,) if link else (*source, identity.name, identity.birth_date, str(identity.seconds))
    study = workspace.keyed_hash("study", *owner, row.study or identity.study) if row.study or identity.study else None
    if case_id := case_of_study(workspace, study):
        return case_id, warnings

    # The shift comes from the ID, which is not stored, so the workspace alone cannot undo it.
    shift = int(workspace.keyed_hash("shift", *source), 16) % _SHIFT_SECONDS
    made = identity.seconds if row.seconds is None else row.seconds
    seconds = made + shift if link and made is not None else None
    patient_id = _patient(workspace, link, birth, row.split)
    return insert_case(workspace, patient_id, study, seconds, row.centre, facts), warnings


def is_linked(workspace: Workspace, patient_id: int, identity: Identity, row: CaseRow) -> bool:
    """Return whether the patient ID in the table row, or else in the file, belongs to this stored patient."""
    return patient_linked(workspace, workspace.keyed_hash("patient", *_identified(identity, row)[1])) == patient_id


def _identified(identity: Identity, row: CaseRow) -> tuple[Identity, tuple[str, str, str]]:
    """Return the identity, with any patient ID from the row replacing the file's, and (centre, issuer, ID)."""
    if row.patient:
        identity = replace(identity, institution="", issuer="", patient_id=row.patient, birth_date="")
    return identity, (row.centre.casefold() or identity.institution, identity.issuer, identity.patient_id)


def _patient(workspace: Workspace, link: str | None, birth: str | None, split: Split | None) -> int:
    if known := patient_linked(workspace, link):
        learn_birth(workspace, known, birth)
        return known
    usual = _HELD_OUT.get((patients_so_far(workspace) + 1) % 10, Split.TRAIN)
    return insert_patient(workspace, link, birth, split or usual)
