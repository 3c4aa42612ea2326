"""Supervised fine-tuning, with a weight on every token."""

from collections.abc import Sequence
from typing import Any

import torch
from datasets import Dataset
from torch.nn import functional
from trl import SFTConfig, SFTTrainer

from training.data.conversations import Conversation
from training.stages.batches import Collator
from training.stages.trainable import Trainable


def weighted_losses(model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
    """(conversations,): each one's weighted cross-entropy, over its number of target tokens.

    So a direct question's one token counts as much as a whole trace, and a heavier weight is never normalised away.
    """
    inputs = dict(batch)
    (conversation, row, place, token), weights = inputs.pop("targets").T, inputs.pop("weights")
    # Only the places that predict a target need the costly output layer.
    output = getattr(model, "module", model).get_output_embeddings()
    with output.register_forward_pre_hook(lambda _, hidden: hidden[0][row, place]):
        logits = model(**inputs, use_cache=False).logits
    losses = functional.cross_entropy(logits.float(), token, reduction="none") * weights
    return losses.new_zeros(int(conversation.max()) + 1).index_add(0, conversation, losses)


class WeightedTrainer(SFTTrainer):
    """TRL can mask a token, but not weight it."""

    def compute_loss(
        self, model: Any, inputs: dict[str, torch.Tensor], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> torch.Tensor:
        return weighted_losses(model, inputs).mean()


def sft_trainer(
    subject: Trainable, data: Sequence[Sequence[Conversation]], arguments: dict[str, Any]
) -> WeightedTrainer:
    """A batch is counted in the items of `data`."""
    collate = Collator(subject.chat)
    trainer = WeightedTrainer(
        subject.model,
        SFTConfig(**arguments, max_length=None, dataset_kwargs={"skip_prepare_dataset": True}),
        data_collator=lambda rows: collate([one for row in rows for one in data[row["index"]]]),
        train_dataset=Dataset.from_dict({"index": list(range(len(data)))}),
        processing_class=subject.chat.processor,
    )
    trainer.model_accepts_loss_kwargs = False  # the loss is a mean over rows, which the trainer averages over steps
    return trainer
