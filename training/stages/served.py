"""GRPO on the verdicts as they are served: each is drawn from the answer to its direct question.

A rollout is a set of findings, so a whole group costs one pass over the film, and no text is generated.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.nn import functional

from cxmind.reasoning.checkpoints import WORDS, Verdict
from training.data.conversations import Conversation, Span
from training.recipes import Rollouts
from training.stages.sft import WeightedTrainer, sft_trainer, target_logits
from training.stages.trainable import Trainable

_ERROR_COST = 0.1  # against the set's F1, which alone cannot tell one false finding from five on a normal film


def as_rollout_prompts(told: Sequence[Conversation]) -> list[Conversation]:
    """Each direct question once, with the majority's answer as its target."""
    heaviest = {one.prompt: one for one in sorted((c for c in told if c.is_verdict), key=lambda c: c.spans[0].weight)}
    return [replace(one, spans=(Span(one.answer, 1),)) for one in heaviest.values()]


def group_loss(logits: torch.Tensor, truth: torch.Tensor, group: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The policy gradient's loss for one film's findings, and the mean reward."""
    policy = torch.distributions.Bernoulli(logits=logits)
    drawn = policy.sample((group,))
    hits, said, meant = (drawn * truth).sum(1), drawn.sum(1), truth.sum()
    rewards = torch.where(said + meant > 0, 2 * hits / (said + meant).clamp(min=1), 1) - _ERROR_COST * (
        drawn != truth
    ).sum(1)
    advantages = (rewards - rewards.mean()) / (rewards.std() + 1e-4)
    return -(advantages * policy.log_prob(drawn).mean(1)).mean(), rewards.mean()


class ServedTrainer(WeightedTrainer):
    """Each round is used once, so the ratio is 1 and nothing is clipped.

    In place of a KL term, `beta` weighs the labels' likelihood.
    """

    rollouts: Rollouts
    yes_and_no: list[int]

    def compute_loss(
        self, model: Any, inputs: dict[str, torch.Tensor], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> torch.Tensor:
        *_, token = inputs["targets"].T
        is_answer = torch.isin(token, token.new_tensor(self.yes_and_no))
        yes, no = target_logits(model, inputs)[is_answer][:, self.yes_and_no].T
        truth = (token[is_answer] == self.yes_and_no[0]).float()
        loss, reward = group_loss(yes - no, truth, self.rollouts.group)
        self._metrics["train"]["reward"].append(float(reward))
        return loss + self.rollouts.beta * functional.binary_cross_entropy_with_logits(yes - no, truth)


def served_trainer(
    subject: Trainable, films: Sequence[Sequence[Conversation]], rollouts: Rollouts, arguments: dict[str, Any]
) -> WeightedTrainer:
    """A film at a time, since a group is drawn over one film's findings."""
    size = arguments["per_device_train_batch_size"] * arguments["gradient_accumulation_steps"]
    one_by_one = arguments | {"per_device_train_batch_size": 1, "gradient_accumulation_steps": size}
    trainer = sft_trainer(subject, list(filter(None, map(as_rollout_prompts, films))), one_by_one, 1, ServedTrainer)
    assert isinstance(trainer, ServedTrainer)
    answers = (subject.chat.encode(subject.chat.tail("", WORDS[one])) for one in (Verdict.PRESENT, Verdict.ABSENT))
    trainer.rollouts, trainer.yes_and_no = rollouts, [tokens[-1] for tokens in answers]
    return trainer
