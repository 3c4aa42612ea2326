"""Reading a multi-reader multi-case study from a user's table, with a row for each rating."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import astuple, dataclass

from cxmind.errors import InvalidInput
from cxmind.tables import BLANKS, read_table
from evaluation.mrmc.reads import Reads

MAX_CELLS = 20_000_000
MAX_ARMS = 20
_IMRMC = re.compile(rb"(?im)^[ \t]*BEGIN DATA[ \t:,]*")
_HEADINGS = {
    "reader": ("reader id",),
    "case": ("case id",),
    "arm": ("treatment", "modality", "modality id"),
    "truth": (),
    "rating": ("score",),
}
_TRUTHS = {
    **dict.fromkeys(
        ("1", "1.0", "1,0", "true", "t", "yes", "y", "positive", "pos", "present", "diseased", "abnormal"), True
    ),
    **dict.fromkeys(
        ("0", "0.0", "0,0", "false", "f", "no", "n", "negative", "neg", "absent", "healthy", "normal"), False
    ),
}


@dataclass(frozen=True)
class Columns:
    """The headings of a table's columns. A table with no column for the arm has one arm."""

    reader: str = "reader"
    case: str = "case"
    arm: str = "arm"
    truth: str = "truth"
    rating: str = "rating"


def read_reads(table: bytes, columns: Columns) -> Reads:
    """Read and check the ratings in a table or an iMRMC file.

    Names are compared without regard to capitals or to Unicode forms, such as full-width letters. An empty rating is a
    read that was not made.
    """
    names, spellings = astuple(columns), [dict[str, str]() for _ in range(3)]
    truths, given = dict[str, tuple[int, bool]](), dict[tuple[str, str, str], tuple[int, float]]()
    for number, (*named, truth, text) in _imrmc_rows(table) if _IMRMC.search(table) else _rows(table, columns):
        if text.casefold() in (*BLANKS, ".", "?", "cannot assess"):
            continue
        if not all(named):
            raise InvalidInput(f"Row {number} has no {names[named.index('')]}. Fill it in, or delete the row.")
        reader, case, arm = (
            known.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)
            for known, name in zip(spellings, named, strict=True)
        )
        if (is_diseased := _TRUTHS.get(truth.casefold())) is None:
            raise InvalidInput(f"Row {number}: the truth is “{truth}”. Give 1 for diseased, and 0 for not.")
        if (first := truths.setdefault(case, (number, is_diseased)))[1] != is_diseased:
            raise InvalidInput(
                f"Rows {first[0]} and {number} give the case “{case}” different truths. "
                "Each case needs a name of its own."
            )
        rating = _number(number, text)
        if (earlier := given.setdefault((arm, reader, case), (number, rating)))[1] != rating:
            raise InvalidInput(f"Rows {earlier[0]} and {number} give different ratings of one read. Delete one.")
    if len(spellings[2]) > MAX_ARMS or math.prod(map(len, spellings)) > MAX_CELLS:
        raise InvalidInput(
            f"There are over {MAX_ARMS} arms, or over {MAX_CELLS:,} possible reads. Check the columns' names."
        )
    rated = ((*read, truths[read[2]][1], rating) for read, (_, rating) in given.items())
    return Reads.of(sorted(spellings[2].values(), key=str.casefold), rated)


def _rows(table: bytes, columns: Columns) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's number with its reader, case, arm, truth and rating.

    A column whose heading the user has not set is also found under common synonyms, such as "modality" for "arm".
    """
    names, usual = astuple(columns), astuple(Columns())
    known = {name: _HEADINGS[name] if name == default else () for name, default in zip(names, usual, strict=True)}
    found = read_table(table, [name for name in names if name != Columns.arm or name != columns.arm], known)
    for number, cells in found.rows:
        yield number, [cells[found.columns[name]] if name in found.columns else "all" for name in names]


def _imrmc_rows(file: bytes) -> Iterator[tuple[int, list[str]]]:
    """Yield each read in an iMRMC file, as its line number with its reader, case, arm, truth and score.

    After its header, the file has lines of reader, case, arm and score. The reader -1 gives the truth.
    """
    head, data = _IMRMC.split(file, maxsplit=1)
    lines = enumerate(
        csv.reader(data.decode(errors="replace").splitlines(), skipinitialspace=True), head.count(b"\n") + 1
    )
    rows = [(number, [cell.strip() for cell in cells[:4]]) for number, cells in lines if any(map(str.strip, cells))]
    if short := next((number for number, cells in rows if len(cells) < 4), None):
        raise InvalidInput(f"Row {short} needs a reader, a case, an arm and a score, separated by commas.")
    truths = {case: score for _, (reader, case, _, score) in rows if reader.casefold() in ("-1", "truth")}
    for number, (reader, case, arm, score) in rows:
        if case not in truths:
            raise InvalidInput(f"Row {number}: the case “{case}” has no line of truth, whose reader is -1.")
        if reader.casefold() not in ("-1", "truth"):
            yield number, [reader, case, arm, truths[case], score]


def _number(row: int, text: str) -> float:
    try:
        if math.isfinite(value := float(text.replace(",", ".").replace("−", "-"))):
            return value
    except ValueError:
        pass  # told below
    raise InvalidInput(f"Row {row}: the rating “{text}” is not a number. Correct it, or leave it empty.")
