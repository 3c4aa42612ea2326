"""The stage that trains a read-out on a frozen tower's patch tokens.

A film's views are the film itself and, if the read-out uses it, its mirror image. Each view goes through the tower
once.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch.nn import functional
from transformers import get_cosine_schedule_with_warmup

from cxmind.errors import InvalidInput
from cxmind.models.loading.hardware import Placement
from cxmind.models.options import Precision
from cxmind.models.starter.readout import Readout, load_readout, save_readout
from cxmind.models.versions import READOUT
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.regions import LUNGS, OTHER_LUNG
from cxmind.reasoning.steps import StepKind
from cxmind.reasoning.vocabulary import Vocabulary
from training.data.examples import OWN, Detection, Detections, Example, StageData
from training.recipes import Recipe, Stage
from training.stages.progress import StepRecord
from training.stages.trainable import Trainable
from training.starter.distortion import Distortion
from training.starter.heads import heads_loss

_TURNED_FILMS = 80
_TURNS: tuple[Callable[[Image.Image], Image.Image], ...] = (
    lambda film: film.rotate(180),
    lambda film: film.rotate(random.choice((90, 270)), expand=True),
    ImageOps.invert,
)
_MARGIN = 1.6  # other hospitals' ordinary films lie farther out than the training set's own
_REPORT_EVERY = 10


def train_readout(
    subject: Trainable,
    data: StageData,
    stage: Stage,
    recipe: Recipe,
    folder: Path,
    report: Callable[[StepRecord], None],
) -> Detections:
    """Train the parent's read-out, or else a new one, and return its detections on each labelled film.

    The read-out is saved beside the unchanged adapter.
    """
    seed = recipe.seed
    if subject.model.config.model_type != "perception_lm":
        raise InvalidInput(f"The stage {stage.name} needs a model with a joined tower.")
    films = [data.pictures(example.context)[0].load for example in data.examples]
    readout = load_readout(data.readout) if data.readout else None
    if readout and recipe.findings:
        readout = readout.under(_sources(readout, recipe.findings, data.vocabulary))
    mirrors = readout.mirrors if readout else stage.mirror
    patches = cached_patches(subject, films, folder / "views.npy", mirrors=mirrors)
    if readout is None:
        names = {name for example in data.examples for name in (*_labels(example), *(b.label for b in _boxes(example)))}
        names |= {OTHER_LUNG[name] for name in names & OTHER_LUNG.keys()}
        readout = Readout(patches.shape[3], math.isqrt(patches.shape[2]), sorted(names), mirrors=mirrors)
        some = random.Random(seed).sample(films, min(len(films), _TURNED_FILMS))
        turned = [torch.stack([patches_of(subject, turn(film().convert("L"))) for film in some]) for turn in _TURNS]
        fit_out_of_distribution(readout, patches[:, 0], turned)
    fit_heads(readout, patches, data.examples, stage, seed, report)
    subject.model.save_pretrained(str(folder / "saving"))
    save_readout(readout, folder / "saving" / READOUT)
    labelled = ((one, views) for one, views in zip(data.examples, patches, strict=True) if one.labelled)
    return {one.source: _detections(readout, views) for one, views in labelled}


def _sources(readout: Readout, findings: Sequence[str], vocabulary: Vocabulary) -> dict[str, list[str]]:
    """Return, for each finding and lung, the names of the parent read-out's heads to initialise it from.

    That is the head of the same name, or else the heads of its subtypes. A finding with neither is refused.
    """
    known = readout.heads.names
    sources = {
        name: [name] if name in known else [kind for kind in vocabulary.descendants(name) if kind in known]
        for name in sorted({*findings, *(lung for lung in LUNGS if lung in known)})
    }
    if missing := [name for name, own in sources.items() if not own]:
        raise InvalidInput(f"The parent's read-out knows neither {missing[0]} nor any kind of it.")
    return sources


def _detections(readout: Readout, views: torch.Tensor) -> dict[str, Detection]:
    found = readout.detect(views.float())
    return {
        name: Detection(found.probabilities.get(name, 1), next(iter(own), None)) for name, own in found.boxes.items()
    }


def fit_heads(
    readout: Readout,
    patches: torch.Tensor,
    examples: Sequence[Example],
    stage: Stage,
    seed: int,
    report: Callable[[StepRecord], None],
) -> None:
    """Train the read-out to name and box the examples' findings from their cached patch tokens.

    `patches` is (films, views, 1 + patches, width). Each draw of a film takes one of its views.
    """
    names, dtype = readout.heads.names, Placement(patches.device, Precision.HALF, is_training=True).dtype
    labels = torch.tensor([[own.get(name, math.nan) for name in names] for own in map(_labels, examples)])
    boxes = [[box for box in _boxes(example) if box.label in names] for example in examples]
    by_view = boxes, [Distortion(scale_x=-1).move(own) for own in boxes]
    steps, rng = stage.max_steps or math.ceil(stage.epochs * len(examples) / stage.batch), random.Random(seed)
    weights = [value for name, value in readout.named_parameters() if not name.startswith("posture")]
    optimiser = torch.optim.AdamW(weights, stage.learning_rate, weight_decay=0.05)
    schedule = get_cosine_schedule_with_warmup(optimiser, steps // 20, steps)
    readout.train()
    for step in range(1, steps + 1):
        rows = rng.sample(range(len(examples)), min(stage.batch, len(examples)))
        views = [rng.randrange(patches.shape[1]) for _ in rows]
        drawn = [by_view[view][row] for row, view in zip(rows, views, strict=True)]
        loss = heads_loss(readout.heads, readout(patches[rows, views].to(dtype)), labels[rows], drawn)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        if step % _REPORT_EVERY == 0 or step == steps:
            report(StepRecord(stage.name, step, steps, float(loss.detach())))
    readout.eval()


def fit_out_of_distribution(readout: Readout, usual: torch.Tensor, turned: Sequence[torch.Tensor]) -> None:
    """Fit the read-out's two out-of-distribution checks: distance from the usual films, and wrong orientation.

    `turned` has the patch tokens of some of the same films in each wrong posture: upside down, sideways, and with black
    and white inverted.
    """
    gists = [torch.cat([readout.gist(part) for part in films.split(64)]) for films in (usual, *turned)]
    readout.centre.copy_(gists[0].mean(0))
    spread = gists[0].T.cov()
    values, axes = torch.linalg.eigh(spread + 0.1 * spread.diag().mean() * torch.eye(len(spread)))
    readout.whitening.copy_(axes / values.sqrt())
    readout.farthest.copy_(_MARGIN * readout.distance(gists[0]).quantile(0.99))

    optimiser = torch.optim.AdamW(readout.posture.parameters(), 3e-3, weight_decay=1)
    for _ in range(200):
        losses = (
            functional.cross_entropy(readout.posture(own), torch.full((len(own),), kind))
            for kind, own in enumerate(gists)
        )
        torch.stack(list(losses)).mean().backward()
        optimiser.step()
        optimiser.zero_grad()


@torch.no_grad()
def patches_of(subject: Trainable, film: Image.Image, *, mirrored: bool = False) -> torch.Tensor:
    device, dtype = subject.placement.device, subject.placement.dtype
    pixels = subject.chat.head([film])["pixel_values"][0].to(device, dtype)
    pixels = pixels.flip(-1) if mirrored else pixels
    with torch.autocast(device.type, dtype, enabled=dtype is not torch.float32):
        patches: torch.Tensor = subject.model.get_base_model().model.vision_tower(pixels).last_hidden_state[0]
    return patches.cpu().half()


def cached_patches(
    subject: Trainable, films: Sequence[Callable[[], Image.Image]], file: Path, *, mirrors: bool
) -> torch.Tensor:
    """Return the tower's patch tokens for each view of each film, memory-mapped from `file`.

    The tokens go to disk as they are computed, so that an interrupted stage can resume. A film whose last token is
    still all zeros has not been computed yet.
    """
    shape = len(films), 1 + mirrors, *patches_of(subject, films[0]()).shape
    file.parent.mkdir(parents=True, exist_ok=True)
    stored = np.lib.format.open_memmap(file, "r+" if file.exists() else "w+", np.float16, shape)
    for index, load in enumerate(films):
        if not stored[index, -1, -1].any():
            film = load()
            stored[index] = [patches_of(subject, film, mirrored=bool(view)).numpy() for view in range(shape[1])]
    return torch.from_numpy(stored)


def _labels(example: Example) -> dict[str, float]:
    known = {s.subject: float(v is Verdict.PRESENT) for s, v in example.verdicts.items() if s.kind is StepKind.FINDING}
    return known | dict(example.support)


def _boxes(example: Example) -> list[Box]:
    """Return an example's training boxes, each labelled with the finding or lung that it marks.

    A data set's example gives all its boxes. Any other gives those that a reader drew or moved on the first image, in
    steps whose verdict is present.
    """
    if example.labelled is None:
        drawn = (t for t in example.targets if t.weights.boxes == OWN and t.checkpoint.verdict is Verdict.PRESENT)
        return [replace(box, label=t.step.subject) for t in drawn for box in t.checkpoint.boxes if box.image == 0]
    return list(example.labelled.boxes)
