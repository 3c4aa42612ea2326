"""The reference standard that an aided read is judged against."""

from cxmind.cases.store.cases import load_case
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import load_vocabulary
from cxmind.reasoning.questions import Question
from cxmind.review.merging import merged_by_question
from cxmind.review.store.reviews import reviews_of_case
from cxmind.studies.design import Design
from cxmind.studies.rubrics import Kind
from cxmind.workspace.workspace import Workspace


def standard_of(workspace: Workspace, design: Design, case_id: int) -> tuple[str, ...] | None:
    """The findings that are present; None if any that the study asks about is not settled.

    A ruling comes first, then the imported reference, and then the signed reviews' majority.
    """
    case, vocabulary = load_case(workspace, case_id), load_vocabulary(workspace.folder)
    if design.rubric.kind is not Kind.AIDED:
        return case.reference.findings
    asked = [name for criterion in design.rubric.criteria if (name := vocabulary.listed(criterion.name))]
    every = merged_by_question(workspace, case.patient_id, reviews_of_case(workspace, case_id))
    merged, known = next((one for one in every if one.question == Question()), None), dict[str, Verdict]()
    if case.reference.findings is not None:
        known = dict.fromkeys(asked, Verdict.ABSENT) | dict.fromkeys(case.reference.uncertain, Verdict.UNSURE)
        known |= dict.fromkeys(case.reference.findings, Verdict.PRESENT)
    elif merged:
        known = dict.fromkeys(merged.absent(vocabulary), Verdict.ABSENT) | {
            s.subject: v for s, v in merged.verdicts.items()
        }
    known |= {step.subject: verdict for step, verdict in merged.adjudicated.items()} if merged else {}
    if any(known.get(name, Verdict.UNSURE) is Verdict.UNSURE for name in asked):
        return None
    return tuple(name for name, verdict in known.items() if verdict is Verdict.PRESENT)
