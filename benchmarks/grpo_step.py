"""GRPO on the starter's whole traces, against stock TRL: python -m benchmarks.grpo_step CXR [LAYERS]

Both trainers train the last LAYERS layers, which is 4 as in the recipes, or all of them if it is 0.
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from transformers import PrinterCallback, Trainer
from trl import GRPOTrainer

from benchmarks.common import seconds, show
from cxmind.models.options import ModelOptions
from cxmind.models.versions import STARTER, resolve
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import load_vocabulary
from evaluation.datasets.opening import open_data
from evaluation.datasets.samples import file_pictures
from training.data.examples import Example
from training.data.samples import examples_of
from training.recipes import Method, Recipe, Rollouts, Stage, Use
from training.stages.grpo import Prompts, RewardFunction, grpo_trainer
from training.stages.packed_grpo import PackedGrpoTrainer
from training.stages.trainable import common_arguments, trainable

STAGE = Stage("step", Method.GRPO, max_steps=2, batch=16, micro_batch=4, learning_rate=3e-5)
RECIPE = Recipe((STAGE,), rollouts=Rollouts(group=8, max_tokens=320, beta=0))


def training_seconds(examples: list[Example], stage: Stage, *, is_stock: bool) -> float:
    with (
        TemporaryDirectory() as scratch,
        trainable(resolve(STARTER), RECIPE, stage, ModelOptions(device="cpu"), Path(scratch), print) as subject,
    ):
        prompts = Prompts(examples, file_pictures, subject.chat.profile)
        rewards = RewardFunction(prompts, subject.chat, load_vocabulary(), RECIPE.reward)
        arguments = common_arguments(RECIPE, stage, subject.placement, Path(scratch)) | {"save_strategy": "no"}
        trainer: Trainer = (grpo_trainer if is_stock else PackedGrpoTrainer)(
            subject, rewards, RECIPE.rollouts, arguments
        )
        if is_stock:
            trainer.__class__ = GRPOTrainer
            del subject.model.get_base_model().model.vision_tower.forward  # the cache, which shadows the class's own
        trainer.remove_callback(PrinterCallback)
        return seconds(trainer.train)


def main(cxr: Path, layers: str = "4") -> None:
    samples = [
        one for one in open_data(cxr, load_vocabulary()).samples if one.split == "train" and one.question == Question()
    ]
    examples = [next(examples_of(one, Use.TRACES, load_vocabulary())) for one in samples[:4]]
    stage = replace(STAGE, layers=int(layers) or None)
    ours, stock = (training_seconds(examples, stage, is_stock=is_stock) for is_stock in (False, True))
    show("four groups of 8 diagnoses, against stock TRL", f"{stock / ours:.1f}× ({ours:.0f} s, {stock:.0f} s)", "6×")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
