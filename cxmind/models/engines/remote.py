"""The engine for a model behind an OpenAI-compatible server: vLLM, llama.cpp, `transformers serve` and others."""

import base64
import io
import json
import math
import time
import zlib
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import takewhile

import psutil

from cxmind.errors import ModelError, Unavailable
from cxmind.imaging.covering import outgoing
from cxmind.imaging.rendering import Picture
from cxmind.models.engines.answers import Answer, Choice, Token, as_written
from cxmind.models.engines.catalogue import Catalogue, Software
from cxmind.models.engines.engine import Limits, Prompt
from cxmind.models.engines.films import FilmCache
from cxmind.models.engines.server import Json, Refused, Server
from cxmind.models.grammar import one_of
from cxmind.models.profiles import Profile

_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
_LOGPROBS = {"logprobs": True, "top_logprobs": 20}
_OPTION_TOKENS = 16
_ONE_WORD = 4  # tokens, with the two that close the think which a thinking model's template has opened
_GRAMMAR_FIELDS: tuple[Callable[[str], Json], ...] = (
    lambda form: {"grammar": form},  # llama.cpp's
    lambda form: {"structured_outputs": {"grammar": form}},  # vLLM's
)
_TRUSTED_SECONDS = 2  # less than any server takes to restart
_PARALLEL_QUESTIONS = 4

_NO_STREAM = "The server does not stream, so each text appears only when it is finished."
_NO_CONTINUING = (
    "The server cannot continue a begun answer, so earlier steps and corrections are quoted in the prompt. The model "
    "may ignore them, and many steps will have no box or verdict."
)
_NO_LOGPROBS = (
    "The server gives no log-probabilities, so there are no probabilities, and a box or a verdict is missing where the "
    "model does not write one by itself."
)


class RemoteEngine:
    """The engine for a model on a server. It probes the server's features with a few one-word requests.

    `losses` has a sentence for the reader about each feature that the server lacks.
    """

    def __init__(self, server: Server, catalogue: Catalogue, name: str, profile: Profile) -> None:
        self._server, self._catalogue, self._name, self._profile = server, catalogue, name, profile
        self._checked = time.monotonic()
        self.films = FilmCache(self._encode, len, psutil.virtual_memory().available // 20)
        hello = [{"role": "user", "content": "Say hello."}]
        greeting = catalogue.selection(name) | {"messages": hello, "max_tokens": 1, "temperature": 0}
        self._continuing = self._probe_continuing(greeting)
        self._whole = self._probe_keeping(greeting) if self._continuing is not None else None
        self._has_logprobs = bool(self._try(greeting | _LOGPROBS).tokens)
        self._hold = self._probe_grammar(greeting)
        with closing(server.stream(greeting)) as choices:
            streams = next(choices, Choice()).delta is not None
        abilities = {
            _NO_STREAM: streams,
            _NO_CONTINUING: self.continues,
            _NO_LOGPROBS: self._has_logprobs,
        }
        self.losses = tuple(loss for loss, is_able in abilities.items() if not is_able)

    @property
    def continues(self) -> bool:
        return self._whole is not None

    @property
    def takes_grammar(self) -> bool:
        return self._hold is not None

    def has_changed(self) -> bool:
        """Whether the server now offers other models or adapters than it did."""
        try:
            return Catalogue.of(self._server) != self._catalogue
        except ModelError:
            return False

    def write(self, prompt: Prompt, prefix: str, limits: Limits) -> Generator[str, None, None]:
        echo = prefix  # llama.cpp repeats a begun answer before it continues it
        held = ""
        request = self._request(prompt, prefix, limits.tokens)
        request |= self._hold(limits.grammar) if self._hold and limits.grammar else {}
        with closing(self._server.stream(request)) as choices:
            for text in as_written(choices, prefix):
                held += text
                if echo.startswith(held) and held != echo:
                    continue
                if piece := held.removeprefix(echo):
                    yield piece
                echo = held = ""
        if held:
            yield held

    def choose(self, prompt: Prompt, prefix: str, options: Sequence[str]) -> str | None:
        if self._hold:
            limits = Limits(max(len(one.encode()) for one in options) + 1, grammar=f"root ::= {one_of(options)}")
            text = "".join(self.write(prompt, prefix, limits))
            return text if text in options else None
        return self._follow(prompt, prefix, options) or self._by_schema(prompt, prefix, options)

    def affirm(self, pictures: tuple[Picture, ...], questions: Sequence[str]) -> list[float | None]:
        if not self._has_logprobs:
            return [None] * len(questions)
        requests = [self._request(Prompt(pictures, question), "", 1) | _LOGPROBS for question in questions]
        if self._catalogue.software in (Software.VLLM, Software.LLAMA_CPP):  # or a thinking model would open a think
            requests = [request | {"chat_template_kwargs": {"enable_thinking": False}} for request in requests]
        # Each of llama.cpp's slots has its own cache, so a question that went to another would encode the film again.
        with ThreadPoolExecutor(1 if self._catalogue.software is Software.LLAMA_CPP else _PARALLEL_QUESTIONS) as pool:
            return [_share_of_yes(answer) for answer in pool.map(self._server.complete, requests)]

    def forget(self) -> None:
        self.films.clear()

    def _follow(self, prompt: Prompt, prefix: str, options: Sequence[str]) -> str | None:
        """Return the option that the model continues with, found without a grammar; None if no option fits.

        The model's tokens are accepted while they spell an option. Where one does not, the likeliest alternative token
        that does is taken instead.
        """
        shared = "".join(
            first
            for first, _ in takewhile(lambda pair: pair[0] == pair[1], zip(min(options), max(options), strict=False))
        )
        written = shared[: max(shared.rfind(" "), 0)].encode()
        left = [option.encode() for option in options]
        while len(left) > 1:
            begun = written.decode(errors="ignore")
            written = begun.encode()
            before = len(written)
            said, tokens = self._alternatives(prompt, prefix + begun)
            if whole := next((option for option in left if (written + said).startswith(option)), None):
                return whole.decode()
            for sampled, others in tokens:
                token = next((t for t in (sampled, *others) if t and _fitting(left, written + t)), None)
                if token is None:
                    return None
                written += token
                left = _fitting(left, written)
                if len(left) == 1 or token != sampled:
                    break
            if len(left) > 1 and len(written.decode(errors="ignore").encode()) == before:
                return None
        return left[0].decode()

    def _alternatives(self, prompt: Prompt, prefix: str) -> tuple[bytes, list[tuple[bytes, list[bytes]]]]:
        """Return the model's continuation, and each of its tokens with the likeliest alternatives to it.

        Without log-probabilities, each byte counts as a token. The text is to be tried before the tokens, since vLLM
        and Ollama garble a token that ends inside a character, as in ✅.
        """
        answer = self._server.complete(
            self._request(prompt, prefix, _OPTION_TOKENS) | (_LOGPROBS if self._has_logprobs else {})
        )
        said = answer.text.removeprefix(prefix).encode()
        tokens = [(_bytes(token), list(map(_bytes, token.top_logprobs))) for token in answer.tokens]
        return said, tokens or [(bytes([byte]), []) for byte in said]

    def _by_schema(self, prompt: Prompt, prefix: str, options: Sequence[str]) -> str | None:
        """Return the option that the model picks under a JSON schema, the only constraint that Ollama takes.

        It is the last resort, since it makes the model open a quotation first. Other servers give None.
        """
        if self._catalogue.software is not Software.OLLAMA:
            return None
        schema = {"type": "json_schema", "json_schema": {"name": "choice", "schema": {"enum": list(options)}}}
        request = self._request(prompt, prefix, max(len(one.encode()) for one in options) + 4)
        said = self._try(request | {"response_format": schema}).text.strip()
        return next((one for one in options if said == json.dumps(one, ensure_ascii=False)), None)

    def _selection(self) -> Json:
        """Return the request fields that select the model, or raise `Unavailable` if llama.cpp has changed it.

        llama.cpp answers with whatever model it has loaded, so its list of models is checked again after a pause.
        """
        if self._catalogue.software is Software.LLAMA_CPP and time.monotonic() - self._checked > _TRUSTED_SECONDS:
            if Catalogue.of(self._server) != self._catalogue:
                raise Unavailable(f"The server at {self._server.host} has changed its model. Try again in a moment.")
            self._checked = time.monotonic()
        return self._catalogue.selection(self._name)

    def _request(self, prompt: Prompt, prefix: str, tokens: int) -> Json:
        text, begun = prompt.text, []
        if prefix and not self.continues:
            text += f"\n\nYour answer begins as follows. Write only what comes next.\n\n{prefix}"
        elif prefix:
            begun = [{"role": "assistant", "content": prefix} | (self._whole or {})]
        images = [{"type": "image_url", "image_url": {"url": self.films(picture)}} for picture in prompt.pictures]
        system = [{"role": "system", "content": text} for text in [self._profile.system_prompt] if text]
        messages = [*system, {"role": "user", "content": [*images, {"type": "text", "text": text}]}, *begun]
        request = self._selection() | {"messages": messages, "max_tokens": tokens, "temperature": 0}
        return request | ((begun and self._continuing) or {}) | self._particular(prompt)

    def _particular(self, prompt: Prompt) -> Json:
        """Return the extra request fields for this server: vLLM's special tokens, or llama.cpp's cache slot."""
        if self._catalogue.software is Software.VLLM and self._profile.tokens:
            return {"skip_special_tokens": False}
        if self._catalogue.adapters and self._catalogue.slots:
            # When llama.cpp chooses a slot itself, it may fill it from a cache in memory that does not tell adapters
            # apart. A named slot keeps only its own cache, and drops that when the adapter changes.
            film = "".join(picture.key for picture in prompt.pictures)
            return {"id_slot": zlib.crc32(film.encode()) % self._catalogue.slots}
        return {}

    def _encode(self, picture: Picture) -> str:
        """Return a picture as a PNG data URL, with its burned-in text covered.

        It is resized here, so that the server's own resizing cannot move the box frame.
        """
        png = io.BytesIO()
        self._profile.prepare(outgoing(picture)).convert("L").save(png, "PNG")
        return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"

    def _probe_continuing(self, greeting: Json) -> Json | None:
        """Return the request fields that make the server continue a partial answer, or None if none do.

        The test counts prompt tokens: a one-word answer that is continued adds only a few, while one that the server
        closes adds a turn's markers too.
        """
        plain = self._server.complete(greeting).prompt_tokens
        begun = greeting | {"messages": [*greeting["messages"], {"role": "assistant", "content": "Hello"}]}
        for fields in (_CONTINUE, {}):
            if plain and 0 < self._try(begun | fields).prompt_tokens - plain <= _ONE_WORD:
                return dict(fields)
        return None

    def _probe_keeping(self, greeting: Json) -> Json | None:
        """Return the message fields that stop the chat template from cutting a partial answer; None if none do.

        Qwen3.5's templates drop what lies between the first </think> and the last, unless the reasoning is given in a
        field of its own.
        """

        def tokens(middle: str, fields: Json) -> int:
            begun = {"role": "assistant", "content": f"<think>a</think>{middle}<think>b</think>Hello"} | fields
            return self._try(
                greeting | {"messages": [*greeting["messages"], begun]} | (self._continuing or {})
            ).prompt_tokens

        ways: tuple[Json, ...] = ({}, {"reasoning_content": "", "reasoning": ""})
        return next(
            (fields for fields in ways if tokens("one two three four", fields) > tokens("one", fields) > 0), None
        )

    def _probe_grammar(self, greeting: Json) -> Callable[[str], Json] | None:
        """Return the function that puts a grammar into a request for this server, or None if it takes no grammar.

        A server ignores a field that it does not know, so the test demands a word that no model would say.
        """
        asked = greeting | {"max_tokens": 6}
        held = (fields for fields in _GRAMMAR_FIELDS if self._try(asked | fields('root ::= "zqx"')).text == "zqx")
        return next(held, None)

    def _try(self, request: Json) -> Answer:
        try:
            return self._server.complete(request)
        except Refused:
            return Answer()


def _bytes(token: Token) -> bytes:
    return bytes(token.bytes) if token.bytes else token.token.encode()


def _fitting(options: Sequence[bytes], written: bytes) -> list[bytes]:
    return [option for option in options if option.startswith(written) or written.startswith(option)]


def _share_of_yes(answer: Answer) -> float | None:
    """Return the probability of "Yes" against "No" in an answer's first token; None if neither is listed.

    A word that is not among the likeliest tokens is given the least of their probabilities, its upper bound.
    """
    tokens = answer.tokens[0].top_logprobs if answer.tokens else []
    yes, no = (sum(math.exp(t.logprob) for t in tokens if t.token.strip() == word) for word in ("Yes", "No"))
    if not (yes or no):
        return None
    least = min(math.exp(token.logprob) for token in tokens)
    return (yes or least) / ((yes or least) + (no or least))
