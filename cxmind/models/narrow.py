"""Keeping a narrowly trained model to what it knows: its findings, and the few other questions of its profile."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cxmind.models.profiles import Profile
from cxmind.models.sight import Sight
from cxmind.reasoning.checkpoints import BY_RULE, Authorship, Checkpoint, Flaw, Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.findings import NO_FINDING, Vocabulary, means_normal
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.steps import DIFFERENTIAL, NOT_ANSWERED, Step, StepKind, write_candidates
from cxmind.reasoning.subjects import Subject, subject_of

_GROWN_UP = 16
_MAIN_FINDING = re.compile(r"what(?: is|'s) (?:the main (?:abnormality|finding)|wrong(?: on this film)?)\W*", re.I)


def asks_for_main_finding(question: Question) -> bool:
    return question.kind is QuestionKind.FREE and _MAIN_FINDING.fullmatch(question.text) is not None


def is_trained_for(
    profile: Profile, findings: Sequence[str], vocabulary: Vocabulary, question: Question, step: Step
) -> bool:
    if not profile.only_questions or step.kind in (StepKind.DIFFERENTIAL, StepKind.FINDINGS, StepKind.IMPRESSION):
        return True
    if question.kind is QuestionKind.COMPARE:
        return not question.text or vocabulary.listed(question.text) in findings
    if subject := subject_of(question, step, vocabulary):
        return subject.finding in findings
    if step.kind is StepKind.OPTION and means_normal(question.lettered[step.subject]):
        return True
    is_known = any(re.fullmatch(pattern, question.title, re.IGNORECASE) for pattern in profile.only_questions)
    return is_known or asks_for_main_finding(question) or step.kind in (StepKind.SUMMARY, StepKind.ANSWER)


def declined(step: Step, findings: Sequence[str]) -> Checkpoint:
    known = ", ".join(name.lower() for name in findings)
    think = f"This model was not trained for that. Ask it whether, or where, it sees one of these: {known}."
    return Checkpoint(
        think, step.answer(Verdict.UNSURE) if step.has_verdict else NOT_ANSWERED, flaw=Flaw.DECLINED, authors=BY_RULE
    )


def strangeness(profile: Profile, context: Context, sight: Sight | None) -> str:
    """How the first film lies outside what a narrowly trained model knows; empty if it does not."""
    if not profile.only_questions:
        return ""
    if context.images and context.images[0].caption == "lateral":
        return "is a lateral"
    if context.age is not None and context.age < _GROWN_UP:
        return "is a child's"
    return sight.strangeness if sight else ""


def not_read(step: Step, how: str) -> Checkpoint:
    think = f"This film {how}. The model knows only upright frontal films of adults' chests, so it gives no opinion."
    answer = (
        write_candidates(())
        if step == DIFFERENTIAL
        else step.answer(Verdict.UNSURE)
        if step.has_verdict
        else NOT_ANSWERED
    )
    return Checkpoint(think, answer, flaw=Flaw.DECLINED, authors=BY_RULE)


def restated(tested: Checkpoint, subject: Subject, question: Question, step: Step) -> Checkpoint:
    """The model's test of a finding, as the answer to a step that asks about it in other words.

    It marks where a finding is plainest, which rules out no other place. So about another place it is unsure.
    """
    verdict = tested.verdict
    if verdict is None:
        return tested
    if verdict is Verdict.PRESENT and subject.is_placed and not subject.is_shown_by(tested.boxes):
        verdict = Verdict.UNSURE
        caution, authors = "That is not the place asked about, which it cannot judge.", tested.authors or Authorship()
        authors = replace(authors, by_rule=(*authors.by_rule, caution))
        tested = replace(tested, think=f"{tested.think} {caution}", authors=authors)
    if step.has_verdict:
        return replace(tested, answer=step.answer(verdict))
    if verdict is Verdict.ABSENT:
        answer = NO_FINDING if asks_for_main_finding(question) else f"No {subject.finding.lower()} is seen"
    else:
        answer = ", ".join((subject.finding, *dict.fromkeys(box.label for box in tested.boxes)))
    return replace(tested, answer=answer, probability=None)
