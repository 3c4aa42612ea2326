"""Supervised fine-tuning, with a weight on every token."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import torch
from datasets import Dataset
from peft.helpers import disable_input_dtype_casting
from torch.nn import functional
from trl import SFTConfig, SFTTrainer

from training.data.conversations import Conversation
from training.stages.batches import Collator
from training.stages.trainable import Trainable

_NOT_INPUTS = ("targets", "weights", "is_verdict", "totals")


def target_logits(model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
    """Return the logits that predict each target token, shaped (targets, vocabulary).

    Only those places go through the costly output layer.
    """
    inputs = {name: value for name, value in batch.items() if name not in _NOT_INPUTS}
    _, row, place, _ = batch["targets"].T
    output = getattr(model, "module", model).get_output_embeddings()
    # Autocast already gives the adapter its type, and PEFT would copy every input to 32 bits and back.
    with output.register_forward_pre_hook(lambda _, hidden: hidden[0][row, place]), disable_input_dtype_casting(model):
        logits: torch.Tensor = model(**inputs, use_cache=False).logits.float()
    return logits


def weighted_losses(model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
    """Return each conversation's weighted cross-entropy, divided by its number of target tokens."""
    conversation, *_, token = batch["targets"].T
    losses = functional.cross_entropy(target_logits(model, batch), token, reduction="none") * batch["weights"]
    return losses.new_zeros(len(batch["is_verdict"])).index_add(0, conversation, losses)


class WeightedTrainer(SFTTrainer):
    """An SFT trainer with a loss weight on each token, where TRL's can only mask a token out.

    The direct questions' loss and the traces' loss are each a mean over the whole batch, so their balance does not
    depend on how the batch is split into micro-batches.
    """

    direct: float = 1

    def get_batch_samples(self, epoch_iterator: Any, num_batches: int, device: Any) -> tuple[list[Any], None]:
        parts = list(islice(epoch_iterator, num_batches))
        own = sum((_totals(part) for part in parts), torch.zeros(2)).to(device)
        # The trainer takes a mean over the parts and the processes, which is undone here.
        totals = self.accelerator.reduce(own, "mean") / max(len(parts), 1)
        return [part | {"totals": totals} for part in parts], None

    def compute_loss(
        self, model: Any, inputs: dict[str, torch.Tensor], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> torch.Tensor:
        losses, is_verdict, (verdicts, traces) = weighted_losses(model, inputs), inputs["is_verdict"], inputs["totals"]
        return self.direct * losses[is_verdict].sum() / (verdicts or 1) + losses[~is_verdict].sum() / (traces or 1)


def _totals(part: dict[str, torch.Tensor]) -> torch.Tensor:
    """Return a micro-batch's part of the loss's two divisors: total verdict weight, and the number of traces.

    A trace is any conversation that is not a direct question. Traces are counted, and their weights not summed, so that
    dividing does not cancel a trace's extra weight.
    """
    is_verdict = part["is_verdict"]
    return torch.stack([part["weights"][is_verdict[part["targets"][:, 0]]].sum(), (~is_verdict).sum()]).cpu()


def sft_trainer(
    subject: Trainable,
    data: Sequence[Sequence[Conversation]],
    arguments: dict[str, Any],
    direct: float,
    kind: type[WeightedTrainer] = WeightedTrainer,
) -> WeightedTrainer:
    """Build the SFT trainer. Each item of `data` is a group of conversations, and counts as one in a batch."""
    collate = Collator(subject.chat)
    trainer = kind(
        subject.model,
        SFTConfig(**arguments, max_length=None, dataset_kwargs={"skip_prepare_dataset": True}),
        data_collator=lambda rows: collate([one for row in rows for one in data[row["index"]]]),
        train_dataset=Dataset.from_dict({"index": list(range(len(data)))}),
        processing_class=subject.chat.processor,
    )
    trainer.model_accepts_loss_kwargs, trainer.direct = False, direct
    return trainer
