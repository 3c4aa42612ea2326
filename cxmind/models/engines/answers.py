"""The fields of a chat completion that the app reads, so that a malformed one is refused in one place."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator, Field

from cxmind.words import well_formed

_Text = Annotated[str, AfterValidator(well_formed)]


@dataclass(frozen=True)
class Token:
    token: _Text
    logprob: Annotated[float, Field(le=1)]  # a log-probability, with room for rounding
    bytes: list[Annotated[int, Field(ge=0, le=255)]] | None = None
    top_logprobs: list["Token"] = field(default_factory=list)


@dataclass(frozen=True)
class _Logprobs:
    content: list[Token] | None = None


@dataclass(frozen=True)
class _Message:
    """An assistant's message, or a streamed piece of one.

    A server with a reasoning parser puts the text before the first </think> under `reasoning` or `reasoning_content`.
    """

    content: _Text | None = None
    reasoning: _Text | None = None
    reasoning_content: _Text | None = None


@dataclass(frozen=True)
class Choice:
    """One choice of a chat completion. A streamed piece has a `delta`, and a whole answer a `message`."""

    delta: _Message | None = None
    message: _Message | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None

    @property
    def text(self) -> str:
        return (self.delta or self.message or _Message()).content or ""

    @property
    def thought(self) -> str:
        message = self.delta or self.message or _Message()
        return message.reasoning or message.reasoning_content or ""


def as_written(choices: Iterable[Choice], prefix: str) -> Iterator[str]:
    """Yield the text that the model wrote after `prefix`, restoring the tags that a reasoning parser removed."""
    is_thinking, has_begun = False, bool(prefix)
    for choice in choices:
        if choice.thought:
            yield choice.thought if has_begun else f"<think>{choice.thought}"
            is_thinking = has_begun = True
        if choice.text:
            yield f"</think>{choice.text}" if is_thinking else choice.text
            is_thinking, has_begun = False, True


@dataclass(frozen=True)
class _Usage:
    prompt_tokens: int | None = None


@dataclass(frozen=True)
class Answer:
    choices: list[Choice] = field(default_factory=list)
    usage: _Usage | None = None

    @property
    def text(self) -> str:
        return "".join(as_written(self.choices[:1], "begun"))

    @property
    def tokens(self) -> list[Token]:
        logprobs = self.choices[0].logprobs if self.choices else None
        return (logprobs and logprobs.content) or []

    @property
    def prompt_tokens(self) -> int:
        return (self.usage and self.usage.prompt_tokens) or 0
