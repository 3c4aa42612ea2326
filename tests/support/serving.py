"""The real app in a process of its own."""

import multiprocessing
import os
import re
import runpy
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.films import write

ROOT = Path(__file__).parents[2]
# Importing Gradio is most of a start, so an app that needs no environment of its own is forked after that.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["cxmind_ui.cli", "cxmind_ui.server"])


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)
    return result


class App:
    def __init__(self, home, *arguments, environment=None, start=None):
        self.command = start
        self.home, self.arguments, self.environment = home, [*map(str, arguments)], environment
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        self.log = home.with_name(f"{home.name}.log")
        # A kept connection may be closed by the server just as it is used again.
        headers = {"Connection": "close"}
        self.api = httpx.Client(base_url=f"{self.url}gradio_api/cxmind/", headers=headers, timeout=60, trust_env=False)

    def start(self):
        arguments = ["--workspace", str(self.home), "--port", str(self.port), *self.arguments]
        with self.log.open("a") as log:
            if self.command or self.environment:
                command = [*(self.command or (sys.executable, ROOT / "app.py")), *arguments]
                self.process = psutil.Popen(command, stdout=log, stderr=log, env=self.environment, cwd=self.home.parent)
            else:
                (fork := FORKS.Process(target=_run_app, args=(arguments, self.log, dict(os.environ)))).start()
                self.process = psutil.Process(fork.pid)
        until(self._is_up)
        return self

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
            self.process.wait()

    def client(self):
        """One with cookies of its own."""
        return httpx.Client(base_url=self.api.base_url, headers=self.api.headers, timeout=60, trust_env=False)

    def first_link(self):
        return until(lambda: re.search(r"#join=(\S+)", self.log.read_text()))[1]

    def model(self):
        return self.api.get("news").json()["model"]

    def ready(self):
        until(lambda: self.model()["state"] != "loading", 300)
        assert self.model()["state"] == "ready", self.model()["detail"]
        return self

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        with suppress(psutil.Error):  # ZeroGPU's forks would outlive it
            for child in self.process.children():
                if child.cmdline() == self.process.cmdline():
                    child.kill()
        self.kill()

    def _is_up(self):
        assert self.process.is_running() and self.process.status() != psutil.STATUS_ZOMBIE, self.log.read_text()
        try:
            return self.api.get("health")
        except httpx.TransportError:
            return None


def tiny_app(home, model, *arguments, **options):
    """A random model never ends a sentence, so its texts are kept short."""
    write(home / "profiles.toml", "[smolvlm]\nthink_tokens = 6")
    return App(home, "--model", model, *arguments, **options)


def _run_app(arguments, log, environment):
    os.environ.update(environment)
    os.chdir(log.parent)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    sys.argv[1:] = arguments
    runpy.run_path(str(ROOT / "app.py"), run_name="__main__")
