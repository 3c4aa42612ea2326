"""Small random changes to a film's framing and contrast, and the same changes to its boxes."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from cxmind.reasoning.boxes import Box, Frame
from cxmind.reasoning.regions import OTHER_LUNG


@dataclass(frozen=True)
class Distortion:
    """One augmentation of a film: its scale, shift, rotation, gamma and contrast.

    Scales and shifts are about the film's centre, in film widths. `turn` is in radians, and small enough that a box
    only moves with it and keeps its size.
    """

    scale_x: float = 1
    scale_y: float = 1
    shift_x: float = 0
    shift_y: float = 0
    turn: float = 0
    gamma: float = 1
    contrast: float = 1

    @classmethod
    def drawn(cls, rng: random.Random, *, mirror: bool = False) -> Self:
        """Draw a random distortion, which with `mirror` flips the film half of the time.

        A film that is described in words is never mirrored, since left and right are the patient's.
        """
        scale, stretch, gamma, contrast = (math.exp(rng.uniform(-most, most)) for most in (0.17, 0.07, 0.35, 0.2))
        sign = -1 if mirror and rng.random() < 0.5 else 1
        shift_x, shift_y, turn = (rng.uniform(-most, most) for most in (0.07, 0.07, 0.12))
        return cls(sign * scale * stretch, scale / stretch, shift_x, shift_y, turn, gamma, contrast)

    def move(self, boxes: Iterable[Box]) -> tuple[Box, ...]:
        """Return the boxes as they lie on the distorted film, without those that fall outside it.

        If the film is mirrored, the labels of the left and the right lung are swapped.

        >>> Distortion(scale_x=-1, shift_y=0.25).move([Box(0, 0.5, 0.25, 1)])
        (Box(x1=0.75, y1=0.75, x2=1.0, y2=1.0, label='region', image=0),)
        """
        moved, swapped = [], OTHER_LUNG if self.scale_x < 0 else {}
        for box in boxes:
            x, y = self.scale_x * ((box.x1 + box.x2) / 2 - 0.5), self.scale_y * ((box.y1 + box.y2) / 2 - 0.5)
            cos, sin = math.cos(self.turn), math.sin(self.turn)
            x, y = cos * x - sin * y + self.shift_x + 0.5, sin * x + cos * y + self.shift_y + 0.5
            across, down = abs(self.scale_x) * (box.x2 - box.x1) / 2, self.scale_y * (box.y2 - box.y1) / 2
            label = swapped.get(box.label, box.label)
            moved.append(Frame(1, 1).read((x - across, y - down, x + across, y + down), label, box.image))
        return tuple(filter(None, moved))

    def picture(self, image: Image.Image) -> Image.Image:
        grey = torch.from_numpy(np.array(image.convert("L")))[None, None]
        return Image.fromarray((distort(grey, [self])[0, 0] * 255).round().byte().numpy())


def distort(films: torch.Tensor, distortions: Sequence[Distortion]) -> torch.Tensor:
    """Apply each film's distortion to a (batch, 1, height, width) tensor of bytes, giving values from 0 to 1."""
    table = torch.tensor([list(vars(one).values()) for one in distortions], dtype=torch.float32, device=films.device)
    scale, shift, (turn, gamma, contrast) = table[:, :2, None], table[:, 2:4, None], table[:, 4:].T
    # The grid says where each new pixel comes from, so it undoes the turn and the scale; it runs from -1 to 1.
    back = torch.stack([turn.cos(), turn.sin(), -turn.sin(), turn.cos()], 1).view(-1, 2, 2) / scale
    grid = functional.affine_grid(torch.cat([back, -2 * back @ shift], 2), list(films.shape), align_corners=False)
    grey = functional.grid_sample(films / 255, grid, align_corners=False) ** gamma.view(-1, 1, 1, 1)
    return torch.clamp((grey - 0.5) * contrast.view(-1, 1, 1, 1) + 0.5, 0, 1)
