"""The fast path on a CPU.

Writing a token is bound by reading the weights from memory, and then by Python's overhead per layer. So weights are
kept in 16 bits and widened inside FBGEMM's kernels, and a Llama layer's small operations are fused. The arithmetic
stays in 32 bits. 8-bit quantisation is faster still, but rounding the activations moves the probabilities, and would
make an answer depend on how much of its prefix was cached.
"""

from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers import Cache
from transformers.models.llama.modeling_llama import LlamaDecoderLayer


def is_supported() -> bool:
    return torch.backends.quantized.engine in ("x86", "fbgemm") and torch.backends.cpu.get_cpu_capability() != "DEFAULT"


@torch.no_grad()
def accelerate(module: nn.Module) -> None:
    """Replace a model's linear and Llama layers, in place, with fast CPU ones that serve inference only."""
    for name, child in list(module.named_children()):
        if isinstance(child, LlamaDecoderLayer):
            setattr(module, name, FusedLlamaLayer(child))
        elif type(child) is nn.Linear:
            setattr(module, name, HalfLinear(child))
        else:
            accelerate(child)


def _weight(layer: Any) -> torch.Tensor:
    """The layer's weight with any LoRA adapter merged in. The layer itself is left as it is."""
    updates = (layer.get_delta_weight(name) for name in getattr(layer, "lora_A", ()))
    weight: torch.Tensor = sum(updates, layer.weight.float())
    return weight


class HalfLinear(nn.Module):
    """A linear layer with 16-bit weights, made by joining one or more linear layers that share an input."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers]).float()
        self.packed = torch.ops.quantized.linear_prepack_fp16(torch.cat(list(map(_weight, layers))), bias)
        self.weight = torch.empty(0)  # some models look up the arithmetic's type here

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = torch.ops.quantized.linear_dynamic_fp16(inputs, self.packed)
        return outputs


class FusedLlamaLayer(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        attention, mlp = layer.self_attn, layer.mlp
        self.index, self.head_size, self.scale = attention.layer_idx, attention.head_dim, attention.scaling
        self.heads, self.key_heads = attention.config.num_attention_heads, attention.config.num_key_value_heads
        self.norms = [norm.weight.data.float() for norm in (layer.input_layernorm, layer.post_attention_layernorm)]
        self.epsilon, self.activation = layer.input_layernorm.variance_epsilon, mlp.act_fn.forward
        self.query_key_value = HalfLinear(attention.q_proj, attention.k_proj, attention.v_proj).forward
        self.output = HalfLinear(attention.o_proj).forward
        self.gate_and_up = HalfLinear(mlp.gate_proj, mlp.up_proj).forward
        self.down = HalfLinear(mlp.down_proj).forward
        self.signs = torch.tensor([-1.0, 1.0]).repeat_interleave(self.head_size // 2)

    def forward(
        self,
        hidden: torch.Tensor,
        attention_mask: torch.Tensor | None,
        position_embeddings: tuple[torch.Tensor, torch.Tensor],
        cache: Cache | None,
        **_: object,
    ) -> torch.Tensor:
        batch, length, width = hidden.shape
        projected = self.query_key_value(functional.rms_norm(hidden, (width,), self.norms[0], self.epsilon))
        heads = projected.view(batch, length, -1, self.head_size).transpose(1, 2)  # (batch, heads, length, size)
        turned, values = heads[:, : -self.key_heads], heads[:, -self.key_heads :]
        cos, sin = position_embeddings
        turned = torch.addcmul(turned * cos[:, None], turned.roll(self.head_size // 2, -1), sin[:, None] * self.signs)
        keys = turned[:, self.heads :]
        if cache is not None:
            keys, values = cache.update(keys, values, self.index)
        attended = functional.scaled_dot_product_attention(
            turned[:, : self.heads],
            keys,
            values,
            attention_mask,
            is_causal=attention_mask is None and length > 1,
            scale=self.scale,
            enable_gqa=True,
        )
        hidden = hidden + self.output(attended.transpose(1, 2).reshape(batch, length, -1))
        gate, up = self.gate_and_up(functional.rms_norm(hidden, (width,), self.norms[1], self.epsilon)).chunk(2, -1)
        return hidden + self.down(self.activation(gate) * up)
