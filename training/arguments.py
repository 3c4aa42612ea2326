"""The trainer settings that every stage shares."""

import os
from pathlib import Path
from typing import Any

import torch

from cxmind.errors import InvalidInput
from cxmind.models.hardware import Placement
from training.recipes import Recipe, Stage

SAVES_PER_STAGE = 10
_LOADERS = 8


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
