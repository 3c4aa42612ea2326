"""Keeping a narrowly trained model to what it knows: its findings, and the few other questions of its profile."""

import re
from collections.abc import Iterator, Sequence

from cxmind.models.model import Model, Request, Wrapper
from cxmind.models.worded import asks_for_main_finding, declined
from cxmind.reasoning.checkpoints import BY_RULE, Checkpoint, Flaw, Verdict
from cxmind.reasoning.findings import means_normal
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.steps import (
    DIFFERENTIAL,
    NOT_ANSWERED,
    SUMMARY,
    Step,
    StepKind,
    Written,
    conclude,
    write_candidates,
)
from cxmind.reasoning.subjects import subject_of

_ADULT_AGE = 16


class Limited(Wrapper):
    """A wrapper that makes a model decline films and questions that it was not trained for.

    These are films that are out of distribution, and questions that are neither about its findings nor match one of
    `patterns`.
    """

    def __init__(self, inner: Model, patterns: Sequence[str]) -> None:
        super().__init__(inner)
        self._patterns = patterns

    def write(self, request: Request) -> Iterator[Written]:
        step = request.pending
        assert step is not None
        by_rule = self._in_its_place(request, step)
        return iter([{step: by_rule}]) if by_rule else self.inner.write(request)

    def _in_its_place(self, request: Request, step: Step) -> Checkpoint | None:
        written = request.written
        if step != SUMMARY and (how := self._unfamiliar(request)):
            think = (
                f"This film {how}. The model knows only upright frontal films of adults' chests, so it gives no "
                "opinion."
            )
            answer = step.answer(Verdict.UNSURE) if step.has_verdict else NOT_ANSWERED
            return Checkpoint(
                think, write_candidates(()) if step == DIFFERENTIAL else answer, flaw=Flaw.DECLINED, authors=BY_RULE
            )
        if not self._is_trained_for(request, step):
            return declined(step, self.findings(request))
        if step.kind is StepKind.ANSWER:
            observed = written[Step(StepKind.OBSERVATION)]
            return Checkpoint("", observed.answer, flaw=observed.flaw, authors=BY_RULE)
        if step == SUMMARY and {one.flaw for one in written.values() if not one.is_readers_answer} == {Flaw.DECLINED}:
            return Checkpoint("", conclude(request.question, written), flaw=Flaw.DECLINED, authors=BY_RULE)
        return None

    def _unfamiliar(self, request: Request) -> str:
        context = request.context
        if context.images and context.images[0].caption == "lateral":
            return "is a lateral"
        if context.age is not None and context.age < _ADULT_AGE:
            return "is a child's"
        return found.unfamiliar if (found := self.detect(request)) else ""

    def _is_trained_for(self, request: Request, step: Step) -> bool:
        question, findings = request.question, self.findings(request)
        if step.kind in (StepKind.DIFFERENTIAL, StepKind.FINDINGS, StepKind.IMPRESSION):
            return True
        if question.kind is QuestionKind.COMPARE:
            return not question.text or request.vocabulary.listed(question.text) in findings
        if subject := subject_of(question, step, request.vocabulary):
            return subject.finding in findings
        if step.kind is StepKind.OPTION and means_normal(question.lettered[step.subject]):
            return True
        is_known = any(re.fullmatch(pattern, question.title, re.IGNORECASE) for pattern in self._patterns)
        return is_known or asks_for_main_finding(question) or step.kind in (StepKind.SUMMARY, StepKind.ANSWER)
