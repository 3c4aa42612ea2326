"""The vocabulary: the list of findings with their synonyms, codes and relations, and the regions' names."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any, get_args

from pydantic import ConfigDict, with_config

from cxmind.assets import ASSETS
from cxmind.errors import InvalidInput
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.findings import Finding, Severity, Side, clean_name
from cxmind.serial import from_plain, from_toml, to_json

FILE = "findings.toml"
MAX_FINDINGS = 300
LISTS = {"default": ASSETS / FILE} | {path.stem: path for path in sorted((ASSETS / "lists").glob("*.toml"))}


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Term:
    """What the list of findings holds about one finding, apart from its name.

    `parent` is the wider finding that it is a kind of. When a reader corrects this finding, the model looks again at
    the `related` ones. `phrases` are regular expressions for what reports say in place of its name. `region` is where
    its box always lies.
    """

    synonyms: tuple[str, ...] = ()
    parent: str = ""
    related: tuple[str, ...] = ()
    snomed: str = ""
    phrases: tuple[str, ...] = ()
    region: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(?:\d{6,16})?", self.snomed):
            raise InvalidInput(f"A SNOMED CT code is 6 to 16 digits, but got “{self.snomed}”.")
        for phrase in self.phrases:
            try:
                if re.compile(phrase).groups:
                    raise re.error("write each group as (?:…)")
            except re.error as error:
                raise InvalidInput(f"The phrase “{phrase}” is not a usable regular expression: {error}.") from None


@dataclass(frozen=True, eq=False)
class Vocabulary:
    findings: dict[str, Term]
    regions: tuple[str, ...]

    def __post_init__(self) -> None:
        if not (0 < len(self.findings) <= MAX_FINDINGS and self.regions):
            raise InvalidInput(f"The list needs 1 to {MAX_FINDINGS} findings, and at least one region.")
        object.__setattr__(self, "findings", {clean_name(name): term for name, term in self.findings.items()})
        object.__setattr__(self, "regions", tuple(Box(0, 0, 1, 1, region).label for region in self.regions))
        for name, term in self.findings.items():
            if other := next((one for one in (term.parent, *term.related) if one and not self.listed(one)), None):
                raise InvalidInput(f"“{name}” names “{other}” as its parent or as related, but the list lacks that.")
            if name in self.ancestors(name):
                raise InvalidInput(f"“{name}” is its own parent, or its parent's. Remove one of these parents.")

    def canonical(self, text: str) -> str:
        """Return the listed name of the finding that `text` names, or the cleaned text if it is not listed.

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
        """Return the finding under its listed name, with a leading side or severity moved to its own field.

        A denial, such as “no effusion”, is refused.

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

    def term(self, name: str) -> Term:
        """Return the list's entry for a finding, or an empty `Term` if the finding is not listed."""
        return self.findings.get(self.listed(name) or "", _UNLISTED)

    def related(self, name: str) -> list[str]:
        """Return the findings that the list relates to this one, in either direction.

        >>> load_vocabulary().related("Cardiomegaly")
        ['Edema', 'Effusion']
        """
        return self._related.get(self.listed(name) or "", [])

    def ancestors(self, name: str) -> list[str]:
        """The finding's parent, then that one's parent, and so on."""
        found: list[str] = []
        while (parent := self.listed(self.term(name).parent)) and parent not in found:
            found.append(name := parent)
        return found

    def descendants(self, name: str) -> list[str]:
        """The listed findings that are kinds of this one."""
        return self._descendants.get(self.listed(name) or "", [])

    def on_terms_of(self, findings: Iterable[str], verdicts: Mapping[str, bool]) -> dict[str, bool]:
        """Return whether each of `findings` is present, from its own verdict or else from its descendants'.

        A finding with no verdict is present if any descendant is, absent if all are, and otherwise left out.

        >>> load_vocabulary().on_terms_of(["Lung Opacity", "Lung Lesion"], {"Pneumonia": True, "Mass": False})
        {'Lung Opacity': True}
        """
        known = {}
        for name in findings:
            kinds = [verdicts.get(kind) for kind in self.descendants(name)]
            if name in verdicts:
                known[name] = verdicts[name]
            elif any(kinds) or (kinds and None not in kinds):
                known[name] = any(kinds)
        return known

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(to_json(self).encode()).hexdigest()[:16]

    @cached_property
    def _names(self) -> dict[str, str]:
        synonyms = {word.casefold(): name for name, term in self.findings.items() for word in term.synonyms}
        return synonyms | {name.casefold(): name for name in self.findings}

    @cached_property
    def _descendants(self) -> dict[str, list[str]]:
        above = {name: self.ancestors(name) for name in self.findings}
        return {name: [other for other in above if name in above[other]] for name in above}

    @cached_property
    def _related(self) -> dict[str, list[str]]:
        pairs = {(name, self.listed(other)) for name, term in self.findings.items() for other in term.related}
        return {a: [b for b in self.findings if (a, b) in pairs or (b, a) in pairs] for a in self.findings}


_UNLISTED = Term()


@dataclass(frozen=True)
class _Written:
    """A list of findings as its TOML file has it, where a finding may be just the list of its synonyms."""

    findings: dict[str, tuple[str, ...] | dict[str, Any]]
    regions: tuple[str, ...] = ()


def load_vocabulary(folder: Path | None = None) -> Vocabulary:
    """The list in `folder`'s findings.toml if it has one, or else the default list."""
    own = folder and folder / FILE
    return read_vocabulary(own if own and own.exists() else LISTS["default"])


def read_vocabulary(path: Path) -> Vocabulary:
    return _read(path, path.stat().st_mtime_ns)


@lru_cache(8)
def _read(path: Path, _modified: int) -> Vocabulary:
    written = from_toml(_Written, path)
    try:
        entries = {name: one if isinstance(one, dict) else {"synonyms": one} for name, one in written.findings.items()}
        terms = {name: from_plain(Term, one) for name, one in entries.items()}
        if path == LISTS["default"]:
            return Vocabulary(terms, written.regions)
        return Vocabulary(_completed(terms, entries), written.regions or load_vocabulary().regions)
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None


def _completed(terms: dict[str, Term], entries: dict[str, dict[str, Any]]) -> dict[str, Term]:
    """Fill in the keys that each finding lacks from the default list's finding of the same meaning.

    So a renamed finding keeps its code, its relations and its earlier name.
    """
    default, meant = load_vocabulary(), {}
    for name, term in terms.items():
        own = [default.listed(name)] if default.listed(name) else {*map(default.listed, term.synonyms)} - {None}
        meant[name] = own.pop() if len(own) == 1 else None
    renamed = {theirs: name for name, theirs in reversed(meant.items()) if theirs}
    taken = {word.casefold() for name, term in terms.items() for word in (name, *term.synonyms)}
    for name, theirs in ((name, theirs) for name, theirs in meant.items() if theirs and renamed[theirs] == name):
        term = default.findings[theirs]
        inherited = replace(
            term,
            parent=renamed.get(term.parent, ""),
            related=tuple(renamed[other] for other in term.related if other in renamed),
        )
        lacking: dict[str, Any] = {
            part.name: getattr(inherited, part.name) for part in fields(Term) if part.name not in entries[name]
        }
        more = (word for word in (theirs, *term.synonyms) if word.casefold() not in taken)
        lacking["synonyms"] = (*terms[name].synonyms, *more)
        terms[name] = replace(terms[name], **lacking)
    return terms
