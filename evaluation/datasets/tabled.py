"""CheXpert and PadChest as they are downloaded. Their tables are read as an import reads them."""

from collections.abc import Sequence
from pathlib import Path

from cxmind.cases.layouts import finding_columns, plain_layout
from cxmind.cases.table import case_row, read_case_columns
from cxmind.imaging.radiograph import View
from cxmind.reasoning.findings import Vocabulary
from cxmind.reasoning.questions import Question
from evaluation.datasets.rows import file_bytes
from evaluation.datasets.samples import NIH_FINDINGS, DataSet, Labels, Sample, Truth, on_files, split_by_hash


def read_tabled(name: str, files: Sequence[Path], vocabulary: Vocabulary) -> DataSet:
    """A sample for each frontal film. An uncertain label is not assessed, and a blank is absent."""
    data = DataSet(name)
    for file in files:
        _read_table(data, file, vocabulary)
    return data


def _read_table(data: DataSet, file: Path, vocabulary: Vocabulary) -> None:
    written, folder = read_case_columns(file_bytes(file), is_limited=False), file.parent
    judged = [name for name in finding_columns(written, vocabulary).values() if name in vocabulary.findings]
    table, _ = plain_layout(written, vocabulary)
    # PadChest names a file alone, and keeps it in one of fifty folders.
    by_name = {} if judged else {image.name: image for image in folder.rglob("*.png")}

    def sample(numbered: tuple[int, list[str]]) -> None:
        row = case_row(table, *numbered, vocabulary)
        if row.view is View.LATERAL or row.reference.findings is None:
            return
        places = (folder / row.image, folder / row.image.partition("/")[2])
        image = by_name.get(row.image) or next(filter(Path.is_file, places), places[0])
        assessed = tuple(name for name in judged or NIH_FINDINGS if name not in row.reference.uncertain)
        truth = Truth(Labels(frozenset(row.reference.findings) & set(assessed), assessed))
        patient, context = f"{data.name.lower()}:{row.patient}", on_files([image], row.age, row.sex)
        data.samples.append(
            Sample(row.image, patient, row.split or split_by_hash(patient), context, Question(), truth, row.view)
        )

    data.each(file, ((number, (number, cells)) for number, cells in table.rows), sample)
