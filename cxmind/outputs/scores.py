"""Tables of probabilities, and files of scored boxes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from cxmind.errors import InvalidInput
from cxmind.exchange.boxes.annotations import Annotation
from cxmind.outputs.rows import FILES, IDS, PROMPTS, TEXTS, Row, row_of
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.tables import BLANKS, Table, read_table

_NAMING = (*FILES, *IDS, "case")
_FINDING = ("label", "class", "class name", "pathology")
_SCORE = ("probability", "prob", "confidence", "conf")
_CORNER = ("x1", "x min", "left", "xtl", "bbox [x")
_PREDICTED = re.compile(
    r"^(?:pred|prob|p|score)[ _-]+|[ _-]+(?:pred|predicted|prediction|prob|probability|score)$", re.IGNORECASE
)


@dataclass(frozen=True)
class Scored:
    """One film's scores and boxes, by the model's own labels."""

    row: Row
    scores: dict[str, float] = field(default_factory=dict)
    boxes: tuple[Annotation, ...] = ()


def output_table(data: bytes) -> Table:
    known = dict.fromkeys((*_NAMING, *TEXTS, *PROMPTS), ())
    return read_table(data, (), known | {"finding": _FINDING, "score": _SCORE, "x": _CORNER})


def holds_words(table: Table, vocabulary: Vocabulary) -> bool:
    """Return whether the table holds a model's written outputs rather than its scores.

    Beside scores, a column of predictions may be just each row's label, so it counts only if it holds prose.
    """
    places = [table.columns[name] for name in TEXTS if name in table.columns]
    has_scores = "score" in table.columns or any(
        vocabulary.listed(_label(one).replace("_", " ")) for one in table.headings
    )
    is_prose = any(re.search(r"<|\S \S+ \S", cells[place]) for _, cells in table.rows for place in places)
    return bool(places) and (is_prose or not has_scores)


def table_rows(table: Table) -> Iterator[Row]:
    for number, cells in table.rows:
        yield row_of(number, {column: cells[place] for column, place in table.columns.items()})


def probabilities(table: Table, vocabulary: Vocabulary) -> Iterator[Scored]:
    """Yield each film's probabilities from a table in wide or long format.

    That is a row for each film with a column for each finding, or a row for each finding of each film.
    """
    rows = zip(table_rows(table), (cells for _, cells in table.rows), strict=True)
    if {"finding", "score"} <= table.columns.keys():
        films = dict[tuple[str, ...], tuple[Row, list[tuple[str, str]]]]()
        for row, cells in rows:
            pair = cells[table.columns["finding"]], cells[table.columns["score"]]
            films.setdefault((*row.names, row.case), (row, []))[1].append(pair)
        yield from (_scored(row, pairs) for row, pairs in films.values())
        return
    others = (
        (place, text) for place, text in enumerate(table.headings) if text and place not in table.columns.values()
    )
    labels = {
        place: text
        for place, text in others
        if vocabulary.listed(_label(text).replace("_", " "))
        or _holds_probabilities([cells[place] for _, cells in table.rows])
    }
    # Beside "Mass_pred", a column "Mass" is the truth.
    labels = {place: _label(text) for place, text in labels.items() if _label(text) != text} or labels
    if not labels:
        raise InvalidInput(
            "The table has no column of outputs, of probabilities or of boxes. "
            f"Its columns are: {', '.join(table.headings[:20])[:400]}."
        )
    yield from (_scored(row, ((text, cells[place]) for place, text in labels.items())) for row, cells in rows)


def scored_boxes(annotations: list[Annotation]) -> Iterator[Scored]:
    """Yield each film's boxes and scores. A label's score is that of its best box, or 0 if it has none."""
    if {one.score for one in annotations if one.corners} == {None}:
        raise InvalidInput("These boxes have no scores. If people drew them, import them with `cxmind boxes`.")
    labels, films = (
        dict.fromkeys((one.finding for one in annotations if one.corners), 0.0),
        defaultdict[str, list[Annotation]](list),
    )
    for one in annotations:
        films[one.image].append(one)
    for place, (name, own) in enumerate(films.items(), 1):
        number = int(found[1]) if (found := re.fullmatch(r"Row (\d+)", own[0].where)) else place
        boxes = sorted((one for one in own if one.corners), key=lambda one: -(one.score or 0))
        is_valid = all(one.score is not None and 0 <= one.score <= 1 for one in boxes)
        row = Row(number, case=name) if own[0].is_case else Row(number, (name,))
        row = row if is_valid else replace(row, fault="one of this film's boxes has no score from 0 to 1")
        yield Scored(row, labels | {one.finding: one.score or 0 for one in reversed(boxes)}, tuple(boxes))


def _holds_probabilities(cells: list[str]) -> bool:
    """Return whether a column holds probabilities: every cell is one, or most lie strictly between 0 and 1.

    In the second case, the other cells may be mistakes.
    """
    shares = list(map(_share, cells))
    return None not in shares or 2 * sum(share not in (None, 0, 1) for share in shares) > len(shares)


def _label(heading: str) -> str:
    return _PREDICTED.sub("", heading)


def _scored(row: Row, cells: Iterable[tuple[str, str]]) -> Scored:
    scores, fault = dict[str, float](), ""
    for label, cell in (pair for pair in cells if pair[1].casefold() not in BLANKS):
        if (share := _share(cell)) is None:
            fault = f"“{cell[:40]}” under “{label}” is not a probability from 0 to 1"
        elif scores.setdefault(label, share) != share:
            fault = f"the film has two different probabilities of “{label}”"
    return Scored(
        Row(row.number, row.names, row.case, fault=fault or ("" if scores else "it has no probability")), scores
    )


def _share(cell: str) -> float | None:
    """Return the probability in a cell, or None if it holds no number from 0 to 1 or 0% to 100%.

    >>> _share("0,25"), _share("25 %"), _share("25"), _share("nan")
    (0.25, 0.25, None, None)
    """
    try:
        share = float(cell.removesuffix("%").replace(",", ".")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return None
    return share if 0 <= share <= 1 else None
