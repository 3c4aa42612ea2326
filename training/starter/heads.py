"""The loss for the classification and box heads, with which the starter's tower and read-out are trained."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from cxmind.models.starter.heads import HeadOutputs, Heads
from cxmind.reasoning.boxes import Box

_BOXES = 3  # the most that count for one name on one film


def heads_loss(heads: Heads, seen: HeadOutputs, labels: torch.Tensor, boxes: Sequence[Sequence[Box]]) -> torch.Tensor:
    """Return the heads' loss on a batch: for classifying the findings, and for locating and sizing their boxes.

    `labels` is (films, names), with NaN where nothing is known.
    """
    known = ~labels.isnan()
    naming = sum(
        (functional.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), reduction="none") * known).sum()
        for logits in (seen.pooled, seen.strongest)
    )
    films, names, corners, shares = (one.to(labels.device) for one in _listed(heads, boxes))
    corners = corners[:, None]  # (boxes, 1, 4)
    middle, spread = (corners[..., :2] + corners[..., 2:]) / 2, (corners[..., 2:] - corners[..., :2]) / 4
    distance = (heads.centres - middle) / spread.clamp(min=0.4 * heads.cell)
    near = (-distance.square().sum(-1) / 2).softmax(1) * shares[:, None]  # (boxes, tokens)
    pointing = -(near * seen.scores[films, :, names].log_softmax(1)).sum()
    guessed = seen.boxes[films, :, names]
    outlining = (near * (1 - _overlap(guessed, corners) + (guessed - corners).abs().sum(-1))).sum()
    placing = (seen.places - heads.centres).abs().sum(-1).mean()
    total: torch.Tensor = (naming / 2 + pointing / 2 + outlining) / len(labels) + placing
    return total


def _listed(heads: Heads, boxes: Sequence[Sequence[Box]]) -> tuple[torch.Tensor, ...]:
    """Flatten a batch's boxes into four tensors: film index, label index, corners and weight.

    Only the first few boxes of a label on a film count, and their weights sum to 1.
    """
    rows = []
    for film, own in enumerate(boxes):
        for name in sorted({box.label for box in own}):
            named = [box for box in own if box.label == name][:_BOXES]
            rows += [(film, heads.names.index(name), b.x1, b.y1, b.x2, b.y2, 1 / len(named)) for b in named]
    table = torch.tensor(rows).view(-1, 7)
    return table[:, 0].long(), table[:, 1].long(), table[:, 2:6], table[:, 6]


def _overlap(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Return the IoU of tensors of corners. Unlike evaluation's `iou`, it broadcasts and is differentiable."""
    shared = (first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])).clamp(min=0).prod(-1)
    areas = sum((one[..., 2:] - one[..., :2]).clamp(min=0).prod(-1) for one in (first, second))
    return shared / (areas - shared + 1e-6)
