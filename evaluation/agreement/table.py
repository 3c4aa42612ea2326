"""Ratings from anybody's long-format table."""

import re
import unicodedata
from collections.abc import Sequence

from cxmind.errors import InvalidInput
from cxmind.tables import BLANKS, read_table
from evaluation.agreement.ratings import Rating, Ratings

MAX_CATEGORIES = 1000
MAX_READERS = 1000

_NUMBER = re.compile(r"[-+]?(?:\d{1,15}(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d{1,2})?", re.ASCII)
_MISSING = (*BLANKS, ".", "?", "cannot assess")


def read_ratings(
    table: bytes, items: Sequence[str], reader: str, rating: str, scale: Sequence[str] = (), where: Sequence[str] = ()
) -> Ratings:
    """Several `items` columns name an item together. A `scale` of words gives them the numbers 1, 2, 3 and so on.

    Ratings are compared without regard to capitals, and as numbers if they all are. `where` has "column=value".
    """
    given: dict[tuple[tuple[str, ...], str], tuple[int, Rating | None]] = {}
    spellings: dict[str, str] = {}
    wanted = {column: value.strip().casefold() for column, _, value in (one.partition("=") for one in where)}
    columns = (reader, rating, *items, *wanted)
    for number, (who, text, *rest) in read_table(table, columns).cells(*columns):
        item = rest[: len(items)]
        if [cell.casefold() for cell in rest[len(items) :]] != list(wanted.values()):
            continue
        if not (who and any(item)):
            raise InvalidInput(
                f"Row {number} has no {reader if any(item) else items[0]}. Fill it in, or delete the row."
            )
        if (spelt := spellings.setdefault(_folded(who).rstrip("."), who)) != who:
            raise InvalidInput(f"Row {number}: “{who}” and “{spelt}” look like one reader. Spell them alike.")
        first, earlier = given.setdefault((tuple(item), who), (number, _rating(text)))
        if earlier != _rating(text):
            raise InvalidInput(
                f"Rows {first} and {number} give different ratings of “{', '.join(item)}” by “{who}”. Delete one, or "
                "add the column that tells them apart as another --item."
            )
    listed = list(dict.fromkeys(one for one in map(_rating, scale) if one is not None))
    used = {one: row for row, one in reversed(given.values()) if one is not None}
    if not used:
        raise InvalidInput(f"The column “{rating}” has no ratings.")
    if listed and (strays := [one for one in used if one not in listed]):
        raise InvalidInput(f"Row {used[strays[0]]}: the rating “{strays[0]}” is not on the scale.")
    words = [one for one in listed or used if isinstance(one, str)]
    if words and not listed and len(words) < len(used):
        raise InvalidInput(
            f"Row {used[words[0]]}: “{words[0]}” is a word among numbers. Correct it, leave it empty if the rating is "
            "missing, or list every category with --scale."
        )
    if len(listed or used) > MAX_CATEGORIES or len({who for _, who in given}) > MAX_READERS:
        raise InvalidInput(f"There are over {MAX_CATEGORIES:,} different ratings or readers. Check the columns' names.")
    ranks: dict[Rating | None, Rating] = {one: float(rank) for rank, one in enumerate(listed, 1)} if words else {}
    rows = ((item, who, ranks.get(one, one)) for (item, who), (_, one) in given.items())
    return Ratings.of(rows, sorted(ranks.values() if ranks else listed))


def _rating(text: str) -> Rating | None:
    text = _folded(text).replace("−", "-")
    return None if text in _MISSING else float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else text


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()
