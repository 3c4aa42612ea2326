"""Running a model over samples. Each prediction is written as it is made, so a run can be resumed."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cxmind.errors import Damaged, InvalidInput, NotFound, RefusedFile
from cxmind.imaging.rendering import Picture
from cxmind.models.guided import Guide
from cxmind.models.model import Model
from cxmind.models.tracing import read_free, read_guided
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.context import Context
from cxmind.reasoning.findings import Vocabulary
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.steps import Step, StepKind
from cxmind.serial import from_json, to_json
from evaluation.datasets.samples import Sample

Pictures = Callable[[Context], Sequence[Picture]]


@dataclass(frozen=True)
class Prediction:
    """`free` is the free-running trace, where one was asked for. `error` says why a film could not be read."""

    key: str
    guided: tuple[Checkpoint, ...] = ()
    probabilities: dict[str, float] = field(default_factory=dict)
    free: tuple[Checkpoint, ...] | None = None
    error: str = ""


@dataclass(frozen=True)
class Predictor:
    model: Model
    vocabulary: Vocabulary
    pictures: Pictures
    free_running: bool = True

    def run(self, samples: Sequence[Sample], journal: Path | None) -> Iterator[Prediction]:
        """A prediction per sample. One that the journal has, by this model on this very question, is not made again."""
        done = _read_journal(journal) if journal else {}
        for sample in samples:
            key = self._key(sample)
            if key not in done:
                done[key] = self._predict(sample, key)
                if journal and not done[key].error:
                    with journal.open("a", encoding="utf-8") as lines:
                        lines.write(f"\n{to_json(done[key])}")  # the break comes first, to close a line that a kill cut
            yield done[key]

    def _key(self, sample: Sample) -> str:
        model = self.model
        run = (to_json(model.version), to_json(model.profile), model.runs_on, self.free_running, _assessed(sample))
        context = sample.context if model.is_given_notes else sample.context.without_notes()
        return hashlib.sha256(repr((run, sample.id, context, sample.question)).encode()).hexdigest()[:24]

    def _predict(self, sample: Sample, key: str) -> Prediction:
        try:
            guide = Guide(self.model, self.vocabulary, sample.context, self.pictures(sample.context), sample.question)
            names = _assessed(sample)
            asked = guide.estimates.probabilities([Step(StepKind.FINDING, name) for name in names])
            probabilities = {name: p for name, p in zip(names, asked, strict=True) if p is not None}
            prediction = Prediction(key, read_guided(guide).checkpoints, probabilities)
            if self.free_running and sample.question.kind is not QuestionKind.LOCATE:
                prediction = replace(prediction, free=read_free(guide).checkpoints)
        except (RefusedFile, Damaged, NotFound) as error:  # a stored film may be erased during the run
            return Prediction(key, error=str(error))
        return prediction


def _assessed(sample: Sample) -> tuple[str, ...]:
    labels = sample.truth.labels
    return labels.assessed if labels and sample.question.kind is QuestionKind.DIAGNOSIS else ()


def _read_journal(journal: Path) -> dict[str, Prediction]:
    done = {}
    for line in journal.read_bytes().split(b"\n") if journal.exists() else ():
        try:
            prediction = from_json(Prediction, line)
        except InvalidInput:  # cut off by a kill, so it is made again
            continue
        done[prediction.key] = prediction
    return done
