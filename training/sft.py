"""Supervised fine-tuning, with a weight on every token."""

from collections.abc import Sequence
from typing import Any

import torch
from datasets import Dataset
from torch.nn import functional
from trl import SFTConfig, SFTTrainer

from training.adapters import Trainable
from training.batches import Collator
from training.conversations import Conversation


def weighted_losses(model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
    """(batch,): each row's weighted cross-entropy, over its number of target tokens.

    So a direct question's one token counts as much as a whole trace, and a heavier weight is never normalised away.
    """
    inputs = dict(batch)
    weights = inputs.pop("weights")[:, 1:]
    positions = weights.any(dim=0).nonzero().flatten()  # only these need the costly output layer
    logits = model(**inputs, logits_to_keep=positions, use_cache=False).logits
    labels, weights = inputs["input_ids"][:, positions + 1], weights[:, positions]
    losses = functional.cross_entropy(logits.float().transpose(1, 2), labels, reduction="none")
    return (losses * weights).sum(dim=1) / weights.count_nonzero(dim=1).clamp(min=1)


class WeightedTrainer(SFTTrainer):
    """TRL can mask a token, but not weight it."""

    def compute_loss(
        self, model: Any, inputs: dict[str, torch.Tensor], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> torch.Tensor:
        return weighted_losses(model, inputs).mean()


def sft_trainer(subject: Trainable, data: Sequence[Conversation], arguments: dict[str, Any]) -> WeightedTrainer:
    collate = Collator(subject.chat)
    trainer = WeightedTrainer(
        subject.model,
        SFTConfig(**arguments, max_length=None, dataset_kwargs={"skip_prepare_dataset": True}),
        data_collator=lambda rows: collate([data[row["index"]] for row in rows]),
        train_dataset=Dataset.from_dict({"index": list(range(len(data)))}),
        processing_class=subject.chat.processor,
    )
    trainer.model_accepts_loss_kwargs = False  # the loss is a mean over rows, which the trainer averages over steps
    return trainer
