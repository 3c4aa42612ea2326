"""The real app in a process of its own."""

import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]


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
    def __init__(self, home, *arguments, environment=None, start=(sys.executable, ROOT / "app.py")):
        self.command = start
        self.home, self.arguments, self.environment = home, [*map(str, arguments)], environment
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        self.log = home.with_name(f"{home.name}.log")
        # A kept connection may be closed by the server just as it is used again.
        headers = {"Connection": "close"}
        self.api = httpx.Client(base_url=f"{self.url}gradio_api/cxmind/", headers=headers, timeout=60, trust_env=False)

    def start(self):
        command = [*self.command, "--workspace", self.home, "--port", str(self.port), *self.arguments]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.environment, cwd=self.home.parent)
        until(self._is_up)
        return self

    def kill(self):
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
        self.kill()

    def _is_up(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.api.get("health")
        except httpx.TransportError:
            return None
