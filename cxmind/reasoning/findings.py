"""The editable list of findings and regions, and a finding as a reader states it."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Literal, Self, get_args

from cxmind.assets import ASSETS
from cxmind.errors import InvalidInput
from cxmind.reasoning.boxes import Box
from cxmind.serial import from_toml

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
        """
        >>> Finding.parse("Effusion (left, mild)")
        Finding(name='Effusion', side='left', severity='mild', change=None)
        """
        name, _, qualifiers = text.partition(" (")
        words = re.findall(r"\w+", qualifiers)
        side = next((word for word in words if word in get_args(Side)), None)
        severity = next((word for word in words if word in get_args(Severity)), None)
        return cls(name, side, severity, next((word for word in words if word in get_args(Change)), None))


@dataclass(frozen=True)
class Vocabulary:
    findings: dict[str, tuple[str, ...]]
    regions: tuple[str, ...]

    def __post_init__(self) -> None:
        if not (self.findings and self.regions):
            raise InvalidInput("the list needs at least one finding and one region.")
        object.__setattr__(self, "findings", {clean_name(name): words for name, words in self.findings.items()})
        object.__setattr__(self, "regions", tuple(Box(0, 0, 1, 1, region).label for region in self.regions))

    def canonical(self, text: str) -> str:
        """The listed name for `text` or a synonym of it; anything else stays free text.

        >>> load_vocabulary().canonical("pleural effusions"), load_vocabulary().canonical("Azygos lobe")
        ('Effusion', 'Azygos lobe')
        """
        name = clean_name(text)
        return self.listed(name) or name

    def listed(self, name: str) -> str | None:
        folded = name.casefold()
        return self._names.get(folded) or self._names.get(folded.removesuffix("s"))

    def required(self, text: str) -> str:
        """The listed name for `text`, which must be a listed finding or a synonym of one."""
        if name := self.listed(clean_name(text)):
            return name
        near = get_close_matches(text.casefold(), self._names, 1)
        advice = f"Did you mean {self._names[near[0]]}?" if near else "Add it to the list first."
        raise InvalidInput(f"“{text.strip()}” is not in the list of findings. {advice}")

    def understood(self, finding: Finding) -> Finding:
        """The finding under its listed name, with any side and severity that were typed before that name.

        >>> load_vocabulary().understood(Finding("Mild right pleural effusion"))
        Finding(name='Effusion', side='right', severity='mild', change=None)
        """
        if re.match(r"(?:no|not|without)\s", finding.name, re.IGNORECASE):
            raise InvalidInput(f"“{finding.name}” is a denial. Name the finding alone, and mark it absent.")
        words = finding.name.split()
        leading = list(takewhile(lambda word: word.lower() in (*get_args(Side), *get_args(Severity)), words[:-1]))
        name = self.canonical(" ".join(words[len(leading) :]))
        if name not in self.findings:
            return replace(finding, name=self.canonical(finding.name))
        typed = Finding.parse(f"{name} ({' '.join(leading).lower()})")
        return Finding(name, finding.side or typed.side, finding.severity or typed.severity, finding.change)

    @cached_property
    def _names(self) -> dict[str, str]:
        return {word.casefold(): name for name, synonyms in self.findings.items() for word in (name, *synonyms)}


def load_vocabulary(folder: Path | None = None) -> Vocabulary:
    """The list in `folder`'s findings.toml if it has one, or else the one that ships."""
    own = folder and folder / "findings.toml"
    path = own if own and own.exists() else ASSETS / "findings.toml"
    return _read_vocabulary(path, path.stat().st_mtime_ns)


@lru_cache(4)
def _read_vocabulary(path: Path, _modified: int) -> Vocabulary:
    return from_toml(Vocabulary, path)


def means_normal(name: str) -> bool:
    """
    >>> means_normal(" No  findings"), means_normal("Nodule")
    (True, False)
    """
    return " ".join(name.casefold().replace("_", " ").split()) in ("no finding", "no findings", "normal", "none")
