"""What a decision does to the reading: which checkpoints are kept, and which the model writes again.

A change to a checkpoint re-steers the model: a child reading starts from the kept checkpoints.
"""

from dataclasses import dataclass, replace

from cxmind.errors import Conflict, InvalidInput
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.mentions import find_mentions
from cxmind.reasoning.steps import DIFFERENTIAL, Step, StepKind, read_candidates, write_candidates
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.review.acts import Act, Action, Decision, Edit, Reason
from cxmind.review.corrections import as_readers, blank, corrected, infer_reason, joined, rejected
from cxmind.review.entries import Entry
from cxmind.review.state import Review, Trace


@dataclass(frozen=True)
class Outcome:
    """The result of an act: the decisions to record, and the checkpoints that a new reading starts with.

    `kept` is None if the act changes no checkpoint, so that the reading stays as it is.
    """

    decisions: tuple[Decision, ...]
    kept: tuple[Entry, ...] | None = None


def decide(review: Review, act: Act, vocabulary: Vocabulary) -> Outcome:
    """Return the outcome of an act on checkpoints, without storing anything.

    The act accepts, corrects, rejects, adds or explains a checkpoint, or marks it as unsure.
    """
    decision = Decision(act.key, act.action, review.reading.id, reason=act.reason, matters=act.matters)
    if act.action is Action.ADD:
        return _add(review, act, decision, vocabulary)
    named = [review.on_screen(checkpoint_id) for checkpoint_id in act.checkpoints]
    if act.action is Action.ACCEPT_ALL:
        return Outcome(tuple(replace(decision, checkpoint_id=e.id) for e in review.undecided if e in named))

    (old,) = named
    decision = replace(decision, checkpoint_id=old.id)
    match act.action:
        case Action.REJECT:
            new = rejected(old, vocabulary)
        case Action.CORRECT:
            new = corrected(old, act.edit, vocabulary)
            if new == old:
                raise InvalidInput("Nothing was changed. Edit the checkpoint, or accept it.")
        case Action.UNSURE if old.step.has_verdict:
            new = corrected(old, Edit(verdict=Verdict.UNSURE), vocabulary)
        case Action.EXPLAIN if review.decision_on(old) is None:
            raise InvalidInput("Only a checkpoint that has been decided can be given a reason.")
        case _:
            return Outcome((decision,))
    return _steer(review, old, new, decision, vocabulary)


def decided_entries(review: Review) -> tuple[Entry, ...]:
    """Return the entries that the reader has decided, which are kept when the whole reading is made again."""
    return tuple(entry for entry in review.entries.values() if review.decision_on(entry))


def _add(review: Review, act: Act, decision: Decision, vocabulary: Vocabulary) -> Outcome:
    assert act.edit.finding is not None  # checked by Act
    finding = vocabulary.understood(act.edit.finding)
    step = Step(StepKind.FINDING, finding.name)
    old = review.entries.get(step)
    edit = replace(act.edit, finding=finding, verdict=act.edit.verdict or Verdict.PRESENT)
    if old is None or {old.checkpoint.verdict, edit.verdict} != {Verdict.PRESENT}:
        new = corrected(
            old or blank(step), replace(edit, think=edit.think or None, boxes=edit.boxes or None), vocabulary
        )
    elif review.decision_on(old):
        new = corrected(old, joined(old, edit), vocabulary)
    elif _is_another_lesion(old, finding, edit):
        new = replace(corrected(blank(step), edit, vocabulary), beside=old.checkpoint)
    else:
        new = corrected(old, replace(edit, think=edit.think or None, boxes=edit.boxes or None), vocabulary)
    return _steer(review, old, new, replace(decision, checkpoint_id=old.id if old else None), vocabulary)


def _is_another_lesion(models: Entry, finding: Finding, edit: Edit) -> bool:
    """Whether the reader's lesion lies elsewhere than the one that the model has called."""
    boxes = models.checkpoint.boxes
    if boxes and edit.boxes:
        return not any(box.shared_area(own) for box in boxes for own in edit.boxes)
    sides = {Finding.parse(models.checkpoint.subject).side, finding.side}
    return sides == {"left", "right"} or (bool(boxes) and all(box.lies_opposite(finding.side) for box in boxes))


def _steer(review: Review, old: Entry | None, new: Entry, decision: Decision, vocabulary: Vocabulary) -> Outcome:
    if any(box.image >= len(review.reading.context.images) for box in new.checkpoint.boxes):
        raise InvalidInput("A box is on an image that this reading does not have.")
    # Dragging the box of a finding that one has just added or flipped refines that correction, and keeps its reason.
    earlier = review.decision_on(old) if old else None
    if old and earlier and earlier.result_id and old.checkpoint.verdict is new.checkpoint.verdict:
        matters = earlier.matters if decision.matters is None else decision.matters
        is_dropped = old.beside and not new.beside and new.checkpoint == old.checkpoint
        kept_reason = Reason.WRONG_PLACE if is_dropped else earlier.reason
        decision = replace(decision, reason=decision.reason or kept_reason, matters=matters)
    new = as_readers(new, decision.key)
    is_unseen = new.checkpoint.verdict is Verdict.PRESENT and _is_missed(review, old)
    inferred = Reason.MISSED_FINDING if is_unseen else infer_reason(old, new, vocabulary)
    decisions = [replace(decision, result_id=new.id, reason=decision.reason or inferred)]
    changed = {new.step: new}

    for index, (before, after) in enumerate(_consequences(review, old, new, vocabulary), 1):
        changed[after.step] = after = as_readers(after, f"{decision.key}.{index}")
        implied = replace(
            decision, checkpoint_id=before.id, result_id=after.id, reason=infer_reason(before, after, vocabulary)
        )
        if after.step != DIFFERENTIAL or review.decision_on(before):  # renaming a finding reviews no differential
            decisions.append(implied)

    entries = {step: entry for step, entry in review.entries.items() if entry is not old or step == new.step} | changed
    if review.model:  # a recorded model cannot write a step again
        return Outcome(tuple(decisions), tuple(entries.values()))
    steps = Trace(review.question, tuple(entries.values())).steps
    prefix = steps[: steps.index(new.step)] if new.step in steps else []
    kept = [
        entry
        for step, entry in entries.items()
        if step in changed or step in prefix or review.decision_on(entry) or not _bears_on(old, new, step, vocabulary)
    ]
    if new.step == DIFFERENTIAL:  # a candidate that the reader has struck from the list is no longer tested
        dropped = set(read_candidates(review.entries[DIFFERENTIAL].checkpoint.answer)) - set(
            read_candidates(new.checkpoint.answer)
        )
        kept = [entry for entry in kept if entry.step.subject not in dropped or review.decision_on(entry)]
    return Outcome(tuple(decisions), tuple(kept))


def _is_missed(review: Review, entry: Entry | None) -> bool:
    """Whether the entry is of a finding that the reader brought in, and that the model never called."""
    if entry is None or entry.step.kind is not StepKind.FINDING or entry.model_version:
        return False
    own = review.first.trace.entries.get(entry.step)
    return own is None or own.model_version is None


def _bears_on(old: Entry | None, new: Entry, later: Step, vocabulary: Vocabulary) -> bool:
    """Return whether the change from `old` to `new` means that the model should write the step `later` again.

    Another finding's step stays as it is, unless a related finding's verdict has changed or the reader's own reasoning
    names that other finding.
    """
    if later.kind is not StepKind.FINDING:
        return True
    words = (
        new.checkpoint.think
        if new.reader_reasoning and not (old and old.checkpoint.think == new.checkpoint.think)
        else ""
    )
    is_same = old is not None and (old.step, old.checkpoint.verdict) == (new.step, new.checkpoint.verdict)
    changed = [] if is_same else [entry.step.subject for entry in (old, new) if entry]
    return later.subject in find_mentions(words, vocabulary) or any(
        later.subject in vocabulary.related(name) for name in changed
    )


def _consequences(review: Review, old: Entry | None, new: Entry, vocabulary: Vocabulary) -> list[tuple[Entry, Entry]]:
    """Return the other checkpoints that must change when `old` becomes `new`, each before and after."""
    if (
        new.step.kind is StepKind.OPTION
        and new.checkpoint.verdict is Verdict.PRESENT
        and review.question.has_one_answer
    ):
        return [
            (other, rejected(other, vocabulary))
            for step, other in review.entries.items()
            if step.kind is StepKind.OPTION and step != new.step and other.checkpoint.verdict is Verdict.PRESENT
        ]
    if old is None or old.step == new.step:
        return []
    if new.step in review.entries:
        raise Conflict(f"{new.step.subject} already has a checkpoint. Correct that one, and reject this one.")
    if old.step.subject == review.question.text:
        raise InvalidInput(f"The question asks for {old.step.subject}. Reject it, and add {new.step.subject}.")
    differential = review.entries.get(DIFFERENTIAL)
    names = read_candidates(differential.checkpoint.answer) if differential else []
    if differential is None or old.step.subject not in names:
        return []
    answer = write_candidates(new.step.subject if name == old.step.subject else name for name in names)
    return [(differential, replace(differential, checkpoint=replace(differential.checkpoint, answer=answer)))]
