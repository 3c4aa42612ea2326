"""A model's prediction paired with its sample's ground truth, both parsed into what the measures compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import WORDS, Checkpoint, Verdict
from cxmind.reasoning.mentions import Mention, find_mentions
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.sections import report_sections
from cxmind.reasoning.steps import StepKind
from cxmind.reasoning.vocabulary import Vocabulary
from evaluation.answers import CLOSED, read_final, step_of
from evaluation.datasets.samples import Labels, Sample
from evaluation.predicting import Prediction


@dataclass(frozen=True)
class Judged:
    sample: Sample
    prediction: Prediction
    vocabulary: Vocabulary

    @property
    def kind(self) -> QuestionKind:
        return self.sample.question.kind

    @property
    def labels(self) -> Labels | None:
        return self.sample.truth.labels if self.kind is QuestionKind.DIAGNOSIS else None

    @cached_property
    def expected(self) -> frozenset[str]:
        if self.labels:
            return self.labels.present & set(self.labels.assessed)
        return read_final(self.sample.truth.answer, self.sample.question, self.vocabulary)

    @cached_property
    def answered(self) -> frozenset[str]:
        return self.final_of(self.prediction.guided)

    @property
    def boxes(self) -> list[Box]:
        return [box for checkpoint in self.prediction.guided for box in checkpoint.boxes]

    @cached_property
    def reports(self) -> tuple[str, str]:
        """The text of the model's report and of the reference report: the findings and impression of each."""
        written = " ".join(checkpoint.answer for checkpoint in self.prediction.guided)
        return written, " ".join(report_sections(self.sample.truth.report)).strip() or self.sample.truth.answer

    @cached_property
    def mentions(self) -> list[dict[str, Mention]]:
        return [find_mentions(text, self.vocabulary) for text in self.reports]

    def final_of(self, trace: Sequence[Checkpoint]) -> frozenset[str]:
        """Return a trace's final answer as a set, without the findings that the reference did not assess.

        An unassessed finding is neither right nor wrong.
        """
        final = read_final(trace[-1].answer if trace else "", self.sample.question, self.vocabulary)
        return final & set(self.labels.assessed) if self.labels else final

    def steps_of(self, trace: Sequence[Checkpoint]) -> list[bool]:
        """Whether each verdict before the final answer is right, for those that the reference can judge."""
        if self.kind not in (QuestionKind.DIAGNOSIS, *CLOSED):
            return []
        if self.kind is QuestionKind.YES_NO:
            return [c.verdict is not None and WORDS[c.verdict] in self.expected for c in trace[:-1]]
        steps = ((step_of(c, self.sample.question, self.vocabulary), c.verdict) for c in trace[:-1])
        return [
            verdict is (Verdict.PRESENT if step.subject in self.expected else Verdict.ABSENT)
            for step, verdict in steps
            if step and (step.kind is StepKind.OPTION or not self.labels or step.subject in self.labels.assessed)
        ]
