"""Requests to an OpenAI-compatible server, and its failures in plain words."""

import json
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
import openai

from cxmind.errors import InvalidInput, ModelError, Unavailable
from cxmind.models.engines.answers import Answer, Choice
from cxmind.serial import from_plain
from cxmind.words import well_formed

CONNECT_SECONDS = 10.0
READ_SECONDS = 120.0  # between two pieces of an answer; a CPU server takes long over its first
ANSWER_SECONDS = 1800.0
RETRIES = 2
_MOST_BYTES = 20_000_000
_CHARACTERS_A_TOKEN = 64  # far more than a tokenizer averages
_PASSING = (408, 429, 502, 503, 504)
_CHAT = "/v1/chat/completions"

Json = dict[str, Any]
T = TypeVar("T")


class Refused(ModelError):
    """The server would not take the request as it was written."""


class _Capped(httpx2.SyncByteStream):
    def __init__(self, stream: httpx2.SyncByteStream, host: str) -> None:
        self._stream, self._host = stream, host

    def __iter__(self) -> Iterator[bytes]:
        size, deadline = 0, time.monotonic() + ANSWER_SECONDS
        for chunk in self._stream:
            if (size := size + len(chunk)) > _MOST_BYTES or time.monotonic() > deadline:
                raise ModelError(f"The answer of {self._host} did not end, and was cut off.")
            yield chunk

    def close(self) -> None:
        self._stream.close()


class Server:
    """A client for an OpenAI-compatible server. It retries only until an answer begins, so no text is doubled."""

    def __init__(self, url: str, key: str | None) -> None:
        self.url = url.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")
        try:
            address = urlsplit(self.url)
            if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
                raise ValueError
        except ValueError:
            raise ModelError("The server's address must look like http://host:8000/v1.") from None
        if key and not (key.isascii() and key.isprintable()):
            raise ModelError("CXMIND_SERVER_KEY holds a line break or a character outside ASCII. Copy the key again.")
        self.host = address.netloc.rpartition("@")[2]
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key=key or "none",  # or the client would send this server the user's OPENAI_API_KEY
            timeout=openai.Timeout(READ_SECONDS, connect=CONNECT_SECONDS),
            max_retries=RETRIES,
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [self._cap]}),
        )

    def get(self, path: str, kind: type[T]) -> T:
        with self._failures():
            return self._as(kind, json.loads(self._client.get(path, cast_to=str)))

    def post(self, path: str, body: Json) -> str:
        with self._failures():
            return self._client.post(path, cast_to=str, body=body)

    def complete(self, request: Json) -> Answer:
        with self._failures():
            return self._read(json.loads(self.post(_CHAT, request)))

    def stream(self, request: Json) -> Generator[Choice, None, None]:
        """The answer's choices as they come, or all at once from a server that cannot stream.

        Closing the generator closes the connection, which is how these servers are told to stop.
        """
        body, kind, is_finished = request | {"stream": True}, openai.Stream[object], False
        left = _CHARACTERS_A_TOKEN * request["max_tokens"]
        with self._failures(), self._client.post(_CHAT, cast_to=object, body=body, stream=True, stream_cls=kind) as got:
            if "event-stream" not in got.response.headers.get("content-type", ""):
                yield from self._read(json.loads(got.response.read())).choices
                return
            left += len(request["messages"][-1]["content"])  # llama.cpp repeats a begun answer
            for choice in (choice for chunk in got for choice in self._read(chunk).choices):
                is_finished = is_finished or bool(choice.finish_reason)
                if (left := left - len(choice.text + choice.thought)) < 0:
                    raise ModelError(
                        f"The server at {self.host} wrote far more than it was asked for, and was cut off."
                    )
                yield choice
        if not is_finished:
            raise Unavailable(f"The server at {self.host} broke off its answer. Try again.")

    def _read(self, plain: object) -> Answer:
        if not isinstance(plain, dict) or plain.get("error"):
            raise ModelError(f"The server at {self.host} failed: {well_formed(str(plain))[:300]}")
        return self._as(Answer, plain)

    def _as(self, kind: type[T], plain: object) -> T:
        try:
            return from_plain(kind, plain)
        except InvalidInput as error:
            raise Refused(f"The answer of {self.host} is not in OpenAI's format ({str(error).rstrip('.')}).") from None

    def _cap(self, response: httpx2.Response) -> None:
        """Limit a response's size and duration, streamed or not, so that an endless one raises `ModelError`."""
        assert isinstance(response.stream, httpx2.SyncByteStream)
        response.stream = _Capped(response.stream, self.host)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        server = f"The server at {self.host}"
        try:
            yield
        except openai.APITimeoutError:
            raise Unavailable(f"{server} did not answer in time. Check its load, and try again.") from None
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, ModelError):
                raise error.__cause__ from None
            raise Unavailable(f"{server} cannot be reached, or broke off. Check that it is running.") from None
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            raise ModelError(f"{server} refused the key ({error.status_code}). Set CXMIND_SERVER_KEY.") from None
        except openai.RateLimitError:
            raise Unavailable(f"{server} has too many requests (429). Try again in a moment.") from None
        except openai.APIStatusError as error:
            kind, detail = Unavailable if error.status_code in _PASSING else Refused, error.response.text
            raise kind(f"{server} answered {error.status_code}: {' '.join(detail.split())[:300]}") from None
        except openai.APIError as error:
            raise ModelError(f"{server} failed: {str(error.body or error.message)[:300]}") from None
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
            raise Refused(f"{server} does not answer in JSON. Check its address.") from None
