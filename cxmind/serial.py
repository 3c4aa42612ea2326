"""Frozen dataclasses to and from JSON and TOML, validated on the way in."""

import tomllib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from cxmind.errors import InvalidInput

T = TypeVar("T")

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(value: object) -> str:
    return _adapter(type(value)).dump_json(value).decode()


def to_plain(value: object) -> Any:
    """The value as the dicts, lists and scalars that `json.dumps` takes."""
    return _adapter(type(value)).dump_python(value, mode="json")


def from_json(kind: type[T], text: str | bytes) -> T:
    try:
        value: T = _adapter(kind).validate_json(text)
    except ValidationError as error:
        raise InvalidInput(_describe(error)) from None
    return value


def from_plain(kind: type[T], plain: object) -> T:
    try:
        value: T = _adapter(kind).validate_python(plain)
    except ValidationError as error:
        raise InvalidInput(_describe(error)) from None
    return value


def from_toml(kind: type[T], path: Path) -> T:
    try:
        return from_plain(kind, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError, InvalidInput) as error:
        raise InvalidInput(f"{path}: {error}") from None


def _describe(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {problem['msg']}." if place else f"{problem['msg']}."
