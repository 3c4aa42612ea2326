"""The ground truth that a study stores for a case: the findings that the reference standard calls present."""

from cxmind.cases.store.cases import load_case
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.progress import summarise_if_stale
from cxmind.review.standard import standard_of
from cxmind.studies.design import Design
from cxmind.studies.rubrics import Kind
from cxmind.workspace.workspace import Workspace


def truth_of(workspace: Workspace, design: Design, case_id: int) -> tuple[str, ...] | None:
    """Return the findings that are present in a case by the reference standard.

    Return None if the standard is empty, or has no verdict on a finding that an aided study asks about.
    """
    summarise_if_stale(workspace, case_id)
    standard, vocabulary = standard_of(workspace, load_case(workspace, case_id)), load_vocabulary(workspace.folder)
    criteria = design.rubric.criteria if design.rubric.kind is Kind.AIDED else ()
    asked = {name for criterion in criteria if (name := vocabulary.listed(criterion.name))}
    if not standard or asked - standard.keys():
        return None
    return tuple(name for name, known in standard.items() if known.is_present)
