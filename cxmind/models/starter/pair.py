"""The starter as one model: its detector, and a reasoner that was trained to follow that detector.

Where operating points decide the verdicts, rules write the differential's candidates, and each one's opening hedge and
verdict, from the scores. A rule puts the detector's boxes into words. Each checkpoint records its authors.
"""

from collections.abc import Iterator
from dataclasses import replace

from cxmind.models import worded
from cxmind.models.model import Request, Scores
from cxmind.models.paired import Paired
from cxmind.models.reasoner import Reasoner
from cxmind.models.starter.detector import StarterDetector
from cxmind.models.writing import Guidance, has_its_answer
from cxmind.reasoning.checkpoints import BY_RULE, Author, Authorship, Checkpoint, Verdict
from cxmind.reasoning.placing import NEAREST, nearest, placed
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.stances import Stance, held_to_verdicts, write_flagged
from cxmind.reasoning.steps import DIFFERENTIAL, SUMMARY, Step, StepKind, Written, write_candidates
from cxmind.reasoning.subjects import Subject, subject_of


class StarterPair(Paired):
    def __init__(self, reasoner: Reasoner, detector: StarterDetector) -> None:
        super().__init__(reasoner, detector)
        self._reasoner = reasoner

    def write(self, request: Request) -> Iterator[Written]:
        if not request.follows_scores:
            return super().write(request)
        step = request.pending
        assert step is not None
        return ({step: draft} for draft in self._follow(request, step, self.served_scores(request)))

    def fingerprint(self) -> str:
        return self.inner.fingerprint()  # which covers the detector's head

    def _follow(self, request: Request, step: Step, scores: Scores) -> Iterator[Checkpoint]:
        question, write = request.question, self._reasoner.write_step
        subject = subject_of(question, step, request.vocabulary)
        if step.kind is StepKind.OBSERVATION and worded.asks_for_main_finding(question):
            subject = Subject(worded.ranked(scores)[0])
        if step == DIFFERENTIAL:
            yield Checkpoint("", write_candidates(worded.candidates(scores)), authors=BY_RULE)
        elif step == SUMMARY:
            *_, summary = write(request, step)  # nothing is shown until it has been checked
            held = held_to_verdicts(summary.think, question, request.written, request.vocabulary)
            yield summary if held == summary.think else Checkpoint(held.strip(), summary.answer, authors=BY_RULE)
        elif step.kind is StepKind.FINDINGS and (found := self.detect(request)):
            yield worded.findings_section(scores, found, request.context.images[0].caption)
        elif step.kind is StepKind.FINDINGS:
            yield from write(request, step, Guidance(write_flagged(worded.stances_of(scores))))
        elif subject and subject.finding in scores:
            for draft in self._about(request, step, subject, scores):
                yield draft
            yield scores[subject.finding].on(draft) if step.has_verdict else draft
        else:
            yield from (steps[step] for steps in self._reasoner.write(request))

    def _about(self, request: Request, step: Step, subject: Subject, scores: Scores) -> Iterator[Checkpoint]:
        """Yield the drafts of a step that asks about one finding, with the verdict that the scores give.

        For a step in other words, such as a yes-or-no question, the model writes its usual checkpoint on that finding,
        which is then reworded to answer the step.
        """
        tested, is_denied = (
            Step(StepKind.FINDING, subject.finding),
            has_its_answer(request.question, step, request.written),
        )
        if step == tested or (step.kind is StepKind.OPTION and not subject.is_placed):
            stance = worded.stance_on(request, step, scores)
            assert stance is not None
            stance = Stance.PROBABLY_ABSENT if is_denied and stance.verdict is Verdict.PRESENT else stance
            yield from self._test(request, step, subject.finding, stance)
            return
        plain = replace(
            request, question=Question(QuestionKind.LOCATE, subject.finding), written={}, spoken={}, step=None
        )
        for draft in self._about(plain, tested, Subject(subject.finding), scores):
            draft = worded.restated(draft, subject, request.question, step)
            yield replace(draft, answer=step.answer(Verdict.ABSENT)) if is_denied else draft

    def _test(self, request: Request, step: Step, finding: str, stance: Stance) -> Iterator[Checkpoint]:
        """Yield drafts of the checkpoint on one finding, from the opening `stance` to the detector's boxes.

        An absent finding keeps only its likeliest box.
        """
        found, answer, is_present = self.detect(request), step.answer(stance.verdict), stance.verdict is Verdict.PRESENT
        boxes = found.places(finding)[: None if is_present else 1] if found else ()
        # Left open, the sentence would be finished with a place of the model's own, which the boxes may contradict.
        guidance = Guidance(stance if boxes else stance.removesuffix("."), answer, only_prose=bool(boxes))
        for draft in self._reasoner.write_step(request, step, guidance):
            yield draft
        if found and boxes:
            where = placed(boxes, found.lungs, request.context.images[0].caption) if is_present else nearest(boxes[0])
            authors = Authorship(answer=Author.RULE, by_rule=(str(stance), where))
            said = draft.think.removesuffix(".").removesuffix(f". {NEAREST}")  # the model may begin the rule's sentence
            yield Checkpoint(
                f"{said}. {where}",
                answer,
                boxes,
                authors=authors,
                heat=found.heat.get(finding, ""),
            )
