"""SLAKE as it is downloaded: train.json, validate.json, test.json and imgs/."""

from functools import partial
from pathlib import Path

from cxmind.cases.records import Split
from cxmind.reasoning.checkpoints import WORDS, verdict_of
from cxmind.reasoning.questions import Question, QuestionKind
from evaluation.datasets.rows import json_rows, parse_row
from evaluation.datasets.samples import DataSet, Sample, Truth, on_files

_SPLITS = {"test": Split.TEST, "validate": Split.VAL, "validation": Split.VAL, "train": Split.TRAIN}


def read_slake(folder: Path) -> DataSet:
    """Read SLAKE's English questions on chest X-rays.

    If an image is in two splits, all its questions go to one: test before validation, and validation before train.
    """
    data, splits = DataSet("SLAKE"), dict[str, Split]()

    def question(split: Split, text: str) -> None:
        row = parse_row(text)
        if (row["q_lang"], row["modality"].lower()) != ("en", "x-ray") or not row["location"].lower().startswith(
            ("lung", "chest")
        ):
            return
        name, answer = row["img_name"], str(row["answer"]).strip()
        verdict, context = verdict_of(answer), on_files([folder / "imgs" / name])
        asked = Question(QuestionKind.YES_NO if verdict else QuestionKind.FREE, row["question"])
        truth = Truth(answer=WORDS[verdict] if verdict else answer)
        data.samples.append(
            Sample(f"{name}/{row['qid']}", f"slake:{name}", splits.setdefault(name, split), context, asked, truth)
        )

    for stem, split in _SPLITS.items():
        if (file := folder / f"{stem}.json").exists():
            data.each(file, json_rows(file), partial(question, split))
    return data
