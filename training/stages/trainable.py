"""Loading the frozen base model under one LoRA adapter for a stage, and the trainers' shared settings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model

from cxmind.errors import InvalidInput
from cxmind.models.chat import ChatFormat
from cxmind.models.loading.base import VISION_MODULES, load_base, with_adapter
from cxmind.models.loading.files import Progress
from cxmind.models.loading.hardware import Placement
from cxmind.models.loading.joining import CONNECTOR
from cxmind.models.options import ModelOptions
from cxmind.models.versions import ModelVersion
from training.recipes import Recipe, Stage
from training.stages.caching import cached_tower
from training.stages.progress import SAVES_PER_STAGE

_TOWERS = ("visual", "vision_tower", "vision_model")


_LOADERS = 8


@dataclass(frozen=True)
class Trainable:
    """A model that is ready for one stage. Nothing is trained in or below its decoder's first `frozen` layers."""

    model: Any
    chat: ChatFormat
    placement: Placement
    frozen: int


@contextmanager
def trainable(
    version: ModelVersion, recipe: Recipe, stage: Stage, options: ModelOptions, home: Path, progress: Progress
) -> Iterator[Trainable]:
    loaded = load_base(version, options, home, progress, to_train=True)
    base = loaded.model
    tower = next(module for name, module in base.base_model.named_children() if name in _TOWERS)

    def is_joint(name: str) -> bool:
        """Return whether a module or parameter is in the connector between a joined tower and the language model.

        The connector has no pretrained weights, so all its weights are trained, without LoRA, unless a stage's `layers`
        freezes them.
        """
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
    layers = base.get_decoder().layers
    if frozen := len(layers[: -stage.layers]) if stage.layers else 0:
        for parameter in set(learning.values()) - set(layers[frozen:].parameters()):
            parameter.requires_grad_(False)
    with nullcontext() if stage.vision or (stage.draws and stage.distort) else cached_tower(tower):
        yield Trainable(model, loaded.chat, loaded.placement, frozen)


def common_arguments(recipe: Recipe, stage: Stage, placement: Placement, folder: Path) -> dict[str, Any]:
    processes = int(os.environ.get("WORLD_SIZE", 1))
    if stage.batch % (stage.micro_batch * processes):
        raise InvalidInput(
            f"In the stage {stage.name}, batch ({stage.batch}) must be a multiple of micro_batch ({stage.micro_batch}) "
            f"times the number of processes ({processes})."
        )
    on_cpu = placement.device.type == "cpu"
    return {
        "output_dir": str(folder),
        "seed": recipe.seed,
        "num_train_epochs": 1 if stage.vary else stage.epochs,  # a varied stage's draws hold all its epochs
        "max_steps": stage.max_steps or -1,
        "learning_rate": stage.learning_rate,
        "per_device_train_batch_size": stage.micro_batch,
        "gradient_accumulation_steps": stage.batch // (stage.micro_batch * processes),
        "use_cpu": on_cpu,
        "bf16": placement.dtype is torch.bfloat16,
        "fp16": placement.dtype is torch.float16,
        "activation_checkpointing": not (on_cpu or recipe.tower),  # only a large model on a GPU is short of memory
        "dataloader_num_workers": 0 if on_cpu or not stage.vary else min(os.cpu_count() or 1, _LOADERS),
        "ddp_find_unused_parameters": stage.vision,
        "dataloader_pin_memory": False,
        "remove_unused_columns": False,
        "logging_steps": 1,
        "save_steps": 1 / SAVES_PER_STAGE,
        "save_total_limit": 2,
        "disable_tqdm": True,
        "report_to": "none",
    }


def is_vision(name: str) -> bool:
    return any(part in VISION_MODULES for part in name.split("."))
