"""A detector's heat map, as a picture small enough to be stored with a checkpoint."""

import base64
import io

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

_LEVELS = 32  # few, so that the picture compresses well


def pack(evidence: ArrayLike) -> str:
    """A grid of evidence over the whole film as a grey PNG in Base64, white where the evidence is strongest.

    It is empty if no cell has positive evidence.

    >>> np.array(Image.open(io.BytesIO(base64.b64decode(pack([[0.0, 2.0], [-1.0, 1.0]]))))).tolist(), pack([[0.0]])
    ([[0, 255], [0, 127]], '')
    """
    grid = np.asarray(evidence, dtype=float).clip(min=0)
    if not grid.max() > 0:
        return ""
    grey = np.round(grid / grid.max() * _LEVELS) * 255 / _LEVELS
    Image.fromarray(grey.astype(np.uint8)).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()
