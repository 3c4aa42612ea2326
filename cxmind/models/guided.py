"""Guided decoding: the tags and the step under test are written for the model, and it writes all the content.

Where a version has operating points, they also choose the candidates, and each one's opening hedge and verdict.
"""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from cxmind.imaging.rendering import Picture
from cxmind.models.engines.engine import Limits, Prompt
from cxmind.models.estimates import Estimates
from cxmind.models.model import Model
from cxmind.models.narrow import asks_for_main_finding, declined, is_trained_for, restated
from cxmind.models.native import is_native, write_native
from cxmind.models.profiles import Grounding
from cxmind.models.prompts import locating_question, main_prompt
from cxmind.reasoning.boxes import MAX_LABEL, Box
from cxmind.reasoning.checkpoints import Checkpoint, Flaw, Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.findings import Vocabulary
from cxmind.reasoning.parser import COORDINATES, read_checkpoint
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.stances import Stance, held_to_verdicts, write_flagged
from cxmind.reasoning.steps import (
    DIFFERENTIAL_OPENING,
    SUMMARY,
    Step,
    StepKind,
    Written,
    conclude,
    plan,
    write_candidates,
)
from cxmind.reasoning.subjects import Subject
from cxmind.reasoning.writer import BETWEEN_CHECKPOINTS, as_text, write_trace

MAX_CANDIDATES = 5
_MAX_BOXES = 4
_FIRST_WORDS = 4
_LOCATING_TOKENS = 48

_TAG = re.compile(r"<[A-Za-z/|]")
_OPEN_BOX = re.compile(rf"\([^()\[\]]{{1,{MAX_LABEL}}}?(?:, image (\d+))? \[")
_HALF_WRITTEN = re.compile(r"(?:<| ?\([^()]{0,90}\[[^()\]]{0,30}\]?)$")
_SENTENCE_END = re.compile(r"(?:[^\W\d]{2}|[)%])[.!?]\s*$")  # not "2." or "e.g."

_Drafts = Generator[Checkpoint, None, None]


class Guide:
    """Asks one model one question about one case."""

    def __init__(
        self, model: Model, vocabulary: Vocabulary, context: Context, pictures: Sequence[Picture], question: Question
    ) -> None:
        self.model, self.vocabulary, self.context, self.question = model, vocabulary, context, question
        self.pictures = tuple(pictures[: len(model.profile.given(context, question).images)])
        self.frames = [model.profile.frame_of(picture.width, picture.height) for picture in self.pictures]
        self.prompt = Prompt(self.pictures, main_prompt(model.profile, context, question))
        self.estimates = Estimates(model, vocabulary, context, self.pictures, question)

    def write(self, step: Step, before: Sequence[Checkpoint], written: Written) -> Iterator[Checkpoint]:
        """The step's checkpoint as it grows; the last one is whole.

        `before` is what the model reads back, and `written` every checkpoint that stands, later ones too.
        """
        if (by_rule := self._by_rule(step, written)) is not None:
            yield from by_rule
            return
        if is_native(self.model.profile, step):
            findings = as_text(before[-1].answer) if before else ""
            drafts = write_native(self.model.engine, self.model.profile, self.prompt, self.frames, step, findings)
        else:
            drafts = _CheckpointWriter(self, step, before, written).run()
        for checkpoint in drafts:
            yield checkpoint
        if step.has_verdict:
            # The steps still to come are asked about too, since they can share the batch.
            coming = [other for other in plan(self.question, written) if other.has_verdict and other not in written]
            yield replace(
                checkpoint,
                probability=self.estimates.probabilities([step, *coming])[0],
                is_calibrated=self.estimates.is_calibrated(step),
                operating_point=self.estimates.operating_point(step),
            )

    def _by_rule(self, step: Step, written: Written) -> Iterable[Checkpoint] | None:
        """For a step that the model should not be asked as it is worded."""
        estimates, profile = self.estimates, self.model.profile
        if not is_trained_for(profile, estimates.findings, self.vocabulary, self.question, step):
            return [declined(step, estimates.findings)]
        if step.kind is StepKind.ANSWER and profile.only_questions:
            observed = written[Step(StepKind.OBSERVATION)]
            return [Checkpoint("", observed.answer, flaw=observed.flaw)]
        if step == SUMMARY and all(one.flaw is Flaw.DECLINED for one in written.values()):
            return [Checkpoint("", conclude(self.question, written), flaw=Flaw.DECLINED)]
        if not estimates.steers:
            return None
        subject = estimates.subject(step)
        if step.kind is StepKind.OBSERVATION and asks_for_main_finding(self.question):
            subject = Subject(estimates.candidates()[0])
        if not subject or subject.finding not in estimates.findings:
            return None
        tested = Step(StepKind.FINDING, subject.finding)
        if step == tested or (step.kind is StepKind.OPTION and not subject.is_placed):
            return None
        plain = Guide(
            self.model, self.vocabulary, self.context, self.pictures, Question(QuestionKind.LOCATE, tested.subject)
        )
        drafts = (restated(draft, subject, self.question, step) for draft in plain.write(tested, (), {}))
        if _has_its_answer(self.question, step, written):
            return (replace(draft, answer=step.answer(Verdict.ABSENT)) for draft in drafts)
        return drafts


def _has_its_answer(question: Question, step: Step, written: Written) -> bool:
    """Once one option of a single choice is affirmed, the others are denied."""
    return question.has_one_answer and any(
        other.kind is step.kind and checkpoint.verdict is Verdict.PRESENT for other, checkpoint in written.items()
    )


class _CheckpointWriter:
    """One checkpoint being written. `think` and `answer` are its raw text so far."""

    def __init__(self, guide: Guide, step: Step, before: Sequence[Checkpoint], written: Written) -> None:
        self.guide, self.step, self.written = guide, step, written
        self.engine, self.profile = guide.model.engine, guide.model.profile
        self.is_inline = self.profile.boxes is Grounding.INLINE
        earlier = write_trace(before, guide.frames if self.is_inline else ())
        self.opening = f"{earlier}{BETWEEN_CHECKPOINTS if earlier else ''}<think>{as_text(step.lead(guide.question))}"
        self.is_denied = _has_its_answer(guide.question, step, written)
        self.stance = guide.estimates.stance(step)
        if self.stance and self.is_denied and self.stance.verdict is Verdict.PRESENT:
            self.stance = Stance.PROBABLY_ABSENT
        self.think, self.answer = f" {self.stance}" if self.stance else "", ""
        if guide.estimates.steers and step.kind is StepKind.FINDINGS:
            self.think = f" {write_flagged(guide.estimates.stances())}"

    def run(self) -> Iterator[Checkpoint]:
        if self.step == SUMMARY and self.guide.estimates.steers and self.guide.question.kind is QuestionKind.DIAGNOSIS:
            list(self._reason())  # nothing is shown until it has been checked
            self.think = held_to_verdicts(self.think, self.written, self.guide.vocabulary)
        else:
            yield from self._reason()
        if self.step.is_local and self.is_inline and not self._draft().boxes:
            self._add_box()
            yield self._draft()
        yield from self._conclude()
        checkpoint = read_checkpoint(self.think, self.answer, self.guide.frames)
        # Asking where an absent finding is would make the model invent a box.
        if self.step.is_local and not (self.is_inline or checkpoint.boxes or checkpoint.verdict is Verdict.ABSENT):
            checkpoint = replace(checkpoint, boxes=self._locate())
        is_undecided = self.step.has_verdict and checkpoint.verdict is None
        yield replace(checkpoint, flaw=Flaw.NO_VERDICT) if is_undecided else checkpoint

    def _draft(self) -> Checkpoint:
        think, answer = (_HALF_WRITTEN.sub("", text) for text in (self.think, self.answer))
        return replace(read_checkpoint(think, answer, self.guide.frames), flaw=None)

    def _reason(self) -> _Drafts:
        """Where the model opens a box of its own accord, its coordinates are held to the film."""
        budget = _Budget(self.profile.think_tokens)
        for boxes in range(_MAX_BOXES + 1):
            start, box = len(self.think), None
            for text in self._prose(self.opening, self.think, budget):
                box = _OPEN_BOX.search(text, start) if self.is_inline else None
                self.think = text[: box.end()] if box else text
                if box:
                    break
                yield self._draft()
            if box is None:
                return
            image = int(box[1] or 1) - 1
            if boxes == _MAX_BOXES or not 0 <= image < len(self.guide.frames) or not self._add_coordinates(image):
                self.think = self.think[: box.start()].rstrip()
                return
            yield self._draft()

    def _prose(self, prefix: str, text: str, budget: "_Budget") -> Iterator[str]:
        """`text` as the model continues it, until it opens a tag, ends its turn or has said enough."""
        limits = Limits(max(budget.left, 1), 0 if text else _FIRST_WORDS, self.profile.repetition_penalty)
        with closing(self.engine.write(self.guide.prompt, prefix + text, limits)) as pieces:
            for piece in pieces:
                text += piece
                budget.left -= 1
                if tag := _TAG.search(text):
                    yield text[: tag.start()].rstrip()
                    return
                yield text
                if budget.is_half_spent and _SENTENCE_END.search(text):
                    break
        is_cut = budget.left <= 0 and not _SENTENCE_END.search(text)
        yield text.rstrip().removesuffix("<") + ("…" if is_cut else "")

    def _add_box(self) -> None:
        images = ["", *(f", image {number}" for number in range(2, len(self.guide.frames) + 1))]
        options = {f" ({name}{image} [": i for name in self.guide.vocabulary.regions for i, image in enumerate(images)}
        think = self.think
        if chosen := self._choose(self.opening + think, list(options)):
            self.think += chosen
            if not self._add_coordinates(options[chosen]):
                self.think = think

    def _add_coordinates(self, image: int) -> bool:
        """Each corner lies on the film, and the second lies beyond the first."""
        first, second = self.guide.frames[image].spans()
        numbers: list[int] = []
        for index, span in enumerate((first, second, first, second)):
            allowed = span[:-1] if index < 2 else range(numbers[index - 2] + 1, span.stop)
            options = {f"{' ' if index else ''}{number}{']' if index == 3 else ','}": number for number in allowed}
            chosen = self._choose(self.opening + self.think, list(options)) if options else None
            if chosen is None:
                return False
            numbers.append(options[chosen])
            self.think += chosen
        self.think += ")"
        return True

    def _conclude(self) -> _Drafts:
        prefix = f"{self.opening}{self.think}</think><answer>"
        if self.stance:
            self.answer = self.step.answer(self.stance.verdict)
        elif self.step.kind is StepKind.DIFFERENTIAL and self.guide.estimates.steers:
            self.answer = write_candidates(self.guide.estimates.candidates())
        elif self.step.kind is StepKind.DIFFERENTIAL:
            yield from self._list_candidates(prefix + DIFFERENTIAL_OPENING)
        elif self.step.kind is StepKind.SUMMARY:
            self.answer = conclude(self.guide.question, self.written)
        elif self.step.has_verdict:
            verdicts = [Verdict.ABSENT] if self.is_denied else [Verdict.PRESENT, Verdict.ABSENT]
            chosen = self._choose(prefix, [self.step.answer(verdict) for verdict in verdicts])
            self.answer = chosen or self.step.subject
        else:
            for self.answer in self._prose(prefix, "", _Budget(self.profile.think_tokens)):  # noqa: B020
                yield self._draft()

    def _list_candidates(self, prefix: str) -> _Drafts:
        names: list[str] = []
        while remaining := [name for name in self.guide.estimates.findings if name not in names]:
            ends = "]" if len(names) + 1 == MAX_CANDIDATES else ",]"
            options = {f"{' ' if names else ''}{name}{end}": name for name in remaining for end in ends}
            chosen = self._choose(prefix, list(options))
            names += [options[chosen]] if chosen else []
            self.answer = write_candidates(names)
            yield self._draft()
            if chosen is None or chosen.endswith("]"):
                return
            prefix += chosen

    def _locate(self) -> tuple[Box, ...]:
        guide, text = self.guide, self.profile.locate_opening
        prompt = Prompt(guide.pictures, locating_question(self.profile, guide.context, guide.question, self.step))
        with closing(self.engine.write(prompt, text, Limits(_LOCATING_TOKENS))) as pieces:
            for piece in pieces:
                text += piece
                if found := COORDINATES.search(text):
                    a, b, c, d = map(float, found.groups())
                    label = self.step.subject.lower() if self.step.kind is StepKind.FINDING else ""
                    return tuple(filter(None, [guide.frames[0].read((a, b, c, d), label)]))
        return ()

    def _choose(self, prefix: str, options: list[str]) -> str | None:
        return options[0] if len(options) == 1 else self.engine.choose(self.guide.prompt, prefix, options)


class _Budget:
    def __init__(self, tokens: int) -> None:
        self._tokens = self.left = tokens

    @property
    def is_half_spent(self) -> bool:
        return self.left <= self._tokens / 2
