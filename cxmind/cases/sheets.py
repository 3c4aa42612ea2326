"""The cells of a CSV or xlsx file, as text."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import openpyxl
from charset_normalizer import from_bytes

from cxmind.errors import InvalidInput
from cxmind.imaging.limits import MB

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls")
MAX_TABLE_BYTES = 50 * MB
MAX_ROWS = 250_000
TITLE_ROWS = 30  # the most that may stand above a header
BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "-", "–", "—")
_MAX_COLUMNS = 200
_MAX_UNPACKED = 200 * MB
_DELIMITERS = ",;\t|"

Rows = Iterator[list[str]]

warnings.filterwarnings("ignore", module="openpyxl")


def readings_of(data: bytes) -> Iterator[Rows]:
    """Each way to read the file as rows: a workbook's sheets, or the text split at each likely delimiter.

    The caller takes the first in which it finds its header, which is surer than guessing the delimiter.
    """
    if len(data) > MAX_TABLE_BYTES:
        raise InvalidInput(f"The table is larger than the limit of {MAX_TABLE_BYTES // MB} MB. Split it.")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InvalidInput("This is an old or password-protected Excel file. Save it as .xlsx or CSV.")
    if data.startswith(b"PK"):
        yield from _sheets(data)
        return
    text = _decode(data)
    for delimiter in _DELIMITERS:
        yield _bounded(_csv_rows(text, delimiter))


def named_rows(data: bytes, *headings: str) -> list[tuple[int, list[str]]]:
    """The cells under some headings, trimmed, with each row's number. A title may stand above the header."""
    wanted, nearest = list(map(_key, headings)), list[str]()
    if len(set(wanted)) < len(wanted):
        raise InvalidInput(f"The columns {', '.join(headings)} must be different ones.")
    for rows in readings_of(data):
        numbered = enumerate(rows, 1)
        with suppress(InvalidInput):  # to be expected under the wrong delimiter
            for _, header in islice(numbered, TITLE_ROWS):
                if set(wanted) <= set(map(_key, header)):
                    break
                nearest = max(nearest, header, key=lambda cells: (len(set(wanted) & set(map(_key, cells))), len(cells)))
            else:
                continue
            break
    else:
        missing = [heading for heading in headings if _key(heading) not in map(_key, nearest)]
        found = ", ".join(filter(None, map(str.strip, nearest[:20])))[:400] or "none"
        raise InvalidInput(f"The table has no column “{missing[0]}”. Its columns are: {found}.")
    keys = list(map(_key, header))
    if twice := [heading for heading in headings if keys.count(_key(heading)) > 1]:
        raise InvalidInput(f"The table has two columns “{twice[0]}”. Rename one.")
    picked = []
    for number, cells in numbered:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InvalidInput(f"Row {number} has more cells than the header. Put its text in quotation marks.")
        if any(cell.strip() for cell in cells) and list(map(_key, cells)) != keys:
            cells += [""] * (len(header) - len(cells))
            picked.append((number, [unicodedata.normalize("NFC", cells[keys.index(key)]).strip() for key in wanted]))
    return picked


def _key(heading: str) -> str:
    return re.sub(r"[\s_\ufeff\u200b-]", "", unicodedata.normalize("NFKC", heading).casefold())


def _decode(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        matches = from_bytes(data)
        # Short Western text fits many code pages equally well, and Windows' own is by far the likeliest.
        best = matches.best()
        western = [
            match for match in matches if best and match.chaos <= best.chaos and "cp1252" in match.could_be_from_charset
        ]
        text = str(next(iter(western), best) or "\0")
    if "\0" in text:
        raise InvalidInput("The table's text encoding is not recognised. Save it as “CSV UTF-8” or .xlsx.")
    return text.removeprefix("\ufeff")


def _csv_rows(text: str, delimiter: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
    count = 0
    try:
        for count, cells in enumerate(reader, 1):  # noqa: B007 (the count names the row that fails)
            yield cells[:_MAX_COLUMNS]
    except csv.Error as error:
        raise InvalidInput(f"Row {count + 1} is not valid CSV ({error}). Check its quotation marks.") from None


def _sheets(data: bytes) -> Iterator[Rows]:
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()) > _MAX_UNPACKED:
            raise InvalidInput(f"The workbook unpacks to more than {_MAX_UNPACKED // MB} MB. Save it as CSV.")
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows = islice(sheet.iter_rows(values_only=True), MAX_ROWS + 1)
            yield _bounded(iter([[_text(cell) for cell in cells[:_MAX_COLUMNS]] for cells in rows]))
    except InvalidInput:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InvalidInput(f"The workbook is damaged ({type(error).__name__}). Save it again.") from None


def _text(cell: object) -> str:
    return "" if cell is None else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _bounded(rows: Rows) -> Rows:
    yield from islice(rows, MAX_ROWS)
    if next(rows, None) is not None:
        raise InvalidInput(f"The table has more than the limit of {MAX_ROWS:,} rows. Split it.")
