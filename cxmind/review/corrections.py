"""Applying a reader's correction to one checkpoint, and inferring the reason for the correction."""

import re
from dataclasses import replace

from cxmind.errors import InvalidInput
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import MARKS, Author, Authorship, Checkpoint, Verdict, verdict_of
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.mentions import affirmed
from cxmind.reasoning.placing import without_placing
from cxmind.reasoning.steps import Step, StepKind, read_candidates, write_candidates
from cxmind.reasoning.subjects import place_words
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.review.acts import Edit, Reason
from cxmind.review.entries import Entry


def blank(step: Step) -> Entry:
    """Return the entry that a reader's added finding starts from: present, with no reasoning or boxes."""
    return Entry(
        "",
        step,
        Checkpoint("", step.answer(Verdict.PRESENT), authors=Authorship(Author.READER, Author.READER, Author.READER)),
        step.answer(Verdict.PRESENT),
    )


def corrected(entry: Entry, edit: Edit, vocabulary: Vocabulary) -> Entry:
    """Return the entry with the reader's edit applied, still under its old id."""
    if edit.keeps_offer is not None:
        return _with_offer_decided(entry, vocabulary, keeps=edit.keeps_offer)
    old = entry.checkpoint
    step, answer = _answer(entry, edit, vocabulary)
    boxes = old.boxes if edit.boxes is None else edit.boxes
    think = old.think if edit.think is None else edit.think.strip()
    if _is_refinement(entry.step, step, vocabulary) and verdict_of(answer) is old.verdict:
        # The reasoning and the boxes are of the same lesion, so they stand.
        argued = step.subject + entry.argued.removeprefix(entry.step.subject)
        entry = replace(entry, argued=argued, keeps_boxes=not entry.offers_boxes)
    elif answer != old.answer:
        entry = replace(entry, struck=False, keeps_boxes=False, beside=entry.beside if step == entry.step else None)
    if think != old.think:
        entry = replace(entry, argued=answer, reader_reasoning=True, struck=False)
    if edit.boxes is not None and boxes == old.boxes and (answer != old.answer or entry.offers_boxes):
        entry = replace(entry, keeps_boxes=True)
    if step.is_free_text and edit.boxes is None and not entry.reader_boxes:
        boxes = boxes if _claims(answer, vocabulary) == _claims(old.answer, vocabulary) else ()
    if boxes != old.boxes:
        entry = replace(entry, reader_boxes=True)
        think = _follow_boxes(without_placing(replace(old, think=think)).think, old.boxes, boxes)
    new = replace(old, think=think, answer=answer, boxes=boxes)
    if new != old:
        is_same_finding = step == entry.step or _is_refinement(entry.step, step, vocabulary)
        new = replace(new, authors=_authors(entry, old, new), carried="", heat=old.heat if is_same_finding else "")
    return replace(entry, step=step, checkpoint=new)


def joined(entry: Entry, edit: Edit) -> Edit:
    """Return an edit that combines the entry's present finding with the second lesion that `edit` describes."""
    assert edit.finding is not None
    first, second = Finding.parse(entry.checkpoint.subject), edit.finding
    boxes = (*entry.standing_boxes, *(edit.boxes or ()))
    sides = {first.side, second.side} - {None}
    is_on_both = len(sides) > 1 or any(box.lies_opposite(side) for box in boxes if box.image == 0 for side in sides)
    side = "bilateral" if is_on_both else second.side or first.side
    think = f"{entry.checkpoint.think if entry.reasoning_stands else ''} {edit.think}" if edit.think else None
    finding = Finding(second.name, side, second.severity or first.severity, second.change or first.change)
    return replace(edit, finding=finding, think=think, boxes=boxes)


def _with_offer_decided(entry: Entry, vocabulary: Vocabulary, *, keeps: bool) -> Entry:
    if (offer := entry.offer) is None:
        raise InvalidInput("Nothing of the model's waits for a decision on this checkpoint.")
    if entry.beside is None:
        return corrected(entry, Edit(boxes=offer.boxes if keeps else ()), vocabulary)
    entry = replace(entry, beside=None)
    if not keeps:
        return entry
    both = joined(entry, Edit(finding=Finding.parse(offer.subject), think=offer.think, boxes=offer.boxes))
    kept = corrected(entry, both, vocabulary)
    if entry.reader_reasoning or not kept.checkpoint.authors:
        return kept
    was = offer.authors or Authorship()
    authors = replace(kept.checkpoint.authors, reasoning=was.reasoning, by_rule=was.by_rule)
    return replace(kept, reader_reasoning=False, checkpoint=replace(kept.checkpoint, authors=authors))


def rejected(entry: Entry, vocabulary: Vocabulary) -> Entry:
    """Return the entry with its verdict flipped or, if its step has none, struck out.

    Rejecting it again puts it back.
    """
    if not entry.step.has_verdict:
        return replace(entry, struck=not entry.struck)
    flipped = Verdict.PRESENT if entry.checkpoint.verdict is Verdict.ABSENT else Verdict.ABSENT
    return corrected(entry, Edit(verdict=flipped), vocabulary)


def as_readers(entry: Entry, checkpoint_id: str) -> Entry:
    """Return the entry as the reader's own: under a new id, without a model version, probability or flaw."""
    checkpoint = replace(entry.checkpoint, probability=None, flaw=None)
    return replace(entry, id=checkpoint_id, checkpoint=checkpoint, model_version=None)


def infer_reason(old: Entry | None, new: Entry, vocabulary: Vocabulary) -> Reason | None:
    if old is None or new.beside:
        return Reason.MISSED_FINDING
    before, after = old.checkpoint, new.checkpoint
    if old.step != new.step:
        is_same_lesion = _is_refinement(old.step, new.step, vocabulary) and before.verdict is after.verdict
        return Reason.REFINED if is_same_lesion else Reason.FALSE_FINDING
    if new.step.has_verdict and before.verdict is not after.verdict:
        return {Verdict.PRESENT: Reason.MISSED_FINDING, Verdict.ABSENT: Reason.FALSE_FINDING}.get(
            after.verdict or Verdict.UNSURE
        )
    if new.step.kind is StepKind.DIFFERENTIAL and before.answer != after.answer:
        added = set(read_candidates(after.answer)) - set(read_candidates(before.answer))
        return Reason.MISSED_FINDING if added else Reason.FALSE_FINDING
    if new.step.is_free_text and (now := affirmed(after.answer, vocabulary)) != affirmed(before.answer, vocabulary):
        return Reason.MISSED_FINDING if now - affirmed(before.answer, vocabulary) else Reason.FALSE_FINDING
    if new.step.kind is StepKind.FINDING and before.answer != after.answer:
        same_side = Finding.parse(before.subject).side == Finding.parse(after.subject).side
        return Reason.WRONG_SEVERITY if same_side else Reason.WRONG_PLACE
    if after.verdict is Verdict.PRESENT and before.boxes and set(before.boxes) < set(after.boxes):
        return Reason.MISSED_FINDING  # a second lesion
    return Reason.WRONG_PLACE if before.boxes != after.boxes else Reason.FAULTY_REASONING


def _is_refinement(old: Step, new: Step, vocabulary: Vocabulary) -> bool:
    return new.subject in vocabulary.descendants(old.subject)


def _answer(entry: Entry, edit: Edit, vocabulary: Vocabulary) -> tuple[Step, str]:
    step, old = entry.step, entry.checkpoint
    editable = {
        "verdict": step.has_verdict,
        "finding": step.kind is StepKind.FINDING,
        "candidates": step.kind is StepKind.DIFFERENTIAL,
        "answer": step.is_free_text,
    }
    for part, allowed in editable.items():
        if getattr(edit, part) is not None and not allowed:
            if step.kind is StepKind.SUMMARY:
                raise InvalidInput("The final answer follows the verdicts. Change a verdict, or add a finding.")
            raise InvalidInput(f"This {step.kind} checkpoint has no {part} to correct.")
    verdict = edit.verdict or old.verdict or Verdict.UNSURE
    if step.kind is StepKind.FINDING:
        finding = edit.finding or Finding.parse(old.subject)
        if finding.name != step.subject:
            finding = vocabulary.understood(finding)
        return Step(step.kind, finding.name), f"{finding} {MARKS[verdict]}"
    if step.has_verdict:
        return step, step.answer(verdict)
    if edit.candidates is not None:
        return step, write_candidates(vocabulary.canonical(name) for name in edit.candidates if name.strip())
    if edit.answer is not None and not edit.answer.strip():
        raise InvalidInput("The answer is empty. Write one, or reject the checkpoint to strike it.")
    return step, old.answer if edit.answer is None else edit.answer.strip()


def _authors(entry: Entry, old: Checkpoint, new: Checkpoint) -> Authorship:
    was = old.authors or Authorship()
    is_same_claim = (old.verdict, old.subject.partition(" (")[0]) == (new.verdict, new.subject.partition(" (")[0])
    return Authorship(
        Author.READER if entry.reader_reasoning else was.reasoning,
        Author.READER if entry.reader_boxes else was.boxes,
        was.answer if is_same_claim and (entry.step.has_verdict or old.answer == new.answer) else Author.READER,
        tuple(sentence for sentence in was.by_rule if sentence in new.think),
    )


def _claims(text: str, vocabulary: Vocabulary) -> tuple[frozenset[str], list[str]]:
    """Return the findings that a free text affirms, and the text's words of anatomical location.

    The model's boxes for a text hold only while both stay the same.
    """
    return affirmed(text, vocabulary), place_words(text)


def _follow_boxes(think: str, before: tuple[Box, ...], after: tuple[Box, ...]) -> str:
    """Return the reasoning with its mentions of boxes updated: renamed if relabelled, and removed if deleted."""
    old, new = [box.label for box in before], [box.label for box in after]
    arrived = [label for label in new if label not in old]
    for label in dict.fromkeys(label for label in old if label not in new):
        if arrived:
            think = think.replace(f"({label})", f"({arrived.pop(0)})")
        else:
            think = re.sub(rf" ?\({re.escape(label)}\)", "", think)
    return think.strip()
