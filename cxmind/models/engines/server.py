"""Requests to an OpenAI-compatible server, and its failures in plain words."""

import json
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import openai

from cxmind.errors import ModelError, Unavailable

CONNECT_SECONDS = 10.0
READ_SECONDS = 120.0  # between two pieces of an answer; a CPU server takes long over its first
RETRIES = 2
_PASSING = (408, 429, 502, 503, 504)
_CHAT = "/v1/chat/completions"

Json = dict[str, Any]


class Refused(ModelError):
    """The server would not take the request as it was written."""


class Server:
    """The client tries again only until an answer begins, so no text is ever doubled."""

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
        )

    def get(self, path: str) -> Any:
        with self._failures():
            return json.loads(self._client.get(path, cast_to=str))

    def post(self, path: str, body: Json) -> str:
        with self._failures():
            return self._client.post(path, cast_to=str, body=body)

    def complete(self, request: Json) -> Json:
        with self._failures():
            answer = json.loads(self.post(_CHAT, request))
        if not isinstance(answer, dict) or answer.get("error"):
            raise ModelError(f"The server at {self.host} failed: {str(answer)[:300]}")
        return answer

    def stream(self, request: Json) -> Generator[Json, None, None]:
        """The answer's choices as they come, or all at once from a server that cannot stream.

        Closing the generator closes the connection, which is how these servers are told to stop.
        """
        body, kind, is_finished = request | {"stream": True}, openai.Stream[object], False
        with self._failures(), self._client.post(_CHAT, cast_to=object, body=body, stream=True, stream_cls=kind) as got:
            if "event-stream" not in got.response.headers.get("content-type", ""):
                yield from json.loads(got.response.read()).get("choices", [])
                return
            for chunk in got:
                for choice in chunk.get("choices", []) if isinstance(chunk, dict) else ():
                    is_finished = is_finished or bool(choice.get("finish_reason"))
                    yield choice
        if not is_finished:
            raise Unavailable(f"The server at {self.host} broke off its answer. Try again.")

    @contextmanager
    def _failures(self) -> Iterator[None]:
        server = f"The server at {self.host}"
        try:
            yield
        except openai.APITimeoutError:
            raise Unavailable(f"{server} did not answer in time. Check its load, and try again.") from None
        except openai.APIConnectionError:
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
        except json.JSONDecodeError:
            raise Refused(f"{server} does not answer in JSON. Check its address.") from None
