"""SmolVLM's or SmolLM2's weights in llama.cpp's format, so that both engines run the very same model.

llama.cpp's packaged builds leave out its converter.
"""

import json
from pathlib import Path
from typing import Any

import gguf
from gguf import GGMLQuantizationType, GGUFWriter
from safetensors.torch import load_file


def write_language_model(folder: Path, out: Path) -> Path:
    """At Q8_0."""
    config = _json(folder / "config.json")
    config = config.get("text_config", config)
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = GGUFWriter(out, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        if target := names.get_name(name.replace("text_model.", ""), try_suffixes=(".weight",)):
            weights = tensor.float().numpy()
            if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbouring pairs, not halves
                weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
            kind = GGMLQuantizationType.Q8_0 if weights.ndim == 2 else GGMLQuantizationType.F32
            writer.add_tensor(target, gguf.quantize(weights, kind), raw_dtype=kind)
    return _finish(writer, out)


def write_projector(folder: Path, out: Path) -> Path:
    config = _json(folder / "config.json")
    vision = config["vision_config"]
    layers = vision.get("num_hidden_layers", 12)
    writer = GGUFWriter(out, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("idefics3")
    writer.add_vision_image_size(vision["image_size"])
    writer.add_vision_preproc_image_size(vision["image_size"])
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_feed_forward_length(vision.get("intermediate_size", 3072))
    writer.add_vision_block_count(layers)
    writer.add_vision_head_count(vision["num_attention_heads"])
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, layers)
    for name, tensor in load_file(folder / "model.safetensors").items():
        if "vision_model" in name or "connector" in name:
            writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")) or name, tensor.float().numpy())
    return _finish(writer, out)


def _add_tokenizer(writer: GGUFWriter, folder: Path) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [" ".join(pair) if isinstance(pair, list) else pair for pair in tokenizer["model"]["merges"]]
    )
    writer.add_eos_token_id(ids.get("<end_of_utterance>") or ids["<|im_end|>"])
    writer.add_add_bos_token(False)
    if (template := folder / "chat_template.json").exists():
        writer.add_chat_template(_json(template)["chat_template"])


def _finish(writer: GGUFWriter, out: Path) -> Path:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return out


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())
