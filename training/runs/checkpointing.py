"""Running one stage, from the trainer's last complete save if it has one."""

import random
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import PrinterCallback, Trainer, TrainerCallback

from cxmind.errors import InvalidInput
from cxmind.models.profiles import Profile
from cxmind.serial import from_json, to_json
from training.data.conversations import Conversation, conversations
from training.data.examples import Example, StageData
from training.recipes import Method, Recipe, Stage
from training.rewards.gate import Gate
from training.stages import packed_grpo
from training.stages.frozen_layers import FrozenLayers
from training.stages.grpo import Prompts, RewardFunction, grpo_trainer
from training.stages.progress import StepRecord
from training.stages.sft import sft_trainer
from training.stages.trainable import Trainable, common_arguments
from training.starter.readout_stage import train_readout
from training.starter.tower import TowerTrainer
from training.starter.varying import Draws

# Written after everything else in a checkpoint, so it also marks the checkpoint as whole.
_GATE = "gate.json"
DETECTIONS = "detections.json"


def run_stage(
    subject: Trainable,
    recipe: Recipe,
    stage: Stage,
    stage_data: StageData,
    folder: Path,
    report: Callable[[StepRecord], None],
) -> None:
    """Train one stage by its method, and leave the adapter in `folder`/adapter."""
    if stage.method is Method.TOWER:
        _run_tower(subject, recipe, stage, stage_data, folder, report)
    elif stage.method is Method.READOUT:
        detections = train_readout(subject, stage_data, stage, recipe, folder, report)
        (folder / DETECTIONS).write_text(to_json(detections), encoding="utf-8")
    else:
        _run_trainer(subject, recipe, stage, stage_data, folder, report)
    if PartialState().is_main_process:
        (folder / "saving").rename(folder / "adapter")
    PartialState().wait_for_everyone()


def _run_tower(
    subject: Trainable,
    recipe: Recipe,
    stage: Stage,
    stage_data: StageData,
    folder: Path,
    report: Callable[[StepRecord], None],
) -> None:
    if subject.model.config.model_type != "perception_lm" or PartialState().num_processes > 1:
        raise InvalidInput(f"The stage {stage.name} needs a model with a joined tower, and a single process.")
    folder.mkdir(parents=True, exist_ok=True)
    trainer = TowerTrainer(subject, stage_data)
    trainer.train(stage, recipe.seed, folder, report)
    (folder / DETECTIONS).write_text(to_json(trainer.detections(stage.micro_batch)), encoding="utf-8")
    subject.model.save_pretrained(str(folder / "saving"))


def _run_trainer(
    subject: Trainable,
    recipe: Recipe,
    stage: Stage,
    stage_data: StageData,
    folder: Path,
    report: Callable[[StepRecord], None],
) -> None:
    profile, arguments = subject.chat.profile, common_arguments(recipe, stage, subject.placement, folder)
    rewards = RewardFunction(
        Prompts(stage_data.examples, stage_data.pictures, profile), subject.chat, stage_data.vocabulary, recipe.reward
    )
    trainer: Trainer
    if stage.method is Method.GRPO and packed_grpo.suits(profile, recipe.rollouts):
        trainer = packed_grpo.PackedGrpoTrainer(subject, rewards, recipe.rollouts, arguments)
    elif stage.method is Method.GRPO:
        # TRL drops a batch that has too few prompts, so a handful of reviews would give no step at all.
        needed = stage.batch * recipe.rollouts.reuse // recipe.rollouts.group
        repeated = [*stage_data.examples] * -(-needed // len(stage_data.examples))
        rewards.prompts = Prompts(repeated, stage_data.pictures, profile)
        trainer = grpo_trainer(subject, rewards, recipe.rollouts, arguments)
    elif stage.vary:
        trainer = sft_trainer(subject, Draws(stage_data, profile, stage, recipe.seed), arguments, stage.direct)
    else:
        told = [_worth_telling(example, stage, stage_data, profile) for example in stage_data.examples]
        data = list(filter(None, told)) if profile.packs else [[one] for own in told for one in own]
        trainer = sft_trainer(subject, data, arguments, stage.direct)

    saved = sorted(folder.glob(f"checkpoint-*/{_GATE}"), key=lambda path: int(path.parent.name.partition("-")[2]))
    if saved:
        rewards.gate = from_json(Gate, saved[-1].read_bytes())
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(_ProgressCallback(stage, rewards, report))
    with FrozenLayers(subject).cached() if stage.method is Method.SFT else nullcontext():
        trainer.train(resume_from_checkpoint=str(saved[-1].parent) if saved else None)
    trainer.save_model(str(folder / "saving"))


def _worth_telling(example: Example, stage: Stage, stage_data: StageData, profile: Profile) -> list[Conversation]:
    """Return the conversations of an example that an SFT stage should train on.

    A trace that only repeats the parent model teaches nothing, so only the share `stage.accepted` of those is kept: a
    few are enough to keep the format. A corrected verdict makes a trace worth keeping only if the model writes its own
    verdicts, rather than taking them from its operating points. Direct questions are kept unless `stage.direct` is 0.
    """
    is_corrected = not stage_data.steers and any(target.is_correction for target in example.targets)
    is_news = not example.reviews or example.has_readers_own or is_corrected
    is_kept = is_news or random.Random(example.source).random() < stage.accepted
    told = conversations(example, stage_data.pictures(example.context), profile)
    return [one for one in told if (stage.direct if one.is_verdict else is_kept)]


class _ProgressCallback(TrainerCallback):
    """A callback that reports each step, saves the reward gate, and stops GRPO when accuracy levels off."""

    def __init__(self, stage: Stage, rewards: RewardFunction, report: Callable[[StepRecord], None]) -> None:
        self._stage, self._rewards, self._report = stage, rewards, report

    def on_log(self, args: Any, state: Any, control: Any, **extra: Any) -> None:
        logs = extra["logs"]
        if "loss" in logs and state.is_world_process_zero:
            reward, accuracy = (float(logs[name]) if name in logs else None for name in ("reward", "accuracy"))
            self._report(
                StepRecord(self._stage.name, state.global_step, state.max_steps, float(logs["loss"]), reward, accuracy)
            )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._stage.patience and self._rewards.gate.stalled >= self._stage.patience:
            control.should_training_stop = True

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            partial = Path(args.output_dir) / f"checkpoint-{state.global_step}" / f"{_GATE}.partial"
            partial.write_text(to_json(self._rewards.gate), encoding="utf-8")
            partial.replace(partial.with_suffix(""))
