"""How the user wants a model run. Each field has a flag, and a CXMIND_ variable of the same name."""

import os
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Self

from cxmind.errors import InvalidInput
from cxmind.serial import from_plain


class Precision(StrEnum):
    AUTO = "auto"
    FULL = "fp32"
    HALF = "16bit"
    INT8 = "8bit"
    INT4 = "4bit"


@dataclass(frozen=True)
class ModelOptions:
    """With a `server`, `model` is the name under which that server offers the model or the adapter."""

    model: str | None = None
    profile: str | None = None
    device: str | None = None
    precision: Precision = Precision.AUTO
    server: str | None = None
    server_key: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls, **flags: str | None) -> Self:
        """A flag that is given wins over its variable."""
        values = {f.name: flags.get(f.name) or os.environ.get(f"CXMIND_{f.name.upper()}") for f in fields(cls)}
        try:
            return from_plain(cls, {name: value for name, value in values.items() if value})
        except InvalidInput as error:
            raise InvalidInput(f"The setting {error}") from None
