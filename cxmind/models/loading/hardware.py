"""The device and the precision for this machine, and whether a model fits."""

from dataclasses import dataclass

import psutil
import torch

from cxmind.errors import ModelError
from cxmind.models.options import ModelOptions, Precision

_GB = 1e9
# Against a checkpoint of 16-bit weights. Embeddings and the vision tower are never quantised.
_GROWTH = {Precision.FULL: 2.0, Precision.HALF: 1.0, Precision.INT8: 0.65, Precision.INT4: 0.42}
_ACTIVATIONS = 1.15
LARGE_MODEL_BYTES = int(16.6 * _GB)  # Qwen2.5-VL-7B


@dataclass(frozen=True)
class Placement:
    device: torch.device
    precision: Precision
    is_training: bool = False

    @property
    def dtype(self) -> torch.dtype:
        """The floating-point type that the model computes in.

        A CPU uses 16 bits only for training: only some CPUs have fast 16-bit arithmetic, and it pays only in long
        passes.
        """
        if self.is_training and self.device.type == "cpu" and self.precision is Precision.HALF:
            return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
        if self.device.type == "cpu" or self.precision is Precision.FULL:
            return torch.float32
        return torch.bfloat16 if self.device.type != "cuda" or torch.cuda.is_bf16_supported() else torch.float16

    @property
    def is_quantised(self) -> bool:
        return self.precision in (Precision.INT8, Precision.INT4)

    def __str__(self) -> str:
        return f"{self.device.type.upper()}, {self.precision}"


def pick_device(wanted: str | None) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    present = [name for name, is_there in available.items() if is_there]
    kind, _, index = (wanted or present[0]).partition(":")
    if kind not in present or (index and not (index.isdecimal() and int(index) < torch.cuda.device_count())):
        raise ModelError(f"This machine has no device “{wanted}”. It has {' and '.join(present)}.")
    return torch.device(wanted or kind)


def free_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available


def place(name: str, weight_bytes: int, options: ModelOptions) -> Placement:
    """Return the device for a model, and the best precision at which it fits in the free memory.

    Only on a CUDA device is a model quantised unasked: on a CPU that is too slow to read with.
    """
    device = pick_device(options.device)
    choices = [options.precision]
    if options.precision is Precision.AUTO:
        choices = [Precision.HALF, Precision.INT4] if device.type == "cuda" else [Precision.HALF]
    free = free_bytes(device)
    for precision in choices:
        loaded_as = Precision.FULL if device.type == "cpu" and precision is Precision.HALF else precision
        needed = weight_bytes * _GROWTH[loaded_as] * _ACTIVATIONS
        if needed <= free:
            return Placement(device, precision)
    smaller = "" if choices[-1] is Precision.INT4 else "Load it with --precision 4bit, "
    raise ModelError(
        f"{name} is too large: it needs about {needed / _GB:.1f} GB, and the {device.type.upper()} has "
        f"{free / _GB:.1f} GB free. {smaller}{'choose' if smaller else 'Choose'} a smaller model, or run it on another "
        "machine with --server."
    )
