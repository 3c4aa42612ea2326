"""Reads from anybody's table, with a row for each."""

import math
import unicodedata
from dataclasses import astuple, dataclass

from cxmind.errors import InvalidInput
from cxmind.tables import BLANKS, read_table
from evaluation.mrmc.reads import Reads

MAX_CELLS = 20_000_000
MAX_ARMS = 20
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
    reader: str
    case: str
    arm: str
    truth: str
    rating: str


def read_reads(table: bytes, columns: Columns) -> Reads:
    """Names are compared without regard to capitals or width. An empty rating is a read that was not made."""
    names, spellings = astuple(columns), [dict[str, str]() for _ in range(3)]
    truths, given = dict[str, tuple[int, bool]](), dict[tuple[str, str, str], tuple[int, float]]()
    for number, (*named, truth, text) in read_table(table, names).cells(*names):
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


def _number(row: int, text: str) -> float:
    try:
        if math.isfinite(value := float(text.replace(",", ".").replace("−", "-"))):
            return value
    except ValueError:
        pass  # told below
    raise InvalidInput(f"Row {row}: the rating “{text}” is not a number. Correct it, or leave it empty.")
