"""Signed reviews as examples, by the rules of what a correction means."""

from dataclasses import dataclass, replace

from cxmind.accounts.users import User, require_administrator
from cxmind.cases.records import Split
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Vocabulary, load_vocabulary
from cxmind.reasoning.steps import DIFFERENTIAL, SUMMARY, Step, StepKind, write_candidates
from cxmind.review.acts import Action
from cxmind.review.describing import not_assessed
from cxmind.review.entries import Entry
from cxmind.review.progress import affirms_nothing_else
from cxmind.review.state import Review
from cxmind.review.store import load_review
from cxmind.workspace.workspace import Workspace
from training.examples import Example, Origin, Target, Weights

# Readers follow wrong advice, so agreeing with the model is weaker evidence than overruling it or answering unaided.
ACCEPTED_WITH_ALL = 0.5
ACCEPTED = 1.0
OWN = 3.0


@dataclass(frozen=True)
class Gathered:
    """The examples, and how many signed reviews gave none because their patient is held out or nothing was decided."""

    examples: tuple[Example, ...]
    held_out: int
    undecided: int


def gather(workspace: Workspace, user: User) -> Gathered:
    require_administrator(user, "use every reader's reviews")
    vocabulary = load_vocabulary(workspace.folder)
    with workspace.snapshot():
        rows = workspace.rows(
            "SELECT reviews.id, patient_id, split FROM reviews JOIN cases ON cases.id = case_id "
            "JOIN patients ON patients.id = patient_id WHERE status = 'signed' ORDER BY reviews.id"
        )
        usable = [row for row in rows if row["split"] == Split.TRAIN]
        examples = [as_example(load_review(workspace, row["id"]), row["patient_id"], vocabulary) for row in usable]
    taught = tuple(e for e in examples if e.absent or any(target.weights != Weights() for target in e.targets))
    return Gathered(taught, len(rows) - len(usable), len(examples) - len(taught))


def as_example(review: Review, patient_id: int, vocabulary: Vocabulary) -> Example:
    targets = {
        step: _target(review, entry, vocabulary)
        for step, entry in review.entries.items()
        if entry.spoken(review.question)
    }
    if DIFFERENTIAL in targets:
        targets[DIFFERENTIAL] = _with_every_candidate(targets[DIFFERENTIAL], list(targets.values()))
    # A final answer that rests on a verdict which nobody decided would teach that verdict.
    if SUMMARY in targets and any(step.has_verdict and not target.weights.answer for step, target in targets.items()):
        targets[SUMMARY] = replace(targets[SUMMARY], weights=Weights())
    return Example(
        f"review {review.id}",
        Origin.REVIEWED,
        f"P{patient_id}",
        review.reading.context,
        review.question,
        tuple(targets.values()),
        tuple(not_assessed(review, vocabulary)) if affirms_nothing_else(review) else (),
        (review.id,),
    )


def _target(review: Review, entry: Entry, vocabulary: Vocabulary) -> Target:
    decision, step = review.decision_on(entry), entry.step
    checkpoint = replace(entry.checkpoint, probability=None)
    if not entry.reasoning_stands:
        checkpoint = replace(checkpoint, think="", boxes=checkpoint.boxes if entry.reader_boxes else ())
    is_doubted = decision is not None and decision.action is Action.UNSURE and not step.has_verdict
    if decision is None or is_doubted or entry.struck or (step.has_verdict and checkpoint.verdict is None):
        return Target(step, checkpoint, Weights())
    agreed = ACCEPTED_WITH_ALL if decision.action is Action.ACCEPT_ALL else ACCEPTED
    is_correction = entry.model_version is None
    is_own = (is_correction and checkpoint.verdict is not Verdict.UNSURE) or _was_first_read(review, entry, vocabulary)
    weights = Weights(
        reasoning=0 if not checkpoint.think or checkpoint.flaw else OWN if entry.reader_reasoning else agreed,
        boxes=0 if not checkpoint.boxes else OWN if entry.reader_boxes else agreed,
        answer=OWN if is_own else agreed,
    )
    return Target(step, checkpoint, weights, is_correction)


def _was_first_read(review: Review, entry: Entry, vocabulary: Vocabulary) -> bool:
    """Whether the reader gave this verdict before the model's was revealed."""
    first = review.last(Action.FIRST_READ)
    if first is None or entry.step.kind is not StepKind.FINDING:
        return False
    named = {
        Step(StepKind.FINDING, vocabulary.canonical(edit.finding.name)): edit.verdict or Verdict.PRESENT
        for edit in first.act.findings
        if edit.finding
    }
    return named.get(entry.step, Verdict.ABSENT if first.act.nothing_else else None) is entry.checkpoint.verdict


def _with_every_candidate(differential: Target, targets: list[Target]) -> Target:
    """A finding that the reader added is one that the model should have proposed."""
    answer = write_candidates(target.step.subject for target in targets if target.step.kind is StepKind.FINDING)
    if answer == differential.checkpoint.answer:
        return differential
    weights = replace(differential.weights, answer=differential.weights.answer and OWN)
    return Target(DIFFERENTIAL, replace(differential.checkpoint, answer=answer), weights, bool(weights.answer))
