"""The trainable model of one stage: the base, frozen, under one LoRA adapter that runs through all stages."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model

from cxmind.errors import InvalidInput
from cxmind.models.chat import ChatFormat
from cxmind.models.files import Progress
from cxmind.models.hardware import Placement
from cxmind.models.joining import CONNECTOR
from cxmind.models.loading import VISION_MODULES, load_base, with_adapter
from cxmind.models.options import ModelOptions
from cxmind.models.versions import ModelVersion
from training.recipes import Recipe, Stage
from training.tower_cache import cached_tower

_TOWERS = ("visual", "vision_tower", "vision_model")


@dataclass(frozen=True)
class Trainable:
    model: Any
    chat: ChatFormat
    placement: Placement


@contextmanager
def trainable(
    version: ModelVersion, recipe: Recipe, stage: Stage, options: ModelOptions, home: Path, progress: Progress
) -> Iterator[Trainable]:
    loaded = load_base(version, options, home, progress)
    base = loaded.model
    tower = next(module for name, module in base.base_model.named_children() if name in _TOWERS)

    def is_joint(name: str) -> bool:
        """A joined model's connector has no weights to start from, so it is trained whole, and in every stage."""
        return version.tower is not None and CONNECTOR in name.split(".")

    if version.adapter:
        model = with_adapter(base, version, trainable=True)
    else:
        sees = any(stage.vision for stage in recipe.stages)
        linear = [name for name, module in base.named_modules() if isinstance(module, torch.nn.Linear)]
        targets = [name for name in linear if name != "lm_head" and (sees or not is_vision(name))]
        config = LoraConfig(
            r=recipe.lora.rank,
            lora_alpha=recipe.lora.alpha,
            target_modules=[name for name in targets if not is_joint(name)],
            modules_to_save=[CONNECTOR] if version.tower else None,
        )
        model = get_peft_model(base, config)
    learning = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    for parameter in learning.values():  # PEFT widens its own matrices, but not a connector that is trained whole
        parameter.data = parameter.data.float()
    if version.tower:  # generating, unlike training, does not cast its input
        getattr(base.base_model, CONNECTOR).register_forward_pre_hook(lambda _, inputs: inputs[0].float())
    visual = [parameter for name, parameter in learning.items() if is_vision(name) and not is_joint(name)]
    if stage.vision and not visual:
        raise InvalidInput(
            f"The stage {stage.name} trains the vision side, but {version.name} has an adapter on its language layers "
            f"only. Start from {version.base} with --model."
        )
    for parameter in visual:
        parameter.requires_grad_(stage.vision)
    with nullcontext() if stage.vision or stage.vary else cached_tower(tower):
        yield Trainable(model, loaded.chat, loaded.placement)


def is_vision(name: str) -> bool:
    return any(part in VISION_MODULES for part in name.split("."))
