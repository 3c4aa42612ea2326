"""Loading the films that a panel of five radiologists labelled, and scoring a model on them.

The model's uncalibrated probabilities are cached, and the answers of guided decoding are derived from them.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cxmind.models.calibration import Calibration, Curve
from cxmind.models.model import Model, Request
from cxmind.models.opening import with_calibration
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import load_vocabulary
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import Sample, file_pictures
from evaluation.judging import Judged
from evaluation.predicting import Prediction
from training.stages.calibration import raw_probabilities

VOCABULARY = load_vocabulary()
Raw = dict[str, dict[str, float]]  # by film, then by finding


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


def guided(films: list[Sample], raw: Raw, calibration: Calibration) -> list[Judged]:
    """Guided decoding's final answer is the findings that reach their operating points, so none is decoded."""
    return [Judged(film, steered(raw[film.id], calibration.curves), VOCABULARY) for film in films]


def steered(raw: Mapping[str, float], curves: Mapping[str, Curve]) -> Prediction:
    """The probabilities and the final answer that guided decoding would give, without its words."""
    odds = {name: curves[name].apply(probability, raw) for name, probability in raw.items() if name in curves}
    flagged = (name for name in odds if odds[name] >= curves[name].operating_point)
    return Prediction("", (Checkpoint("", ", ".join(flagged)),), odds)
