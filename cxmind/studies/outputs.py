"""Importing an arm's outputs from a table, which holds another system's traces or anybody's reports."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cxmind.accounts.users import User
from cxmind.cases.store.cases import load_case
from cxmind.errors import InvalidInput
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.outputs.cleaning import parts_of, plain, without_echo
from cxmind.reasoning.outputs.forms import BoxFrame, Form, Layout
from cxmind.reasoning.outputs.reading import read_output
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.steps import SUMMARY
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.describing import answer_in_words
from cxmind.studies import store
from cxmind.studies.blinding import Output
from cxmind.studies.design import MAX_TEXT, Arm, ArmSource
from cxmind.studies.records import StudyState
from cxmind.studies.store import get_study
from cxmind.tables import read_table
from cxmind.words import case_number
from cxmind.workspace.workspace import Workspace

_COLUMNS = ("case", "output")


def import_outputs(
    workspace: Workspace, user: User, study_id: int, arm_name: str, table: bytes, frame: BoxFrame | None = None
) -> tuple[int, list[int]]:
    """Import an arm's outputs from a table, and return how many were stored and which rows were skipped.

    A row is skipped, and its number returned, if its case is not in the study. The column "case" has a case's label, ID
    or number, and "output" has the text. One invalid row fails the whole import.
    """
    rows = list(read_table(table, _COLUMNS).cells(*_COLUMNS))
    with workspace.writing():
        arm = _imported_arm(workspace, user, study_id, arm_name)
        question = get_study(workspace, user, study_id).design.question
        known: dict[str, set[int]] = defaultdict(set)
        for case_id in store.case_ids(workspace, study_id):
            case = load_case(workspace, case_id)
            for name in filter(None, (case.label, case.own_id, case_number(case_id), str(case_id))):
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
                try:
                    store.put_output(
                        workspace, study_id, case_id, arm, _read(workspace, text, question, case_id, frame)
                    )
                except InvalidInput as error:
                    raise InvalidInput(f"Row {number}: {error}") from None
        if not texts:
            raise InvalidInput(
                "No row's “case” is the label or the number of a case in this study. Add the cases first."
            )
    return len(texts), [number for number, (name, _) in rows if name.casefold() not in known]


def store_outputs(workspace: Workspace, user: User, study_id: int, arm_name: str, outputs: Mapping[int, Output]) -> int:
    """Store an imported arm's outputs for those cases that are in the study, and return how many were stored."""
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


def final_words(checkpoints: Sequence[Checkpoint], question: Question) -> str:
    if question.kind is QuestionKind.REPORT:
        return "FINDINGS: {} IMPRESSION: {}".format(*(checkpoint.answer for checkpoint in checkpoints[-2:]))
    return answer_in_words(SUMMARY, question, checkpoints[-1]) if question.options else checkpoints[-1].answer


def _read(workspace: Workspace, text: str, question: Question, case_id: int, frame: BoxFrame | None) -> Output:
    """Parse an imported text into an output.

    A text that has neither a model's layout nor boxes is a report, and is kept whole.
    """
    image = load_case(workspace, case_id).images[0]
    is_ours = parts_of(text)[0] is Layout.INTERLEAVED  # this app writes its traces in percent
    form = Form(frame=frame or (BoxFrame.PERCENT if is_ours else None))
    parsed = read_output(text, question, load_vocabulary(workspace.folder), (image.width, image.height), form)
    if parsed.form.layout is Layout.PROSE and parsed.form.markup is None:
        return Output(plain(without_echo(text, "")).strip())
    leads = {step: "" if is_ours else step.lead(question) for step, _ in parsed.steps}  # as a live model's steps open
    checkpoints = tuple(replace(one, think=f"{leads[step]} {one.think}".strip()) for step, one in parsed.steps)
    return Output(final_words(checkpoints, question), checkpoints)
