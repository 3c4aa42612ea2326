"""Recognising the format of a model's result file, and reading its rows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import IO

from cxmind.errors import InvalidInput
from cxmind.exchange.boxes.files import read_annotations
from cxmind.imaging.limits import MAX_TABLE_BYTES
from cxmind.outputs.rows import TEXTS, Row, is_table, records, row_of
from cxmind.outputs.scores import Scored, holds_words, output_table, probabilities, scored_boxes, table_rows
from cxmind.reasoning.vocabulary import Vocabulary


def read_results(
    file: IO[bytes], inputs: IO[bytes] | None, by_order: bool, vocabulary: Vocabulary
) -> Iterator[Row | Scored]:
    """Return the rows of a result file in any known format, each with a model's text or its scores.

    `inputs` is the file that the model was run on. It maps COCO's ids to names or, with `by_order`, names the film of
    the row in the same position.
    """
    if by_order and inputs is None:
        raise InvalidInput("To match by row order, give the file that the model was run on, which names the films.")
    rows = _results(file, None if by_order else inputs, vocabulary)
    return _in_order(rows, inputs) if by_order and inputs else rows


def _results(file: IO[bytes], index: IO[bytes] | None, vocabulary: Vocabulary) -> Iterator[Row | Scored]:
    if is_table(file):
        table = output_table(data := _whole(file))
        if "x" in table.columns:
            return scored_boxes(read_annotations(data))
        return table_rows(table) if holds_words(table, vocabulary) else probabilities(table, vocabulary)
    _, first = next(records(file), (0, ""))
    if not isinstance(first, str) and first.keys() & {"bbox", "annotations"} and not first.keys() & set(TEXTS):
        return scored_boxes(read_annotations(_whole(file), _whole(index) if index else None))
    return (row_of(*one) for one in records(file))


def _in_order(rows: Iterator[Row | Scored], inputs: IO[bytes]) -> Iterator[Row | Scored]:
    """Yield each row with the film names and prompt of the input in the same position.

    A row that names a film itself stays with that film.
    """
    given = table_rows(output_table(_whole(inputs))) if is_table(inputs) else (row_of(*one) for one in records(inputs))
    pairs = zip_longest(rows, given)
    for count, (one, asked) in enumerate(pairs):
        if one is None or asked is None:
            more = count + 1 + sum(1 for _ in pairs)
            outputs, films = (count, more) if one is None else (more, count)
            raise InvalidInput(f"There are {outputs:,} outputs for {films:,} inputs, so their order cannot match them.")
        row = one.row if isinstance(one, Scored) else one
        row = replace(
            row, names=(*row.names, *asked.names), case=row.case or asked.case, prompt=row.prompt or asked.prompt
        )
        yield replace(one, row=row) if isinstance(one, Scored) else row


def _whole(file: IO[bytes]) -> bytes:
    """Return the file's bytes, stopping one byte past the size limit so that the parser refuses a larger file."""
    file.seek(0)
    return file.read(MAX_TABLE_BYTES + 1)
