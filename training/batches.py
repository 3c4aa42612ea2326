"""Conversations as tensors, with the same tokens that the engine gives the model."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from cxmind.models.chat import ChatFormat
from cxmind.models.engine import Picture
from training.conversations import Conversation

_PER_TOKEN = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids", "weights")
# SmolVLM stacks a row's images along an axis of their own, and takes an all-zero image for padding.
_SMOLVLM_RANKS = {"pixel_values": 5, "pixel_attention_mask": 4}
_KEPT_HEADS = 64


class Collator:
    def __init__(self, chat: ChatFormat) -> None:
        self._chat = chat
        self._head = lru_cache(_KEPT_HEADS)(self._make_head)

    def __call__(self, conversations: Sequence[Conversation]) -> dict[str, torch.Tensor]:
        """The model's inputs, padded on the right, and `weights`: each token's weight in the loss."""
        rows = [self._row(conversation) for conversation in conversations]
        batch = {}
        for name in dict.fromkeys(name for row in rows for name in row):
            values = [row[name] for row in rows if name in row]
            if name in _PER_TOKEN or values[0].ndim == _SMOLVLM_RANKS.get(name):
                padding = self._chat.end_token if name == "input_ids" else 0
                batch[name] = pad_sequence([value[0] for value in values], batch_first=True, padding_value=padding)
            else:
                batch[name] = torch.cat(values)
        return batch

    def _row(self, conversation: Conversation) -> dict[str, torch.Tensor]:
        head = self._head(conversation.prompt.pictures)
        tokens, weights = self._weigh(conversation)
        row = dict(head, weights=torch.zeros(head["input_ids"].shape))
        tails = {"input_ids": tokens, "weights": weights, "attention_mask": [1] * len(tokens)}
        for name in (name for name in _PER_TOKEN if name in row):
            tail = torch.tensor([tails.get(name, [0] * len(tokens))], dtype=row[name].dtype)
            row[name] = torch.cat([row[name], tail], dim=1)
        return row

    def _weigh(self, conversation: Conversation) -> tuple[list[int], list[float]]:
        """A token takes the weight of the span in which it ends."""
        asked = self._chat.tail(conversation.prompt.text, "")
        ends = list(accumulate((len(span.text) for span in conversation.spans), initial=len(asked)))
        ends[0] = len(asked.rstrip(" "))  # a space before the answer is the model's to write
        by_span = [0.0, *(span.weight for span in conversation.spans)]
        encoding = self._chat.tokenizer.backend_tokenizer.encode(asked + conversation.answer, add_special_tokens=False)
        weights = [by_span[bisect_right(ends, end - 1)] for _, end in encoding.offsets]
        return [*encoding.ids, self._chat.end_token], [*weights, conversation.end]

    def _make_head(self, pictures: tuple[Picture, ...]) -> dict[str, Any]:
        return self._chat.head([picture.load() for picture in pictures])
