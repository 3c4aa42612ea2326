"""Requests to an OpenAI-compatible server, with time-outs and bounded retries."""

import json
import time
from collections.abc import Generator
from pathlib import PurePath
from typing import Any

import httpx

from cxmind.errors import ModelError

CONNECT_SECONDS = 10.0
READ_SECONDS = 120.0  # between two pieces of an answer; a CPU server takes long over its first
RETRY_SECONDS = (0.5, 2.0)
_PASSING = (408, 429, 502, 503, 504)

Json = dict[str, Any]


class Refused(ModelError):
    """The server would not take the request as it was written."""


class Server:
    """`model` is a model that the server lists, a vLLM adapter's name, or the file name of a llama.cpp adapter."""

    def __init__(self, url: str, key: str | None, model: str | None) -> None:
        try:
            address = httpx.URL(url.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1") + "/")
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise ModelError("The server's address must look like http://host:8000/v1.")
        if key and not (key.isascii() and key.isprintable()):
            raise ModelError("CXMIND_SERVER_KEY holds a line break or a character outside ASCII. Copy the key again.")
        self.host = address.netloc.decode()
        self._client = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=httpx.Timeout(READ_SECONDS, connect=CONNECT_SECONDS),
        )
        self._selection: Json = {}
        self.model, self.base_model = self._select(model)

    def complete(self, request: Json) -> Json:
        return self._json("POST", "v1/chat/completions", self._selection | request)

    def stream(self, request: Json) -> Generator[Json, None, None]:
        """The answer's choices as they come, or all at once from a server that cannot stream.

        Closing the generator closes the connection, which is how these servers are told to stop.
        """
        response = self._send("POST", "v1/chat/completions", self._selection | request | {"stream": True})
        try:
            if "event-stream" not in response.headers.get("content-type", ""):
                yield from self._parse(response.read()).get("choices", [])
                return
            is_finished = False
            for line in response.iter_lines():
                data = line.removeprefix("data:").strip()
                if data == "[DONE]":
                    return
                for choice in self._parse(data).get("choices", []) if line.startswith("data:") else ():
                    is_finished = is_finished or bool(choice.get("finish_reason"))
                    yield choice
            if not is_finished:
                raise ModelError(f"The server at {self.host} broke off its answer. Try again.")
        except httpx.HTTPError as error:
            raise self._failure(error) from None
        finally:
            response.close()

    def _select(self, model: str | None) -> tuple[str, str]:
        listed = {entry["id"]: entry for entry in self._json("GET", "v1/models").get("data", [])}
        if model is None and len(listed) != 1:
            raise ModelError(
                f"The server at {self.host} offers {', '.join(listed) or 'no list'}. Name one with --model."
            )
        model = model or next(iter(listed))
        if model in listed or not listed:
            self._selection = {"model": model}
            return model, listed.get(model, {}).get("parent") or model
        try:
            adapters = {
                PurePath(entry["path"]).stem: entry["id"] for entry in self._json("GET", "lora-adapters")["data"]
            }
        except (Refused, KeyError, TypeError):
            adapters = {}
        if model not in adapters:
            raise ModelError(f"The server at {self.host} has no {model}. It offers {', '.join([*listed, *adapters])}.")
        self._selection = {"model": next(iter(listed)), "lora": [{"id": adapters[model], "scale": 1}]}
        return model, next(iter(listed))

    def _json(self, method: str, path: str, body: Json | None = None) -> Json:
        response = self._send(method, path, body)
        try:
            return self._parse(response.read())
        except httpx.HTTPError as error:
            raise self._failure(error) from None
        finally:
            response.close()

    def _send(self, method: str, path: str, body: Json | None) -> httpx.Response:
        """Retries only until an answer begins, so that no text is ever doubled."""
        for pause in (*RETRY_SECONDS, None):
            try:
                response = self._client.send(self._client.build_request(method, path, json=body), stream=True)
                if response.is_success:
                    return response
                response.read()
                detail = " ".join(response.text.split())[:300]
            except httpx.HTTPError as error:
                if pause is None or isinstance(error, httpx.ReadTimeout):
                    raise self._failure(error) from None
            else:
                status = response.status_code
                if status in (401, 403):
                    raise ModelError(f"The server at {self.host} refused the key ({status}). Set CXMIND_SERVER_KEY.")
                if pause is None or status not in _PASSING:
                    kind = ModelError if status in _PASSING else Refused
                    raise kind(f"The server at {self.host} answered {status}: {detail}")
            time.sleep(pause)
        raise AssertionError("the last try returns or raises")

    def _parse(self, data: str | bytes) -> Json:
        try:
            value = json.loads(data)
        except ValueError:
            raise ModelError(f"The server at {self.host} does not answer in JSON. Check its address.") from None
        if isinstance(value, dict) and value.get("error"):
            raise ModelError(f"The server at {self.host} failed: {str(value['error'])[:300]}")
        return value if isinstance(value, dict) else {"data": value}

    def _failure(self, error: httpx.HTTPError) -> ModelError:
        if isinstance(error, httpx.TimeoutException):
            return ModelError(f"The server at {self.host} did not answer in time. Check its load, and try again.")
        return ModelError(f"The connection to {self.host} failed: {error}. Check that the server is running.")
