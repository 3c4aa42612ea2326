"""The parts of a chat completion that are read, so that an answer of any other shape is refused in one place."""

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
    content: _Text | None = None


@dataclass(frozen=True)
class Choice:
    """A streamed piece has a `delta`, and a whole answer a `message`."""

    delta: _Message | None = None
    message: _Message | None = None
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None

    @property
    def text(self) -> str:
        return (self.delta or self.message or _Message()).content or ""


@dataclass(frozen=True)
class _Usage:
    prompt_tokens: int | None = None


@dataclass(frozen=True)
class Answer:
    choices: list[Choice] = field(default_factory=list)
    usage: _Usage | None = None

    @property
    def text(self) -> str:
        return self.choices[0].text if self.choices else ""

    @property
    def tokens(self) -> list[Token]:
        logprobs = self.choices[0].logprobs if self.choices else None
        return (logprobs and logprobs.content) or []

    @property
    def prompt_tokens(self) -> int:
        return (self.usage and self.usage.prompt_tokens) or 0
