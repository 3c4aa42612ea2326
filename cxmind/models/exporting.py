"""Exporting a trained version for vLLM, llama.cpp or Ollama."""

import json
import shutil
from pathlib import Path
from typing import Any

import gguf
from safetensors.torch import load_file

from cxmind.errors import Conflict, InvalidInput
from cxmind.models.engines.catalogue import Software
from cxmind.models.loading.base import VISION_MODULES, load_base, with_adapter
from cxmind.models.loading.files import Progress, find_model
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.versions import ModelVersion

_WEIGHTS = "adapter_model.safetensors"
# llama.cpp's name for each family's language model.
_ARCHITECTURES = {
    "idefics3": gguf.MODEL_ARCH.LLAMA,
    "smolvlm": gguf.MODEL_ARCH.LLAMA,
    "qwen2_5_vl": gguf.MODEL_ARCH.QWEN2VL,
    "qwen3_vl": gguf.MODEL_ARCH.QWEN3VL,
    "gemma3": gguf.MODEL_ARCH.GEMMA3,
}


def export_version(version: ModelVersion, out: Path, software: Software, home: Path, progress: Progress) -> None:
    """Write a trained version into the folder `out`, in the form that the server software loads.

    vLLM and llama.cpp take the adapter. Ollama takes none for most vision models, so it gets the merged model.
    """
    if version.tower or not version.adapter:
        why = "has a joined tower, which no server loads" if version.tower else "has no adapter to export"
        raise InvalidInput(f"{version.name} {why}. Train a version of a model that the server runs.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise Conflict(f"{out} is not empty. Name a new folder.")
    weights = load_file(version.weights / _WEIGHTS)
    if software is not Software.OLLAMA and any(part in VISION_MODULES for name in weights for part in name.split(".")):
        raise InvalidInput(
            f"{version.name} has trained its vision side, which {software} would ignore in an adapter. Export it --for "
            "ollama, which writes the merged model, and serve that."
        )
    out.mkdir(parents=True, exist_ok=True)
    if software is Software.VLLM:
        for name in (_WEIGHTS, "adapter_config.json"):
            shutil.copy(version.weights / name, out)
    elif software is Software.LLAMA_CPP:
        _write_gguf(version, weights, out / f"{version.name}.gguf", progress)
    else:
        loaded = load_base(version, ModelOptions(device="cpu", precision=Precision.FULL), home, progress)
        with_adapter(loaded.model, version, trainable=False).merge_and_unload().bfloat16().save_pretrained(out)
        loaded.chat.processor.save_pretrained(out)
        (out / "Modelfile").write_text("FROM .\n", encoding="utf-8")


def _write_gguf(version: ModelVersion, weights: dict[str, Any], file: Path, progress: Progress) -> None:
    config = json.loads((find_model(version.base).fetch(progress) / "config.json").read_bytes())
    if (architecture := _ARCHITECTURES.get(config["model_type"])) is None:
        raise InvalidInput(f"An adapter of a {config['model_type']} model cannot be written for llama.cpp.")
    text = config.get("text_config", config)
    heads = {"q_proj": text.get("num_attention_heads"), "k_proj": text.get("num_key_value_heads")}
    names = gguf.get_tensor_name_map(architecture, text["num_hidden_layers"])
    writer = gguf.GGUFWriter(file, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    alpha = json.loads((version.weights / "adapter_config.json").read_bytes())["lora_alpha"]
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, alpha)
    for name, tensor in weights.items():
        module, half, _ = name.partition(".layers.")[2].rsplit(".", 2)
        matrix, count = tensor.float().numpy(), heads.get(module.rpartition(".")[2])
        if count and half == "lora_B" and architecture is gguf.MODEL_ARCH.LLAMA:  # it rotates pairs, not halves
            matrix = matrix.reshape(count, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)
        writer.add_tensor(f"{names.get_name(f'model.layers.{module}')}.weight.{half.lower()}", matrix)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
