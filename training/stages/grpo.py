"""Group relative policy optimisation on TRL's trainer, with the rewards of CX-Mind, GEMeX-ThinkVG and CURV."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object
from datasets import Dataset
from datasets.utils.logging import set_verbosity_error
from trl import GRPOConfig, GRPOTrainer, apply_chat_template

from cxmind.imaging.rendering import Picture
from cxmind.models.chat import ChatFormat
from cxmind.models.profiles import Grounding, Profile
from cxmind.models.prompts import main_prompt
from cxmind.reasoning.boxes import Frame
from cxmind.reasoning.context import Context
from cxmind.reasoning.shapes import parse_output
from cxmind.reasoning.vocabulary import Vocabulary
from training.data.conversations import trace_spans
from training.data.examples import Example
from training.recipes import RewardSettings, Rollouts
from training.rewards.gate import Gate
from training.rewards.total import batch_totals, rewards_of
from training.stages.trainable import Trainable

WEIGHT_DECAY = 0.01
_PER_TOKEN = ("token_type_ids", "mm_token_type_ids")


@dataclass(frozen=True)
class Prompts:
    """Training examples as GRPO prompts in one model's format. Images are loaded only when a row is fetched."""

    examples: Sequence[Example]
    pictures: Callable[[Context], Sequence[Picture]]
    profile: Profile

    def dataset(self) -> Dataset:
        def rows(batch: dict[str, list[int]]) -> dict[str, list[Any]]:
            indices = batch["index"]
            images = [[self.profile.prepare(picture.load()) for picture in self.shown(index)] for index in indices]
            return {"index": indices, "prompt": [self._messages(index) for index in indices], "images": images}

        set_verbosity_error()  # it warns that the transform cannot be hashed, for a cache that is not used
        return Dataset.from_dict({"index": list(range(len(self.examples)))}).with_transform(rows)

    def frames(self, index: int) -> list[Frame]:
        return [self.profile.frame_of(picture.width, picture.height) for picture in self.shown(index)]

    def begun(self, index: int) -> str:
        """Return the text that an example's answer is prefilled with: its given steps, which rollouts continue."""
        example = self.examples[index]
        frames = self.frames(index) if self.profile.boxes is Grounding.INLINE else []
        return "".join(
            span.text for span in trace_spans(example.targets[: example.given], example.question, frames, self.profile)
        )

    def shown(self, index: int) -> Sequence[Picture]:
        example = self.examples[index]
        return self.pictures(self.profile.given(example.context, example.question))

    def _messages(self, index: int) -> list[dict[str, str]]:
        example = self.examples[index]
        asked = main_prompt(self.profile, example.context, example.question)
        turns = {"system": self.profile.system, "user": asked, "assistant": self.begun(index)}
        return [{"role": role, "content": text} for role, text in turns.items() if text]


@dataclass
class RewardFunction:
    """GRPO's only reward function, which scores rollouts and keeps the state of the gate on process rewards.

    TRL passes it the rollouts of one worker process. The gate depends on the whole batch, so it gathers the other
    workers' rewards too.
    """

    prompts: Prompts
    chat: ChatFormat
    vocabulary: Vocabulary
    settings: RewardSettings
    gate: Gate = field(default_factory=Gate)

    def reward(
        self, completion_ids: list[list[int]], index: list[int], log_metric: Callable[[str, float], None], **_: Any
    ) -> list[float]:
        ends = (self.chat.end_token, self.chat.tokenizer.eos_token_id)
        own = []
        for row, tokens in zip(index, completion_ids, strict=True):
            text = self.prompts.begun(row) + self.chat.decode(tokens[:-1] if tokens[-1] in ends else tokens)
            trace = parse_output(text, self.chat.profile.output, self.prompts.frames(row))
            own.append(rewards_of(trace, self.prompts.examples[row], self.vocabulary, self.settings))
        batch = gather_object(own)
        totals, self.gate = batch_totals(batch, self.gate, self.settings)
        log_metric("accuracy", fmean(rewards.final for rewards in batch))
        start = PartialState().process_index * len(own)
        return totals[start : start + len(own)]


class ContinuingTrainer(GRPOTrainer):
    """TRL's GRPO trainer, changed so that rollouts continue an answer that the prompt has prefilled.

    Unchanged, TRL ends the prefilled turn before it generates, but leaves that turn open when it scores the rollout.
    """

    def _tokenize_prompts(self, prompts: list[Any]) -> tuple[list[list[int]], list[Any], dict[str, Any]]:
        images = [
            [part["image"] for turn in prompt for part in turn["content"] if part["type"] == "image"]
            for prompt in prompts
        ]
        processor: Any = self.processing_class
        texts = [apply_chat_template({"prompt": prompt}, processor)["prompt"] for prompt in prompts]
        inputs = dict(processor(images=images, text=texts, padding=True, add_special_tokens=False, return_tensors="pt"))
        masks = inputs.pop("attention_mask").bool()
        for name in ("input_ids", *(name for name in _PER_TOKEN if name in inputs)):
            inputs[name] = [row[mask].tolist() for row, mask in zip(inputs[name], masks, strict=True)]
        return inputs.pop("input_ids"), images, inputs


def grpo_trainer(
    subject: Trainable, rewards: RewardFunction, rollouts: Rollouts, arguments: dict[str, Any]
) -> GRPOTrainer:
    processor, tokenizer = subject.chat.processor, subject.chat.tokenizer
    for name, value in subject.chat.profile.processor.items():  # TRL calls the processor itself
        setattr(processor.image_processor, name, value)
    tokenizer.eos_token = tokenizer.convert_ids_to_tokens(subject.chat.end_token)
    # A sampled image token would have no image when the rollout is scored.
    special = [
        id for id, token in tokenizer.added_tokens_decoder.items() if token.special and id != tokenizer.eos_token_id
    ]
    banned = {"logit_bias": dict.fromkeys(special, -100)} if rollouts.vllm else {"suppress_tokens": special}
    config = GRPOConfig(
        **arguments,
        num_generations=rollouts.group,
        max_completion_length=rollouts.max_tokens,
        temperature=rollouts.temperature,
        top_p=rollouts.top_p,
        steps_per_generation=arguments["gradient_accumulation_steps"] * rollouts.reuse,
        generation_kwargs=banned,
        use_vllm=rollouts.vllm,
        lr_scheduler_type="constant",
        weight_decay=WEIGHT_DECAY,
        # CX-Mind's objective: a mean over all tokens, a plain k3 estimate of the KL, and EasyR1's three clips.
        loss_type="dapo",
        beta=rollouts.beta,
        use_bias_correction_kl=False,
        epsilon=0.2,
        epsilon_high=0.3,
        delta=3.0,
    )
    reward: Any = rewards.reward
    return ContinuingTrainer(subject.model, reward, config, rewards.prompts.dataset(), processing_class=processor)
