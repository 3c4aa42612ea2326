"""Collating conversations into batches of tensors, with the same tokens that the model gets at inference.

Where the profile allows it, conversations about the same images are packed into one row, as a prefix tree: their common
prefix is computed once, and each token attends only to its own conversation. That gives the same loss in a fraction of
the time.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from cxmind.imaging.rendering import Picture
from cxmind.models.chat import ChatFormat
from training.data.conversations import Conversation

_PER_TOKEN = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")
# SmolVLM stacks a row's images along an axis of their own, and takes an all-zero image for padding.
_SMOLVLM_RANKS = {"pixel_values": 5, "pixel_attention_mask": 4}
_KEPT_HEADS = 64


@dataclass
class Tree:
    """A prefix tree of the tokens of the conversations that are packed into one row of a batch.

    `head` is the length of the prefix that they all share, and `tokens` are those after it. Each of `paths` lists the
    indices in the row of one conversation's tokens, including the prefix.
    """

    head: int
    tokens: list[int] = field(default_factory=list)
    paths: list[list[int]] = field(default_factory=list)
    _places: dict[tuple[int, int], int] = field(default_factory=dict)

    def add(self, tokens: Sequence[int]) -> list[int]:
        path = list(range(self.head))
        for token in tokens:
            if (key := (path[-1] if path else -1, token)) not in self._places:
                self._places[key] = self.head + len(self.tokens)
                self.tokens.append(token)
            path.append(self._places[key])
        self.paths.append(path)
        return path


class Collator:
    def __init__(self, chat: ChatFormat) -> None:
        self._chat = chat
        self._head = lru_cache(_KEPT_HEADS)(self._make_head)

    def __call__(self, conversations: Sequence[Conversation]) -> dict[str, torch.Tensor]:
        """Collate conversations into right-padded model inputs and the tensors that the loss needs.

        `targets` has an entry for each supervised token: its conversation's index, the batch row and position that
        predict it, and its id. `weights` has each such token's loss weight, divided by the number of supervised tokens
        in its conversation. `is_verdict` marks the conversations that are direct questions.
        """
        groups = defaultdict(list)
        for index, conversation in enumerate(conversations):
            groups[conversation.prompt.pictures if self._chat.profile.packs else index].append(index)
        rows, trees, targets, weights = [], [], [], []
        for row, members in enumerate(groups.values()):
            head = self._head(conversations[members[0]].prompt.pictures)
            trees.append(tree := Tree(head["input_ids"].shape[1]))
            for index in members:
                tokens, learnt = self._weigh(conversations[index])
                path = tree.add(tokens[: max(learnt, default=0)])
                targets += [(index, row, path[tree.head + place - 1], tokens[place]) for place in learnt]
                weights += [weight / len(learnt) for weight in learnt.values()]
            rows.append(extended(head, tree.tokens))
        batch = self._stacked(rows) | {"targets": torch.tensor(targets), "weights": torch.tensor(weights)}
        batch["is_verdict"] = torch.tensor([conversation.is_verdict for conversation in conversations])
        return batch | branching(trees) if len(rows) < len(conversations) else batch

    def _stacked(self, rows: list[dict[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
        batch = {}
        for name in dict.fromkeys(name for row in rows for name in row):
            values = [row[name] for row in rows if name in row]
            is_smolvlm = any("pixel_attention_mask" in row for row in rows)
            if name in _PER_TOKEN or (is_smolvlm and values[0].ndim == _SMOLVLM_RANKS.get(name)):
                padding = self._chat.end_token if name == "input_ids" else 0
                batch[name] = pad_sequence([value[0] for value in values], batch_first=True, padding_value=padding)
            else:
                batch[name] = torch.cat(values)
        return batch

    def _weigh(self, conversation: Conversation) -> tuple[list[int], dict[int, float]]:
        """Tokenise a conversation, and return its tokens and the loss weights of those to be learnt, by index.

        A token has the weight of the span in which it ends. Of a verdict, only the first token is learnt, since that
        one gives the probability.
        """
        asked = self._chat.tail(conversation.prompt.text, "")
        ends = list(accumulate((len(span.text) for span in conversation.spans), initial=len(asked)))
        ends[0] = len(asked.rstrip(" "))  # a space before the answer is the model's to write
        by_span = [0.0, *(span.weight for span in conversation.spans)]
        encoding = self._chat.tokenizer.backend_tokenizer.encode(asked + conversation.answer, add_special_tokens=False)
        weights = [*(by_span[bisect_right(ends, end - 1)] for _, end in encoding.offsets), conversation.end]
        learnt = [(place, weight) for place, weight in enumerate(weights) if weight]
        return [*encoding.ids, self._chat.end_token], dict(learnt[:1] if conversation.is_verdict else learnt)

    def _make_head(self, pictures: tuple[Picture, ...]) -> dict[str, Any]:
        return self._chat.head([picture.load() for picture in pictures])


def extended(head: dict[str, torch.Tensor], tokens: list[int]) -> dict[str, torch.Tensor]:
    row, tails = dict(head), {"input_ids": tokens, "attention_mask": [1] * len(tokens)}
    for name in (name for name in _PER_TOKEN if name in row):
        row[name] = torch.cat([row[name], torch.tensor([tails.get(name, [0] * len(tokens))], dtype=row[name].dtype)], 1)
    return row


def branching(trees: Sequence[Tree]) -> dict[str, torch.Tensor]:
    """Return the position ids and attention mask that make each packed conversation see only its own tokens."""
    length = max(tree.head + len(tree.tokens) for tree in trees)
    positions = torch.zeros(len(trees), length, dtype=torch.long)
    mask = torch.eye(length, dtype=torch.bool).repeat(len(trees), 1, 1)
    for row, tree in enumerate(trees):
        for path in map(torch.tensor, tree.paths):
            positions[row, path] = torch.arange(len(path))
            mask[row, path[:, None], path] = True
    return {"position_ids": positions, "attention_mask": mask.tril()[:, None]}
