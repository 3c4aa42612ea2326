"""NIH ChestX-ray14 as it is downloaded: Data_Entry_2017.csv, BBox_List_2017.csv, test_list.txt and the images."""

from collections import defaultdict
from pathlib import Path

from cxmind.cases.records import Split
from cxmind.errors import InvalidInput
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import Vocabulary
from evaluation.answers import read_findings
from evaluation.datasets.cxr import pixel_box
from evaluation.datasets.rows import Row, csv_rows
from evaluation.datasets.samples import NIH_FINDINGS, DataSet, Labels, Sample, Truth, locating, on_files, split_by_hash

_OLDEST = 120  # a few ages are over 400


def read_nih(entries: Path, vocabulary: Vocabulary) -> DataSet:
    folder, data = entries.parent, DataSet("NIH ChestX-ray14")
    if not (folder / "test_list.txt").exists():
        raise InvalidInput(f"{folder} has no test_list.txt. Download it too, so that NIH's test patients are held out.")
    tested = set((folder / "test_list.txt").read_text(encoding="utf-8-sig").split())
    files = {file.name: file for file in folder.rglob("*.png")}
    boxes: dict[str, list[Box]] = defaultdict(list)

    def image(row: Row) -> Path:
        if row["image index"] not in files:
            raise InvalidInput(f"There is no image {row['image index']} below {folder}.")
        return files[row["image index"]]

    def box(row: Row) -> None:
        numbers = list(row.values())[2:6]  # the heading "Bbox [x,y,w,h]" is not quoted, so it spans four columns
        boxes[row["image index"]].append(pixel_box(image(row), vocabulary.canonical(row["finding label"]), *numbers))

    def entry(row: Row) -> None:
        name, patient, age = row["image index"], f"nih:{row['patient id']}", int(row["patient age"].rstrip("Y"))
        context = on_files(
            [image(row)], age if age < _OLDEST else None, row.get("patient gender") or row["patient sex"]
        )
        labels = Labels(
            read_findings(row["finding labels"].replace("|", ","), vocabulary),
            tuple(map(vocabulary.canonical, NIH_FINDINGS)),
        )
        split = Split.TEST if name in tested else split_by_hash(patient, has_test=True)
        truth = Truth(labels, boxes=tuple(boxes.get(name, ())))
        sample = Sample(name, patient, split, context, Question(), truth, row["view position"])
        data.samples += [sample, *locating(sample)]

    for file in folder.glob("BBox_[Ll]ist_2017.csv"):
        data.each(file, csv_rows(file, "image index"), box)
    data.each(entries, csv_rows(entries, "image index", "finding labels"), entry)
    return data
