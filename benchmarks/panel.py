"""Loading the films that a panel of five radiologists labelled, and scoring a model on them.

A model's traces and uncalibrated probabilities are kept in a folder, so that a run which is stopped goes on.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from cxmind.models.calibration import Calibration
from cxmind.models.model import Model, Request
from cxmind.models.opening import with_calibration
from cxmind.models.tracing import read_whole
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.serial import from_json, to_json
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import Sample, file_pictures
from evaluation.judging import Judged
from evaluation.predicting import Prediction
from training.stages.calibration import raw_probabilities

VOCABULARY = load_vocabulary()
Raw = dict[str, dict[str, float]]  # by film, then by finding
Trace = tuple[Checkpoint, ...]


def panel_films(cxr: Path, split: str) -> list[Sample]:
    """Their labels are the panel's majority."""
    samples = (one for one in open_data(cxr, VOCABULARY).samples if one.truth.panel and one.split == split)
    return [replace(one, truth=replace(one.truth, labels=one.truth.panel, tabled=one.truth.labels)) for one in samples]


def request_of(film: Sample) -> Request:
    return Request(VOCABULARY, film.context, tuple(file_pictures(film.context)), Question())


def kept_probabilities(model: Model, films: list[Sample], out: Path) -> Raw:
    """They are kept in the folder `out`, so that each film is scored once."""
    file = out / f"{model.about.version.name}.json"
    raw: Raw = json.loads(file.read_bytes()) if file.exists() else {}
    if missing := [film for film in films if film.id not in raw]:
        raw |= raw_probabilities(with_calibration(model, None), VOCABULARY, file_pictures, missing)
        out.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(raw))
    return raw


def kept_traces(file: Path, samples: Sequence[Sample], write: Callable[[Sample], Trace]) -> list[Trace]:
    file.parent.mkdir(parents=True, exist_ok=True)
    traces = from_json(dict[str, Trace], file.read_bytes()) if file.exists() else {}
    for sample in (one for one in samples if one.id not in traces):
        traces[sample.id] = write(sample)
        file.write_text(to_json(traces))
    return [traces[one.id] for one in samples]


def as_served(model: Model, films: list[Sample], out: Path) -> list[Judged]:
    """Return the diagnoses that a reader is shown. Where operating points decide them, none has to be decoded."""
    version = model.about.version
    assert version.calibration is not None
    if version.steers:
        return by_operating_points(films, kept_probabilities(model, films, out), version.calibration)

    def diagnosis(film: Sample) -> Trace:
        kept_probabilities(model, [film], out)  # while the film's encoding is cached
        return read_whole(model, request_of(film)).checkpoints

    traces = kept_traces(out / f"{version.name}.served.json", films, diagnosis)
    raw = kept_probabilities(model, films, out)
    return [
        Judged(film, Prediction("", trace, version.calibration.apply(raw[film.id])), VOCABULARY)
        for film, trace in zip(films, traces, strict=True)
    ]


def by_operating_points(films: list[Sample], raw: Raw, calibration: Calibration) -> list[Judged]:
    """Return the diagnoses that call the findings that reach their operating points, without any words."""

    def prediction(own: dict[str, float]) -> Prediction:
        return Prediction("", (Checkpoint("", ", ".join(sorted(calibration.flagged(own)))),), calibration.apply(own))

    return [Judged(film, prediction(raw[film.id]), VOCABULARY) for film in films]
