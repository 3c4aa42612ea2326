"""Reading ratings from a user's table, which has a row for each rating or a column for each reader."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from cxmind.errors import InvalidInput
from cxmind.tables import BLANKS, MissingColumn, list_in, read_table
from evaluation.agreement.ratings import Rating, Ratings

MAX_CATEGORIES = 1000
MAX_READERS = 1000

_NUMBER = re.compile(r"[-+]?(?:\d{1,15}(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d{1,2})?", re.ASCII)
_MISSING = (*BLANKS, ".", "?", "cannot assess")


def read_ratings(
    table: bytes,
    items: Sequence[str],
    reader: str | None,
    rating: str | None,
    scale: Sequence[str] = (),
    where: Sequence[str] = (),
) -> Ratings:
    """Read and check the ratings in a table that has a row for each rating or a column for each reader.

    The `items` columns together identify the item that is rated. If `scale` lists words, they become the numbers 1, 2,
    3 and so on, in that order. Ratings are compared without regard to capitals, and as numbers if all are numbers.
    `where` keeps the rows that match each "column=value". Without `reader` and `rating`, every other column holds one
    reader's ratings.
    """
    given: dict[tuple[tuple[str, ...], str], tuple[int, Rating | None]] = {}
    spellings: dict[str, str] = {}
    signs: set[str] = set()
    wanted = {column: value.strip().casefold() for column, _, value in (one.partition("=") for one in where)}
    named = frozenset(map(_folded, scale)) - {""}
    rows = _long(table, reader, rating, (*items, *wanted)) if reader or rating else _wide(table, (*items, *wanted))
    for number, (who, text, *rest) in rows:
        signs.update({_folded(text)} & {"-", "?", "+", "±"} - named)
        item = rest[: len(items)]
        if [cell.casefold() for cell in rest[len(items) :]] != list(wanted.values()):
            continue
        if not (who and any(item)):
            raise InvalidInput(
                f"Row {number} has no {reader if any(item) else items[0]}. Fill it in, or delete the row."
            )
        if (spelt := spellings.setdefault(_folded(who).rstrip("."), who)) != who:
            raise InvalidInput(f"Row {number}: “{who}” and “{spelt}” look like one reader. Spell them alike.")
        first, earlier = given.setdefault((tuple(item), who), (number, _rating(text, named)))
        if earlier != _rating(text, named):
            raise InvalidInput(
                f"Rows {first} and {number} give different ratings of “{', '.join(item)}” by “{who}”. Delete one, or "
                "add the column that tells them apart as another --item."
            )
    if signs & {"+", "±"} and signs & {"-", "?"}:
        raise InvalidInput(
            "“-” and “?” may be ratings here, or mean that one is missing. List the ratings with --scale."
        )
    listed = list(dict.fromkeys(one for text in scale if (one := _rating(text, named)) is not None))
    used = {one: row for row, one in reversed(given.values()) if one is not None}
    if not used:
        raise InvalidInput(f"The column “{rating}” has no ratings." if rating else "The table has no ratings.")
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
    rated = ((item, who, ranks.get(one, one)) for (item, who), (_, one) in given.items())
    return Ratings.of(rated, sorted(ranks.values() if ranks else listed))


def _long(
    table: bytes, reader: str | None, rating: str | None, others: Sequence[str]
) -> Iterable[tuple[int, list[str]]]:
    if not (reader and rating):
        raise InvalidInput("Give both --reader and --rating; or neither, if each reader has a column.")
    try:
        return read_table(table, (reader, rating, *others)).cells(reader, rating, *others)
    except MissingColumn as error:
        raise InvalidInput(f"{error} If each reader has a column, leave out --reader and --rating.") from None


def _wide(data: bytes, others: Sequence[str]) -> Iterable[tuple[int, list[str]]]:
    """Turn a table with a column for each reader into numbered rows of reader, rating and the `others`.

    The table is refused if a column shares no value with any other reader's column, unless that column holds only
    non-integer numbers. Such a column cannot be a reader's ratings, and to guess what it holds would be unsafe.
    """
    table = read_table(data, others)
    places = [place for place, text in enumerate(table.headings) if text and place not in table.columns.values()]
    used = {place: {_rating(cells[place]) for _, cells in table.rows} - {None} for place in places}
    for place, own in used.items():
        is_measured = all(isinstance(one, float) and not one.is_integer() for one in own)
        if len(places) < 2 or not (is_measured or any(own & used[other] for other in places if other != place)):
            raise InvalidInput(
                f"The column “{table.headings[place]}” does not hold a reader's ratings. If a row is one rating, add "
                "--reader and --rating. If that column describes the item, add it as another --item."
            )
    return [
        (number, [table.headings[place], cells[place], *(cells[table.columns[column]] for column in others)])
        for number, cells in table.rows
        for place in places
    ]


def _rating(text: str, named: frozenset[str] = frozenset()) -> Rating | None:
    """Parse a cell as a number or a normalised label, or return None if it marks a missing rating.

    `named` has the scale's categories, which are never taken as missing. Several labels in a cell are one rating, in
    any order.

    >>> _rating("Effusion; edema") == _rating("['Edema', 'Effusion']"), _rating("2,5"), _rating("-", frozenset("-"))
    (True, 2.5, '-')
    """
    if (text := _folded(text)) in _MISSING and text not in named:
        return None
    labels = [text] if _NUMBER.fullmatch(text) else sorted(set(list_in(text)))
    text = "|".join(labels) or "[]"
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else text


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold().replace("−", "-")
