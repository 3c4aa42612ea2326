"""The one reader of tables: CSV or xlsx, as people and spreadsheets save them.

pandas is not used, since it cannot look for a header, and it turns IDs such as 007 and NA into numbers.
"""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import chardet

from cxmind.errors import InvalidInput
from cxmind.imaging.limits import MAX_TABLE_BYTES, MB

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls")
MAX_ROWS = 250_000
BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "-", "–", "—")

_TITLE_ROWS = 30  # the most that may stand above a header
_MAX_COLUMNS = 200
_MAX_UNPACKED = 200 * MB
_EXCEL_ROWS = 2**20
_DELIMITERS = ",;\t|"

_Grid = Iterator[list[str]]

warnings.filterwarnings("ignore", module="openpyxl")


class MissingColumn(InvalidInput):
    """No row of the table has all the headings that are needed."""


@dataclass(frozen=True)
class Table:
    """A table as read from a file: its headings, and the rows below them.

    `columns` maps each wanted column that was found to its index. Each row is its row number and a cell for each
    heading.
    """

    headings: list[str]
    columns: dict[str, int]
    rows: list[tuple[int, list[str]]]

    def cells(self, *columns: str) -> Iterator[tuple[int, list[str]]]:
        places = [self.columns[column] for column in columns]
        return ((number, [cells[place] for place in places]) for number, cells in self.rows)


def read_table(
    data: bytes, needed: Sequence[str], known: Mapping[str, Sequence[str]] | None = None, *, is_limited: bool = True
) -> Table:
    """Parse a CSV or xlsx file, whose header is the row with every `needed` column and the most `known` ones.

    `known` gives each column's other headings. Headings are compared without case, spaces or punctuation. Cells are
    trimmed, and empty rows and repeats of the header are left out. Turn `is_limited` off, which lifts the limits on
    size and rows, only for a public data set's own file.
    """
    if is_limited and len(data) > MAX_TABLE_BYTES:
        raise InvalidInput(f"The table is larger than the limit of {MAX_TABLE_BYTES // MB} MB. Split it.")
    if not data.strip():
        raise InvalidInput("The file is empty.")
    if len(set(map(_key, needed))) < len(needed):
        raise InvalidInput(f"The columns {', '.join(needed)} must be different ones.")
    wanted = dict.fromkeys(needed, ()) | dict(known or {})
    names = {_key(heading): column for column, others in wanted.items() for heading in (column, *others)}

    def fit(candidate: tuple[int, list[str], _Grid]) -> tuple[int, int, int]:
        found = {names.get(_key(cell)) for cell in candidate[1]} - {None}
        return len(found & set(needed)), len(found), 0 if found else len(candidate[1])

    number, header, grid = max(_possible_headers(data), key=fit, default=(0, [], iter([])))
    headings = list(map(_trimmed, header))
    columns = _places(headings, names)
    if missing := [column for column in needed if column not in columns]:
        present = ", ".join(filter(None, headings[:20]))[:400] or "none"
        raise MissingColumn(f"The table has no column headed “{missing[0]}”. Its columns are: {present}.")
    rows = _body(islice(enumerate(grid, 1), number, None), headings)
    kept = list(islice(rows, MAX_ROWS + 1 if is_limited else None))
    if is_limited and len(kept) > MAX_ROWS:
        raise _too_long()
    return Table(headings, columns, kept)


def list_in(cell: str) -> list[str]:
    """Split a cell into its items, separated by punctuation or written as a Python, NumPy, JSON or R list.

    >>> list_in("a | b;c"), list_in("['a, b' 'c']"), list_in('c("a", "b")'), list_in("[]")
    (['a', 'b', 'c'], ['a, b', 'c'], ['a', 'b'], [])
    """
    if wrapped := re.fullmatch(r"\[(.*)\]|\{(.*)\}|c?\((['\"].*)\)", cell.strip(), re.DOTALL):
        cell = wrapped[wrapped.lastindex or 0]
        if quoted := re.findall(r"'([^']*)'|\"([^\"]*)\"", cell):
            return [item for pair in quoted if (item := "".join(pair).strip())]
    return [item.strip() for item in re.split(r"[|;,\n]", cell) if item.strip()]


def _possible_headers(data: bytes) -> Iterator[tuple[int, list[str], _Grid]]:
    """Yield each row that could be the header, with its number and all the rows of its table.

    The candidates are the top rows of each sheet, or of a CSV file split by each delimiter in turn. Finding the header
    is surer than guessing the delimiter.
    """
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InvalidInput("This is an old or password-protected Excel file. Save it as .xlsx or CSV.")
    for top, whole in _sheets(data) if data.startswith(b"PK\x03\x04") else _splits(data):
        with suppress(InvalidInput):  # to be expected under the wrong delimiter; under the right one it comes again
            for number, cells in enumerate(islice(top, _TITLE_ROWS), 1):
                yield number, cells, whole


def _places(headings: Sequence[str], names: Mapping[str, str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for place, heading in enumerate(headings):
        if (column := names.get(_key(heading))) and (first := columns.setdefault(column, place)) != place:
            raise InvalidInput(f"The columns “{headings[first]}” and “{heading}” both give the {column}. Rename one.")
    return columns


def _body(rows: Iterable[tuple[int, list[str]]], headings: list[str]) -> Iterator[tuple[int, list[str]]]:
    width, header = len(headings), [heading.casefold() for heading in headings]
    for number, written in rows:
        cells = [*map(_trimmed, written), *[""] * (width - len(written))]
        if any(cells[width:]):
            raise InvalidInput(f"Row {number} has more cells than the header. Put its text in quotation marks.")
        if any(cells) and not all(cell.casefold() == heading for cell, heading in zip(cells, header, strict=False)):
            yield number, cells[:width]


def _key(heading: str) -> str:
    """
    >>> _key(" Follow-up #"), _key("Score %"), _key("#")
    ('followup', 'score%', '#')
    """
    folded = unicodedata.normalize("NFKC", heading).casefold()
    return re.sub(r"[^\w%+]|_", "", folded) or folded.strip()


def _trimmed(cell: str) -> str:
    if cell.isascii():
        return cell.strip()
    return unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", cell).replace("\xa0", " ")).strip()


def _splits(data: bytes) -> Iterator[tuple[_Grid, _Grid]]:
    try:
        found = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1)
        text = data.decode(found["encoding"] or "")
    except (LookupError, UnicodeDecodeError):
        raise InvalidInput("The table's text encoding is not recognised. Save it as “CSV UTF-8” or .xlsx.") from None
    for delimiter in _DELIMITERS:
        yield _split(text, delimiter), _split(text, delimiter)


def _split(text: str, delimiter: str) -> _Grid:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
    count = 0
    try:
        for count, cells in enumerate(reader, 1):  # noqa: B007 (the count names the row that fails)
            yield cells[:_MAX_COLUMNS]
    except csv.Error as error:
        raise InvalidInput(f"Row {count + 1} is not valid CSV ({error}). Check its quotation marks.") from None


def _sheets(data: bytes) -> Iterator[tuple[_Grid, _Grid]]:
    import openpyxl  # slow to import, and the app starts without it

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as book:
            if sum(entry.file_size for entry in book.infolist()) > _MAX_UNPACKED:
                raise InvalidInput(f"The workbook unpacks to more than {_MAX_UNPACKED // MB} MB. Save it as CSV.")
            # Reading so many rows takes openpyxl a minute, so they are counted first.
            if any(book.read(name).count(b"</row>") > MAX_ROWS + _TITLE_ROWS for name in book.namelist()):
                raise _too_long()
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows = islice(sheet.iter_rows(values_only=True), _EXCEL_ROWS)
            grid = [[_text(cell) for cell in cells[:_MAX_COLUMNS]] for cells in rows]
            yield iter(grid), iter(grid)
    except InvalidInput:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InvalidInput(f"The workbook is damaged ({type(error).__name__}). Save it again.") from None


def _text(cell: object) -> str:
    return "" if cell is None else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _too_long() -> InvalidInput:
    return InvalidInput(f"The table has more than the limit of {MAX_ROWS:,} rows. Split it.")
