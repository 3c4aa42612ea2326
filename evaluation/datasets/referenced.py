"""A workspace's cases as samples, labelled by the reference standard."""

from dataclasses import dataclass

from cxmind.accounts.access import require_administrator
from cxmind.accounts.users import User
from cxmind.cases.hanging import case_context
from cxmind.cases.records import Split
from cxmind.cases.store.cases import cases_in_split, reference_boxes
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.always_accepting import always_accepting_readers
from cxmind.review.merging import merged_reviews
from cxmind.review.progress import catch_up
from cxmind.review.standard import Basis, Standard, standard_of
from cxmind.workspace.workspace import Workspace
from evaluation.datasets.samples import Labels, Sample, Truth


@dataclass(frozen=True)
class Referenced:
    """A workspace's case as a sample, with the source (`basis`) of its reference standard.

    `shares` has the share of the readers who call each finding present, where the basis is a ruling or ordinary
    reviews. Otherwise it has the reference's verdict as 0 or 1.
    """

    sample: Sample
    basis: Basis
    shares: dict[str, float]


def referenced_cases(workspace: Workspace, user: User, split: Split) -> list[Referenced]:
    require_administrator(user, "evaluate on every reader's reviews")
    vocabulary, found = load_vocabulary(workspace.folder), []
    catch_up(workspace)
    with workspace.snapshot():
        excluded_readers = always_accepting_readers(workspace)
        diagnoses = {m.reviews[0].case_id: m for m in merged_reviews(workspace, split) if m.question == Question()}
        for case in cases_in_split(workspace, split):
            if not (standard := standard_of(workspace, case)):
                continue
            basis, labels = _most_independent(standard)
            truth = Truth(labels, boxes=tuple(box for box in reference_boxes(workspace, case) if box.image == 0))
            context, view = case_context(workspace, case), case.images[0].facts.view
            sample = Sample(case.number, f"P{case.patient_id}", split, context, Question(), truth, view, case.centre)
            merged = diagnoses.get(case.id) if basis in (Basis.RULED, Basis.REVIEWED) else None
            found.append(
                Referenced(
                    sample, basis, merged.without(excluded_readers).support(vocabulary) if merged else labels.shares
                )
            )
    return found


def _most_independent(standard: Standard) -> tuple[Basis, Labels]:
    """Return the source of a case's verdicts that depends least on the model, and the labels to score against.

    If the case has imported or first-read verdicts, those from ordinary reviews, which were made with the model's
    reading in view, are left out of the labels.
    """
    bases = {known.basis for known in standard.values()}
    basis = next(one for one in (Basis.IMPORTED, Basis.READ_FIRST, Basis.RULED, Basis.REVIEWED) if one in bases)
    if basis in (Basis.IMPORTED, Basis.READ_FIRST):
        standard = {name: known for name, known in standard.items() if known.basis is not Basis.REVIEWED}
    return basis, Labels(frozenset(name for name, known in standard.items() if known.is_present), tuple(standard))
