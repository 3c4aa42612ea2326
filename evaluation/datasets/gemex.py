"""GEMeX's test JSONL and training JSON, and GEMeX-ThinkVG's rows. Their images are MIMIC-CXR-JPG's.

Their boxes lie on a square canvas into which the film is fitted and centred: 224 pixels for GEMeX, 336 for ThinkVG.
That is inferred from sample rows, and was not checked against an image.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from cxmind.cases.records import Split
from cxmind.errors import InvalidInput
from cxmind.reasoning.boxes import Box, Frame
from cxmind.reasoning.checkpoints import MARKS, WORDS, Verdict, verdict_of
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.shapes import Shape, parse_output
from evaluation.answers import read_letters
from evaluation.datasets.rows import Row, json_rows, parse_row
from evaluation.datasets.samples import DataSet, Sample, Truth, on_files, size_of, split_by_hash

GEMEX_CANVAS, THINKVG_CANVAS = 224, 336

_OPTION = re.compile(r"(?:^|[\[,]\s*)['\"]?[A-H]: ")
_TARGET = re.compile(r"<answer>(.*)<reason>(.*)<location>(.*)", re.DOTALL)


def read_gemex(file: Path, images: Path) -> DataSet:
    """Read a GEMeX or ThinkVG file as a data set, with a sample for each row.

    The per-type files with `visual_locations` are GEMeX's test set. A row's source report is never read.
    """
    data = DataSet(file.stem)

    def sample(numbered: tuple[int, str]) -> None:
        line, row = numbered[0], parse_row(numbered[1])
        path = (row.get("image_path") or row["image"]).lstrip("/")
        image = next(filter(Path.is_file, (images / path, images / "files" / path)), images / path)
        context = on_files([image])
        subject = re.search(r"\bp(\d{8})\b", path)
        patient = f"mimic:{subject[1]}" if subject else f"gemex:{path}"
        read = _thinkvg if "thinkVG" in row else _training_row if "conversations" in row else _test_row
        question, truth = read(row, size_of(image))
        split = Split.TEST if read is _test_row else split_by_hash(patient, has_test=True)
        data.samples.append(Sample(f"{file.name}:{line}", patient, split, context, question, truth))

    data.each(file, ((line, (line, text)) for line, text in json_rows(file)), sample)
    return data


def _test_row(row: Row, size: tuple[int, int]) -> tuple[Question, Truth]:
    options = [option.partition(": ")[2] for option in row.get("choices") or ()]
    question, answer = _asked(row["question"], options, str(row["answer"]), isinstance(row["answer"], list))
    boxes = _boxes(row["visual_locations"], row["visual_regions"], size)
    return question, Truth(answer=answer, reason=row["reason"], boxes=boxes)


def _training_row(row: Row, size: tuple[int, int]) -> tuple[Question, Truth]:
    asked, target = (turn["value"] for turn in row["conversations"][:2])
    parts = _TARGET.search(target)
    if parts is None:
        raise InvalidInput("Its target lacks <answer>, <reason> or <location>.")
    question, answer = _asked(*_with_options(asked), parts[1].strip(), "multi" in row["q_type"])
    locations = json.loads(parts[3])
    return question, Truth(answer=answer, reason=parts[2].strip(), boxes=_boxes(locations, [""] * len(locations), size))


def _thinkvg(row: Row, size: tuple[int, int]) -> tuple[Question, Truth]:
    frame = Frame.fitted(*size, THINKVG_CANVAS)
    (checkpoint, *_) = parse_output(f"{row['thinkVG']}{row['response']}", Shape.THINKVG, [frame])
    if checkpoint.flaw:
        raise InvalidInput(f"Its trace is malformed: {checkpoint.flaw}.")
    question, answer = _asked(*_with_options(row["question"]), checkpoint.answer, "multi" in row["question_type"])
    return question, Truth(answer=answer, reason=checkpoint.think, boxes=checkpoint.boxes)


def _with_options(text: str) -> tuple[str, list[str]]:
    stem, _, choices = text.replace("<image>", "").partition("<choices>:")
    return stem.strip(), [option.strip(" '\"") for option in _OPTION.split(choices.partition("]")[0].strip())[1:]]


def _asked(text: str, options: Sequence[str], answer: str, is_multiple: bool) -> tuple[Question, str]:
    """Return a row's question, and its answer in the app's wording.

    With `is_multiple`, every option that applies is to be picked, not just one.
    """
    if options:
        kind = QuestionKind.MULTIPLE_CHOICE if is_multiple else QuestionKind.SINGLE_CHOICE
        question = Question(kind, text, tuple(options))
        letters = sorted(read_letters(re.sub(r"['\"]", " ", answer)))
        if not letters or not set(letters) <= set(question.lettered):
            raise InvalidInput(f"Its answer “{answer}” is none of its options.")
        return question, ", ".join(f"{letter} {MARKS[Verdict.PRESENT]}" for letter in letters)
    verdict = verdict_of(answer)
    return Question(QuestionKind.YES_NO if verdict else QuestionKind.FREE, text), WORDS[verdict] if verdict else answer


def _boxes(locations: Sequence[Sequence[float]], regions: Sequence[str], size: tuple[int, int]) -> tuple[Box, ...]:
    frame = Frame.fitted(*size, GEMEX_CANVAS)
    boxes = [frame.read((x1, y1, x2, y2), name) for (x1, y1, x2, y2), name in zip(locations, regions, strict=True)]
    if None in boxes:
        raise InvalidInput(f"One of its boxes has no area on the film: {locations}.")
    return tuple(filter(None, boxes))
