"""An arm's outputs from a table: another system's traces, or anybody's reports."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from cxmind.accounts.users import User
from cxmind.cases.store.cases import load_case
from cxmind.errors import InvalidInput
from cxmind.reasoning.boxes import PERCENT
from cxmind.reasoning.parser import parse_trace
from cxmind.studies import store
from cxmind.studies.blinding import Output
from cxmind.studies.design import MAX_TEXT, Arm, ArmSource
from cxmind.studies.records import StudyState
from cxmind.studies.store import cases_of, get_study
from cxmind.tables import read_table
from cxmind.words import case_number
from cxmind.workspace.workspace import Workspace

_COLUMNS = ("case", "output")


def import_outputs(
    workspace: Workspace, user: User, study_id: int, arm_name: str, table: bytes
) -> tuple[int, list[int]]:
    """How many were stored, and the rows whose case is not in the study. A bad row refuses them all.

    The column "case" has a case's label or number, and "output" its text.
    """
    rows = list(read_table(table, _COLUMNS).cells(*_COLUMNS))
    with workspace.writing():
        arm = _imported_arm(workspace, user, study_id, arm_name)
        cases = {one.case_id: one for one in cases_of(workspace, study_id)}
        known: dict[str, set[int]] = defaultdict(set)
        for case_id in cases:
            for name in filter(None, (load_case(workspace, case_id).label, case_number(case_id), str(case_id))):
                known[name.casefold()].add(case_id)
        texts: dict[int, str] = {}
        for number, (name, text) in rows:
            if len(found := known.get(name.casefold(), set())) > 1:
                raise InvalidInput(
                    f"Row {number}: “{name}” fits the cases {', '.join(map(case_number, sorted(found)))}."
                )
            for case_id in found:
                if not 0 < len(text) <= MAX_TEXT or texts.setdefault(case_id, text) != text:
                    raise InvalidInput(f"Row {number}: a case needs one output, of 1 to {MAX_TEXT:,} characters.")
                store.put_output(workspace, study_id, case_id, arm, _read(text, len(cases[case_id].context.images)))
        if not texts:
            raise InvalidInput(
                "No row's “case” is the label or the number of a case in this study. Add the cases first."
            )
    return len(texts), [number for number, (name, _) in rows if name.casefold() not in known]


def store_outputs(workspace: Workspace, user: User, study_id: int, arm_name: str, outputs: Mapping[int, Output]) -> int:
    """Those of the study's cases, whose number it gives."""
    with workspace.writing():
        arm = _imported_arm(workspace, user, study_id, arm_name)
        if not (own := outputs.keys() & store.case_ids(workspace, study_id)):
            raise InvalidInput("None of these cases is in the study. Add the cases first.")
        for case_id in own:
            store.put_output(workspace, study_id, case_id, arm, outputs[case_id])
    return len(own)


def _imported_arm(workspace: Workspace, user: User, study_id: int, name: str) -> Arm:
    arm = get_study(workspace, user, study_id, StudyState.DRAFT).design.arm(name)
    if arm.source is not ArmSource.IMPORTED:
        raise InvalidInput(f"The outputs of “{arm.name}” do not come from a table.")
    return arm


def _read(text: str, images: int) -> Output:
    if "<think>" not in text or not (checkpoints := parse_trace(text, [PERCENT] * images)):
        return Output(text)
    return Output(checkpoints[-1].answer, tuple(replace(checkpoint, flaw=None) for checkpoint in checkpoints))
