"""The auxiliary loss that teaches a tower to see: small heads on its image tokens, which are dropped afterwards.

They are linear, so whatever they can read from the tokens, the language model can learn to read too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

from cxmind.reasoning.boxes import Box

_BOXES = 3  # the most that count for one name on one film
_BOX_SCALE = 0.2  # of the film, per unit of a head's output


@dataclass(frozen=True)
class Seen:
    pooled: torch.Tensor  # (films, names): logits from the mean token
    scores: torch.Tensor  # (films, tokens, names): how strongly each token shows each name
    boxes: torch.Tensor  # (films, tokens, names, 4): where each token would put it
    places: torch.Tensor  # (films, tokens, 2): where each token takes itself to be

    @property
    def strongest(self) -> torch.Tensor:
        """(films, names): logits from a soft maximum over the tokens."""
        return self.scores.logsumexp(1) - math.log(self.scores.shape[1])

    @property
    def probabilities(self) -> torch.Tensor:
        return ((self.pooled + self.strongest) / 2).sigmoid()


class Heads(nn.Module):
    centres: torch.Tensor

    def __init__(self, width: int, names: Sequence[str], grid: int) -> None:
        super().__init__()
        self.names, self.cell = list(names), 1 / grid
        self.pooled, self.scores = nn.Linear(width, len(names)), nn.Linear(width, len(names))
        self.boxes, self.places = nn.Linear(width, 4 * len(names)), nn.Linear(width, 2)
        nn.init.zeros_(self.boxes.weight)
        self.boxes.bias.data = torch.tensor([-0.5, -0.5, 0.5, 0.5]).repeat(len(names))
        for head in (self.pooled, self.scores):
            nn.init.constant_(head.bias, -2.5)  # most findings are rare
        steps = (torch.arange(grid) + 0.5) / grid
        self.register_buffer("centres", torch.cartesian_prod(steps, steps).flip(1))  # (tokens, 2): x, y

    def forward(self, tokens: torch.Tensor) -> Seen:
        boxes = self.boxes(tokens).unflatten(2, (-1, 4)) * _BOX_SCALE + self.centres.repeat(1, 2)[:, None]
        return Seen(self.pooled(tokens.mean(1)), self.scores(tokens), boxes, self.places(tokens) * _BOX_SCALE + 0.5)

    def loss(self, seen: Seen, labels: torch.Tensor, boxes: Sequence[Sequence[Box]]) -> torch.Tensor:
        """`labels` is (films, names), with NaN where nothing is known."""
        known = ~labels.isnan()
        naming = sum(
            (functional.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), reduction="none") * known).sum()
            for logits in (seen.pooled, seen.strongest)
        )
        corners = self._corners(boxes).to(labels.device)[:, None]  # (films, 1, names, boxes, 4)
        is_box = corners[..., 2] > 0
        middle, spread = (corners[..., :2] + corners[..., 2:]) / 2, (corners[..., 2:] - corners[..., :2]) / 4
        distance = (self.centres[:, None, None] - middle) / spread.clamp(min=0.4 * self.cell)
        near = (-distance.square().sum(-1) / 2).softmax(1) * is_box / is_box.sum(-1, keepdim=True).clamp(min=1)
        pointing = -(near * seen.scores.log_softmax(1)[..., None]).sum()
        guessed = seen.boxes[..., None, :]
        outlining = (near * (1 - _overlap(guessed, corners) + (guessed - corners).abs().sum(-1))).sum()
        placing = (seen.places - self.centres).abs().sum(-1).mean()
        total: torch.Tensor = (naming / 2 + pointing / 2 + outlining) / len(labels) + placing
        return total

    def best_boxes(self, scores: torch.Tensor, boxes: torch.Tensor) -> torch.Tensor:
        """(films, names, 4): the boxes of the strongest token and its neighbours, weighed by their scores."""
        peaks = self.centres[scores.argmax(1)][:, None]  # (films, 1, names, 2)
        apart = ((self.centres[:, None] - peaks) / self.cell).square().sum(-1)
        return ((scores - apart / 2).softmax(1)[..., None] * boxes).sum(1)

    def _corners(self, boxes: Sequence[Sequence[Box]]) -> torch.Tensor:
        corners = torch.zeros(len(boxes), len(self.names), _BOXES, 4)
        for film, own in enumerate(boxes):
            for name in {box.label for box in own}:
                rows = [[box.x1, box.y1, box.x2, box.y2] for box in own if box.label == name][:_BOXES]
                corners[film, self.names.index(name), : len(rows)] = torch.tensor(rows)
        return corners


def _overlap(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """IoU that broadcasts and has a gradient; evaluation's own is on `Box`es."""
    shared = (first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])).clamp(min=0).prod(-1)
    areas = sum((one[..., 2:] - one[..., :2]).clamp(min=0).prod(-1) for one in (first, second))
    return shared / (areas - shared + 1e-6)
