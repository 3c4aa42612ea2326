"""Sampling GRPO's groups of rollouts, each group as one prefix tree of tokens.

A film and its prompt go through the model once. Rollouts with the same tokens so far are one branch, every unfinished
branch takes its next token in the same forward pass, and a finished one costs nothing more.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from transformers import Cache, DynamicCache
from transformers.cache_utils import DynamicLayer

from cxmind.models.engines import cpu
from training.recipes import Rollouts
from training.stages.frozen_layers import FrozenLayers, FusedLayer
from training.stages.trainable import Trainable

_NUCLEUS = 256  # the most tokens that top-p keeps, since sorting the whole vocabulary would double the cost of a pass
# Rollouts that share a pass read the weights once between them, but each attends over the cache of all.
_ROLLOUTS_PER_PASS = 16

Inputs = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Rollout:
    """The tokens of a sampled answer, including the end-of-turn token unless the answer was cut off.

    `frozen` is the frozen layers' output for the prompt and for each token but the last, if there are such layers.
    """

    tokens: Sequence[int]
    frozen: torch.Tensor | None = None


@dataclass(frozen=True)
class _Branch:
    """A sequence of tokens that some of a group's rollouts share so far.

    `rollouts` are the indices of those rollouts, and `places` the indices of the tokens in the key-value cache.
    """

    rollouts: list[int]
    places: list[int]


class _RoomyLayer(DynamicLayer):
    """One layer's key-value cache, which allocates spare room so that it is not copied for every token."""

    def update(self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any) -> Any:
        start, new = self.get_seq_length(), torch.stack([key_states, value_states])
        end = start + new.shape[-2]
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
            self._both = new[..., :0, :]
        if end > self._both.shape[-2]:
            self._both = torch.nn.functional.pad(self._both, (0, 0, 0, end))
        self._both[..., start:end, :] = new
        self.keys, self.values = self._both[..., :end, :]
        return self.keys, self.values


class Sampler:
    def __init__(self, subject: Trainable, frozen: FrozenLayers, settings: Rollouts) -> None:
        self._model, self._frozen, self._settings = subject.model.get_base_model(), frozen, settings
        self._decoder, self._output = self._model.get_decoder(), self._model.get_output_embeddings()
        tokenizer = subject.chat.tokenizer
        self._end = subject.chat.end_token
        # A sampled image token would have no image when the rollout is scored.
        self._banned = [id for id, token in tokenizer.added_tokens_decoder.items() if token.special and id != self._end]
        if frozen.has_fast_path:
            self._output = cpu.HalfLinear(self._output)

    def sample(self, prompts: Sequence[Inputs], rng: torch.Generator) -> list[list[Rollout]]:
        """Sample a group of rollouts for each prompt. Each prompt's tensors have a batch size of one."""
        size = self._settings.group
        together = max(_ROLLOUTS_PER_PASS // size, 1)
        with self._current_policy():
            parts = (self._sample(prompts[start : start + together], rng) for start in range(0, len(prompts), together))
            rollouts = [rollout for part in parts for rollout in part]
        return [rollouts[start : start + size] for start in range(0, len(rollouts), size)]

    @contextmanager
    def _current_policy(self) -> Iterator[None]:
        """Put the model in evaluation mode, without gradients, for sampling between two updates.

        On a CPU with the fast path, the decoder's layers are swapped meanwhile for the fused ones that inference uses,
        with the adapter merged in.
        """
        layers, frozen = self._decoder.layers, self._frozen.fused
        self._model.eval()
        with torch.no_grad():
            if self._frozen.has_fast_path:
                self._decoder.layers = torch.nn.ModuleList([*frozen, *map(FusedLayer, layers[len(frozen) :])])
            try:
                yield
            finally:
                self._decoder.layers = layers

    @contextmanager
    def _frozen_outputs(self) -> Iterator[list[torch.Tensor]]:
        """Record the frozen layers' output for each token that is read, in the order of the cache."""
        outputs: list[torch.Tensor] = []
        hooks = [one.register_forward_hook(lambda *call: outputs.append(call[2][0])) for one in self._frozen.fused[-1:]]
        try:
            yield outputs
        finally:
            for hook in hooks:
                hook.remove()

    def _sample(self, prompts: Sequence[Inputs], rng: torch.Generator) -> list[Rollout]:
        cache = Cache(layer_class_to_replicate=_RoomyLayer)
        tokens: list[list[int]] = [[] for _ in range(len(prompts) * self._settings.group)]
        places: dict[int, list[int]] = {}
        with self._frozen_outputs() as outputs:
            branches, hidden = self._read_prompts(prompts, cache)
            for depth in range(1, self._settings.max_tokens + 1):
                grown: dict[tuple[int, int], list[int]] = defaultdict(list)
                owners = [(index, rollout) for index, branch in enumerate(branches) for rollout in branch.rollouts]
                for (index, rollout), token in zip(
                    owners, self._draw(hidden, [i for i, _ in owners], rng), strict=True
                ):
                    tokens[rollout].append(token)
                    places[rollout] = branches[index].places
                    if token != self._end:
                        grown[index, token].append(rollout)
                if not grown or depth == self._settings.max_tokens:
                    break
                branches = [
                    _Branch(own, [*branches[index].places, place])
                    for place, ((index, _), own) in enumerate(grown.items(), cache.get_seq_length())
                ]
                hidden = self._read_tokens([token for _, token in grown], branches, cache)
        frozen = torch.cat(outputs) if outputs else None
        return [Rollout(own, None if frozen is None else frozen[places[index]]) for index, own in enumerate(tokens)]

    def _read_prompts(self, prompts: Sequence[Inputs], cache: Cache) -> tuple[list[_Branch], torch.Tensor]:
        """Prefill the cache with the prompts, end to end, and return each one's branch and last hidden state."""
        branches, hidden, size = [], [], self._settings.group
        for number, prompt in enumerate(prompts):
            own, start = DynamicCache(), cache.get_seq_length()
            hidden.append(self._model.base_model(**prompt, cache=own, use_cache=True).last_hidden_state[0, -1])
            for index, (keys, values, *_) in enumerate(own):
                cache.update(keys, values, index)
            rollouts = range(number * size, (number + 1) * size)
            branches.append(_Branch(list(rollouts), list(range(start, cache.get_seq_length()))))
        return branches, torch.stack(hidden)

    def _read_tokens(self, tokens: list[int], branches: Sequence[_Branch], cache: Cache) -> torch.Tensor:
        """Run each branch's newest token through the decoder in one pass, and return their hidden states."""
        mask = torch.zeros(len(branches), cache.get_seq_length() + len(branches), dtype=torch.bool)
        for row, branch in zip(mask, branches, strict=True):
            row[branch.places] = True
        device = self._model.device
        hidden: torch.Tensor = self._decoder(
            input_ids=torch.tensor([tokens], device=device),
            attention_mask=mask[None, None].to(device),
            position_ids=torch.tensor([[len(branch.places) - 1 for branch in branches]], device=device),
            cache=cache,
            use_cache=True,
        ).last_hidden_state[0]
        return hidden

    def _draw(self, hidden: torch.Tensor, rows: list[int], rng: torch.Generator) -> list[int]:
        """Draw one token for each of `rows`, which index the hidden states and may repeat."""
        scores = self._output(hidden.float()).float().cpu()
        scores[:, self._banned] = -torch.inf
        shares, tokens = (scores / self._settings.temperature).softmax(1).topk(min(_NUCLEUS, scores.shape[1]))
        kept = shares * (shares.cumsum(1) - shares < self._settings.top_p)
        drawn: list[int] = tokens[rows, torch.multinomial(kept[rows], 1, generator=rng)[:, 0]].tolist()
        return drawn
