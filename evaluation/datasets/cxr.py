"""Reading a data set from a folder with cases.csv, and any boxes.csv, lungs.csv and five readers' labels."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from cxmind.cases.records import Split
from cxmind.errors import InvalidInput
from cxmind.reasoning.boxes import Box, Frame
from cxmind.reasoning.questions import Question
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.tables import list_in
from evaluation.answers import read_findings
from evaluation.datasets.rows import Row, csv_rows
from evaluation.datasets.samples import DataSet, Labels, Sample, Truth, locating, on_files, size_of

# The findings on which the five readers are common enough, and agree enough, to score against.
PANEL_FINDINGS = ("Atelectasis", "Cardiomegaly", "Effusion", "Mass", "Nodule", "Pneumothorax")
_OPACITY = "Lung Opacity"  # what RSNA's radiologists judged and boxed


def read_cxr(folder: Path, vocabulary: Vocabulary) -> DataSet:
    data = DataSet(folder.name)
    cases: dict[str, Sample] = {}
    boxes: dict[str, list[Box]] = defaultdict(list)
    readers: dict[str, list[frozenset[str]]] = defaultdict(list)
    panel: dict[str, list[frozenset[str]]] = defaultdict(list)

    def case(row: Row) -> None:
        if row["image"] in cases or not (row["patient"] and row["findings"]):
            raise InvalidInput("Its image is listed twice, or it has no patient or no findings.")
        labels = Labels(read_findings(",".join(list_in(row["findings"])), vocabulary), ())
        context = on_files([folder / row["image"]], int(row["age"]) if row.get("age") else None, row.get("sex") or None)
        patient, split = f"nih:{row['patient']}", Split(row["split"].lower())
        view, centre = row.get("view", ""), row.get("centre", "")
        rsna = row.get("rsna_class", "").casefold()
        truth = Truth(labels, reread=Labels.of({_OPACITY: rsna == _OPACITY.casefold()}) if rsna else None)
        cases[row["image"]] = Sample(row["image"], patient, split, context, Question(), truth, view, centre)

    def box(row: Row) -> None:
        if row["image"] not in cases:
            raise InvalidInput(f"{row['image']} is not among the usable rows of cases.csv.")
        name = vocabulary.canonical(row["finding"]) if "finding" in row else row["region"]
        boxes[row["image"]].append(
            pixel_box(folder / row["image"], name, *(row[k] for k in ("x", "y", "width", "height")))
        )

    def read_by(into: dict[str, list[frozenset[str]]], row: Row) -> None:
        marks = {name: {"YES": True, "NO": False}[row[name.lower()].upper()] for name in PANEL_FINDINGS}
        into[Path(row["image id"]).stem].append(frozenset(name for name in marks if marks[name]))

    data.each(folder / "cases.csv", csv_rows(folder / "cases.csv", "image", "patient", "split", "findings"), case)
    for file in filter(Path.exists, (folder / "boxes.csv", folder / "lungs.csv")):
        data.each(file, csv_rows(file, "image", "x", "y", "width", "height"), box)
    for name, into in (("five_readers.csv", readers), ("five_readers_reference.csv", panel)):
        if (folder / name).exists():
            data.each(folder / name, csv_rows(folder / name, "image id"), lambda row: read_by(into, row))  # noqa: B023

    named = {name for sample in cases.values() if sample.truth.labels for name in sample.truth.labels.present}
    assessed = tuple(sorted(named))
    for image, sample in cases.items():
        stem, present = Path(image).stem, sample.truth.labels.present if sample.truth.labels else frozenset()
        majority = Labels(panel[stem][0], PANEL_FINDINGS) if stem in panel else None
        truth = replace(
            sample.truth,
            labels=Labels(present, assessed),
            boxes=tuple(boxes[image]),
            panel=majority,
            readers=tuple(readers[stem]),
        )
        whole = replace(sample, truth=truth)
        # RSNA's opacities are boxed without being labelled, so they are no question of their own.
        asked = (one for one in locating(whole) if one.question.text in (*assessed, *vocabulary.regions))
        data.samples += [whole, *asked]
    return data


def pixel_box(image: Path, label: str, *numbers: str) -> Box:
    """Return the box given by x, y, width and height in the image's pixels, refusing one with no area."""
    x, y, width, height = map(float, numbers)
    box = Frame(*size_of(image)).read((x, y, x + width, y + height), label)
    if box is None:
        raise InvalidInput(f"The box {', '.join(numbers)} has no area on the image.")
    return box
