"""Tiny, randomly initialised models of each family's real architecture, with its real processor and chat template."""

from importlib.resources import files

import torch
import transformers as tf
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from cxmind.assets import ASSETS

TEXT = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 8192,
}
SIGLIP = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
QWEN_TOKENS = ["<|im_start|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
CORPUS = (
    "<think>Survey: it is likely (left lung [1, 2]).</think><answer>Differential Diagnoses: [Yes] No ✅ ❌</answer> "
)


def tokenizer(end, special, **named):
    """Byte-level BPE that, like the real ones, splits digits singly and merges runs of punctuation."""
    backend = Tokenizer(models.BPE())
    digits = pre_tokenizers.Split(Regex(r"\d"), "isolated")
    backend.pre_tokenizer = pre_tokenizers.Sequence([digits, pre_tokenizers.ByteLevel(add_prefix_space=False)])
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=900,
        special_tokens=[end, "<pad>", "<bos>", *special],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    texts = [(ASSETS / name).read_text() for name in ("findings.toml", "profiles.toml")]
    backend.train_from_iterator([*texts, CORPUS * 50], trainer)
    return tf.TokenizersBackend(tokenizer_object=backend, eos_token=end, pad_token="<pad>", bos_token="<bos>", **named)


def template(name):
    return (files("trl") / "chat_templates" / f"{name}.jinja").read_text()


def text_config(words, **extra):
    ids = {"pad_token_id": words.pad_token_id, "eos_token_id": words.eos_token_id, "bos_token_id": words.bos_token_id}
    return TEXT | ids | {"vocab_size": len(words)} | extra


def smolvlm():
    words = tokenizer("<end_of_utterance>", ["<|im_start|>", "<fake_token_around_image>", "<image>", "<global-img>"])
    images = tf.Idefics3ImageProcessor(max_image_size={"longest_edge": 64}, do_image_splitting=False)
    processor = tf.Idefics3Processor(images, words, image_seq_len=4, chat_template=template("smolvlm"))
    config = tf.Idefics3Config(
        text_config=text_config(words, model_type="llama"),
        vision_config=SIGLIP | {"image_size": 64, "patch_size": 16},
        image_token_id=words.convert_tokens_to_ids("<image>"),
        pad_token_id=words.pad_token_id,
        scale_factor=2,
    )
    return config, processor


def qwen_ids(words):
    names = ("vision_start_token_id", "vision_end_token_id", "image_token_id", "video_token_id")
    return dict(zip(names, words.convert_tokens_to_ids(QWEN_TOKENS[1:]), strict=True))


def qwen_text(words, **rope):
    rope |= {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    return text_config(words, rope_parameters=rope)


QWEN_VISION = {"depth": 2, "hidden_size": 32, "intermediate_size": 64, "num_heads": 2, "out_hidden_size": 64}


def qwen2_5_vl():
    words = tokenizer("<|im_end|>", QWEN_TOKENS)
    processor = tf.Qwen2_5_VLProcessor(
        tf.Qwen2VLImageProcessor(), words, tf.Qwen2VLVideoProcessor(), chat_template=template("qwen2_5_vl")
    )
    vision = QWEN_VISION | {"fullatt_block_indexes": [1]}
    return tf.Qwen2_5_VLConfig(text_config=qwen_text(words), vision_config=vision, **qwen_ids(words)), processor


def qwen3_vl():
    words = tokenizer("<|im_end|>", QWEN_TOKENS)
    processor = tf.Qwen3VLProcessor(
        tf.Qwen2VLImageProcessor(patch_size=16), words, tf.Qwen3VLVideoProcessor(), chat_template=template("qwen3_vl")
    )
    vision = QWEN_VISION | {"deepstack_visual_indexes": [0], "num_position_embeddings": 64}
    text = qwen_text(words, mrope_interleaved=True)
    return tf.Qwen3VLConfig(text_config=text, vision_config=vision, **qwen_ids(words)), processor


def medgemma():
    named = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"}
    words = tokenizer("<end_of_turn>", ["<start_of_turn>", *named.values()], extra_special_tokens=named)
    images = tf.Gemma3ImageProcessor(size={"height": 56, "width": 56})
    processor = tf.Gemma3Processor(images, words, chat_template=template("gemma3"), image_seq_length=4)
    config = tf.Gemma3Config(
        # A window shorter than the prompt, so that cropping a sliding layer is put to the test.
        text_config=text_config(words, sliding_window=24, layer_types=["sliding_attention", "full_attention"]),
        vision_config=SIGLIP | {"image_size": 56, "patch_size": 14, "vision_use_head": False},
        mm_tokens_per_image=4,
        **{f"{name}_index": words.convert_tokens_to_ids(token) for name, token in named.items()},
    )
    return config, processor


FAMILIES = {"smolvlm": smolvlm, "qwen2_5-vl": qwen2_5_vl, "qwen3-vl": qwen3_vl, "medgemma": medgemma}


def save_parts(folder):
    """A vision encoder and a language model, for a recipe to join."""
    torch.manual_seed(0)
    words = tokenizer("<|im_end|>", ["<|im_start|>", "<spare>", "<other>"])
    tf.LlamaForCausalLM(tf.LlamaConfig(**text_config(words), initializer_range=0.1)).save_pretrained(
        folder / "language"
    )
    words.save_pretrained(folder / "language")
    vision = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 56}
    tf.Dinov2Model(tf.Dinov2Config(**vision)).save_pretrained(folder / "encoder")
    return folder / "encoder", folder / "language"


def save_tiny(family, folder):
    """With the default spread of weights, the scores would hardly depend on the image or on positions."""
    torch.manual_seed(0)
    config, processor = FAMILIES[family]()
    model = tf.AutoModelForImageTextToText.from_config(config)
    for parameter in model.parameters():
        if parameter.ndim > 1:
            parameter.data.normal_(0, 0.15)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
