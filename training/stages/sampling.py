"""A group of rollouts for one prompt, sampled as one tree of tokens.

The film and the prompt are read once. Rollouts that have agreed so far are one branch, every live branch takes its next
token in the same pass, and a finished one costs nothing more.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from transformers import DynamicCache
from transformers.models.llama.modeling_llama import LlamaDecoderLayer

from cxmind.models.engines import cpu
from training.recipes import Rollouts
from training.stages.trainable import Trainable

_NUCLEUS = 256  # the most tokens that top-p keeps, since sorting the whole vocabulary would double the cost of a pass


@dataclass(frozen=True)
class _Branch:
    """A sequence of tokens that some of a group's rollouts share so far.

    `rollouts` are those that share it, and `places` its tokens' places in the cache.
    """

    rollouts: list[int]
    places: list[int]


class Sampler:
    def __init__(self, subject: Trainable, settings: Rollouts) -> None:
        self._model, self._settings = subject.model.get_base_model(), settings
        self._decoder, self._output = self._model.get_decoder(), self._model.get_output_embeddings()
        tokenizer = subject.chat.tokenizer
        self._end = subject.chat.end_token
        # A sampled image token would have no image when the rollout is scored.
        self._banned = [id for id, token in tokenizer.added_tokens_decoder.items() if token.special and id != self._end]
        is_plain = all(isinstance(layer, LlamaDecoderLayer) for layer in self._decoder.layers)
        self._is_fused = is_plain and self._model.device.type == "cpu" and cpu.is_supported()
        if self._is_fused:
            self._output = cpu.HalfLinear(self._output)

    @contextmanager
    def current_policy(self) -> Iterator[None]:
        """Put the model in evaluation mode, without gradients, for sampling between two updates.

        On a CPU the layers are those that serve, with the adapter merged in.
        """
        layers = self._decoder.layers
        self._model.eval()
        with torch.no_grad():
            if self._is_fused:
                self._decoder.layers = torch.nn.ModuleList(map(cpu.FusedLlamaLayer, layers))
            try:
                yield
            finally:
                self._decoder.layers = layers

    def sample(self, prompt: dict[str, torch.Tensor], rng: torch.Generator) -> list[list[int]]:
        """Sample a group of rollouts, and return each one's tokens, with the end of the turn if it got that far.

        `prompt` is a batch of one.
        """
        device, cache, start = self._model.device, DynamicCache(), prompt["input_ids"].shape[1]
        hidden = self._model.base_model(**prompt, cache=cache, use_cache=True).last_hidden_state[0, -1:]
        rollouts: list[list[int]] = [[] for _ in range(self._settings.group)]
        branches, length = [_Branch(list(range(len(rollouts))), list(range(start)))], start
        for depth in range(self._settings.max_tokens):
            grown: dict[tuple[int, int], list[int]] = defaultdict(list)
            for index, (branch, scores) in enumerate(zip(branches, self._output(hidden).float().cpu(), strict=True)):
                for rollout, token in zip(branch.rollouts, self._draw(scores, len(branch.rollouts), rng), strict=True):
                    rollouts[rollout].append(token)
                    if token != self._end:
                        grown[index, token].append(rollout)
            if not grown or depth + 1 == self._settings.max_tokens:
                break
            branches = [
                _Branch(own, [*branches[index].places, place])
                for place, ((index, _), own) in enumerate(grown.items(), length)
            ]
            length += len(branches)
            tokens = torch.tensor([[token for _, token in grown]], device=device)
            places = torch.tensor([branch.places for branch in branches], device=device)
            inputs: dict[str, Any] = {
                "attention_mask": places.new_zeros(len(places), length).bool().scatter(1, places, True)[None, None],
                "position_ids": torch.full_like(tokens, start + depth),
            }
            hidden = self._decoder(input_ids=tokens, cache=cache, use_cache=True, **inputs).last_hidden_state[0]
        return rollouts

    def _draw(self, scores: torch.Tensor, count: int, rng: torch.Generator) -> list[int]:
        scores[self._banned] = -torch.inf
        shares, tokens = (scores / self._settings.temperature).softmax(0).topk(min(_NUCLEUS, len(scores)))
        kept = shares * (shares.cumsum(0) - shares < self._settings.top_p)
        return tokens[torch.multinomial(kept, count, replacement=True, generator=rng)].tolist()
