"""Linear heads that score and box each finding or lung from a grid of patch tokens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import nn

_BOX_SCALE = 0.2  # of the film, per unit of a head's output


@dataclass(frozen=True)
class HeadOutputs:
    pooled: torch.Tensor  # (films, names): logits from the mean token
    scores: torch.Tensor  # (films, tokens, names): how strongly each token shows each name
    boxes: torch.Tensor  # (films, tokens, names, 4): where each token would put it
    places: torch.Tensor  # (films, tokens, 2): where each token takes itself to be

    @property
    def strongest(self) -> torch.Tensor:
        """The logits from log-mean-exp pooling (a soft maximum) of the tokens' scores, as (films, names)."""
        return self.scores.logsumexp(1) - math.log(self.scores.shape[1])

    @property
    def logits(self) -> torch.Tensor:
        return (self.pooled + self.strongest) / 2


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

    def forward(self, tokens: torch.Tensor) -> HeadOutputs:
        boxes = self.boxes(tokens).unflatten(2, (-1, 4)) * _BOX_SCALE + self.centres.repeat(1, 2)[:, None]
        return HeadOutputs(
            self.pooled(tokens.mean(1)), self.scores(tokens), boxes, self.places(tokens) * _BOX_SCALE + 0.5
        )

    def best_boxes(self, scores: torch.Tensor, boxes: torch.Tensor) -> torch.Tensor:
        """Return one box for each name, as (films, names, 4): a weighted mean of the tokens' boxes.

        A token weighs more the higher it scores, and the nearer it is to the strongest token.
        """
        peaks = self.centres[scores.argmax(1)][:, None]  # (films, 1, names, 2)
        apart = ((self.centres[:, None] - peaks) / self.cell).square().sum(-1)
        return ((scores - apart / 2).softmax(1)[..., None] * boxes).sum(1)
