"""The read-out: a small network that scores and boxes findings from the image encoder's patch tokens.

It also boxes the lungs, and flags unusual films. The language model sees the film as 64 tokens and writes one box,
whereas the read-out sees every patch and boxes each place where a finding lies.
"""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional

from cxmind.models.calibration import logit
from cxmind.models.model import Detections
from cxmind.models.starter.heads import HeadOutputs, Heads
from cxmind.reasoning.boxes import Box, Frame
from cxmind.reasoning.heat import pack
from cxmind.reasoning.regions import HEART, LUNGS, OTHER_LUNG

POSTURES = ("", "is upside down", "lies on its side", "has its grey scale inverted")
UNUSUAL = "does not look like a frontal chest film"
_WIDTH = 96
_MOST_PLACES = 3
# A second box needs this fraction of the strongest box's evidence, and this probability from its own patches alone.
_ANOTHER_SHARE, _ANOTHER_PROBABILITY = 0.5, 0.1
_SURE_POSTURE = 0.9


class Readout(nn.Module):
    """A small network on a tower's patch tokens that scores and boxes findings, and flags unusual films.

    With `mirrors`, it is trained on each film and its mirror image, and reads the two together.
    """

    centre: torch.Tensor
    whitening: torch.Tensor
    farthest: torch.Tensor

    def __init__(self, width: int, grid: int, names: Sequence[str], *, mirrors: bool = False) -> None:
        super().__init__()
        self.width, self.grid, self.mirrors = width, grid, mirrors
        self.narrow = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, _WIDTH))
        self.position = nn.Parameter(torch.zeros(grid * grid, _WIDTH))
        self.near, self.far = (nn.Conv2d(_WIDTH, _WIDTH, 3, padding=step, dilation=step) for step in (1, 3))
        self.whole = nn.Linear(_WIDTH, _WIDTH)
        self.heads = Heads(_WIDTH, names, grid)
        self.posture = nn.Linear(2 * width, len(POSTURES))
        self.register_buffer("centre", torch.zeros(2 * width))
        self.register_buffer("whitening", torch.zeros(2 * width, 2 * width, dtype=torch.float16))
        self.register_buffer("farthest", torch.tensor(math.inf))

    def forward(self, patches: torch.Tensor) -> HeadOutputs:
        """Return the heads' logits and boxes for tokens of shape (films, 1 + patches, width)."""
        with torch.autocast(patches.device.type, torch.bfloat16, enabled=patches.dtype is torch.bfloat16):
            drop, narrow = self.narrow
            kept = drop(torch.ones_like(patches[:, :1]))  # whole channels, since neighbouring patches are alike
            tokens = functional.gelu(narrow(patches[:, 1:] * kept) + self.position)
            tokens = tokens + self.whole(tokens.mean(1, keepdim=True))
            planes = tokens.unflatten(1, (self.grid, self.grid)).permute(0, 3, 1, 2)
            for layer in (self.near, self.far):
                planes = planes + functional.gelu(layer(planes))
        seen: HeadOutputs = self.heads(planes.flatten(2).transpose(1, 2).float())
        return seen

    def under(self, kinds: Mapping[str, Sequence[str]]) -> "Readout":
        """Return a copy of the read-out with one head for each key of `kinds`.

        Each new head's weights are the mean of those of the existing heads that are listed under its key.
        """
        joined = Readout(self.width, self.grid, list(kinds), mirrors=self.mirrors)
        rows, weights = [[self.heads.names.index(one) for one in own] for own in kinds.values()], self.state_dict()
        for key in [key for key in weights if key.startswith(("heads.pooled", "heads.scores", "heads.boxes"))]:
            by_name = weights[key].unflatten(0, (len(self.heads.names), -1))
            weights[key] = torch.cat([by_name[own].mean(0) for own in rows])
        joined.load_state_dict(weights)
        return joined.eval()

    @staticmethod
    def gist(patches: torch.Tensor) -> torch.Tensor:
        """Return a feature vector for each film, for telling its orientation and whether it is unusual.

        The vector is the class token, concatenated with the top half's mean patch token minus the bottom half's. The
        shape is (films, 2 × width).
        """
        top, bottom = patches[:, 1:].float().chunk(2, 1)
        return torch.cat([patches[:, 0].float(), top.mean(1) - bottom.mean(1)], 1)

    def distance(self, gist: torch.Tensor) -> torch.Tensor:
        """Return the Mahalanobis distance of each film's gist from those of the training films."""
        distances: torch.Tensor = ((gist - self.centre) @ self.whitening.float()).norm(dim=1)
        return distances

    @torch.inference_mode()
    def detect(self, views: torch.Tensor) -> Detections:
        """Return one film's probabilities, boxes and heat maps, and what is unfamiliar about it, if anything.

        `views` is (views, 1 + patches, width): the film, and its mirror image if this read-out `mirrors`.
        """
        seen, gist = self(views), self.gist(views[:1])
        scores, boxes = seen.scores[0], seen.boxes[0]
        if self.mirrors:
            other_scores, other_boxes = self._mirrored_back(seen.scores[1], seen.boxes[1])
            scores, boxes = (scores + other_scores) / 2, (boxes + other_boxes) / 2
        sureness, posture = self.posture(gist)[0].softmax(0).max(0)
        unfamiliar = POSTURES[posture] if sureness > _SURE_POSTURE else ""
        heat = scores.softmax(0).T.reshape(-1, self.grid, self.grid)
        return Detections(
            {
                name: probability
                for name, probability in zip(
                    self.heads.names, seen.logits.mean(0).double().sigmoid().tolist(), strict=True
                )
                if name not in LUNGS
            },
            {
                name: self._places(name, scores[:, index], boxes[:, index])
                for index, name in enumerate(self.heads.names)
            },
            unfamiliar or (UNUSUAL if self.distance(gist) > self.farthest else ""),
            {name: pack(heat[index]) for index, name in enumerate(self.heads.names) if name not in LUNGS},
        )

    def _mirrored_back(self, scores: torch.Tensor, boxes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        tokens = torch.arange(self.grid**2).view(self.grid, self.grid).flip(1).flatten()
        names = [self.heads.names.index(OTHER_LUNG.get(name, name)) for name in self.heads.names]
        x1, y1, x2, y2 = boxes[tokens][:, names].unbind(-1)
        return scores[tokens][:, names], torch.stack([1 - x2, y1, 1 - x1, y2], -1)

    def _places(self, name: str, scores: torch.Tensor, votes: torch.Tensor) -> tuple[Box, ...]:
        """Return the boxes of one finding or lung, strongest first, from the box that each token votes for.

        The strongest vote, merged with the votes of the tokens inside it, makes one box.
        """
        evidence, centres = scores.softmax(0), self.heads.centres
        found: list[tuple[float, Box]] = []
        for _ in range(1 if name in (*LUNGS, HEART) else _MOST_PLACES):
            planes = evidence.view(1, self.grid, self.grid)
            peak = votes[functional.avg_pool2d(planes, 3, 1, 1).argmax()]
            is_inside = ((centres >= peak[:2] - self.heads.cell) & (centres <= peak[2:] + self.heads.cell)).all(1)
            own = evidence * is_inside
            x1, y1, x2, y2 = (own.square() @ votes / own.square().sum().clamp(min=1e-12)).tolist()
            box, evidence = Frame(1, 1).read((x1, y1, x2, y2), name), evidence * ~is_inside
            if box and all(box.shared_area(other) < min(box.area, other.area) / 4 for _, other in found):
                found.append((float(own.sum()), box))
        found.sort(key=lambda pair: -pair[0])
        odds = float(scores.exp().mean())  # of the finding, to which each place adds its share
        return tuple(
            box
            for index, (share, box) in enumerate(found)
            if not index
            or (share >= _ANOTHER_SHARE * found[0][0] and logit(_ANOTHER_PROBABILITY) <= math.log(share * odds))
        )


def save_readout(readout: Readout, file: Path) -> None:
    shape = {"width": readout.width, "grid": readout.grid, "names": readout.heads.names, "mirrors": readout.mirrors}
    save_file(
        {name: value.contiguous() for name, value in readout.state_dict().items()}, file, {"shape": json.dumps(shape)}
    )


def load_readout(file: Path) -> Readout:
    with safe_open(file, "pt") as stored:
        readout = Readout(**json.loads(stored.metadata()["shape"]))
    readout.load_state_dict(load_file(file))
    return readout.eval()
