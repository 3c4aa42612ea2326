"""The loss that teaches heads to name and box findings. It trains the starter's tower, and its read-out."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from cxmind.models.heads import Heads, Seen
from cxmind.reasoning.boxes import Box

_BOXES = 3  # the most that count for one name on one film


def heads_loss(heads: Heads, seen: Seen, labels: torch.Tensor, boxes: Sequence[Sequence[Box]]) -> torch.Tensor:
    """`labels` is (films, names), with NaN where nothing is known."""
    known = ~labels.isnan()
    naming = sum(
        (functional.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), reduction="none") * known).sum()
        for logits in (seen.pooled, seen.strongest)
    )
    corners = _corners(heads, boxes).to(labels.device)[:, None]  # (films, 1, names, boxes, 4)
    is_box = corners[..., 2] > 0
    middle, spread = (corners[..., :2] + corners[..., 2:]) / 2, (corners[..., 2:] - corners[..., :2]) / 4
    distance = (heads.centres[:, None, None] - middle) / spread.clamp(min=0.4 * heads.cell)
    near = (-distance.square().sum(-1) / 2).softmax(1) * is_box / is_box.sum(-1, keepdim=True).clamp(min=1)
    pointing = -(near * seen.scores.log_softmax(1)[..., None]).sum()
    guessed = seen.boxes[..., None, :]
    outlining = (near * (1 - _overlap(guessed, corners) + (guessed - corners).abs().sum(-1))).sum()
    placing = (seen.places - heads.centres).abs().sum(-1).mean()
    total: torch.Tensor = (naming / 2 + pointing / 2 + outlining) / len(labels) + placing
    return total


def _corners(heads: Heads, boxes: Sequence[Sequence[Box]]) -> torch.Tensor:
    corners = torch.zeros(len(boxes), len(heads.names), _BOXES, 4)
    for film, own in enumerate(boxes):
        for name in {box.label for box in own}:
            rows = [[box.x1, box.y1, box.x2, box.y2] for box in own if box.label == name][:_BOXES]
            corners[film, heads.names.index(name), : len(rows)] = torch.tensor(rows)
    return corners


def _overlap(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """IoU that broadcasts and has a gradient; evaluation's own is on `Box`es."""
    shared = (first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])).clamp(min=0).prod(-1)
    areas = sum((one[..., 2:] - one[..., :2]).clamp(min=0).prod(-1) for one in (first, second))
    return shared / (areas - shared + 1e-6)
