"""The models and adapters that an inference server offers, and how a request selects one."""

from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import PureWindowsPath
from typing import Self

from cxmind.errors import ModelError
from cxmind.models.engines.server import Json, Refused, Server


class Software(StrEnum):
    VLLM = "vllm"
    LLAMA_CPP = "llama.cpp"
    OLLAMA = "ollama"


_OWNERS = {"vllm": Software.VLLM, "llamacpp": Software.LLAMA_CPP}


@dataclass(frozen=True)
class _Listed:
    id: str
    owned_by: str | None = None
    parent: str | None = None


@dataclass(frozen=True)
class _Listing:
    data: list[_Listed] | None = None


@dataclass(frozen=True)
class _Adapter:
    id: int
    path: str


@dataclass(frozen=True)
class _Properties:
    total_slots: int = 1


@dataclass(frozen=True)
class Catalogue:
    """The models and adapters that a server offers, and the software that it runs.

    `models` maps each listed name to its base model if it is a vLLM adapter, and otherwise to None. `adapters` maps the
    names of llama.cpp's adapters to their ids.
    """

    host: str
    software: Software | None
    models: dict[str, str | None]
    adapters: dict[str, int]
    slots: int = 0

    @classmethod
    def of(cls, server: Server) -> Self:
        entries = server.get("/v1/models", _Listing).data or []
        software, adapters = next((_OWNERS.get(entry.owned_by or "") for entry in entries), None), {}
        if software is None:
            with suppress(Refused):
                software = Software.OLLAMA if "version" in server.get("/api/version", Json) else None
        if software in (Software.LLAMA_CPP, None):
            with suppress(Refused):
                # A Windows path takes both kinds of slash.
                adapters = {
                    PureWindowsPath(one.path).stem: one.id for one in server.get("/lora-adapters", list[_Adapter])
                }
        slots = server.get("/props", _Properties).total_slots if adapters and software is Software.LLAMA_CPP else 0
        return cls(
            server.host, software, {one.id.removesuffix(":latest"): one.parent for one in entries}, adapters, slots
        )

    def has(self, name: str) -> bool:
        return name in self.models or name in self.adapters

    def pick(self, name: str | None) -> str:
        """Return `name` after checking that the server offers it, or with no name the server's only base model."""
        bases, offered = [one for one, parent in self.models.items() if not parent], [*self.models, *self.adapters]
        if name is None and len(bases) != 1:
            raise ModelError(
                f"The server at {self.host} offers {', '.join(offered) or 'no list'}. Name one with --model."
            )
        name = name.removesuffix(":latest") if name else bases[0]
        if self.models and not self.has(name):
            raise ModelError(f"The server at {self.host} has no {name}. It offers {', '.join(offered)}.")
        return name

    def base_of(self, name: str) -> str:
        return next(iter(self.models), name) if name in self.adapters else self.models.get(name) or name

    def selection(self, name: str) -> Json:
        """Return the fields of a request that select this model or adapter.

        llama.cpp applies every adapter that it has loaded, unless a request says otherwise.
        """
        if not self.adapters:
            return {"model": name}
        scales = [{"id": number, "scale": int(one == name)} for one, number in self.adapters.items()]
        return {"model": name if name in self.models else self.base_of(name), "lora": scales}
