"""The rows of CSV, JSON and JSONL files, each with its line number."""

import csv
import gzip
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cxmind.cases.sheets import readings_of
from cxmind.errors import InvalidInput

Row = dict[str, Any]

_NEXT = re.compile(r"[^\s,]")


def csv_rows(file: Path, *needed: str) -> Iterator[tuple[int, Row]]:
    """Keyed by heading, in lower case and trimmed. The header is the first row that has the `needed` headings."""
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    # A publisher's own file is plain, and may be past the limits that are set for a case table.
    is_plain = set(needed) <= set(data[:2000].partition(b"\n")[0].decode(errors="replace").strip().lower().split(","))
    plain = csv.reader(io.StringIO(data.decode(errors="replace"), newline=""))
    for rows in [plain] if is_plain else readings_of(data):
        numbered = enumerate(rows, 1)
        try:
            for _, cells in numbered:
                if set(needed) <= set(header := [cell.strip().lower() for cell in cells]):
                    break
            else:
                continue
        except InvalidInput:  # the wrong delimiter
            continue
        for line, cells in numbered:
            if any(cell.strip() for cell in cells):
                yield line, dict(zip(header, (cell.strip() for cell in cells), strict=False))
        return
    raise InvalidInput(f"{file} needs the columns {', '.join(needed)}.")


def json_rows(file: Path) -> Iterator[tuple[int, str]]:
    """The text of each line of a JSONL file, or of each item of a JSON list, so that one bad line spoils no other."""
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
