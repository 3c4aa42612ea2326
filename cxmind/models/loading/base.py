"""Loading a model version's base model and adapter with transformers, for reading and for training."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoModelForImageTextToText, AutoProcessor, BitsAndBytesConfig

from cxmind.errors import CxMindError, ModelError
from cxmind.models.chat import ChatFormat
from cxmind.models.loading.files import Progress, find_model
from cxmind.models.loading.hardware import Placement, place
from cxmind.models.loading.joining import join
from cxmind.models.loading.quantising import import_without_hub
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.profiles import find_profile, load_profiles
from cxmind.models.versions import ModelVersion

# The modules that see the image, under each family's names. They are never quantised.
VISION_MODULES = ("visual", "vision_tower", "vision_model", "connector", "multi_modal_projector")


@dataclass(frozen=True)
class Loaded:
    """A loaded base model, with its chat format and device. The caller adds the adapter, frozen or trainable."""

    model: Any
    chat: ChatFormat
    placement: Placement


def load_base(
    version: ModelVersion, options: ModelOptions, home: Path | None, progress: Progress, *, to_train: bool = False
) -> Loaded:
    """Load a version's base model, without its adapter, and download it first if need be.

    `home` is the folder that may hold the user's own profiles.
    """
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for every length, and ours seldom repeat
    files = find_model(version.base)
    placement = replace(place(version.base, files.weight_bytes, options), is_training=to_train)
    folder = files.fetch(progress)
    if version.adapter and not placement.is_quantised:
        import_without_hub()
    try:
        model_type = json.loads((folder / "config.json").read_bytes()).get("model_type")
        name = Path(version.base).name if Path(version.base).is_absolute() else version.base
        profile = find_profile(load_profiles(home), options.profile or version.profile, name, model_type)
        profile = profile.as_trained() if to_train or version.recipe else profile
        if version.tower:
            encoder = find_model(version.tower.encoder).fetch(progress)
            model, processor = join(version.tower, encoder, folder)
            if placement.is_quantised:  # it is too small to be worth it
                placement = replace(placement, precision=Precision.HALF)
            model = model.to(placement.device)
            for parameter in model.parameters():  # the rotary angles are buffers, and must keep their 32 bits
                parameter.data = parameter.data.to(placement.dtype)
            return Loaded(model.eval(), ChatFormat(processor, profile), placement)
        processor = AutoProcessor.from_pretrained(folder)
        model = AutoModelForImageTextToText.from_pretrained(
            folder,
            dtype=placement.dtype,
            device_map=placement.device,
            quantization_config=_quantisation(placement),
            use_kernels=False,  # on a GPU they would be fetched from the hub, which a hospital's server may not reach
        )
        return Loaded(model.eval(), ChatFormat(processor, profile), placement)
    except CxMindError:
        raise
    except Exception as error:
        raise failure(f"{version.base} could not be loaded", error) from error


def with_adapter(model: Any, version: ModelVersion, *, trainable: bool) -> Any:
    from peft import PeftModel  # slow to import, and most models have no adapter

    try:
        # Left to guess the device, PEFT reads straight onto CUDA, which ZeroGPU only emulates at this point.
        return PeftModel.from_pretrained(model, str(version.weights), is_trainable=trainable, torch_device="cpu")
    except Exception as error:
        raise failure(f"The adapter {version.name} could not be put on {version.base}", error) from error


def failure(what: str, error: Exception) -> ModelError:
    """Return a one-line `ModelError` for an error from torch or transformers.

    They raise every kind of error, often with a page of text.
    """
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return ModelError(f"{what}: the memory ran out. Use --precision 4bit, a smaller model, or --server.")
    return ModelError(f"{what}: {type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}")


def _quantisation(placement: Placement) -> BitsAndBytesConfig | None:
    if not placement.is_quantised:
        return None
    return BitsAndBytesConfig(
        load_in_8bit=placement.precision is Precision.INT8,
        load_in_4bit=placement.precision is Precision.INT4,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=placement.dtype,
        llm_int8_skip_modules=["lm_head", *(f"model.{name}" for name in VISION_MODULES)],
    )
