"""GRPO with each group of rollouts packed into one prefix tree, which makes it affordable on a CPU.

It has the loss and the gradient of TRL's trainer under the settings in `grpo.py`. Each round of rollouts is used for
one update, so the probability ratio is 1 and nothing is clipped.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import Any

import torch
from transformers import Trainer, TrainingArguments

from cxmind.models.profiles import Profile
from cxmind.models.prompts import main_prompt
from training.recipes import Rollouts
from training.stages.batches import Tree, branching, extended
from training.stages.frozen_layers import FrozenLayers
from training.stages.grpo import WEIGHT_DECAY, RewardFunction
from training.stages.sampling import Inputs, Rollout, Sampler
from training.stages.sft import target_logits
from training.stages.trainable import Trainable


def suits(profile: Profile, rollouts: Rollouts) -> bool:
    """Return whether the packed trainer supports these settings. If not, TRL's trainer is used."""
    return profile.packs and rollouts.reuse == 1 and not rollouts.vllm and os.environ.get("WORLD_SIZE", "1") == "1"


def advantages_of(rewards: Sequence[float]) -> list[float]:
    """Each reward's distance from its group's mean, in standard deviations.

    >>> [round(one, 2) for one in advantages_of([0, 0, 1])], advantages_of([0.3, 0.3])
    ([-0.58, -0.58, 1.15], [0.0, 0.0])
    """
    values = torch.tensor(rewards, dtype=torch.float64)
    return ((values - values.mean()) / (values.std() + 1e-4)).round(decimals=9).tolist()


def packed(
    prompt: Inputs, rollouts: Sequence[Rollout], advantages: Sequence[float], *, all_tokens: bool
) -> tuple[Inputs, torch.Tensor | None]:
    """Pack a prompt and its group of rollouts into one row of model inputs, as a prefix tree of tokens.

    Each token of the tree is a target once, weighted by the summed advantage and the number of the rollouts that share
    it. The advantages cancel on a token that every rollout shares, so such a token is a target only with `all_tokens`.
    The second result is the frozen layers' output for the row, or None if sampling did not record it.
    """
    tree, shared = Tree(prompt["input_ids"].shape[1]), defaultdict[tuple[int, int], list[float]](list)
    for rollout, advantage in zip(rollouts, advantages, strict=True):
        for place, token in zip(tree.add(rollout.tokens[:-1])[tree.head - 1 :], rollout.tokens, strict=True):
            shared[place, token].append(advantage)
    kept = {key: own for key, own in shared.items() if all_tokens or len(own) < len(rollouts)}
    row = (
        extended(prompt, tree.tokens)
        | branching([tree])
        | {
            "targets": torch.tensor([(0, 0, *key) for key in kept]),
            "weights": torch.tensor([(sum(own), len(own)) for own in kept.values()]),
        }
    )
    known = [rollout.frozen for rollout in rollouts if rollout.frozen is not None]
    if not known:
        return row, None
    frozen = known[0].new_empty(1, tree.head + len(tree.tokens), known[0].shape[1])
    for path, output in zip(tree.paths, known, strict=True):
        frozen[0, path] = output
    return row, frozen


class PackedGrpoTrainer(Trainer):
    """A GRPO trainer that samples and learns from each group of rollouts as one tree of tokens.

    A step's rollouts depend only on the seed, the step and the weights, so a resumed stage goes on exactly.
    """

    def __init__(
        self, subject: Trainable, rewards: RewardFunction, settings: Rollouts, arguments: dict[str, Any]
    ) -> None:
        prompts = arguments["per_device_train_batch_size"] * arguments["gradient_accumulation_steps"] // settings.group
        own = {"per_device_train_batch_size": prompts, "gradient_accumulation_steps": 1, "weight_decay": WEIGHT_DECAY}
        super().__init__(
            subject.model,
            TrainingArguments(**arguments | own, lr_scheduler_type="constant"),
            data_collator=lambda rows: {"rows": torch.tensor(rows)},
            train_dataset=list(range(len(rewards.prompts.examples))),
        )
        self._subject, self._rewards, self._settings = subject, rewards, settings
        self._frozen, self._figures = FrozenLayers(subject), dict[str, float]()
        self.sampler = Sampler(subject, self._frozen, settings)
        self._learning = [one for one in subject.model.parameters() if one.requires_grad]
        self._reference = [one.detach().clone() for one in self._learning] if settings.beta else []

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> torch.Tensor:
        rows, size = inputs["rows"].tolist(), self._settings.group
        rng = torch.Generator().manual_seed(hash((self.args.seed, self.state.global_step)))
        prompts = [self.prompt(row) for row in rows]
        with self.accelerator.autocast():
            groups = self.sampler.sample([self._prepare_inputs(prompt) for prompt in prompts], rng)
        answers = [list(one.tokens) for group in groups for one in group]
        totals = self._rewards.reward(answers, [row for row in rows for _ in range(size)], self._figures.__setitem__)
        self._figures["reward"] = fmean(totals)
        advantages = [advantages_of(totals[start : start + size]) for start in range(0, len(totals), size)]
        return self.learn(model, prompts, groups, advantages)

    def learn(
        self,
        model: Any,
        prompts: Sequence[Inputs],
        groups: Sequence[Sequence[Rollout]],
        advantages: Sequence[Sequence[float]],
    ) -> torch.Tensor:
        """Backpropagate the batch's GRPO loss, which is a mean over all its tokens, and return that loss.

        The gradients accumulate; the weights are not updated here.
        """
        beta, tokens = self._settings.beta, sum(len(one.tokens) for group in groups for one in group)
        total = torch.zeros((), device=self.args.device)
        model.train()
        for prompt, group, own in zip(prompts, groups, advantages, strict=True):
            if not (beta or any(own)):  # without a KL term, such a group has no gradient
                continue
            row, frozen = packed(prompt, group, own, all_tokens=bool(beta))
            row = self._prepare_inputs(row)
            summed, counts = row["weights"].T
            with self._frozen.giving(frozen):
                if beta:
                    with self._reference_policy():
                        reference = self._log_probabilities(model, row)
                ours = self._log_probabilities(model, row)
            losses = -summed * (ours - ours.detach()).exp()
            if beta:
                losses = losses + beta * counts * ((reference - ours).exp() - (reference - ours) - 1)
            self.accelerator.backward(loss := losses.sum() / tokens)
            total += loss.detach()
        return total

    def prompt(self, row: int) -> Inputs:
        """The model's inputs up to where an example's rollouts begin."""
        prompts, chat = self._rewards.prompts, self._subject.chat
        example, head = prompts.examples[row], chat.head([picture.load() for picture in prompts.shown(row)])
        text = chat.tail(main_prompt(chat.profile, example.context, example.question), prompts.begun(row))
        return extended(head, chat.encode(text.rstrip(" ")))  # a space before the answer is the model's to write

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        super().log(logs | self._figures, start_time)

    def _log_probabilities(self, model: Any, row: Inputs) -> torch.Tensor:
        scores = target_logits(model, row) / self._settings.temperature
        return -torch.nn.functional.cross_entropy(scores, row["targets"][:, 3], reduction="none")

    @contextmanager
    def _reference_policy(self) -> Iterator[None]:
        """Swap in the weights that the stage began with, without gradients, for the KL term."""
        current = [one.data for one in self._learning]
        for weight, earlier in zip(self._learning, self._reference, strict=True):
            weight.data = earlier
        try:
            with torch.no_grad():
                yield
        finally:
            for weight, data in zip(self._learning, current, strict=True):
                weight.data = data
