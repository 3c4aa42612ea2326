"""The wording of a review's steps and answers, which the page and the report share."""

from cxmind.reasoning.boxes import Box, named_side
from cxmind.reasoning.checkpoints import MARKS, WORDS, Checkpoint, Verdict
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.steps import Step, StepKind, read_candidates
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.review.state import Review

_TITLES = {
    StepKind.DIFFERENTIAL: "Differential",
    StepKind.OBSERVATION: "Observation",
    StepKind.FINDINGS: "Findings",
    StepKind.IMPRESSION: "Impression",
    StepKind.ANSWER: "Answer",
    StepKind.SUMMARY: "Final answer",
}


def title(step: Step, question: Question, checkpoint: Checkpoint | None) -> str:
    if step.kind is StepKind.FINDING:
        return (checkpoint and checkpoint.subject) or step.subject
    if step.kind is StepKind.OPTION:
        return f"{step.subject} {question.lettered[step.subject]}"
    if step.kind is StepKind.PASSAGE:
        return f"Reasoning {step.subject}"
    return _TITLES.get(step.kind, question.text)


def answer_in_words(step: Step, question: Question, checkpoint: Checkpoint) -> str:
    """Return a checkpoint's answer as readers see it, with verdict marks and option letters spelt out.

    >>> question = Question(QuestionKind.SINGLE_CHOICE, "Which view?", ("PA", "AP"))
    >>> answer_in_words(Step(StepKind.SUMMARY), question, Checkpoint("", "B) ✅, A) ❓"))
    'B) AP, A) PA (unsure)'
    """
    verdict = checkpoint.verdict
    if step.has_verdict:
        return "" if verdict is None else verdict.capitalize() if step.kind is StepKind.FINDING else WORDS[verdict]
    if step.kind is StepKind.DIFFERENTIAL:
        return ", ".join(read_candidates(checkpoint.answer)) or "No candidates"
    if step.kind is not StepKind.SUMMARY:
        return checkpoint.answer
    items = []
    for item in (Checkpoint("", text) for text in checkpoint.answer.split(", ")):
        words = f"{item.subject} {question.lettered.get(item.subject, '')}".strip()
        items.append(f"{words} (unsure)" if item.answer.endswith(MARKS[Verdict.UNSURE]) else words)
    return ", ".join(items)


def lies_on_wrong_side(box: Box, step: Step, checkpoint: Checkpoint, left_edge: str | None) -> bool:
    """Whether a box on a frontal film contradicts the side in its label, its finding or its reasoning."""
    stated = Finding.parse(checkpoint.subject).side if step.kind is StepKind.FINDING and checkpoint.subject else None
    sides = {named_side(box.label), stated} - {None} or {named_side(checkpoint.think)}
    mirrored = {"left": "right", "right": "left"} if left_edge == "L" else {}
    return any(box.lies_opposite(mirrored.get(side, side)) for side in sides if side)


def not_assessed(review: Review, vocabulary: Vocabulary) -> list[str]:
    """Return the listed findings that a diagnosis has not tested, and which so cannot be taken as absent.

    A finding that is present counts as a test of its ancestors in the list of findings.
    """
    if review.question.kind is not QuestionKind.DIAGNOSIS:
        return []
    called = (step.subject for step, one in review.entries.items() if one.checkpoint.verdict is Verdict.PRESENT)
    implied = {wider for name in called for wider in vocabulary.ancestors(name)}
    return [
        name
        for name in vocabulary.findings
        if Step(StepKind.FINDING, name) not in review.entries and name not in implied
    ]
