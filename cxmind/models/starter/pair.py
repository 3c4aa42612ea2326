"""The starter as one model: its detector, and a reasoner that was trained to follow that detector.

The reasoner lists a diagnosis's candidates and gives their verdicts, unless operating points decide them. Either way, a
rule hedges each verdict from its probability and puts the detector's boxes into words, and other questions about a
finding get the diagnosis's verdict. Each checkpoint records its authors.
"""

from collections.abc import Iterator
from dataclasses import replace

from cxmind.models import worded
from cxmind.models.calibrated import Calibrated
from cxmind.models.model import Request, Scores
from cxmind.models.paired import Paired
from cxmind.models.reasoner import Reasoner
from cxmind.models.starter.detector import StarterDetector
from cxmind.models.tracing import steps_of_whole
from cxmind.models.writing import Guidance, has_its_answer
from cxmind.reasoning.checkpoints import BY_RULE, Author, Authorship, Checkpoint, Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.placing import NEAREST, nearest, placed
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.stances import FIRST_WORDS, Stance, held_to_verdicts, write_flagged
from cxmind.reasoning.steps import DIFFERENTIAL, SUMMARY, Step, StepKind, Written, write_candidates
from cxmind.reasoning.subjects import Subject, subject_of

PROFILE = "starter"  # its models open each step with a stance
_CACHED_FILMS = 64


class StarterPair(Paired):
    def __init__(self, reasoner: Reasoner, detector: StarterDetector) -> None:
        super().__init__(reasoner, detector)
        self._reasoner = reasoner
        self._diagnoses: dict[tuple[Context, tuple[str, ...]], set[str]] = {}

    def write(self, request: Request) -> Iterator[Written]:
        if not (request.follows_scores or (request.scorer and self._reasoner.profile.name == PROFILE)):
            return super().write(request)
        step = request.pending
        assert step is not None
        return ({step: draft} for draft in self._follow(request, step))

    def fingerprint(self) -> str:
        return self.inner.fingerprint()  # which covers the detector's head

    def forget(self) -> None:
        super().forget()
        self._diagnoses.clear()

    def _follow(self, request: Request, step: Step) -> Iterator[Checkpoint]:
        question, write = request.question, self._reasoner.write_step
        subject = subject_of(question, step, request.vocabulary)
        if step.kind is StepKind.OBSERVATION and worded.asks_for_main_finding(question):
            subject = Subject(worded.ranked(self._decided(request, step))[0])
        if step == DIFFERENTIAL and request.follows_scores:
            yield Checkpoint("", write_candidates(worded.candidates(self.served_scores(request))), authors=BY_RULE)
        elif step == SUMMARY:
            *_, summary = write(request, step)  # nothing is shown until it has been checked
            held = held_to_verdicts(summary.think, question, request.written, request.vocabulary)
            yield summary if held == summary.think else Checkpoint(held.strip(), summary.answer, authors=BY_RULE)
        elif step.kind is StepKind.FINDINGS and (found := self.detect(request)):
            yield worded.findings_section(self._decided(request, step), found, request.context.images[0].caption)
        elif step.kind is StepKind.FINDINGS:
            yield from write(request, step, Guidance(write_flagged(worded.stances_of(self._decided(request, step)))))
        elif subject and subject.finding in self.served_scores(request):
            scores = self._decided(request, step)
            for draft in self._about(request, step, subject, scores):
                yield draft
            score, authors = scores[subject.finding], draft.authors or Authorship()
            if question.kind is QuestionKind.DIAGNOSIS and score.own is score.verdict:
                draft = replace(draft, authors=replace(authors, answer=Author.MODEL))
            yield score.on(draft) if step.has_verdict else draft
        else:
            yield from (steps[step] for steps in self._reasoner.write(request))

    def _decided(self, request: Request, step: Step) -> Scores:
        """Return the served scores with the reasoner's own verdicts on them, unless operating points decide.

        In a diagnosis, only the finding that the step tests gets a verdict. A step that a rule has added gets none,
        since the reasoner denies whatever it has not listed.
        """
        scores = self.served_scores(request)
        if request.follows_scores or request.step:
            return scores
        if request.question.kind is QuestionKind.DIAGNOSIS:
            subject = subject_of(request.question, step, request.vocabulary)
            assert subject is not None
            own = FIRST_WORDS.get(self._reasoner.opening_of(request, step, list(FIRST_WORDS)) or "")
            return scores | {subject.finding: replace(scores[subject.finding], own=own)}
        called = self._called(request)
        return {
            name: replace(score, own=Verdict.PRESENT if name in called else Verdict.ABSENT)
            for name, score in scores.items()
        }

    def _called(self, request: Request) -> set[str]:
        """Return the findings that are called in the diagnosis of the request's films, if no reader steers it."""
        key = request.context, tuple(picture.key for picture in request.pictures)
        if (called := self._diagnoses.get(key)) is None:
            calibration = self.about.version.calibration
            served = Calibrated(self, calibration) if calibration else self
            steps = steps_of_whole(served, replace(request, question=Question()))
            called = {
                step.subject for step, one in steps.items() if step.has_verdict and one.verdict is Verdict.PRESENT
            }
            if len(self._diagnoses) >= _CACHED_FILMS:
                self._diagnoses.clear()
            self._diagnoses[key] = called
        return called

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
