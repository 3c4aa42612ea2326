"""A GRPO step with the frozen tower's output cached, against stock TRL on the same batch.

python -m benchmarks.grpo_step ../shared/cxr
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from transformers import PrinterCallback, set_seed
from trl import GRPOTrainer

from benchmarks.common import seconds, show
from cxmind.models.options import ModelOptions
from cxmind.models.versions import SMALL_MODEL, resolve
from cxmind.reasoning.vocabulary import load_vocabulary
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import file_pictures
from training.data.examples import Example
from training.data.samples import examples_of
from training.recipes import Method, Recipe, Rollouts, Stage, Use
from training.stages.grpo import Prompts, RewardFunction, grpo_trainer
from training.stages.trainable import common_arguments, trainable

STAGE = Stage("step", Method.GRPO, max_steps=1, batch=10, micro_batch=5)
RECIPE = Recipe((STAGE,), rollouts=Rollouts(max_tokens=48))


def step_seconds(example: Example, *, is_stock: bool) -> float:
    """One step from a cold cache."""
    set_seed(0)
    with (
        TemporaryDirectory() as scratch,
        trainable(resolve(SMALL_MODEL), RECIPE, STAGE, ModelOptions(device="cpu"), Path(scratch), print) as subject,
    ):
        prompts = Prompts([example], file_pictures, subject.chat.profile)
        rewards = RewardFunction(prompts, subject.chat, load_vocabulary(), RECIPE.reward)
        arguments = common_arguments(RECIPE, STAGE, subject.placement, Path(scratch)) | {"save_strategy": "no"}
        trainer = grpo_trainer(subject, rewards, RECIPE.rollouts, arguments)
        if is_stock:
            trainer.__class__ = GRPOTrainer
            del subject.model.get_base_model().model.vision_model.forward  # the cache, which shadows the class's own
        trainer.remove_callback(PrinterCallback)
        return seconds(trainer.train)


def main(cxr: Path) -> None:
    sample = next(sample for sample in open_data(cxr, load_vocabulary()).samples if sample.split == "train")
    example = next(one for one in examples_of(sample, Use.TRACES, load_vocabulary()) if one.question.kind == "yes_no")
    ours, stock = (step_seconds(example, is_stock=is_stock) for is_stock in (False, True))
    show("a GRPO step of 10 rollouts against stock TRL", f"{stock / ours:.1f}× ({ours:.0f} s, {stock:.0f} s)", "2×")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
