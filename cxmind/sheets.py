"""Writing tables as CSV and xlsx, safe from formula injection."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

Cell = str | int | float | None
Rows = Sequence[Sequence[Cell]]

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_UNSTORABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def as_csv(rows: Rows) -> bytes:
    """Return the rows as a CSV file, with an apostrophe before any text that could start a formula.

    It has a byte-order mark, by which Excel knows UTF-8.

    >>> as_csv([["=1+1", -2, None]])[3:]
    b'"\\'=1+1",-2,""\\r\\n'
    """
    text = io.StringIO()
    safe = ([f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(safe)
    return text.getvalue().encode("utf-8-sig")


def as_xlsx(sheets: Mapping[str, Rows]) -> bytes:
    """Return an Excel workbook with a sheet for each title. Each sheet's first row is its header."""
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title[:31])
        sheet.freeze_panes = "A2"
        for index, column in enumerate(zip(*rows[:200], strict=True), 1):
            sheet.column_dimensions[get_column_letter(index)].width = min(max(len(str(c)) for c in column) + 2, 60)
        for number, row in enumerate(rows):
            sheet.append(list(_cells(sheet, row, is_header=not number)))
    book.save(file := io.BytesIO())
    return file.getvalue()


def _cells(sheet: object, row: Sequence[Cell], *, is_header: bool) -> Iterable[object]:
    for value in row:
        if not isinstance(value, str):
            yield value
            continue
        cell = WriteOnlyCell(sheet, _UNSTORABLE.sub("\ufffd", value))  # type: ignore[arg-type]
        cell.data_type = "s"  # openpyxl would take a leading "=" for a formula
        if is_header:
            cell.font = Font(bold=True)
        yield cell
