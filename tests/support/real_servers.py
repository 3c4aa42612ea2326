"""Real servers, each in a process of its own on a port of its own."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.films import write
from tests.support.serving import ROOT, free_port, until

_TEMPLATE = (
    '<|im_start|>{{ range .Messages }}{{ if eq .Role "user" }}User: {{ .Content }}<end_of_utterance>\nAssistant:'
    "{{ else }} {{ .Content }}{{ end }}{{ end }}"
)


def from_conda(package, program):
    """Each has an environment of its own, since Ollama crashes on llama.cpp's libraries."""
    own = ROOT / ".venv" / "servers" / package
    if not (shutil.which(program) or own.exists()):
        if not shutil.which("micromamba"):
            pytest.skip(f"Neither {program} nor micromamba is on the PATH.")
        subprocess.run(["micromamba", "create", "-qy", "-p", own, "-c", "conda-forge", f"{package}=*=cpu*"], check=True)
    return shutil.which(program) or own / "bin" / program


@contextmanager
def running(command, port, log, path="/health", environment=None):
    def is_up():
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False).status_code in (200, 401)
        return False

    with log.open("w") as output:
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=output, env=environment)
    try:
        until(is_up)
        yield f"http://127.0.0.1:{port}"
    finally:
        for one in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                one.kill()
        process.wait()


def llama_cpp(files, *more):
    port, (model, projector) = free_port(), files
    command = [from_conda("llama.cpp", "llama-server"), "-m", model, "--mmproj", projector, *more]
    return running([*command, "--host", "127.0.0.1", "--port", port], port, model.with_name("llama.log"))


@contextmanager
def ollama(files):
    port, folder, program = free_port(), files[0].parent, from_conda("ollama", "ollama")
    settings = os.environ | {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    (folder / "Modelfile").write_text("".join(f"FROM {file}\n" for file in files) + f'TEMPLATE """{_TEMPLATE}"""\n')
    with running([program, "serve"], port, folder / "ollama.log", "/api/version", settings) as url:
        subprocess.run([program, "create", "smolvlm"], cwd=folder, env=settings, check=True, capture_output=True)
        yield url


@contextmanager
def orthanc(folder, user, password):
    plugin, port = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so"), free_port()
    if not plugin.exists():
        pytest.skip("Debian's orthanc and orthanc-dicomweb are not installed.")
    settings = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "HttpPort": port,
        "DicomServerEnabled": False,
        "Plugins": [str(plugin)],
        "AuthenticationEnabled": True,
        "RegisteredUsers": {user: password},
        "SyncStorageArea": False,
        "TcpNoDelay": True,
        "DicomWeb": {"Enable": True},
    }
    file = write(folder / "orthanc.json", json.dumps(settings))
    with running(["/usr/sbin/Orthanc", file], port, folder / "orthanc.log", "/system") as url:
        yield url
