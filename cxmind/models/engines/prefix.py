"""The attention cache for one set of images and the text that was last read after them."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from transformers import DynamicCache


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """
    >>> shared_length([1, 2, 3], [1, 2, 4, 5])
    2
    """
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


class Prefix:
    """A key-value cache for one set of images, which are encoded once, and for the text after them.

    Each later call reads only the tokens that differ from the call before.
    """

    @torch.inference_mode()
    def __init__(self, model: Any, head: dict[str, torch.Tensor]) -> None:
        self._decoder, self._output, self._device = model.get_decoder(), model.get_output_embeddings(), model.device
        # Made without the config, the cache keeps every position even of sliding-window layers, so it can be cropped.
        self._cache: Any = DynamicCache()
        inputs = {
            name: value.to(self._device, model.dtype if value.is_floating_point() else None)
            for name, value in head.items()
        }
        with ExitStack() as hooks:
            if model.config.model_type == "perception_lm" and "pixel_values" in inputs:
                self._tower, self._pixels = model.base_model.vision_tower, inputs["pixel_values"][0]
                hooks.enter_context(self._tower.register_forward_hook(self._keep_patches))
            model.base_model(**inputs, cache=self._cache, use_cache=True)
        self._head: int = head["input_ids"].shape[1]
        # Qwen's image tokens share positions, so text after them is numbered from before the head's end. The model
        # keeps that offset only for the images that it saw last, so it is copied here and positions are explicit.
        deltas = getattr(model.base_model, "rope_deltas", None) if "image_grid_thw" in head else None
        self._first_position = self._head + (0 if deltas is None else int(deltas.item()))
        self._tokens: list[int] = []

    @torch.inference_mode()
    def logits(self, tokens: list[int], last: int = 1) -> torch.Tensor:
        """Return the next-token logits at the final `last` positions of `tokens`, with shape (last, vocabulary).

        `tokens` becomes the cached text.
        """
        kept = min(shared_length(self._tokens, tokens), len(tokens) - last)
        for layer in self._cache.layers:  # each by its own length, since a pass may have failed half-way
            layer.crop(self._head + kept - layer.get_seq_length())
        self._tokens = tokens[:kept]
        hidden = self._read([tokens[kept:]], kept, self._cache)
        self._tokens = list(tokens)
        scores: torch.Tensor = self._output(hidden[0, -last:]).float()
        return scores

    @torch.inference_mode()
    def branch_logits(self, branches: Sequence[list[int]]) -> torch.Tensor:
        """Return the next-token logits after each of several texts, as (branches, vocabulary).

        They are read in one batch, and the cached text is left as it is.
        """
        cache = DynamicCache()
        for index, layer in enumerate(self._cache.layers):
            cache.update(layer.keys[:, :, : self._head], layer.values[:, :, : self._head], index)
        shared = min(min(shared_length(branches[0], branch), len(branch) - 1) for branch in branches)
        if shared:
            self._read([branches[0][:shared]], 0, cache)
        cache.batch_repeat_interleave(len(branches))
        # Padding goes on the right, where causal attention keeps it from the tokens that matter.
        longest = max(map(len, branches))
        hidden = self._read([[*b[shared:], *b[-1:] * (longest - len(b))] for b in branches], shared, cache)
        ends = [len(branch) - shared - 1 for branch in branches]
        scores: torch.Tensor = self._output(hidden[range(len(branches)), ends]).float()
        return scores

    @torch.inference_mode()
    def views(self, *, with_mirror: bool) -> torch.Tensor:
        """Return the image encoder's tokens for the first image and, if asked for, for its mirror image.

        They are (views, 1 + patches, width). Only a model with a joined tower has them.
        """
        if with_mirror and len(self._views) == 1:
            self._views.append(self._tower(self._pixels.flip(-1)).last_hidden_state[0].float().cpu())
        return torch.stack(self._views[: 1 + with_mirror])

    def count_bytes(self) -> int:
        return sum(layer.keys.nbytes + layer.values.nbytes for layer in self._cache.layers)

    def _keep_patches(self, _tower: object, _inputs: object, output: Any) -> None:
        self._views: list[torch.Tensor] = [output.last_hidden_state[0].float().cpu()]

    def _read(self, rows: list[list[int]], start: int, cache: DynamicCache) -> torch.Tensor:
        ids = torch.tensor(rows, device=self._device)
        positions = torch.arange(ids.shape[1], device=self._device).expand_as(ids) + self._first_position + start
        output = self._decoder(input_ids=ids, position_ids=positions, cache=cache, use_cache=True)
        hidden: torch.Tensor = output.last_hidden_state
        return hidden
