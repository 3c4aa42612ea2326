"""Speeding up a stage's frozen language layers on a CPU, by running them fused or reusing their output."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers.models.llama.modeling_llama import LlamaDecoderLayer

from cxmind.models.engines import cpu
from training.stages.caching import OutputCache
from training.stages.trainable import Trainable


class FusedLayer(cpu.FusedLlamaLayer):
    """Inference's fused layer inside a model that may train in 16 bits. Its own arithmetic stays in 32 bits."""

    def forward(self, hidden: torch.Tensor, *positional: Any, **arguments: Any) -> torch.Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(hidden.float(), *positional, **arguments).to(hidden.dtype)


class FrozenLayers:
    """A decoder's lowest layers, in which nothing is trained.

    `fused` has them in the fused form that CPU inference uses. Where the model has no such fast path, as on a GPU,
    `fused` is empty and the context managers change nothing.
    """

    def __init__(self, subject: Trainable) -> None:
        model = subject.model.get_base_model()
        layers = model.get_decoder().layers
        is_plain = all(isinstance(layer, LlamaDecoderLayer) for layer in layers)
        self.has_fast_path = is_plain and model.device.type == "cpu" and cpu.is_supported()
        self._layers = layers[: subject.frozen] if self.has_fast_path else []
        with torch.no_grad():
            self.fused = [FusedLayer(layer) for layer in self._layers]

    @contextmanager
    def cached(self) -> Iterator[None]:
        """Compute the layers' output once for each distinct batch, however many epochs repeat it."""
        outputs = OutputCache()

        def run(hidden: torch.Tensor, **arguments: Any) -> torch.Tensor:
            for layer in self.fused:
                hidden = layer(hidden, **arguments)
            return hidden

        with self._replaced_by(
            lambda hidden, **rest: outputs.get((hidden, *rest.values()), lambda: run(hidden, **rest))
        ):
            yield

    @contextmanager
    def giving(self, output: torch.Tensor | None) -> Iterator[None]:
        """Make the frozen layers return `output`, recorded during sampling, instead of running in this context.

        If `output` is None, they run and are cached, as under `cached`.
        """
        with self.cached() if output is None else self._replaced_by(lambda *_, **__: output):
            yield

    @contextmanager
    def _replaced_by(self, forward: Callable[..., Any]) -> Iterator[None]:
        # The modules stay where they are, since the adapter is saved under their names.
        for index, layer in enumerate(self._layers):
            layer.forward = (lambda hidden, **_: hidden) if index else forward
        try:
            yield
        finally:
            for layer in self._layers:
                del layer.forward
