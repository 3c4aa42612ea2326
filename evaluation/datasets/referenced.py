"""A workspace's cases as samples, each with the most independent reference that it has."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from cxmind.accounts.access import require_administrator
from cxmind.accounts.users import User
from cxmind.cases.hanging import case_context
from cxmind.cases.records import Case, Split
from cxmind.cases.store.cases import cases_in_split, reference_boxes
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Vocabulary, load_vocabulary
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind
from cxmind.review.acts import Action
from cxmind.review.heedless import heedless_readers
from cxmind.review.merging import Merged, merged_reviews
from cxmind.review.state import Review
from cxmind.workspace.workspace import Workspace
from evaluation.datasets.samples import Labels, Sample, Truth


class Basis(StrEnum):
    """Where a reference comes from, the most independent of the model first."""

    IMPORTED = "imported reference"
    FIRST_READ = "read-first review"
    ADJUDICATED = "adjudicated review"
    ACCEPTED = "ordinary review"


@dataclass(frozen=True)
class Referenced:
    """`shares` has the share of the readers who call each finding present, or else the reference as 0 or 1."""

    sample: Sample
    basis: Basis
    shares: dict[str, float]


def referenced_cases(workspace: Workspace, user: User, split: Split) -> list[Referenced]:
    require_administrator(user, "evaluate on every reader's reviews")
    vocabulary = load_vocabulary(workspace.folder)
    with workspace.snapshot():
        cases = cases_in_split(workspace, split)
        unheeded = heedless_readers(workspace)
        diagnoses = {m.reviews[0].case_id: m for m in merged_reviews(workspace, split) if m.question == Question()}
        # A table says nothing of a finding that it never names.
        tabled = tuple(sorted({name for case in cases for name in case.reference.findings or ()}))
        found = []
        for case in cases:
            merged = diagnoses.get(case.id)
            if reference := _reference(case, merged, tabled or tuple(vocabulary.findings), vocabulary):
                context, view = case_context(workspace, case), case.images[0].facts.view
                labels = _with_rulings(reference[0], merged.adjudicated if merged else {})
                truth = Truth(labels, boxes=reference_boxes(workspace, case.id))
                sample = Sample(
                    case.number, f"P{case.patient_id}", split, context, Question(), truth, view, case.centre
                )
                is_reviewed = reference[1] in (Basis.ADJUDICATED, Basis.ACCEPTED)
                shares = merged.without(unheeded).support(vocabulary) if merged and is_reviewed else labels.shares
                found.append(Referenced(sample, reference[1], shares))
    return found


def _with_rulings(labels: Labels, rulings: dict[Step, Verdict]) -> Labels:
    """What has been settled here comes before any other reference."""
    ruled = {step.subject: verdict for step, verdict in rulings.items() if step.kind is StepKind.FINDING}
    present = {name for name in labels.present if name not in ruled} | {n for n in ruled if ruled[n] is Verdict.PRESENT}
    assessed = (name for name in dict.fromkeys((*labels.assessed, *ruled)) if ruled.get(name) is not Verdict.UNSURE)
    return Labels(frozenset(present), tuple(assessed))


def _reference(
    case: Case, merged: Merged | None, tabled: tuple[str, ...], vocabulary: Vocabulary
) -> tuple[Labels, Basis] | None:
    if case.reference.findings is not None:
        assessed = tuple(name for name in tabled if name not in case.reference.uncertain)
        return Labels(frozenset(case.reference.findings), assessed), Basis.IMPORTED
    if merged is None:
        return None
    if unaided := _first_reads(merged.reviews, vocabulary):
        return unaided, Basis.FIRST_READ
    verdicts = dict.fromkeys(merged.absent(vocabulary), Verdict.ABSENT)
    verdicts |= {step.subject: verdict for step, verdict in merged.verdicts.items() if step.kind is StepKind.FINDING}
    assessed = tuple(name for name, verdict in verdicts.items() if verdict is not Verdict.UNSURE)
    labels = Labels(frozenset(name for name in assessed if verdicts[name] is Verdict.PRESENT), assessed)
    return (labels, Basis.ADJUDICATED if merged.adjudicated else Basis.ACCEPTED) if assessed else None


def _first_reads(reviews: Sequence[Review], vocabulary: Vocabulary) -> Labels | None:
    """The majority of the reads made before the model's was revealed. A first read lists all that its reader saw."""
    acts = [done.act for review in reviews if (done := review.last(Action.FIRST_READ))]
    reads = [
        {
            vocabulary.understood(edit.finding).name
            for edit in act.findings
            if edit.finding and edit.verdict != Verdict.ABSENT
        }
        for act in acts
        if act.findings or act.nothing_else
    ]
    votes = Counter(name for read in reads for name in read)
    assessed = tuple(name for name in vocabulary.findings if 2 * votes[name] != len(reads))
    return Labels(frozenset(name for name in assessed if 2 * votes[name] > len(reads)), assessed) if reads else None
