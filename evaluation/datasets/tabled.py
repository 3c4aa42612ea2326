"""CheXpert and PadChest as they are downloaded, read by the code that imports a table of cases."""

from collections.abc import Sequence
from pathlib import Path

from cxmind.cases.layouts import plain_layout
from cxmind.cases.table import CaseRow, case_row, read_case_columns, with_assessed
from cxmind.imaging.radiograph import View
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import Vocabulary
from evaluation.datasets.rows import file_bytes
from evaluation.datasets.samples import DataSet, Labels, Sample, Truth, on_files, split_by_hash


def read_tabled(name: str, files: Sequence[Path], vocabulary: Vocabulary) -> DataSet:
    """Read CheXpert's or PadChest's tables, with a diagnosis sample for each frontal film.

    A finding labelled uncertain counts as not assessed, and one left blank as absent.
    """
    data = DataSet(name)
    for file in files:
        _read_table(data, file, vocabulary)
    return data


def _read_table(data: DataSet, file: Path, vocabulary: Vocabulary) -> None:
    table, _ = plain_layout(read_case_columns(file_bytes(file), is_limited=False), vocabulary)
    folder, rows = file.parent, list[CaseRow]()
    numbered = ((number, (number, cells)) for number, cells in table.rows)
    data.each(file, numbered, lambda pair: rows.append(case_row(table, *pair, vocabulary)))
    # PadChest names a file alone, and keeps it in one of fifty folders.
    by_name = {} if any("/" in row.image for row in rows) else {image.name: image for image in folder.rglob("*.png")}

    def sample(row: CaseRow) -> None:
        if row.view is View.LATERAL or row.reference.findings is None:
            return
        places = (folder / row.image, folder / row.image.partition("/")[2])
        image = by_name.get(row.image) or next(filter(Path.is_file, places), places[0])
        known = {name: is_present for name, is_present in row.reference.verdicts.items() if name in vocabulary.findings}
        truth = Truth(Labels(frozenset(name for name in known if known[name]), tuple(known)))
        patient, context = f"{data.name.lower()}:{row.patient}", on_files([image], row.age, row.sex)
        data.samples.append(
            Sample(row.image, patient, row.split or split_by_hash(patient), context, Question(), truth, row.view)
        )

    data.each(file, ((row.number, row) for row in with_assessed(rows)), sample)
