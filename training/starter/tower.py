"""The stage that trains a joined model's tower and connector on labels and boxes, without its language model.

The heads that it trains through are linear, so whatever they can read from the image tokens, the language model can
learn to read too.
"""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import get_cosine_schedule_with_warmup

from cxmind.models.starter.heads import HeadOutputs, Heads
from cxmind.reasoning.boxes import Frame
from cxmind.reasoning.regions import LUNGS
from training.data.examples import Detection, Detections, Example, Labelled, StageData
from training.recipes import Stage
from training.stages.progress import SAVES_PER_STAGE, StepRecord
from training.stages.trainable import Trainable, is_vision
from training.starter.distortion import Distortion, distort
from training.starter.heads import heads_loss

_REPORT_EVERY = 10


class TowerTrainer:
    """A trainer of the tower and its connector, through linear heads that name and box findings.

    It holds every film in memory, at a byte for each of the tower's pixels.
    """

    def __init__(self, subject: Trainable, stage_data: StageData) -> None:
        self._subject, self._device = subject, subject.placement.device
        self._examples = [example for example in stage_data.examples if example.labelled]
        self._labelled: list[Labelled] = [example.labelled for example in self._examples if example.labelled]
        self._boxed = Counter(box.label for one in self._labelled for box in one.boxes)
        names = sorted({name for one in self._labelled for name in (*one.present, *one.absent)} | set(self._boxed))
        self._labels = torch.tensor(
            [[1 if n in one.present else 0 if n in one.absent else math.nan for n in names] for one in self._labelled]
        ).to(self._device, torch.float32)
        processor = subject.chat.processor
        self._images, side = processor.image_processor, processor.image_processor.tile_size

        def load(example: Example) -> Any:
            film = stage_data.pictures(example.context)[0].load().convert("L")
            return np.array(film.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3))

        with ThreadPoolExecutor() as pool:
            self._films = torch.from_numpy(np.stack(list(pool.map(load, self._examples))))[:, None]
        grid = side // processor.patch_size // processor.pooling_ratio
        self._heads = Heads(subject.model.config.get_text_config().hidden_size, names, grid).to(self._device)

    def train(self, stage: Stage, seed: int, folder: Path, report: Callable[[StepRecord], None]) -> None:
        """Run the stage's training steps, going on from the state saved in `folder` if there is one."""
        named = self._subject.model.named_parameters()
        weights = [*(p for name, p in named if p.requires_grad and is_vision(name)), *self._heads.parameters()]
        steps = stage.max_steps or math.ceil(stage.epochs * len(self._films) / stage.batch)
        optimiser = torch.optim.AdamW(weights, stage.learning_rate, weight_decay=0.05, fused=True)
        schedule = get_cosine_schedule_with_warmup(optimiser, steps // 20, steps)
        saved = folder / "state.pt"
        if saved.exists():
            values, moments, position = torch.load(saved, self._device)
            torch.nn.utils.vector_to_parameters(values, weights)
            optimiser.load_state_dict(moments)
            schedule.load_state_dict(position)
        for step, rows in enumerate(self._batches(stage.batch, seed, steps), 1):
            if step <= schedule.last_epoch:
                continue
            loss = self._learn(rows, stage.micro_batch, random.Random(f"{seed} {step}"))
            torch.nn.utils.clip_grad_norm_(weights, 1)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
            if step % _REPORT_EVERY == 0 or step == steps:
                report(StepRecord(stage.name, step, steps, float(loss)))
            if step % math.ceil(steps / SAVES_PER_STAGE) == 0:
                values = torch.nn.utils.parameters_to_vector(weights)
                torch.save((values, optimiser.state_dict(), schedule.state_dict()), saved.with_suffix(".partial"))
                saved.with_suffix(".partial").replace(saved)

    @torch.inference_mode()
    def detections(self, batch: int) -> Detections:
        """Return the heads' probability and box for each finding and lung on each film.

        A finding that has no boxes in the data takes its box from the head of the most often boxed finding.
        """
        names = self._heads.names
        commonest = next((name for name, _ in self._boxed.most_common() if name not in LUNGS), None)
        outlines = [names.index(name if name in self._boxed else commonest or name) for name in names]
        found: list[dict[str, Detection]] = []
        for rows in torch.arange(len(self._films)).split(batch):
            seen = self._see(rows.tolist(), [Distortion()] * len(rows))
            boxes = self._heads.best_boxes(self._within_lungs(seen), seen.boxes[:, :, outlines]).tolist()
            for probabilities, corners in zip(seen.logits.sigmoid().tolist(), boxes, strict=True):
                own = zip(names, probabilities, corners, strict=True)
                found.append(
                    {
                        name: Detection(1 if name in LUNGS else p, Frame(1, 1).read(tuple(box), name))
                        for name, p, box in own
                        if name in self._boxed or commonest
                    }
                )
        return {example.source: one for example, one in zip(self._examples, found, strict=True)}

    def _within_lungs(self, seen: HeadOutputs) -> torch.Tensor:
        """Return the heads' score for each image token, made negligible for the tokens outside the lungs.

        That keeps a marker in a film's corner from being boxed as a lesion.
        """
        if not all(name in self._boxed for name in LUNGS):
            return seen.scores
        lungs = self._heads.best_boxes(seen.scores, seen.boxes)[:, [self._heads.names.index(name) for name in LUNGS]]
        low, high = lungs[..., :2].amin(1, keepdim=True), lungs[..., 2:].amax(1, keepdim=True)
        centres, margin = self._heads.centres, self._heads.cell / 2
        return seen.scores - 100 * ((centres < low - margin) | (centres > high + margin)).any(-1, keepdim=True)

    def _batches(self, size: int, seed: int, steps: int) -> Iterator[list[int]]:
        rng, waiting = random.Random(seed), list[int]()
        for _ in range(steps):
            while len(waiting) < size:
                waiting += rng.sample(range(len(self._films)), len(self._films))
            yield waiting[:size]
            del waiting[:size]

    def _learn(self, rows: list[int], at_once: int, rng: random.Random) -> torch.Tensor:
        losses = []
        for part in (rows[start : start + at_once] for start in range(0, len(rows), at_once)):
            distortions = [Distortion.drawn(rng, mirror=True) for _ in part]
            boxes = [one.move(self._labelled[row].boxes) for row, one in zip(part, distortions, strict=True)]
            loss = (
                heads_loss(self._heads, self._see(part, distortions), self._labels[part], boxes) * len(part) / len(rows)
            )
            loss.backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def _see(self, rows: list[int], distortions: Sequence[Distortion]) -> HeadOutputs:
        grey = distort(self._films[rows].to(self._device), distortions)
        mean, spread = (
            grey.new_tensor(one)[:, None, None] for one in (self._images.image_mean, self._images.image_std)
        )
        dtype = self._subject.placement.dtype
        with torch.autocast(self._device.type, dtype, enabled=dtype is not torch.float32):
            pixels = ((grey - mean) / spread)[:, None]
            tokens = self._subject.model.get_base_model().model.get_image_features(pixels).pooler_output
        seen: HeadOutputs = self._heads(tokens.float())
        return seen
