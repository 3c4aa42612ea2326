"""What each stage of training adds, on validation patients: python -m benchmarks.stages CXR VERSION...

VERSION:base is that version without its adapter. Every row is calibrated afresh, on the films that it is scored on.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.panel import steered
from cxmind.cases.records import Split
from cxmind.models.engines.engine import Limits
from cxmind.models.fitting import fit_curves
from cxmind.models.loading.reasoners import local_reasoner
from cxmind.models.model import Request
from cxmind.models.options import ModelOptions
from cxmind.models.reasoner import Reasoner
from cxmind.models.tracing import read_whole
from cxmind.models.versions import Scope, resolve
from cxmind.reasoning.parser import parse_trace
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.workspace.workspace import DEFAULT_HOME
from cxmind_ui.commands.common import existing, with_interval
from evaluation.bootstrap import estimate
from evaluation.datasets.cxr import PANEL_FINDINGS
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import Labels, Sample, file_pictures
from evaluation.judging import Judged
from evaluation.measures import measures
from evaluation.predicting import Prediction
from training.stages.calibration import raw_probabilities

VOCABULARY = load_vocabulary()
FREE_FILMS, FREE_TOKENS, LUNGS = 30, 480, 20


def report(model: Reasoner, samples: Sequence[Sample]) -> dict[str, str]:
    def request(sample: Sample) -> Request:
        return Request(VOCABULARY, sample.context, tuple(file_pictures(sample.context)), sample.question)

    def free(sample: Sample) -> Prediction:
        text = "".join(model.engine.write(model.setting(request(sample)).prompt, "", Limits(FREE_TOKENS)))
        return Prediction("", free=parse_trace(text, model.frames(request(sample))))

    films = [
        replace(sample, truth=replace(sample.truth, labels=Labels(sample.truth.labels.present, PANEL_FINDINGS)))
        for sample in samples
        if sample.truth.labels
    ]
    raw = list(raw_probabilities(model, VOCABULARY, file_pictures, films).values())
    curves = fit_curves(raw, [film.truth.labels.shares for film in films if film.truth.labels])
    asked = [sample for sample in samples if sample.question.kind is QuestionKind.LOCATE]
    lungs = [sample for sample in asked if sample.question.text in VOCABULARY.regions]
    located = [sample for sample in asked if sample not in lungs[LUNGS:]]
    predictions = {
        ("macro_auroc", "micro_f1"): zip(films, (steered(own, curves) for own in raw), strict=True),
        ("finding_box_miou", "anatomy_box_miou"): (
            (s, Prediction("", read_whole(model, request(s)).checkpoints)) for s in located
        ),
        ("format_valid",): ((film, free(film)) for film in films[:FREE_FILMS]),
    }
    found: dict[str, str] = {}
    for names, pairs in predictions.items():
        cases = [Judged(*pair, VOCABULARY) for pair in pairs]
        found |= {name: with_interval(estimate(measures(PANEL_FINDINGS)[name], cases)) for name in names}
    return found


def main(cxr: str, *names: str) -> None:
    samples = [sample for sample in open_data(Path(cxr), VOCABULARY).samples if sample.split is Split.VAL]
    for name in names:
        version = resolve(name.removesuffix(":base"), existing(DEFAULT_HOME))
        version = replace(version, scope=Scope(PANEL_FINDINGS), calibration=None)
        torch.manual_seed(0)  # the base model's connector is random
        version = replace(version, adapter=None) if name.endswith(":base") else version
        print(name, report(local_reasoner(version, ModelOptions(), None, print), samples), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
