"""Caching the outputs of a model's frozen parts, which on a CPU take most of a training step's time."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

_MAX_BYTES = 2 * 10**9

_Call = tuple[torch.Tensor, dict[str, Any]]


class OutputCache:
    """An LRU cache of a frozen module's outputs, keyed by a hash of its input tensors."""

    def __init__(self) -> None:
        self._outputs, self._held = OrderedDict[bytes, Any](), 0

    def get(self, inputs: Iterable[object], compute: Callable[[], Any]) -> Any:
        digest = hashlib.blake2b()
        for tensor in (one for one in inputs if isinstance(one, torch.Tensor)):
            digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        if (key := digest.digest()) not in self._outputs:
            with torch.no_grad():
                self._outputs[key] = compute()
            self._held += _size(self._outputs[key])
        self._outputs.move_to_end(key)
        while self._held > _MAX_BYTES and len(self._outputs) > 1:
            self._held -= _size(self._outputs.popitem(last=False)[1])
        return self._outputs[key]


@contextmanager
def cached_tower(tower: torch.nn.Module) -> Iterator[None]:
    """Cache the frozen tower's output for each image while the context is open.

    It wraps the tower's own forward, so the trainers need to know nothing of it.
    """
    forward, outputs = tower.forward, OutputCache()

    def encode(pixels: torch.Tensor, arguments: dict[str, Any]) -> Any:
        return outputs.get((pixels, *arguments.values()), lambda: forward(pixels, **arguments))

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
