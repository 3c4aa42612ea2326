"""Whether corrected boxes teach: python -m benchmarks.box_corrections CXR OUT

The parent is a read-out that is trained without the training films that have NIH's radiologists' boxes. Their boxes
are then replayed as readers' corrections, through the `corrections` recipe's stage. The control gets the same films'
verdicts alone. OUT keeps the tower's tokens.
"""

import sys
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

import torch

from cxmind.models.options import ModelOptions
from cxmind.models.starter.readout import Readout
from cxmind.models.versions import resolve
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.regions import LUNGS
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.vocabulary import load_vocabulary
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import NIH_FINDINGS, Sample, file_pictures
from evaluation.metrics import matched_iou
from training.data.examples import OWN, Example, Origin, Target, Weights
from training.data.samples import labelled
from training.recipes import Use, find_recipe
from training.stages.trainable import trainable
from training.starter.readout_stage import cached_patches, fit_heads

_PARENTS_EPOCHS = 3


def boxes_of(film: Sample) -> dict[str, tuple[Box, ...]]:
    return {name: own for name in NIH_FINDINGS if (own := tuple(box for box in film.truth.boxes if box.label == name))}


def review_of(film: Sample, box_weight: float) -> Example:
    steps = {Step(StepKind.FINDING, name): boxes for name, boxes in boxes_of(film).items()}
    targets = (
        Target(s, Checkpoint("", s.answer(Verdict.PRESENT), own), Weights(0, box_weight, OWN))
        for s, own in steps.items()
    )
    absent = tuple(name for name in NIH_FINDINGS if film.truth.labels and name not in film.truth.labels.present)
    return Example(film.id, Origin.PUBLISHED, film.patient, film.context, Question(), tuple(targets), absent)


def main(cxr: Path, out: Path) -> None:
    films = [one for one in open_data(cxr, load_vocabulary()).samples if one.question == Question()]
    first, corrections = (find_recipe(name, None)[1] for name in ("starter-2", "corrections"))
    with trainable(resolve("starter"), first, first.stages[0], ModelOptions(), out, print) as subject:
        patches = cached_patches(
            subject, [file_pictures(one.context)[0].load for one in films], out / "views.npy", mirrors=False
        )
    boxed, tests = (
        [at for at, one in enumerate(films) if one.split == split and boxes_of(one)] for split in ("train", "test")
    )
    patients = {films[at].patient for at in boxed}
    rest = [at for at, one in enumerate(films) if one.split == "train" and one.patient not in patients]

    def overlaps(readout: Readout) -> list[float]:
        seen = ((readout.detect(patches[at].float()), boxes_of(films[at])) for at in tests)
        return [matched_iou(found.boxes[name], boxes) for found, truth in seen for name, boxes in truth.items()]

    torch.manual_seed(0)
    parent = Readout(patches.shape[3], 24, sorted((*NIH_FINDINGS, *LUNGS)))
    examples = [labelled(films[at], labels, Use.TRACES) for at in rest if (labels := films[at].truth.labels)]
    fit_heads(parent, patches[rest], examples, replace(first.stages[0], epochs=_PARENTS_EPOCHS), 0, lambda _: None)
    before = overlaps(parent)
    print(f"{len(boxed)} films replayed; the parent's IoU on {len(before)} test findings is {fmean(before):.3f}")
    for title, weight in (("verdicts alone", 0), ("with boxes", OWN)):
        reviews = [review_of(films[at], weight) for at in boxed]
        fit_heads(child := deepcopy(parent), patches[boxed], reviews, corrections.stages[1], 0, lambda _: None)
        gaps = [after - one for after, one in zip(overlaps(child), before, strict=True)]
        print(f"{title}: {fmean(gaps):+.3f} ± {1.96 * stdev(gaps) / len(gaps) ** 0.5:.3f}", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
