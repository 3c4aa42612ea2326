"""Users, their roles and their details."""

import unicodedata
from dataclasses import dataclass
from enum import StrEnum

from cxmind.errors import InvalidInput

LOCAL_NAME = "Local reader"
MAX_NAME = 80
MAX_YEARS = 70


class Role(StrEnum):
    """A user's level of access. Each role may do all that those below it may."""

    ADMINISTRATOR = "administrator"
    COORDINATOR = "coordinator"
    READER = "reader"

    def covers(self, other: "Role") -> bool:
        return list(Role).index(self) <= list(Role).index(other)


@dataclass(frozen=True)
class User:
    id: int
    name: str
    role: Role


@dataclass(frozen=True)
class Preferences:
    """A user's own settings for reading and for their worklist.

    `model` names the recorded model whose outputs the worklist shows, in place of the served model's.
    """

    shows_hint: bool = True
    pause_at_each: bool = False
    read_first: bool = False
    uncertain_first: bool = False
    model: str = ""

    @property
    def orders_by_model(self) -> bool:
        """Whether the worklist puts the model's least certain cases first.

        It never does for a user who reads before seeing the model's output, since the uncertainty is part of that
        output.
        """
        return self.uncertain_first and not self.read_first


@dataclass(frozen=True)
class Details:
    """An account's editable details. `name` is also what the person signs in with. `experience` is in years."""

    name: str
    role: Role = Role.READER
    centre: str = ""
    experience: int | None = None

    def __post_init__(self) -> None:
        for part in ("name", "centre"):
            object.__setattr__(self, part, text := tidy(getattr(self, part)))
            if len(text) > MAX_NAME or not text.isprintable():
                raise InvalidInput(f"The {part} may have {MAX_NAME} printable characters. Shorten or retype it.")
        if not self.name:
            raise InvalidInput("Give the person a name.")
        if self.experience is not None and not 0 <= self.experience <= MAX_YEARS:
            raise InvalidInput(f"Experience is 0 to {MAX_YEARS} years, but got {self.experience}.")


@dataclass(frozen=True)
class Person:
    id: int
    name: str
    role: Role
    centre: str
    experience: int | None
    is_active: bool
    has_joined: bool
    has_link: bool  # an invitation or a reset that has not been used
    cases_listed: int
    cases_finished: int


@dataclass(frozen=True)
class Token:
    """An API token's record, without its secret. Its rights are the lesser of `role` and its owner's role."""

    id: int
    name: str
    user_id: int
    owner: str
    role: Role
    created_at: str
    expires_at: str
    revoked_at: str | None
    last_used_at: str | None


@dataclass(frozen=True)
class TokenUse:
    request: str
    time: str


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
