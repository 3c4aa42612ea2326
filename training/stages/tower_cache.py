"""Encoding each image once while the vision tower is frozen. On a CPU the tower is most of a training step."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

_MAX_BYTES = 2 * 10**9

_Call = tuple[torch.Tensor, dict[str, Any]]


@contextmanager
def cached_tower(tower: torch.nn.Module) -> Iterator[None]:
    """Cache the frozen tower's output for each image while the context is open.

    It wraps the tower's own forward, so the trainers need to know nothing of it.
    """
    forward = tower.forward
    outputs: OrderedDict[bytes, Any] = OrderedDict()
    held = 0

    def encode(pixels: torch.Tensor, arguments: dict[str, Any]) -> Any:
        nonlocal held
        digest = hashlib.blake2b()
        for tensor in (pixels, *(value for value in arguments.values() if isinstance(value, torch.Tensor))):
            digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        if (key := digest.digest()) not in outputs:
            with torch.no_grad():
                outputs[key] = forward(pixels, **arguments)
            held += _size(outputs[key])
        outputs.move_to_end(key)
        while held > _MAX_BYTES and len(outputs) > 1:
            held -= _size(outputs.popitem(last=False)[1])
        return outputs[key]

    def cached(*positional: torch.Tensor, **arguments: Any) -> Any:
        (pixels,) = positional or (arguments.pop("pixel_values"),)
        each = [encode(*call) for call in _by_image(pixels, arguments)]
        return type(each[0])(**{name: _joined([output[name] for output in each]) for name in each[0]})

    tower.forward = cached
    try:
        yield
    finally:
        tower.forward = forward


def _by_image(pixels: torch.Tensor, arguments: dict[str, Any]) -> Iterator[_Call]:
    """Split a call to the tower into one call for each image.

    Qwen lays all images' patches end to end, with a row of `grid_thw` for each. The others have a row per image.
    """
    grids = arguments.get("grid_thw")
    for index, part in enumerate(pixels.split(1 if grids is None else grids.prod(-1).tolist())):
        yield part, {k: v[index : index + 1] if isinstance(v, torch.Tensor) else v for k, v in arguments.items()}


def _joined(values: list[Any]) -> Any:
    return torch.cat(values) if torch.is_tensor(values[0]) else [_joined(list(v)) for v in zip(*values, strict=True)]


def _size(output: Any) -> int:
    if torch.is_tensor(output):
        return output.nbytes
    return sum(map(_size, output.values() if isinstance(output, dict) else output))
