"""An evaluation: which samples are scored, and its result."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cxmind.cases.records import Split
from cxmind.errors import InvalidInput
from cxmind.reasoning.questions import QuestionKind
from cxmind.serial import to_plain
from evaluation.datasets.samples import DataSet, Sample
from evaluation.estimates import Comparison
from evaluation.judging import Judged
from evaluation.predicting import Prediction, Predictor
from evaluation.scoring import Scores

Track = Callable[[Iterable[Prediction], int], Iterable[Prediction]]


@dataclass(frozen=True)
class Result:
    """The scores of one model on one split of a data set, with any comparison with another model.

    `problems` are the rows and films that could not be used. In `comparison`, the model `against` is "before" and
    `model` is "after".
    """

    model: str
    data: str
    split: Split
    reference: str
    scores: Scores
    problems: tuple[str, ...]
    against: str | None = None
    comparison: Comparison | None = None

    def as_plain(self) -> dict[str, Any]:
        """The JSON document, in which each overall score is a top-level object."""
        plain = to_plain(self)
        scores = plain.pop("scores")
        return {**scores.pop("overall"), **plain, **scores}


def select(data: DataSet, split: Split, limit: int | None) -> tuple[list[Sample], str]:
    """Return the samples of a split to score, and a phrase that names what diagnoses are scored against.

    `limit` keeps that many patients, chosen at random with a fixed seed. Where a panel of readers has read some of the
    films, diagnoses are scored on those films alone, against the panel's majority.
    """
    samples = [sample for sample in data.samples if sample.split is split and sample.context.images]
    if not samples:
        present = ", ".join(sorted({sample.split for sample in data.samples})) or "none"
        first = f" The first bad row is {data.bad_rows[0]}" if data.bad_rows else ""
        raise InvalidInput(f"{data.name} has no usable film in the {split} split. Its splits are: {present}.{first}")
    reference = "the data set's own labels"
    if any(sample.truth.panel for sample in samples):
        reference = "the majority of a panel of readers"
        kept = (s for s in samples if s.truth.panel or s.question.kind is not QuestionKind.DIAGNOSIS)
        samples = [replace(s, truth=replace(s.truth, labels=s.truth.panel, tabled=s.truth.labels)) for s in kept]
    return some_patients(samples, limit), reference


def some_patients(samples: Sequence[Sample], limit: int | None) -> list[Sample]:
    patients = sorted({sample.patient for sample in samples})
    chosen = set(random.Random(0).sample(patients, min(limit or len(patients), len(patients))))
    return [sample for sample in samples if sample.patient in chosen]


def shuffled(samples: Sequence[Sample]) -> list[Sample]:
    """Return the samples with each patient's films swapped for another patient's, as a control.

    A model that still scores well is not looking at the films.
    """
    patients = sorted({sample.patient for sample in samples})
    if len(patients) < 2:
        raise InvalidInput("Shuffling the films needs at least two patients.")
    random.Random(0).shuffle(patients)
    films = {sample.patient: sample.context for sample in samples}
    swapped = {patient: films[other] for patient, other in zip(patients, [*patients[1:], patients[0]], strict=True)}
    return [replace(sample, context=swapped[sample.patient]) for sample in samples]


def judge(predictor: Predictor, samples: Sequence[Sample], journal: Path | None, track: Track) -> list[Judged]:
    predictions = track(predictor.run(samples, journal), len(samples))
    return [Judged(sample, one, predictor.vocabulary) for sample, one in zip(samples, predictions, strict=True)]


def usable(cases: Sequence[Judged]) -> list[Judged]:
    return [case for case in cases if not case.prediction.error]
