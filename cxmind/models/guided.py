"""Guided decoding: rules write the tags and the step under test, and the model writes the content.

Where a version has operating points, rules also write the candidates, and each one's opening hedge and verdict, from
the model's probabilities. Where it has a read-out, the boxes are that one's, and a rule puts them into words. Each
checkpoint records its authors.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from cxmind.imaging.rendering import Picture
from cxmind.models.engines.engine import Prompt
from cxmind.models.estimates import Estimates
from cxmind.models.model import Model
from cxmind.models.narrow import asks_for_main_finding, declined, is_trained_for, not_read, restated, strangeness
from cxmind.models.native import is_native, write_native
from cxmind.models.prompts import main_prompt
from cxmind.models.sight import Sight
from cxmind.models.writing import CheckpointWriter, has_its_answer
from cxmind.reasoning.checkpoints import BY_RULE, Authorship, Checkpoint, Flaw, Verdict
from cxmind.reasoning.context import Context
from cxmind.reasoning.findings import Vocabulary
from cxmind.reasoning.placing import placed
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.stances import ADJECTIVES, Stance, write_flagged
from cxmind.reasoning.steps import (
    DIFFERENTIAL,
    SUMMARY,
    Step,
    StepKind,
    Written,
    conclude,
    plan,
)
from cxmind.reasoning.subjects import Subject
from cxmind.reasoning.writer import as_text


class Guide:
    """Asks one model one question about one case."""

    def __init__(
        self, model: Model, vocabulary: Vocabulary, context: Context, pictures: Sequence[Picture], question: Question
    ) -> None:
        context = context if model.is_given_notes else context.without_notes()
        self.model, self.vocabulary, self.context, self.question = model, vocabulary, context, question
        self.pictures = tuple(pictures[: len(model.profile.given(context, question).images)])
        self.frames = [model.profile.frame_of(picture.width, picture.height) for picture in self.pictures]
        self.prompt = Prompt(self.pictures, main_prompt(model.profile, context, question))
        self.estimates = Estimates(model, vocabulary, context, self.pictures, question)

    @property
    def view(self) -> str:
        return self.context.images[0].caption

    def next_step(self, pending: Step, written: Written) -> Step:
        """Before the summary comes any finding that the reader's corrections have lifted over its operating point."""
        if pending != SUMMARY or self.question.kind is not QuestionKind.DIAGNOSIS or not self.estimates.steers:
            return pending
        if written[DIFFERENTIAL].flaw is Flaw.DECLINED:
            return pending
        after, before = self.estimates.given(written).stances(), self.estimates.stances()
        lifted = (name for name in after if after[name].verdict is Verdict.PRESENT is not before[name].verdict)
        return next((step for name in lifted if (step := Step(StepKind.FINDING, name)) not in written), pending)

    def write(self, step: Step, before: Sequence[Checkpoint], written: Written) -> Iterator[Checkpoint]:
        """The step's checkpoint as it grows; the last one is whole.

        `before` is what the model reads back, and `written` every checkpoint that stands, later ones too.
        """
        estimates = self.estimates.given(written)
        if (by_rule := self._by_rule(step, written)) is not None:
            yield from by_rule
            return
        if is_native(self.model.profile, step):
            findings = as_text(before[-1].answer) if before else ""
            native = write_native(self.model.engine, self.model.profile, self.prompt, self.frames, step, findings)
            drafts: Iterator[Checkpoint] = (replace(draft, authors=Authorship()) for draft in native)
        else:
            drafts = CheckpointWriter(self, estimates, step, before, written).run()
        for checkpoint in drafts:
            yield checkpoint
        if step.has_verdict:
            # The steps still to come are asked about too, since they can share the batch.
            coming = [other for other in plan(self.question, written) if other.has_verdict and other not in written]
            yield replace(
                checkpoint,
                probability=estimates.probabilities([step, *coming])[0],
                carried=estimates.carried(step),
                is_calibrated=self.estimates.is_calibrated(step),
                operating_point=self.estimates.operating_point(step),
            )

    def _by_rule(self, step: Step, written: Written) -> Iterable[Checkpoint] | None:
        """For a step that the model should not be asked as it is worded."""
        estimates, profile = self.estimates, self.model.profile
        if step != SUMMARY and (
            how := strangeness(profile, self.context, estimates.sight if profile.only_questions else None)
        ):
            return [not_read(step, how)]
        if not is_trained_for(profile, estimates.findings, self.vocabulary, self.question, step):
            return [declined(step, estimates.findings)]
        if step.kind is StepKind.ANSWER and profile.only_questions:
            observed = written[Step(StepKind.OBSERVATION)]
            return [Checkpoint("", observed.answer, flaw=observed.flaw, authors=BY_RULE)]
        if step == SUMMARY and {one.flaw for one in written.values() if not one.is_readers_answer} == {Flaw.DECLINED}:
            return [Checkpoint("", conclude(self.question, written), flaw=Flaw.DECLINED, authors=BY_RULE)]
        if not estimates.steers:
            return None
        if step.kind is StepKind.FINDINGS and estimates.sight:
            return [_findings_section(estimates.stances(), estimates.sight, self.view)]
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
        if has_its_answer(self.question, step, written):
            return (replace(draft, answer=step.answer(Verdict.ABSENT)) for draft in drafts)
        return drafts


def _findings_section(stances: Mapping[str, Stance], sight: Sight, view: str) -> Checkpoint:
    """A report's findings, from the same figures and boxes as a diagnosis."""
    found = {name: sight.places(name) for name, stance in stances.items() if stance.verdict is Verdict.PRESENT}
    sentences = (
        (
            f"{f'{ADJECTIVES[stances[name]]}{name}'.capitalize()}. "
            f"{placed(name, boxes, sight.lungs, view) if boxes else ''}"
        ).strip()
        for name, boxes in found.items()
    )
    answer = " ".join(sentences) or "None of the findings that were looked for is seen."
    return Checkpoint(write_flagged(stances), answer, sum(found.values(), ()), authors=BY_RULE)
