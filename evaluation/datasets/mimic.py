"""MIMIC-CXR-JPG: its split, metadata and CheXpert tables, files/pXX/pID/sID/*.jpg, and any reports beside them."""

from collections import defaultdict
from pathlib import Path

from cxmind.cases.records import Split
from cxmind.errors import InvalidInput
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.sections import report_sections
from cxmind.reasoning.vocabulary import Vocabulary
from evaluation.datasets.rows import Row, csv_rows
from evaluation.datasets.samples import DataSet, Labels, Sample, Truth, on_files

_SPLITS = {"train": Split.TRAIN, "validate": Split.VAL, "test": Split.TEST}


def read_mimic(folder: Path, vocabulary: Vocabulary) -> DataSet:
    """Read MIMIC-CXR-JPG, with a diagnosis sample for each study and a report sample where it has a report.

    A sample has at most two of its study's films, frontal first. A finding labelled uncertain counts as not assessed,
    and one left blank as absent.
    """
    data = DataSet("MIMIC-CXR-JPG")
    views: dict[str, str] = {}
    studies: dict[str, list[Row]] = defaultdict(list)

    def table(name: str) -> Path:
        for file in folder.glob(f"mimic-cxr-*-{name}.csv*"):
            return file
        raise InvalidInput(f"{folder} has no mimic-cxr-2.0.0-{name}.csv.gz.")

    def study(row: Row) -> None:
        subject, number = row["subject_id"], row["study_id"]
        if number not in studies:
            raise InvalidInput(f"Study {number} is not in the split table.")
        images = sorted(studies[number], key=lambda image: views.get(image["dicom_id"]) not in ("PA", "AP"))[:2]
        home = folder / "files" / f"p{subject[:2]}" / f"p{subject}" / f"s{number}"
        marks = {
            vocabulary.canonical(name): float(mark or 0)
            for name, mark in row.items()
            if name not in ("subject_id", "study_id", "no finding")
        }
        labels = Labels(frozenset(n for n in marks if marks[n] > 0), tuple(n for n in marks if marks[n] >= 0))
        report = home.with_suffix(".txt").read_text(encoding="utf-8") if home.with_suffix(".txt").exists() else ""
        context = on_files([home / f"{image['dicom_id']}.jpg" for image in images])
        questions = [Question(), Question(QuestionKind.REPORT)] if all(report_sections(report)) else [Question()]
        split, view = _SPLITS[images[0]["split"]], views.get(images[0]["dicom_id"], "")
        for question in questions:
            truth = Truth(labels, report=report)
            data.samples.append(
                Sample(f"s{number}/{question.kind}", f"mimic:{subject}", split, context, question, truth, view)
            )

    metadata, split, labelled = table("metadata"), table("split"), table("chexpert")
    data.each(
        metadata, csv_rows(metadata, "dicom_id"), lambda row: views.update({row["dicom_id"]: row["viewposition"]})
    )
    data.each(split, csv_rows(split, "dicom_id", "split"), lambda row: studies[row["study_id"]].append(row))
    data.each(labelled, csv_rows(labelled, "subject_id", "study_id"), study)
    return data
