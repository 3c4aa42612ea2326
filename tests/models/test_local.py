"""Each family's real code path, on a tiny model of its real architecture."""

from dataclasses import replace
from functools import cache

import pytest
import torch
from peft import LoraConfig, get_peft_model
from PIL import Image

from cxmind.errors import ModelError
from cxmind.imaging.rendering import Picture
from cxmind.models.engines import cpu
from cxmind.models.engines.drafting import Drafter
from cxmind.models.engines.engine import Limits, Prompt
from cxmind.models.engines.local import LocalEngine
from cxmind.models.engines.prefix import Prefix
from cxmind.models.loading.base import load_base
from cxmind.models.opening import open_reasoner
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.tracing import read_whole, request_for
from cxmind.models.versions import resolve
from cxmind.reasoning.parser import parse_trace
from cxmind.reasoning.questions import parse_question
from cxmind.reasoning.vocabulary import load_vocabulary
from tests.support.films import noise
from tests.support.tiny import FAMILIES

each_family = pytest.mark.parametrize("family", FAMILIES)
EXACT = ModelOptions(precision=Precision.FULL, device="cpu")


def image(seed, width=150, height=110):
    return Image.fromarray(noise(seed, (height // 10, width // 10), 256).astype("uint8")).resize((width, height))


def picture(seed, **size):
    film = image(seed, **size)
    return Picture(str(seed), *film.size, film.copy)


@pytest.fixture(scope="module")
def loaded(tiny):
    return cache(lambda family: load_base(resolve(str(tiny(family))), EXACT, None, print))


def opened(folder, **options):
    model = open_reasoner(replace(EXACT, model=str(folder), **options), None, print)
    return replace(model, profile=replace(model.profile, think_tokens=10))


def from_scratch(base, images, text, answer):
    """The logits that the stock model gives for the whole conversation, through its stock processor."""
    content = [*[{"type": "image"}] * len(images), {"type": "text", "text": text}]
    system = base.chat.profile.system_prompt
    messages = [
        *[{"role": "system", "content": [{"type": "text", "text": system}]}] * bool(system),
        {"role": "user", "content": content},
        {"role": "assistant", "content": [{"type": "text", "text": answer}]},
    ]
    processor, profile = base.chat.processor, base.chat.profile
    whole = processor.apply_chat_template(messages, tokenize=False, continue_final_message=True)
    prepared = [[profile.prepare(one) for one in images]]
    inputs = processor(
        text=[whole], images=prepared, add_special_tokens=False, return_tensors="pt", **profile.processor
    )
    with torch.no_grad():
        return base.model(**inputs).logits[0]


@each_family
@pytest.mark.parametrize("count", [1, 2])
def test_resuming_from_a_cropped_cache_gives_the_logits_of_reading_from_scratch(loaded, family, count):
    base = loaded(family)
    chat, images = base.chat, [image(1), image(2, 90, 200)][:count]
    prefix = Prefix(base.model, chat.head(images))
    first = "<think>Effusion: blunt angle</think><answer>Effusion ✅</answer>\n<think>Summary: fluid"
    corrected = "<think>Effusion: blunt angle</think><answer>Effusion ❌</answer>\n<think>Summary:"
    prefix.logits(chat.encode(chat.tail("What is seen?", first)))
    Prefix(base.model, chat.head([image(3, 300, 280)]))  # another case moves the offsets that Qwen keeps on the model

    resumed = prefix.logits(chat.encode(chat.tail("What is seen?", corrected)), last=5)

    torch.testing.assert_close(resumed, from_scratch(base, images, "What is seen?", corrected)[-5:], atol=2e-4, rtol=0)
    other = from_scratch(base, [image(9), *images[1:]], "What is seen?", corrected)[-5:]
    assert (resumed - other).abs().max() > 2e-3, "the comparison would pass whatever the image"


@each_family
def test_batched_questions_give_the_logits_of_each_alone_and_leave_the_cached_text(loaded, family):
    base = loaded(family)
    prefix = Prefix(base.model, base.chat.head([image(1)]))
    tokens = base.chat.encode("a trace that is being written")
    before = prefix.logits(tokens)
    questions = ["Is there a mass?", "Is there an enlarged cardiomediastinum?", "Is there"]

    batched = prefix.branch_logits([base.chat.encode(base.chat.tail(question, "So")) for question in questions])

    alone = torch.stack([from_scratch(base, [image(1)], question, "So")[-1] for question in questions])
    torch.testing.assert_close(batched, alone, atol=2e-4, rtol=0)
    torch.testing.assert_close(prefix.logits(tokens), before, atol=2e-4, rtol=0)


@each_family
def test_drafts_and_caches_never_change_what_is_written(loaded, family, monkeypatch):
    base = loaded(family)
    prompt, engine = Prompt((picture(1),), "What is seen?"), LocalEngine(base.model, base.chat)
    cold = "".join(engine.write(prompt, "<think>Survey:", Limits(40, 40)))
    passes, logits = [], Prefix.logits
    monkeypatch.setattr(Prefix, "logits", lambda *arguments: passes.append(1) or logits(*arguments))

    assert "".join(engine.write(prompt, "<think>Survey:", Limits(40, 40))) == cold != ""
    assert len(passes) < 20

    monkeypatch.setattr(Drafter, "draft", lambda *_: [])
    assert "".join(LocalEngine(base.model, base.chat).write(prompt, "<think>Survey:", Limits(40, 40))) == cold


def test_an_image_is_encoded_once_until_the_engine_is_told_to_forget(loaded):
    base, loads = loaded("smolvlm"), []
    engine = LocalEngine(base.model, base.chat)
    pictures = (Picture("film", 150, 110, lambda: loads.append(1) or image(1)),)
    list(engine.write(Prompt(pictures, "One question"), "", Limits(3)))
    engine.choose(Prompt(pictures, "Another"), "", ["Yes", "No"])
    engine.affirm(pictures, ["A third"])
    assert len(loads) == 1
    engine.forget()
    engine.affirm(pictures, ["A third"])
    assert len(loads) == 2


@each_family
def test_every_guided_trace_is_well_formed_even_from_random_weights(tiny, family):
    model, request = opened(tiny(family)), request_for(load_vocabulary(), image(1), parse_question(""))
    output = read_whole(model, request)
    assert model.profile.name == family
    parsed = parse_trace(output.text, model.frames(request))
    assert [checkpoint.answer for checkpoint in parsed] == [checkpoint.answer for checkpoint in output.checkpoints]
    assert not any(checkpoint.flaw for checkpoint in parsed)
    assert all(0 < checkpoint.probability < 1 and checkpoint.verdict for checkpoint in output.checkpoints[1:-1])


def test_a_free_running_trace_is_kept_and_marked_when_malformed(tiny):
    output = opened(tiny()).read_freely(request_for(load_vocabulary(), image(1), parse_question("")))
    assert output.text and output.checkpoints[0].flaw


@pytest.mark.parametrize("family", ["qwen2_5-vl", "qwen3-vl"])
@pytest.mark.parametrize("size", [(2544, 3056), (336, 336), (1024, 1000), (90, 70)])
def test_qwens_processor_leaves_the_prepared_size_alone(loaded, family, size):
    chat = loaded(family).chat
    _, rows, columns = chat.head([Image.new("L", size)])["image_grid_thw"][0].tolist()
    patch = chat.processor.image_processor.patch_size
    assert (columns * patch, rows * patch) == chat.profile.prepare(Image.new("L", size)).size


def probabilities(model):
    return torch.tensor(
        model.engine.affirm((picture(1),), [f"Is there {name}?" for name in load_vocabulary().findings])
    )


@pytest.mark.skipif(not cpu.is_supported(), reason="FBGEMM needs an x86 processor with AVX2")
@each_family
def test_the_cpu_fast_path_agrees_with_fp32(tiny, family):
    fast = opened(tiny(family), precision=Precision.AUTO)
    assert fast.runs_on == "CPU, 16bit"
    torch.testing.assert_close(probabilities(fast), probabilities(opened(tiny(family))), atol=0.005, rtol=0)


def with_random_adapter(base_folder, folder):
    model = load_base(resolve(str(base_folder)), EXACT, None, print).model
    torch.manual_seed(1)
    get_peft_model(model, LoraConfig(target_modules=["q_proj", "down_proj"], init_lora_weights=False)).save_pretrained(
        folder
    )
    return folder


@each_family
def test_an_adapter_folder_names_its_base_and_changes_the_answers(tiny, family, tmp_path):
    adapted = opened(with_random_adapter(tiny(family), tmp_path / "mine"))
    assert adapted.version.name == "mine"
    assert (probabilities(adapted) - probabilities(opened(tiny(family)))).abs().max() > 0.005


@each_family
@pytest.mark.parametrize(("precision", "layer"), [(Precision.INT8, "Linear8bitLt"), (Precision.INT4, "Linear4bit")])
def test_bitsandbytes_quantises_the_language_layers_alone(tiny, family, precision, layer):
    base = load_base(resolve(str(tiny(family))), replace(EXACT, precision=precision), None, print)
    quantised = {name for name, module in base.model.named_modules() if type(module).__name__ == layer}
    assert len(quantised) == 14 and all("layers" in name and "vis" not in name for name in quantised)
    exact = load_base(resolve(str(tiny(family))), EXACT, None, print)
    tokens = base.chat.encode("Is there an effusion at the left base?")
    scores = [Prefix(one.model, one.chat.head([image(1)])).logits(tokens, 5).flatten() for one in (base, exact)]
    assert (0.99 if precision is Precision.INT8 else 0.8) < torch.corrcoef(torch.stack(scores))[0, 1] < 1


def test_an_adapter_works_on_quantised_weights(tiny, tmp_path):
    adapted = opened(with_random_adapter(tiny(), tmp_path / "mine"), precision=Precision.INT4)
    assert (probabilities(adapted) - probabilities(opened(tiny(), precision=Precision.INT4))).abs().max() > 0.005


def test_a_prompt_beyond_the_models_window_is_refused_by_name(loaded):
    base = loaded("smolvlm")
    with pytest.raises(ModelError, match="exceed the model's 8192 tokens"):
        list(LocalEngine(base.model, base.chat).write(Prompt((picture(1),), "1" * 9000), "", Limits(3)))
