"""Correcting what an import got wrong about a patient: their split, or which cases are theirs."""

from dataclasses import replace

from cxmind.accounts.access import require_administrator
from cxmind.accounts.users import User
from cxmind.cases.hanging import case_context
from cxmind.cases.records import Patient, Split
from cxmind.cases.store import patients as store
from cxmind.cases.store.cases import get_case, load_case
from cxmind.cases.store.index import reindex
from cxmind.errors import Conflict, NeedsConfirmation, NotFound
from cxmind.workspace.workspace import Workspace


def get_patient(workspace: Workspace, user: User, patient_id: int) -> Patient:
    require_administrator(user, "see or correct a patient's record")
    with workspace.snapshot():
        cases = store.cases_of_patient(workspace, patient_id)
        if not cases:
            raise NotFound(f"There is no patient P{patient_id}. The Cases page has their numbers.")
        return Patient(
            patient_id,
            load_case(workspace, cases[0]).split,
            tuple(cases),
            tuple(store.models_trained_on(workspace, patient_id)),
            tuple(store.studies_of_patient(workspace, patient_id).values()),
            tuple(store.corrections_of(workspace, patient_id)),
        )


def set_split(workspace: Workspace, user: User, patient_id: int, split: Split, *, confirmed: bool = False) -> None:
    with workspace.writing():
        patient = get_patient(workspace, user, patient_id)
        if split is patient.split:
            return
        _record(workspace, user, [patient], f"P{patient_id} moved from {patient.split} to {split}.", confirmed)
        store.update_split(workspace, patient_id, split)
        for case_id in patient.cases:
            reindex(workspace, case_id)


def move_case(workspace: Workspace, user: User, case_id: int, to: int | None, *, confirmed: bool = False) -> int:
    """Move a case to the patient `to`, or with None to a new patient, and return that patient's id.

    The case takes that patient's split. Priors that now belong to another patient are removed from readings and
    studies, and a patient who is left with no case is merged into `to`.
    """
    with workspace.writing():
        case = get_case(workspace, user, case_id)
        old = get_patient(workspace, user, case.patient_id)
        if to == old.id or (to is None and len(old.cases) == 1):
            return old.id
        if to is None:
            to = store.insert_patient(workspace, None, None, old.split)
            new = Patient(to, old.split, (), (), (), ())
        else:
            new = get_patient(workspace, user, to)
        description = f"Case {case.number} moved from P{old.id} ({old.split}) to P{to} ({new.split})."
        _record(workspace, user, [old, new], description, confirmed)
        store.transfer_case(workspace, case_id, old.id, to)
        for each in old.cases:
            _take_down_strangers(workspace, each)
        if len(old.cases) == 1:
            store.merge_into(workspace, old.id, to)
        reindex(workspace, case_id)
        return to


def _record(workspace: Workspace, user: User, patients: list[Patient], description: str, confirmed: bool) -> None:
    """Log a correction with each patient, and in each launched study that has one of their cases.

    Unless `confirmed`, raise `NeedsConfirmation` if a model was trained on any of the patients or such a study exists.
    """
    uses = [
        *(f"The model version {name} was trained on P{one.id}." for one in patients for name in one.models),
        *(f"The study “{title}” has a case of P{one.id}." for one in patients for title in one.studies),
    ]
    if uses and not confirmed:
        raise NeedsConfirmation(f"{' '.join(uses)} Their results may no longer hold, and the change is recorded.")
    for patient in patients:
        store.log_correction(workspace, user, patient.id, " ".join((description, *uses)))
    for study_id in {study for one in patients for study in store.studies_of_patient(workspace, one.id)}:
        store.log_in_study(workspace, user, study_id, f"Corrected a patient: {description}")


def _take_down_strangers(workspace: Workspace, case_id: int) -> None:
    """Remove from the case's readings and studies any prior that now belongs to another patient."""
    case = load_case(workspace, case_id)
    own = {image.image_id for image in case_context(workspace, case).images}
    for context in store.hangings(workspace, case_id):
        kept = tuple(image for image in context.images if image.image_id in own)
        boxed = store.last_boxed_image(workspace, case_id) + 1  # boxes name their image by its place
        if kept[:boxed] != context.images[:boxed]:
            raise Conflict(
                f"A review of case {case.number} has a box on a prior that would no longer hang with it. "
                "Erase the patient, and import their films again."
            )
        if kept != context.images:
            store.rehang(workspace, case_id, context, replace(context, images=kept))
