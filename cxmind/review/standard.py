"""The reference standard: the one rule for what is true of a case, for studies, promotion and every figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from cxmind.cases.records import Case
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import StepKind
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.store.reviews import rulings
from cxmind.review.store.summaries import diagnoses_of
from cxmind.review.votes import Opinion, majority, verdicts_on
from cxmind.workspace.workspace import Workspace


class Basis(StrEnum):
    """Where a verdict of the standard comes from, in the order of precedence."""

    RULED = "adjudicated review"
    IMPORTED = "imported reference"
    READ_FIRST = "read-first review"
    REVIEWED = "ordinary review"  # made with the model in view, so it flatters that model


@dataclass(frozen=True)
class Known:
    is_present: bool
    basis: Basis


Standard = dict[str, Known]


def standard_of(workspace: Workspace, case: Case) -> Standard:
    """Return the case's reference standard: whether each finding is present, and on what basis.

    A finding that nobody assessed, or that was ruled unsure, is left out. The caller must have checked access, and have
    brought the summaries up to date with `catch_up`.
    """
    signed = [one for one in diagnoses_of(workspace, case.id) if one.is_standing]
    vocabulary = load_vocabulary(workspace.folder)
    listed = list(vocabulary.findings)
    ruled = {
        step.subject: ruling.verdict
        for step, ruling in rulings(workspace, case.id, Question()).items()
        if step.kind is StepKind.FINDING
    }
    sources = {
        Basis.REVIEWED: _majorities([one.latest for one in signed], listed),
        Basis.READ_FIRST: _majorities([one.unaided for one in signed if one.unaided], listed),
        Basis.IMPORTED: case.reference.verdicts,
        Basis.RULED: {name: verdict is Verdict.PRESENT for name, verdict in ruled.items()},
    }
    known = {
        name: Known(is_present, basis) for basis, verdicts in sources.items() for name, is_present in verdicts.items()
    }
    for name in [name for name, one in known.items() if one.is_present]:
        # What has a consolidation has an airspace opacity, unless a better source says that it has none.
        for wider in (one for one in vocabulary.ancestors(name) if one in known and not known[one].is_present):
            if list(Basis).index(known[name].basis) <= list(Basis).index(known[wider].basis):
                known[wider] = known[name]
    return {name: one for name, one in known.items() if ruled.get(name) is not Verdict.UNSURE}


def _majorities(opinions: Sequence[Opinion], listed: Sequence[str]) -> dict[str, bool]:
    names = dict.fromkeys((*listed, *(name for opinion in opinions for name in opinion.votes))) if opinions else ()
    verdicts = {name: majority(verdicts_on(name, opinions)) for name in names}
    return {name: one is Verdict.PRESENT for name, one in verdicts.items() if one in (Verdict.PRESENT, Verdict.ABSENT)}
