"""What each stage of training adds: python -m benchmarks.stages CXR WORKSPACE SPLIT VERSION...

The model runs free, in batches, through stock `generate`, since that is what the stages change and a GPU does it in
seconds. NAME:base is NAME without its adapter, and NAME:shuffled shows it other patients' films.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from cxmind.cases.records import Split
from cxmind.models.calibration import Curve
from cxmind.models.guided import Guide
from cxmind.models.loading import load_base, with_adapter
from cxmind.models.local import LocalEngine
from cxmind.models.model import Model
from cxmind.models.options import ModelOptions
from cxmind.models.versions import ModelVersion, resolve
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.findings import load_vocabulary
from cxmind.reasoning.parser import parse_trace
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.steps import Step, StepKind
from cxmind.workspace.workspace import Workspace
from evaluation import runs
from evaluation.datasets.cxr import PANEL_FINDINGS
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import Labels, Sample, file_pictures
from evaluation.judging import Judged
from evaluation.predicting import Prediction
from evaluation.scoring import score

VOCABULARY = load_vocabulary()
LUNG_QUESTIONS = 120
BATCH = 320
TOKENS = {QuestionKind.DIAGNOSIS: 520, QuestionKind.LOCATE: 100}
SHOWN = ("macro_auroc", "micro_f1", "finding_box_miou", "anatomy_box_miou", "format_valid", "calibration_error")


def samples_of(data: Path, split: Split) -> list[Sample]:
    """Diagnoses are scored on the panel's six findings in either split."""
    samples, _ = runs.select(open_data(data, VOCABULARY), split, None)
    lungs = [sample for sample in samples if sample.question.text in VOCABULARY.regions]
    return [
        replace(s, truth=replace(s.truth, labels=s.truth.labels and Labels(s.truth.labels.present, PANEL_FINDINGS)))
        for s in (*(one for one in samples if one.question.text not in VOCABULARY.regions), *lungs[:LUNG_QUESTIONS])
    ]


def written(network: Any, chat: Any, guides: Sequence[Guide], tokens: int) -> Iterator[tuple[Checkpoint, ...]]:
    for start in range(0, len(guides), BATCH):
        part = guides[start : start + BATCH]
        heads = [chat.head([picture.load() for picture in guide.pictures]) for guide in part]
        rows = [
            head["input_ids"][0].tolist() + chat.encode(chat.tail(guide.prompt.text, ""))
            for head, guide in zip(heads, part, strict=True)
        ]
        inputs = chat.tokenizer.pad({"input_ids": rows}, padding_side="left", return_tensors="pt").to(network.device)
        pixels = torch.cat([head["pixel_values"] for head in heads]).to(network.device, network.dtype)
        output = network.generate(**inputs, pixel_values=pixels, max_new_tokens=tokens, do_sample=False)
        texts = chat.tokenizer.batch_decode(output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        yield from (parse_trace(text, guide.frames) for text, guide in zip(texts, part, strict=True))


def measure(version: ModelVersion, samples: Sequence[Sample]) -> dict[str, Any]:
    loaded = load_base(version, ModelOptions(), None, lambda *_: None)
    network = (
        with_adapter(loaded.model, version, trainable=False).merge_and_unload() if version.adapter else loaded.model
    )
    model = Model(LocalEngine(network, loaded.chat), loaded.chat.profile, version, str(loaded.placement))
    curves = version.calibration.curves if version.calibration else {}
    free, steered = [], []
    for kind, tokens in TOKENS.items():
        own = [sample for sample in samples if sample.question.kind is kind]
        guides = [Guide(model, VOCABULARY, s.context, file_pictures(s.context), s.question) for s in own]
        for sample, guide, trace in zip(own, guides, written(network, loaded.chat, guides, tokens), strict=True):
            names = PANEL_FINDINGS if kind is QuestionKind.DIAGNOSIS else ()
            asked = guide.estimates.probabilities([Step(StepKind.FINDING, name) for name in names])
            odds = {name: probability or 0 for name, probability in zip(names, asked, strict=True)}
            free.append(Judged(sample, Prediction("", trace, odds, trace if names else None), VOCABULARY))
            flagged = ", ".join(name for name in odds if odds[name] >= curves.get(name, Curve()).operating_point)
            steered += [Judged(sample, Prediction("", (Checkpoint("", flagged),), odds), VOCABULARY)] * bool(names)
    scores = score(free, []).overall
    shown = {name: scores[name] for name in SHOWN} | {"steered_f1": score(steered, []).overall["micro_f1"]}
    return {name: [round(x or 0, 3) for x in (one.value, one.low, one.high)] for name, one in shown.items()}


def main(data: str, home: str, split: str, *names: str) -> None:
    workspace, samples = Workspace(Path(home)), samples_of(Path(data), Split(split))
    for name in names:
        reference, _, control = name.partition(":")
        version = resolve(reference, workspace)
        if control == "base":
            torch.manual_seed(0)
            version = replace(version, adapter=None, calibration=None)
        scores = measure(version, runs.shuffled(samples) if control == "shuffled" else samples)
        print(json.dumps({"version": name, "split": split, **scores}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
