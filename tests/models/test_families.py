"""Each published family as its authors meant it: guidance changes no meaning, and a model keeps its own shape."""

import json
from dataclasses import replace

import pytest
import xgrammar
from PIL import Image
from transformers import AutoTokenizer

from cxmind.models.frame_check import check_frame
from cxmind.models.loading.files import find_model
from cxmind.models.opening import open_reasoner, served, under_check
from cxmind.models.options import ModelOptions
from cxmind.models.profiles import find_profile, load_profiles
from cxmind.models.tracing import read_whole, request_for
from cxmind.reasoning.checkpoints import Verdict
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import load_vocabulary
from tests.support.scripted import Desk, ScriptedEngine, scripted_model

REQUEST = request_for(load_vocabulary(), Image.new("L", (1008, 504)), Question())
PUBLISHED = {
    "synonyms": (
        "<think>The left base is dense.</think> <answer>Differential Diagnoses: [Pleural Effusion, Edema]</answer>\n"
        "<think>Considering Pleural Effusion, the angle is lost.</think> <answer>Pleural Effusion ✅</answer>\n"
        "<think>Considering Edema, the vessels are crisp.</think> <answer>Edema ❌</answer>\n"
        "<think>Summary: There is fluid.</think> <answer>Pleural Effusion</answer>",
        ["Differential Diagnoses: [Effusion, Edema]", "Effusion ✅", "Edema ❌", "Effusion"],
    ),
    "off the list": (
        "<think>A line crosses the apex.</think> <answer>Differential Diagnoses: [Azygos Lobe]</answer>\n"
        "<think>Considering Azygos Lobe, the fissure is <2 mm wide.</think> <answer>Azygos Lobe ✅</answer>\n"
        "<think>Summary: It is a variant.</think> <answer>Azygos Lobe</answer>",
        ["Differential Diagnoses: [Azygos Lobe]", "Azygos Lobe ✅", "Azygos Lobe"],
    ),
    "normal": (
        "<think>The lungs are clear.</think> <answer>Differential Diagnoses: [No Finding]</answer>\n"
        "<think>Summary: Nothing is wrong.</think> <answer>No Finding</answer>",
        ["Differential Diagnoses: []", "No Finding"],
    ),
}


class Sure(ScriptedEngine):
    """Writes one text, a real token at a time, and fails if it is ever led off it. A grammar is the real xgrammar's."""

    def __init__(self, text, tokenizer, places="0, 252, 252, 504], [756, 252, 1008, 504]"):
        super().__init__()
        self.text, self.tokenizer, self.places = text, tokenizer, places

    def write(self, prompt, prefix, limits):
        rest = self.places if prompt.text.startswith("Locate") or prefix == "[" else self._after(prefix)
        compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]))
        matcher = limits.grammar and xgrammar.GrammarMatcher(
            compiler.compile_grammar(limits.grammar), terminate_without_stop_token=True
        )
        ends = dict.fromkeys(end for _, end in self.tokenizer(rest, return_offsets_mapping=True)["offset_mapping"])
        for start, end in zip((0, *ends), ends, strict=False):
            for character in rest[start:end]:
                assert not matcher or matcher.accept_string(character), f"The grammar forbids {rest[:end]!r}"
                yield character
                if matcher and matcher.is_terminated():
                    return

    def choose(self, prompt, prefix, options):
        return next(option for option in options if self._after(prefix).startswith(option))

    def _after(self, prefix):
        said, whole = (" ".join(text.replace("\n", " ").split()) for text in (prefix, self.text))
        assert whole.startswith(said), f"It was led off its text: {prefix!r}"
        return self.text[len(said) :]


@pytest.fixture(scope="module")
def tokenizer(real_model):
    return AutoTokenizer.from_pretrained(find_model(real_model).fetch(print))


@pytest.mark.parametrize("takes_grammar", [False, True])
@pytest.mark.parametrize(("text", "answers"), PUBLISHED.values(), ids=PUBLISHED)
def test_guidance_gives_cx_mind_the_trace_that_it_is_sure_of(tokenizer, text, answers, takes_grammar):
    model = scripted_model(Sure(text, tokenizer), "cx-mind")
    scope = replace(model.version.scope, findings=("Pleural Effusion", "Edema", "Pleural Other"))
    model = replace(model, takes_grammar=takes_grammar, version=replace(model.version, scope=scope))
    trace = read_whole(served(model), REQUEST).checkpoints
    assert [one.answer for one in trace] == answers
    assert all(one.think.partition(": ")[2] in text for one in trace)
    assert all(len(one.boxes) == 2 for one in trace[1:-1] if one.verdict is Verdict.PRESENT), "one for each side"


class Free(ScriptedEngine):
    """Writes each text once. It gives no box."""

    def __init__(self, *texts):
        super().__init__()
        self.script = list(texts)

    def write(self, prompt, prefix, limits):
        if limits.tokens > 1000:
            self.calls.append((prompt, prefix))
            yield from self.script.pop(0)


@pytest.mark.parametrize(
    ("profile", "ending"),
    [
        ("nv-reason-cxr", "</think><answer>Pleural Effusion</answer>"),
        ("chestx-reasoner", "</think>\n<answer>Pleural Effusion</answer>"),
        ("chexone", "\n\n\\boxed{Pleural Effusion}"),
        ("medgemma", "<unused95>Pleural Effusion"),
        ("lingshu", ""),
        ("radvlm", ""),
    ],
)
def test_a_model_with_its_own_shape_runs_free_and_goes_on_from_a_correction(workspace, user, profile, ending):
    engine = Free(
        f"There is no pneumothorax.\n\nThere is a left pleural effusion.{ending}",
        f"A pleural effusion is present.{ending}",
    )
    desk = Desk(workspace, user, model=served(scripted_model(engine, profile))).open()
    assert [desk.entry(name).checkpoint.verdict for name in ("Pneumothorax", "Effusion")] == [
        Verdict.ABSENT,
        Verdict.PRESENT,
    ]
    assert len(engine.calls) == 1 and "Alternate" not in engine.calls[0][0].text
    desk.do("reject", "Pneumothorax")
    assert "Pneumothorax" in desk.run().answers[-1] and "There is pneumothorax." in engine.calls[1][1]


@pytest.mark.parametrize(
    ("name", "model_type", "profile"),
    [
        ("StanfordAIMI/CheXOne", "qwen2_5_vl", "chexone"),
        ("nvidia/NV-Reason-CXR-3B", "qwen2_5_vl", "nv-reason-cxr"),
        ("qwen2.5vl:7b", None, "qwen2_5-vl"),
        ("medgemma:4b", None, "medgemma"),
        ("qwen3.5:9b", None, "qwen3-vl"),
    ],
)
def test_each_family_is_known_by_its_name_on_the_hub_and_in_ollama(name, model_type, profile):
    assert find_profile(load_profiles(), None, name, model_type).name == profile


@pytest.fixture(scope="module")
def reasoner(starter):
    """Decoding is greedy, so an answer is written once for all the frames."""
    model, written = open_reasoner(ModelOptions(starter, device="cpu"), None, print), {}
    write = model.engine.write

    def remembered(prompt, prefix, limits):
        if (key := (prompt.pictures[0].key, prefix)) not in written:
            written[key] = list(write(prompt, prefix, replace(limits, tokens=20)))
        yield from written[key]

    model.engine.write = remembered
    return model


@pytest.mark.parametrize(
    "wrong", [{"frame": 1000}, {"frame": 0}, {"frame": 1}, {"frame": 336}, {"y_first": True}], ids=json.dumps
)
def test_the_check_finds_the_starters_frame_from_each_wrong_one(reasoner, wrong):
    assert check_frame(reasoner).passes
    found = check_frame(mistaken := replace(reasoner, profile=replace(reasoner.profile, **wrong)))
    assert not found.passes and found.fitting == "frame = 100 and y_first = false"
    assert under_check(mistaken, found).profile.boxes == "none"


@pytest.mark.slow
def test_the_command_says_what_works(starter, cxmind):
    lines = cxmind("model", "check", starter, "--json").json["lines"]
    assert {one["part"] for one in lines if one["works"]} == {
        "Format",
        "Probabilities",
        "Names",
        "Continuing",
        "Box frame",
    }
