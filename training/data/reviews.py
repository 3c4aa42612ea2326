"""Signed reviews as examples, by the rules of what a correction means."""

from collections import defaultdict
from dataclasses import dataclass, replace

from cxmind.accounts.access import require_administrator
from cxmind.accounts.users import User
from cxmind.cases.records import Split
from cxmind.reasoning.checkpoints import Checkpoint, Flaw, Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.findings import Vocabulary, load_vocabulary
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.steps import Step, StepKind, plan
from cxmind.review.acts import Action
from cxmind.review.entries import Entry
from cxmind.review.merging import Merged, merged_reviews
from cxmind.review.state import Review
from cxmind.review.store import signed_since
from cxmind.studies.store import studied_patients
from cxmind.workspace.workspace import Workspace
from training.data.examples import Example, Origin, Target, Weights, made_consistent
from training.recipes import Disagreement

# Readers follow wrong advice, so agreeing with the model is weaker evidence than overruling it or answering unaided.
ACCEPTED_WITH_ALL = 0.5
ACCEPTED = 1.0
OWN = 3.0


@dataclass(frozen=True)
class Gathered:
    """The examples, and how many signed reviews gave none because their patient is held out (in a split
    or in a study) or nothing was decided."""

    examples: tuple[Example, ...]
    held_out: int
    undecided: int


def gather(workspace: Workspace, user: User, disagreement: Disagreement = Disagreement.ADJUDICATE) -> Gathered:
    require_administrator(user, "use every reader's reviews")
    vocabulary = load_vocabulary(workspace.folder)
    with workspace.snapshot():
        studied = studied_patients(workspace)
        usable = [merged for merged in merged_reviews(workspace, Split.TRAIN) if merged.patient_id not in studied]
        signed = len(signed_since(workspace))
    examples = [as_example(merged, vocabulary, disagreement) for merged in usable]
    taught = tuple(e for e in examples if e.absent or any(target.weights != Weights() for target in e.targets))
    return Gathered(taught, signed - sum(len(merged.reviews) for merged in usable), len(examples) - len(taught))


def as_example(merged: Merged, vocabulary: Vocabulary, disagreement: Disagreement) -> Example:
    """Each step is taken from the reader who did the most to it, among those who agree with the settled verdict."""
    context = max((review.reading.context for review in merged.reviews), key=lambda context: len(context.images))
    offers: dict[Step, list[Target]] = defaultdict(list)
    for review in merged.reviews:
        for step, entry in review.entries.items():
            if entry.spoken(review.question):
                offers[step].append(_moved(_target(review, entry, vocabulary), review.reading.context, context))
    targets = {step: _agreed(merged, own, disagreement) for step, own in offers.items()}
    if merged.question.kind is not QuestionKind.DIAGNOSIS:
        order = plan(merged.question, {step: target.checkpoint for step, target in targets.items()})
        targets = {step: targets[step] for step in order if step in targets}
    reviews = tuple(review.id for review in merged.reviews)
    return Example(
        f"{'reviews' if len(reviews) > 1 else 'review'} {', '.join(map(str, reviews))}",
        Origin.REVIEWED,
        f"P{merged.patient_id}",
        context,
        merged.question,
        made_consistent(merged.question, targets, OWN),
        tuple(merged.absent(vocabulary)),
        reviews,
    )


def _agreed(merged: Merged, offers: list[Target], disagreement: Disagreement) -> Target:
    step = offers[0].step
    verdict = merged.verdicts.get(step)
    if step in merged.disputed:
        weight = ACCEPTED if disagreement is Disagreement.UNCERTAIN else 0
        return Target(step, Checkpoint("", step.answer(Verdict.UNSURE)), Weights(answer=weight))
    agreeing = [t for t in offers if verdict is None or (t.checkpoint.verdict is verdict and t.weights.answer)]
    if verdict and not agreeing:  # the majority's verdict was their silence, or an adjudicator gave another
        return Target(step, Checkpoint("", step.answer(verdict)), Weights(answer=ACCEPTED))
    return max(agreeing, key=lambda target: sum(vars(target.weights).values()))


def _moved(target: Target, own: Context, shared: Context) -> Target:
    """Boxes name an image by its place, which can differ between readers who opened the case at different times."""
    places = {shown.image_id: index for index, shown in enumerate(shared.images)}
    boxes = ((box, places.get(own.images[box.image].image_id)) for box in target.checkpoint.boxes)
    kept = tuple(replace(box, image=place) for box, place in boxes if place is not None)
    return replace(target, checkpoint=replace(target.checkpoint, boxes=kept))


def _target(review: Review, entry: Entry, vocabulary: Vocabulary) -> Target:
    decision, step = review.decision_on(entry), entry.step
    checkpoint = replace(entry.checkpoint, probability=None)
    if not entry.reasoning_stands:
        checkpoint = replace(checkpoint, think="", boxes=checkpoint.boxes if entry.reader_boxes else ())
    is_doubted = decision is not None and decision.action is Action.UNSURE and not step.has_verdict
    says_nothing = checkpoint.flaw is Flaw.DECLINED or (step.has_verdict and checkpoint.verdict is None)
    if decision is None or is_doubted or entry.struck or says_nothing:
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
        Step(StepKind.FINDING, vocabulary.understood(edit.finding).name): edit.verdict or Verdict.PRESENT
        for edit in first.act.findings
        if edit.finding
    }
    return named.get(entry.step, Verdict.ABSENT if first.act.nothing_else else None) is entry.checkpoint.verdict
