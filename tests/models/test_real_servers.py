"""The remote engine against real servers."""

import sys
from pathlib import Path

import httpx
import numpy as np
import pytest
import torch

from benchmarks.gguf_files import write_language_model, write_projector
from cxmind.cases.importing import SAMPLE
from cxmind.models.calibration import logit
from cxmind.models.loading.base import load_base
from cxmind.models.loading.files import find_model
from cxmind.models.opening import open_reasoner
from cxmind.models.options import ModelOptions, Precision
from cxmind.models.serving import choose
from cxmind.models.versions import ModelVersion, register, resolve
from tests.support.real_servers import llama_cpp, ollama, running
from tests.support.serving import free_port


@pytest.mark.slow
def test_transformers_serve_reads_a_film_and_its_losses_are_said(cxmind, tiny, tmp_path):
    command = [Path(sys.executable).with_name("transformers"), "serve", tiny(), "--device", "cpu", "--dtype", "float32"]
    (tmp_path / "workspace" / "profiles.toml").write_text("[smolvlm]\nthink_tokens = 2")
    port = free_port()
    with running([*command, "--host", "127.0.0.1", "--port", port], port, tmp_path / "log") as url:
        ran = cxmind(
            "read", SAMPLE, "--server", url, "--model", tiny(), "--profile", "smolvlm", "--free-running", "--json"
        )
    assert not ran.failed, ran.err
    assert ran.json[0]["text"].strip() and "no log-probabilities" in ran.err


QUESTIONS = [f"Is {name} a disease of the chest? Answer Yes or No." for name in ("pneumonia", "gout", "asthma")]


@pytest.fixture(scope="module")
def files(real_model, tmp_path_factory):
    folder, out = find_model(real_model).fetch(print), tmp_path_factory.mktemp("gguf")
    return write_language_model(folder, out / "smolvlm.gguf"), write_projector(folder, out / "eye.gguf")


@pytest.mark.slow
@pytest.mark.parametrize("start", [lambda files: llama_cpp(files, "-np", 1), ollama], ids=["llama.cpp", "ollama"])
def test_each_gives_a_verdict_a_box_and_a_probability(cxmind, files, start):
    with start(files) as url:
        ran = cxmind("read", SAMPLE, "--server", url, "--question", "Locate the effusion", "--json")
    assert not ran.failed and "The server" not in ran.err, ran.err
    (checkpoint,) = ran.json[0]["checkpoints"]
    assert checkpoint["verdict"] and checkpoint["boxes"] and 0 < checkpoint["probability"] < 1, checkpoint


@pytest.mark.slow
def test_an_exported_adapter_moves_llama_cpps_answer_as_it_moves_ours(
    cxmind, workspace, user, files, real_model, tmp_path
):
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForImageTextToText, AutoTokenizer

    torch.manual_seed(0)
    base = load_base(resolve(real_model), ModelOptions(precision=Precision.FULL), None, print).model
    adapted = get_peft_model(
        base,
        LoraConfig(r=4, lora_alpha=2, target_modules=r".*text_model.*\.(q|k|v|down)_proj", init_lora_weights=False),
    )
    adapted.save_pretrained(tmp_path / "v1")
    register(workspace, ModelVersion("v1", real_model), tmp_path / "v1", set())
    assert "--lora" in cxmind("model", "export", "v1", tmp_path / "out", "--for", "llama.cpp").out
    assert not cxmind("model", "export", "v1", tmp_path / "merged", "--for", "ollama").failed

    def beliefs(**options):
        model = open_reasoner(ModelOptions(**options), workspace, print)
        return np.array([logit(one) for one in model.engine.affirm((), QUESTIONS)])

    asked = f"<|im_start|>User: {QUESTIONS[0]}<end_of_utterance>\nAssistant:"
    tokens = AutoTokenizer.from_pretrained(tmp_path / "merged")(asked)["input_ids"]
    merged = AutoModelForImageTextToText.from_pretrained(tmp_path / "merged", dtype=torch.float32)
    with torch.no_grad():
        ours, exported = (one(torch.tensor([tokens])).logits[0, -1].log_softmax(0) for one in (adapted, merged))
        with adapted.disable_adapter():
            plain = adapted(torch.tensor([tokens])).logits[0, -1].log_softmax(0)
    with llama_cpp(files, "--lora", tmp_path / "out/v1.gguf") as url:
        before = beliefs(server=url)
        choose(workspace, user, "v1")
        assert np.abs(beliefs(server=url) - before).max() > 0.5
        request = {"prompt": tokens, "n_predict": 1, "n_probs": 5, "lora": [{"id": 0, "scale": 1}]}
        answer = httpx.post(f"{url}/completion", json=request, timeout=120, trust_env=False).json()
    theirs = {one["id"]: one["logprob"] for one in answer["completion_probabilities"][0]["top_logprobs"]}
    likeliest = list(theirs)
    assert (ours - plain)[likeliest].abs().max() > 1
    for found in (list(theirs.values()), exported[likeliest].tolist()):
        assert found == pytest.approx(ours[likeliest].tolist(), rel=0.1, abs=0.1)  # the server's weights are 8-bit
