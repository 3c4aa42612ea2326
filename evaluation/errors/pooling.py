"""Exporting a hospital's error counts, without its films, and pooling several hospitals' into one estimate."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from cxmind.accounts.users import User
from cxmind.errors import InvalidInput
from cxmind.models.calibration import sigmoid
from cxmind.reasoning.findings import MAX_NAME
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.serial import from_json
from cxmind.workspace.workspace import Workspace, now
from evaluation.errors.analysis import Counts, analyse
from evaluation.errors.slices import ALL, STANDARD
from evaluation.estimates import Interval, Z, rate

SMALLEST_CELL = 5
_SENT_SLICES = (STANDARD, "view", "sex", "age")  # whose values are never somebody's own words

_Name = Annotated[str, Field(min_length=1, max_length=200)]
Pair = tuple[Annotated[int, Field(ge=0, le=10**9)], Annotated[int, Field(ge=0, le=10**9)]]


@dataclass(frozen=True)
class SentCell:
    """One site's counts for one finding in one value of a slice.

    `present` is (true positives, false negatives), and `absent` is (true negatives, false positives). A pair is null
    where it is suppressed because of a small count.
    """

    slice: _Name
    value: str
    finding: _Name
    present: Pair | None
    absent: Pair | None


@dataclass(frozen=True)
class Site:
    """One hospital's counts for one model.

    `install` identifies the workspace that made the counts, whatever `name` the site gives itself.
    """

    name: _Name
    install: _Name
    model: _Name
    made_at: _Name
    cells: tuple[SentCell, ...]


@dataclass(frozen=True)
class SiteCounts:
    """The file of counts that a site sends. A merged one has several sites, and can be merged again."""

    format: Literal["cxmind-counts-1"]
    sites: Annotated[tuple[Site, ...], Field(min_length=1)]


@dataclass(frozen=True)
class Pooled(Interval):
    """A random-effects mean of a rate over `sites` sites, with its heterogeneity.

    `i_squared` is the share of the spread between sites that chance does not explain, and `p` is that of Cochran's Q.
    """

    sites: int = 0
    i_squared: float | None = None
    p: float | None = None


def site_counts(workspace: Workspace, user: User, model: str, name: str) -> SiteCounts:
    if not (0 < len(name := name.strip()) <= MAX_NAME and name.isprintable()):
        raise InvalidInput(f"Give the site a name of at most {MAX_NAME} characters.")
    errors, listed = analyse(workspace, user, model), load_vocabulary(workspace.folder).findings
    slices = {ALL: {"": errors.overall}} | {name: errors.slices.get(name, {}) for name in _SENT_SLICES}
    cells = tuple(
        cell
        for finding in errors.findings
        if finding in listed
        for own, groups in slices.items()
        for cell in _cells(
            own, finding, {v: one.findings[finding] for v, one in groups.items() if finding in one.findings}
        )
    )
    if not cells:
        raise InvalidInput(
            f"No case that {errors.model} has read has a reference standard yet, so there are no counts."
        )
    return SiteCounts("cxmind-counts-1", (Site(name, workspace.keyed_hash("counts")[:16], errors.model, now(), cells),))


def merge(files: Mapping[str, bytes]) -> SiteCounts:
    """Merge several sites' files of counts for one model, keeping only the newest from each site."""
    newest = dict[str, Site]()
    for site in sorted((site for own in files.items() for site in _read(*own).sites), key=lambda site: site.made_at):
        if (earlier := newest.get(site.install, site)).name != site.name:
            raise InvalidInput(
                f"“{earlier.name}” and “{site.name}” are counts of one workspace, which would be counted twice. "
                "Give one of the two files."
            )
        newest[site.install] = site
    sites = sorted(newest.values(), key=lambda site: site.name)
    if len({site.model.casefold() for site in sites}) > 1:
        named = ", ".join(f"{site.model} at {site.name}" for site in sites)
        raise InvalidInput(
            f"The files are about different models: {named}. Every site must use one name for one model."
        )
    if not sites or len({site.name for site in sites}) < len(sites):
        raise InvalidInput("Give at least one file, and have each site give itself a name of its own.")
    return SiteCounts("cxmind-counts-1", tuple(sites))


def pooled(pairs: Iterable[Pair | None]) -> Pooled:
    """Pool the sites' (hits, misses) into one rate, by DerSimonian and Laird's random effects on the logits.

    A half is added to both counts of a site that has a zero. A single site keeps its own rate.
    """
    from scipy.special import chdtrc  # the app starts without SciPy

    known = [pair for pair in pairs if pair and sum(pair)]
    if not known:
        return Pooled()
    if len(known) == 1:
        own = rate(known[0][0], sum(known[0]))
        return Pooled(own.value, own.low, own.high, 1)
    counts = [(a + 0.5, b + 0.5) if 0 in (a, b) else (a, b) for a, b in known]
    logits, variances = [math.log(a / b) for a, b in counts], [1 / a + 1 / b for a, b in counts]
    weights, freedom = [1 / variance for variance in variances], len(counts) - 1
    q = sum(weight * (one - _mean(logits, weights)) ** 2 for one, weight in zip(logits, weights, strict=True))
    between = max(q - freedom, 0) / (sum(weights) - _mean(weights, weights))
    weights = [1 / (variance + between) for variance in variances]
    mean, half = _mean(logits, weights), Z / math.sqrt(sum(weights))
    spread = max(1 - freedom / q, 0) if q else 0, float(chdtrc(freedom, q))
    return Pooled(sigmoid(mean), sigmoid(mean - half), sigmoid(mean + half), len(counts), *spread)


def _mean(values: Sequence[float], weights: Sequence[float]) -> float:
    return sum(value * weight for value, weight in zip(values, weights, strict=True)) / sum(weights)


def _cells(name: str, finding: str, groups: Mapping[str, Counts]) -> Iterator[SentCell]:
    """Yield the cells to send for one finding in one slice, with small counts suppressed.

    One small count suppresses its pair (`present` or `absent`) for every value of the slice. Otherwise the count could
    be recovered by subtracting the other values from the total.
    """
    present = {value: (one.true_positives, one.false_negatives) for value, one in groups.items()}
    absent = {value: (one.true_negatives, one.false_positives) for value, one in groups.items()}
    shown = [
        {} if any(0 < n < SMALLEST_CELL for pair in own.values() for n in pair) else own for own in (present, absent)
    ]
    for value in groups:
        if name == ALL or any(shown):
            yield SentCell(name, value, finding, shown[0].get(value), shown[1].get(value))


def _read(name: str, content: bytes) -> SiteCounts:
    try:
        return from_json(SiteCounts, content.removeprefix(b"\xef\xbb\xbf"))
    except InvalidInput as error:
        raise InvalidInput(f"“{name}” is not a file of counts from `cxmind errors --counts`. {error}") from None
