"""The remote engine against real servers."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from benchmarks.gguf_files import write_language_model, write_projector
from cxmind.cases.importing import SAMPLE
from cxmind.models.loading.files import find_model
from tests.support.serving import free_port, until


@contextmanager
def running(command, log):
    port = free_port()

    def is_up():
        assert process.poll() is None, log.read_text()
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with log.open("w") as output:
        process = subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], stdout=output, stderr=output)
    try:
        until(is_up)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_transformers_serve_reads_a_film_and_its_losses_are_said(cxmind, tiny, tmp_path):
    command = [Path(sys.executable).with_name("transformers"), "serve", tiny(), "--device", "cpu", "--dtype", "float32"]
    (tmp_path / "workspace" / "profiles.toml").write_text("[smolvlm]\nthink_tokens = 2")
    with running(command, tmp_path / "log") as url:
        ran = cxmind(
            "read", SAMPLE, "--server", url, "--model", tiny(), "--profile", "smolvlm", "--free-running", "--json"
        )
    assert not ran.failed, ran.err
    assert ran.json[0]["text"].strip() and "no log-probabilities" in ran.err


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("llama-server"), reason="llama.cpp's llama-server is not on the PATH")
def test_llama_cpp_gives_a_guided_trace_with_a_probability(cxmind, real_model, tmp_path):
    folder = find_model(real_model).fetch(print)
    model, projector = (
        write_language_model(folder, tmp_path / "smolvlm.gguf"),
        write_projector(folder, tmp_path / "eye.gguf"),
    )
    with running(["llama-server", "-m", model, "--mmproj", projector, "-np", "1"], tmp_path / "log") as url:
        ran = cxmind("read", SAMPLE, "--server", url, "--question", "Is there an effusion?", "--json")
    assert not ran.failed and "The server" not in ran.err, ran.err
    (checkpoint,) = ran.json[0]["checkpoints"]
    assert checkpoint["verdict"] and 0 < checkpoint["probability"] < 1 and checkpoint["think"].count("Evidence:") == 1
