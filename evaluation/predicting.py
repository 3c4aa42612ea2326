"""Running a model over samples. Each prediction is saved to a journal file, so a run can be resumed."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from cxmind.errors import Damaged, InvalidInput, NotFound, RefusedFile
from cxmind.imaging.rendering import Picture
from cxmind.models.model import Model, Request
from cxmind.models.tracing import read_whole
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.context import Context
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.serial import from_json, to_json
from evaluation.datasets.samples import Sample

Pictures = Callable[[Context], Sequence[Picture]]


@dataclass(frozen=True)
class Prediction:
    """A model's output for one sample: its trace under guided decoding, and its findings' probabilities.

    `free` is the trace written without guided decoding, where one was asked for. `error` says why a film could not be
    read.
    """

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
        """Yield a prediction for each sample, reusing any that the journal has from this model on this question."""
        done = _read_journal(journal) if journal else {}
        for sample in samples:
            key = self._key(sample)
            if key not in done:
                done[key] = self._predict(sample, key)
                if journal and not done[key].error:
                    with journal.open("a", encoding="utf-8") as lines:
                        lines.write(f"\n{to_json(done[key])}")  # the break comes first, to close a line that a kill cut
            yield done[key]

    @cached_property
    def _fingerprint(self) -> str:
        return self.model.fingerprint()

    def _key(self, sample: Sample) -> str:
        model = self.model
        run = (to_json(model.about), self._fingerprint, self.vocabulary.digest, self.free_running, _assessed(sample))
        context = sample.context if model.about.is_given_notes else sample.context.without_notes()
        return hashlib.sha256(repr((run, sample.id, context, sample.question)).encode()).hexdigest()[:24]

    def _predict(self, sample: Sample, key: str) -> Prediction:
        try:
            request = Request(self.vocabulary, sample.context, tuple(self.pictures(sample.context)), sample.question)
            scores = self.model.scores(request, names) if (names := _assessed(sample)) else {}
            probabilities = {name: score.probability for name, score in scores.items()}
            prediction = Prediction(key, read_whole(self.model, request).checkpoints, probabilities)
            if self.free_running and sample.question.kind is not QuestionKind.LOCATE:
                free = self.model.read_freely(request)
                prediction = replace(prediction, free=free.checkpoints if free else None)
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
