"""A checkpoint in its place in a reading, with who wrote which part of it."""

from dataclasses import dataclass, replace

from cxmind.reasoning.checkpoints import Checkpoint, verdict_of
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import Step, StepKind


@dataclass(frozen=True)
class Entry:
    """Immutable: a correction makes a new entry.

    `think` leaves out the step's lead. `model_version` is None where the reader has changed or added the checkpoint.
    `argued` is the answer that stood when the reasoning was written.
    """

    id: str
    step: Step
    checkpoint: Checkpoint
    argued: str
    model_version: str | None = None
    reader_reasoning: bool = False
    reader_boxes: bool = False
    struck: bool = False

    @property
    def contradicted(self) -> bool:
        """Whether the reasoning argues for an answer that the reader has since changed."""
        if not self.checkpoint.think:
            return False
        if self.step.has_verdict:
            return verdict_of(self.argued) is not self.checkpoint.verdict or not self.argued.startswith(
                self.step.subject
            )
        return self.argued != self.checkpoint.answer

    @property
    def reasoning_stands(self) -> bool:
        return not (self.struck or self.contradicted)

    def spoken(self, question: Question) -> Checkpoint | None:
        """The checkpoint as a model reads it back, without what is struck or contradicted.

        Striking a differential or a summary strikes only its reasoning, since its answer ties the verdicts together.
        """
        if self.struck and self.step.kind not in (StepKind.DIFFERENTIAL, StepKind.SUMMARY):
            return None
        think = self.checkpoint.think if self.reasoning_stands else ""
        return replace(self.checkpoint, think=f"{self.step.lead(question)} {think}".strip())


@dataclass(frozen=True)
class Draft:
    """A checkpoint that is still being written, or was cut off."""

    step: Step
    checkpoint: Checkpoint
