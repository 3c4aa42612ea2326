"""Merging the signed reviews of one question about a case into one training example.

Every format and every trainer takes its targets from that example. A step's reasoning, boxes or answer is trained on
only if a reader affirmed it and no reader disputes it.
"""

from dataclasses import dataclass, replace

from cxmind.reasoning.checkpoints import MARKS, Author, Authorship, Checkpoint, Flaw, Verdict
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.steps import SUMMARY, Step, StepKind, conclude, plan
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.review.acts import Action
from cxmind.review.conflicts import conflicts
from cxmind.review.differences import Kind
from cxmind.review.entries import Entry
from cxmind.review.merging import Merged
from cxmind.review.state import Review
from cxmind.review.votes import unaided_opinion
from training.data.examples import ACCEPTED, ACCEPTED_WITH_ALL, OWN, Example, Origin, Target, Weights, made_consistent
from training.recipes import Disagreement

_BY_READERS = Authorship(Author.READER, Author.READER, Author.READER)
_QUALIFIERS = {Kind.SIDE: "side", Kind.SEVERITY: "severity", Kind.CHANGE: "change"}


@dataclass(frozen=True)
class Taken:
    """A target, with the review and the entry that it was taken from."""

    target: Target
    review: Review
    entry: Entry


def as_example(merged: Merged, vocabulary: Vocabulary, disagreement: Disagreement) -> Example:
    steps = dict.fromkeys(
        (*(step for review in merged.reviews for step in review.entries), *merged.votes, *merged.adjudicated)
    )
    targets = {step: target for step in steps if (target := _target(merged, step, vocabulary, disagreement))}
    if merged.question.kind is not QuestionKind.DIAGNOSIS:
        order = plan(merged.question, {step: target.checkpoint for step, target in targets.items()})
        targets = {step: targets[step] for step in order if step in targets}
    absent = tuple(merged.absent(vocabulary))
    if _implies_final_answer(merged, targets, absent):
        answer = conclude(merged.question, {step: target.checkpoint for step, target in targets.items()})
        checkpoint = Checkpoint("", answer, authors=Authorship(Author.RULE, Author.RULE, Author.RULE))
        targets[SUMMARY] = Target(SUMMARY, checkpoint, Weights(answer=ACCEPTED))
    outvoted = [step for step in targets if _is_outvoted(merged, step)]
    targets = {step: target for step, target in targets.items() if step not in outvoted}
    reviews = tuple(review.id for review in merged.reviews)
    return Example(
        f"{'reviews' if len(reviews) > 1 else 'review'} {', '.join(map(str, reviews))}",
        Origin.REVIEWED,
        f"P{merged.patient_id}",
        merged.context,
        merged.question,
        made_consistent(merged.question, targets, OWN),
        (*absent, *(step.subject for step in outvoted)),
        reviews,
        support=tuple(
            (name, share)
            for name, share in merged.support(vocabulary).items()
            if 0 < share < 1 or (share and Step(StepKind.FINDING, name) not in targets)
        ),
    )


def taken(merged: Merged, step: Step, vocabulary: Vocabulary) -> Taken | None:
    """Return a step's target from the reader whose version has the most weight, or None if nobody has one.

    Reasoning, boxes or details of the answer that another reader disputes are left out.
    """
    backers = merged.backers(step)
    offers = [Taken(_affirmed(merged, *pair, vocabulary), *pair) for pair in backers if pair[1].spoken(merged.question)]
    if not offers:
        return None
    best = max(offers, key=lambda offer: sum(vars(offer.target.weights).values()))
    target, kinds = best.target, merged.contested.get(step, [])
    if Kind.WORDS in kinds:
        return replace(best, target=replace(target, weights=Weights()))
    rivals = [entry for _, entry in backers if entry is not best.entry]
    if kinds or (not best.entry.reader_reasoning and any(e.reader_reasoning or not e.reasoning_stands for e in rivals)):
        target = target.without_reasoning()
    if {Kind.SIDE, Kind.PLACE} & set(kinds) or (not best.entry.reader_boxes and any(e.reader_boxes for e in rivals)):
        target = target.without_boxes()
    if step.kind is StepKind.FINDING and kinds:
        open_parts = {part: None for kind, part in _QUALIFIERS.items() if kind in kinds}
        finding = replace(Finding.parse(target.checkpoint.subject), **open_parts)  # type: ignore[arg-type]
        answer = f"{finding} {MARKS[merged.verdicts[step]]}"
        target = replace(target, checkpoint=replace(target.checkpoint, answer=answer))
    return replace(best, target=target)


def _target(merged: Merged, step: Step, vocabulary: Vocabulary, disagreement: Disagreement) -> Target | None:
    if step in merged.disputed:
        weight = ACCEPTED if disagreement is Disagreement.UNCERTAIN else 0
        return Target(step, Checkpoint("", step.answer(Verdict.UNSURE)), Weights(answer=weight))
    if found := taken(merged, step, vocabulary):
        return found.target
    if verdict := merged.verdicts.get(step):  # by the majority's silence, or by a ruling against them all
        return Target(step, Checkpoint("", step.answer(verdict), authors=_BY_READERS), Weights(answer=ACCEPTED))
    if merged.backers(step):  # it was struck
        return None
    review = next(review for review in merged.reviews if step in review.entries)
    checkpoint = review.entries[step].checkpoint
    return Target(
        step, replace(checkpoint, probability=None, heat="", boxes=merged.placed(review, checkpoint.boxes)), Weights()
    )


def _is_outvoted(merged: Merged, step: Step) -> bool:
    """Return whether only some readers added a finding, and it is settled as absent with no reader's words for that.

    Such a finding is taught as absent, but not as a candidate. A list of all that any one reader has thought of would
    teach a model never to end its list.
    """
    return (
        step.kind is StepKind.FINDING
        and merged.verdicts.get(step) is Verdict.ABSENT
        and not merged.backers(step)
        and any(step not in review.entries for review in merged.reviews)
    )


def _implies_final_answer(merged: Merged, targets: dict[Step, Target], absent: tuple[str, ...]) -> bool:
    """Return whether the decided verdicts imply a final answer where no reader has decided one.

    The answer "No Finding" is implied only if a reader has affirmed that the other findings are absent.
    """
    steps = {step for review in merged.reviews for step in review.reading.trace.steps}
    if SUMMARY not in steps or (SUMMARY in targets and targets[SUMMARY].weights.answer):
        return False
    tested = {step for step in (*steps, *merged.votes) if step.has_verdict and step.subject not in absent}
    if not all(step in targets and targets[step].weights.answer for step in tested):
        return False
    has_positive = any(targets[step].checkpoint.verdict is not Verdict.ABSENT for step in tested)
    return has_positive or bool(absent or merged.question.options)


def _affirmed(merged: Merged, review: Review, entry: Entry, vocabulary: Vocabulary) -> Target:
    """Turn a decided entry into a target, with a weight for each part that the decision affirms."""
    decision, step = review.decision_on(entry), entry.step
    assert decision is not None
    checkpoint = replace(entry.checkpoint, probability=None, heat="", boxes=merged.placed(review, entry.standing_boxes))
    is_doubted = decision.action is Action.UNSURE and not step.has_verdict
    agreed = ACCEPTED_WITH_ALL if decision.action is Action.ACCEPT_ALL else ACCEPTED
    is_correction = entry.model_version is None
    unaided = unaided_opinion(review, vocabulary) if step.kind is StepKind.FINDING else None
    was_first_read = unaided is not None and unaided.verdict(step.subject) is checkpoint.verdict
    is_own = (is_correction and checkpoint.verdict is not Verdict.UNSURE) or was_first_read
    weights = Weights(
        reasoning=0 if not checkpoint.think or checkpoint.flaw else OWN if entry.reader_reasoning else agreed,
        boxes=0 if not checkpoint.boxes else OWN if entry.reader_boxes else agreed,
        answer=OWN if is_own else agreed,
    )
    target, is_in_conflict = Target(step, checkpoint, weights, is_correction), step in conflicts(review, vocabulary)
    if not entry.reasoning_stands or ((is_in_conflict or entry.offers_boxes) and not entry.reader_reasoning):
        target = target.without_reasoning()
    if not (entry.reasoning_stands or entry.reader_boxes or entry.keeps_boxes):
        target = target.without_boxes()
    is_void = is_in_conflict and step.is_free_text and not is_correction and decision.action is Action.ACCEPT_ALL
    if is_doubted or is_void or entry.struck or checkpoint.flaw is Flaw.DECLINED:
        return replace(target, weights=Weights(), is_correction=False)
    return target
