"""The rows of CSV, JSON and JSONL files, each with its line number."""

import gzip
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cxmind.errors import InvalidInput
from cxmind.tables import read_table

Row = dict[str, Any]

_NEXT = re.compile(r"[^\s,]")


def file_bytes(file: Path) -> bytes:
    return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()


def csv_rows(file: Path, *needed: str) -> Iterator[tuple[int, Row]]:
    """Return each row of a CSV file with its line number, keyed by heading in lower case.

    The size limits on a user's table do not apply, since a publisher's own file may exceed them.
    """
    try:
        table = read_table(file_bytes(file), needed, is_limited=False)
    except InvalidInput as error:
        raise InvalidInput(f"{file}: {error}") from None
    headings = [heading.lower() for heading in table.headings]
    for column, place in table.columns.items():
        headings[place] = column
    return ((line, dict(zip(headings, cells, strict=True))) for line, cells in table.rows)


def json_rows(file: Path) -> Iterator[tuple[int, str]]:
    """Yield the number and JSON text of each row of a JSONL file, a JSON list or a Parquet file.

    The caller parses each, so that one bad line spoils no other.
    """
    if file.suffix == ".parquet":
        yield from _parquet_rows(file)
        return
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput(f"{file} is not UTF-8 text.") from None
    if not text.lstrip().startswith("["):
        yield from ((line, row) for line, row in enumerate(text.split("\n"), 1) if row.strip())
        return
    decoder, end, counted, line = json.JSONDecoder(), text.index("[") + 1, 0, 1
    while (item := _NEXT.search(text, end)) and item[0] != "]":
        start = item.start()
        try:
            _, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InvalidInput(f"{file}, line {error.lineno}: {error.msg}.") from None
        line, counted = line + text.count("\n", counted, start), start
        yield line, text[start:end]


def parse_row(text: str) -> Row:
    try:
        row = json.loads(text)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"It is not JSON: {error.msg}, at character {error.pos + 1}.") from None
    if not isinstance(row, dict):
        raise InvalidInput("It is not a JSON object.")
    return row


def _parquet_rows(file: Path) -> Iterator[tuple[int, str]]:
    from pyarrow import ArrowException, parquet  # slow to import

    try:
        rows = (row for batch in parquet.ParquetFile(file).iter_batches() for row in batch.to_pylist())
        yield from enumerate((json.dumps(row, default=str) for row in rows), 1)
    except ArrowException as error:
        raise InvalidInput(f"{file} is not a whole Parquet file: {error}") from None
