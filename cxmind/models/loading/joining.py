"""A vision encoder and a language model from the hub, joined as one of transformers' stock classes.

The class is PerceptionLM's, because its connector pools the encoder's patches: a large picture becomes few tokens.
The connector starts untrained, and is part of every adapter for such a model.
"""

from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from cxmind.errors import ModelError
from cxmind.models.versions import Tower

CONNECTOR = "multi_modal_projector"

_TEMPLATE = Path(__file__).with_name("chatml.jinja")


def join(tower: Tower, encoder_folder: Path, language_folder: Path) -> tuple[Any, Any]:
    """Join an image encoder to a language model, and return the model (32-bit, on the CPU) and its processor."""
    encoder = transformers.AutoModel.from_pretrained(encoder_folder, dtype=torch.float32, use_kernels=False)
    language = transformers.AutoModelForCausalLM.from_pretrained(
        language_folder, dtype=torch.float32, use_kernels=False
    )
    patch = encoder.config.patch_size
    if tower.side % (patch * tower.pooling):
        raise ModelError(
            f"The tower's side ({tower.side}) must be a multiple of patch ({patch}) times pooling ({tower.pooling})."
        )
    tokenizer = _tokenizer(language_folder)
    encoder.config.model_args = {"embed_dim": encoder.config.hidden_size}  # where the class looks for the width
    config = transformers.PerceptionLMConfig(
        vision_config=encoder.config,
        text_config=language.config,
        projector_pooling_ratio=tower.pooling,
        image_token_id=tokenizer.image_token_id,
        video_token_id=tokenizer.video_token_id,
    )
    with torch.device("meta"):
        model: Any = transformers.PerceptionLMForConditionalGeneration(config)
    model.model.vision_tower, model.model.language_model, model.lm_head = encoder, language.model, language.lm_head
    setattr(model.model, CONNECTOR, type(getattr(model.model, CONNECTOR))(config))
    images = transformers.PerceptionLMImageProcessor(
        vision_input_type="vanilla",
        tile_size=tower.side,
        image_mean=IMAGENET_DEFAULT_MEAN,
        image_std=IMAGENET_DEFAULT_STD,
    )
    videos, template = transformers.PerceptionLMVideoProcessor(), _TEMPLATE.read_text(encoding="utf-8")
    return model, transformers.PerceptionLMProcessor(videos, images, tokenizer, patch, template, tower.pooling)


def _tokenizer(folder: Path) -> Any:
    """Return the language model's tokenizer, with two spare special tokens standing for images and videos.

    A chat never uses those two, and reusing them keeps the vocabulary's size.
    """
    added = transformers.AutoTokenizer.from_pretrained(folder).added_tokens_decoder
    special = [token.content for _, token in sorted(added.items()) if token.special]
    spare = [token for token in special if token not in ("<|im_start|>", "<|im_end|>")]
    if len(spare) < 2 or len(spare) + 2 != len(special):
        raise ModelError("A language model that is joined to a tower needs ChatML's tokens, and two more special ones.")
    named = {"image_token": spare[-1], "video_token": spare[-2]}
    return transformers.AutoTokenizer.from_pretrained(folder, extra_special_tokens=named)
