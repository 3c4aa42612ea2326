"""How the user wants a model run. Each field has a flag, and a CXMIND_ variable of the same name."""

import os
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field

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
    """The user's settings for which model to run, and where and how to run it.

    With a `server`, `model` is the name under which that server offers the model or the adapter. `server_base` stands
    in where the server lacks the workspace's chosen model. `concurrency` is the most readings that the server is asked
    to write at once. The server is sent a case's clinical notes only with `send_notes`.

    `detector` names a second model that supplies the probabilities and boxes. With "none", not even the starter's boxes
    are added.
    """

    model: str | None = None
    profile: str | None = None
    device: str | None = None
    precision: Precision = Precision.AUTO
    server: str | None = None
    server_key: str | None = field(default=None, repr=False)
    server_base: str | None = None
    send_notes: bool = False
    detector: str | None = None
    concurrency: Annotated[int, Field(ge=1, le=256)] = 8

    @classmethod
    def from_environment(cls, **flags: str | int | None) -> Self:
        """Return the options from the flags and the CXMIND_ variables. A flag that is given wins."""
        values = {f.name: flags.get(f.name) or os.environ.get(f"CXMIND_{f.name.upper()}") for f in fields(cls)}
        try:
            return from_plain(cls, {name: value for name, value in values.items() if value})
        except InvalidInput as error:
            raise InvalidInput(f"The setting {error}") from None

    def as_environment(self) -> dict[str, str]:
        """Return the options as a job's CXMIND_ environment variables, with the model and the detector blank.

        A job names its own model.
        """
        values = vars(replace(self, model=None, detector=None))
        return {f"CXMIND_{name.upper()}": str(value or "") for name, value in values.items()}

    def following_choices(self) -> Self:
        """Return options that follow the workspace's chosen model, instead of the one named at start-up.

        The start-up model becomes the fallback, `server_base`, unless that is already set.
        """
        return replace(self, model=None, server_base=self.server_base or self.model)
