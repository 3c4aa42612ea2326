"""VQA-RAD's published JSON, with its images in a folder beside it."""

from pathlib import Path

from cxmind.reasoning.checkpoints import WORDS, verdict_of
from cxmind.reasoning.questions import Question, QuestionKind
from evaluation.datasets.rows import json_rows, parse_row
from evaluation.datasets.samples import DataSet, Sample, Truth, on_files, split_by_hash


def read_vqa_rad(file: Path) -> DataSet:
    """Read VQA-RAD's chest questions, split anew by image because its own test and training sets share images."""
    data = DataSet("VQA-RAD")
    images = {image.name: image for image in file.parent.glob("*/*.jpg")}

    def question(text: str) -> None:
        row = parse_row(text)
        if row["image_organ"].strip().upper() != "CHEST":
            return
        name, answer = row["image_name"], str(row["answer"]).strip()
        verdict, patient = verdict_of(answer), f"vqa-rad:{name}"
        asked = Question(QuestionKind.YES_NO if verdict else QuestionKind.FREE, row["question"])
        context, truth = (
            on_files([images.get(name, file.parent / name)]),
            Truth(answer=WORDS[verdict] if verdict else answer),
        )
        data.samples.append(Sample(f"{name}/{row['qid']}", patient, split_by_hash(patient), context, asked, truth))

    data.each(file, json_rows(file), question)
    return data
