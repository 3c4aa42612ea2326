"""A checkpoint in its place in a reading, with who wrote which part of it."""

import secrets
from dataclasses import dataclass, replace

from cxmind.reasoning.boxes import Box, named_side
from cxmind.reasoning.checkpoints import Checkpoint, Verdict, verdict_of
from cxmind.reasoning.findings import Finding
from cxmind.reasoning.questions import Question
from cxmind.reasoning.renaming import Names, renamed, renamed_answer
from cxmind.reasoning.steps import Step, StepKind, Written


@dataclass(frozen=True)
class Entry:
    """A checkpoint in its place in a reading, with what the reader has changed in it.

    An entry is immutable: a correction makes a new one. The checkpoint's `think` leaves out the step's lead (its
    opening words, such as “Summary:”). `model_version` is None where the reader has changed or added the checkpoint.
    `argued` is the answer that stood when the reasoning was written. `keeps_boxes` says that the reader has confirmed
    the model's boxes for their own answer. `beside` is another lesion of the same finding, which the model called and
    the reader has not decided.
    """

    id: str
    step: Step
    checkpoint: Checkpoint
    argued: str
    model_version: str | None = None
    reader_reasoning: bool = False
    reader_boxes: bool = False
    struck: bool = False
    keeps_boxes: bool = False
    beside: Checkpoint | None = None

    @property
    def contradicted(self) -> bool:
        """Whether the reasoning argues for an answer that the reader has since changed."""
        if not self.checkpoint.think:
            return False
        if not self.step.has_verdict:
            return self.argued != self.checkpoint.answer
        if verdict_of(self.argued) is not self.checkpoint.verdict or not self.argued.startswith(self.step.subject):
            return True
        if self.step.kind is not StepKind.FINDING or self.argued == self.checkpoint.answer:
            return False
        then, now = Finding.parse(self.argued), Finding.parse(self.checkpoint.subject)
        sides = {then.side or named_side(self.checkpoint.think), now.side} - {None, "bilateral"}
        return len(sides) > 1 or len({then.severity, now.severity} - {None}) > 1

    @property
    def offers_boxes(self) -> bool:
        """Whether the boxes are the model's, were drawn for an answer since changed, and are not yet confirmed."""
        checkpoint = self.checkpoint
        if (
            self.model_version
            or self.reader_boxes
            or self.keeps_boxes
            or not (self.step.has_verdict and checkpoint.boxes)
        ):
            return False
        side = Finding.parse(checkpoint.subject).side if self.step.kind is StepKind.FINDING else None
        is_misplaced = any(box.image == 0 and box.lies_opposite(side) for box in checkpoint.boxes)
        return is_misplaced or self.contradicted or checkpoint.is_readers_answer

    @property
    def offer(self) -> Checkpoint | None:
        """What the reader has yet to keep or drop after a correction: the model's boxes, or its other lesion."""
        if self.checkpoint.verdict is Verdict.ABSENT:
            return None
        return self.beside or (Checkpoint("", "", self.checkpoint.boxes) if self.offers_boxes else None)

    @property
    def standing_boxes(self) -> tuple[Box, ...]:
        """The checkpoint's boxes, or none while they are the model's and await confirmation after a correction."""
        return () if self.offers_boxes else self.checkpoint.boxes

    @property
    def reasoning_stands(self) -> bool:
        return not (self.struck or self.contradicted)

    def renamed(self, names: Names) -> "Entry":
        step, checkpoint = renamed(self.step, self.checkpoint, names)
        beside = self.beside and renamed(self.step, self.beside, names)[1]
        return replace(
            self, step=step, checkpoint=checkpoint, argued=renamed_answer(self.step, self.argued, names), beside=beside
        )

    def spoken(self, question: Question) -> Checkpoint | None:
        """Return the checkpoint as it goes into the model's prompt, without struck or contradicted reasoning.

        A struck checkpoint gives None. A struck differential or summary loses only its reasoning, since its answer ties
        the verdicts together.
        """
        if self.struck and self.step.kind not in (StepKind.DIFFERENTIAL, StepKind.SUMMARY):
            return None
        think = self.checkpoint.think if self.reasoning_stands else ""
        return replace(self.checkpoint, think=f"{self.step.lead(question)} {think}".strip())


def models_entries(steps: Written, version: str) -> tuple[Entry, ...]:
    """Return an entry with a new id for each checkpoint that a model has just written."""
    return tuple(
        Entry(secrets.token_hex(12), step, one, one.argued or one.answer, version) for step, one in steps.items()
    )


@dataclass(frozen=True)
class Draft:
    """A checkpoint that is still being written, or was cut off.

    A model that runs free (writes its whole reading in one go) has no finished step until it ends, so its draft holds
    the `earlier` steps too.
    """

    step: Step
    checkpoint: Checkpoint
    earlier: tuple[tuple[Step, Checkpoint], ...] = ()

    @classmethod
    def of(cls, steps: Written) -> "Draft":
        *earlier, (step, checkpoint) = steps.items()
        return cls(step, checkpoint, tuple(earlier))

    @property
    def steps(self) -> dict[Step, Checkpoint]:
        return dict((*self.earlier, (self.step, self.checkpoint)))
