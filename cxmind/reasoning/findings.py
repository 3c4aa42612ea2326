"""A finding's name with its side, severity and change, and the rules for such names."""

import re
from dataclasses import dataclass
from typing import Literal, Self, get_args

from cxmind.errors import InvalidInput

MAX_NAME = 80
NO_FINDING = "No Finding"

Side = Literal["left", "right", "bilateral"]
Severity = Literal["mild", "moderate", "severe"]
Change = Literal["new", "worse", "stable", "better"]  # against the prior


def clean_name(text: str) -> str:
    """A name that can stand in an answer's list: without separators, brackets or verdict marks.

    >>> clean_name(" Pleural_Thickening, apical ✅")
    'Pleural Thickening apical'
    """
    name = " ".join(re.sub(r"[,;_()\[\]✅❌❓]", " ", text).split()).strip(". ")
    if not name:
        raise InvalidInput("A finding needs a name.")
    if len(name) > MAX_NAME:
        raise InvalidInput(f"A finding's name may have {MAX_NAME} characters, but “{name[:30]}…” has {len(name)}.")
    return name


@dataclass(frozen=True)
class Finding:
    name: str
    side: Side | None = None
    severity: Severity | None = None
    change: Change | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", clean_name(self.name))

    def __str__(self) -> str:
        qualifiers = ", ".join(filter(None, (self.side, self.severity, self.change)))
        return f"{self.name} ({qualifiers})" if qualifiers else self.name

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a finding's name, and any side, severity and change in brackets after it.

        >>> Finding.parse("Effusion (left, mild)")
        Finding(name='Effusion', side='left', severity='mild', change=None)
        """
        name, _, qualifiers = text.partition(" (")
        words = re.findall(r"\w+", qualifiers)
        side = next((word for word in words if word in get_args(Side)), None)
        severity = next((word for word in words if word in get_args(Severity)), None)
        return cls(name, side, severity, next((word for word in words if word in get_args(Change)), None))


def means_normal(name: str) -> bool:
    """Return whether the name, such as “No Finding” or “normal”, says that nothing was found.

    >>> means_normal(" No  findings"), means_normal("Nodule")
    (True, False)
    """
    return " ".join(name.casefold().replace("_", " ").split()) in ("no finding", "no findings", "normal", "none")
