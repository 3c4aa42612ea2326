"""Data sets and their samples, each of which is one question about one case, with its ground truth."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from PIL import Image

from cxmind.cases.records import Split
from cxmind.errors import InvalidInput
from cxmind.imaging.reading import read_file
from cxmind.imaging.rendering import Picture, render
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.context import Context, Shown
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.vocabulary import LISTS, Vocabulary, read_vocabulary

T = TypeVar("T")

NIH_FINDINGS = tuple(read_vocabulary(LISTS["nih"]).findings)


@dataclass(frozen=True)
class Labels:
    """The findings known to be present on a case, and those that were assessed.

    Findings in `assessed` that are not `present` are absent. Of any other, nothing is known.
    """

    present: frozenset[str]
    assessed: tuple[str, ...]

    @classmethod
    def of(cls, verdicts: Mapping[str, bool]) -> Self:
        return cls(frozenset(name for name in verdicts if verdicts[name]), tuple(verdicts))

    @property
    def shares(self) -> dict[str, float]:
        return {name: float(name in self.present) for name in self.assessed}


@dataclass(frozen=True)
class Truth:
    """The ground truth of a sample, in whichever forms its data set gives.

    `answer` is a final answer, and a box's label is a finding or a region. `readers` has the findings of each of
    several radiologists, and `panel` their majority. Those two are for evaluation only, and training never reads them.
    Where the panel has replaced `labels`, the data set's own labels are kept as `tabled`. `reread` has radiologists'
    verdicts on broader findings than those of `labels`, such as Lung Opacity.
    """

    labels: Labels | None = None
    answer: str = ""
    reason: str = ""
    boxes: tuple[Box, ...] = ()
    report: str = ""
    trace: tuple[Checkpoint, ...] = ()
    panel: Labels | None = None
    readers: tuple[frozenset[str], ...] = ()
    tabled: Labels | None = None
    reread: Labels | None = None


@dataclass(frozen=True)
class Sample:
    """One question about one case, with its ground truth.

    `patient` begins with its source's name, as in "nih:123", so that a patient has one id in all data sets made from
    that source. `prompt` keeps a row's own prompt word for word, since it may not fit any kind of `Question`.
    """

    id: str
    patient: str
    split: Split
    context: Context
    question: Question
    truth: Truth
    view: str = ""
    centre: str = ""
    prompt: str = ""


@dataclass(frozen=True)
class BadRow:
    file: str
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.reason}"


@dataclass
class DataSet:
    name: str
    samples: list[Sample] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)

    def under(self, findings: Sequence[str], vocabulary: Vocabulary) -> "DataSet":
        """Return the data set limited to these findings, each taking over the labels and boxes of its subtypes."""
        wider = {kind: name for name in findings for kind in vocabulary.descendants(name)} | {n: n for n in findings}

        def folded(labels: Labels | None, reread: Labels | None = None) -> Labels | None:
            if labels is None:
                return None
            verdicts = {name: name in one.present for one in (labels, reread) if one for name in one.assessed}
            return Labels.of(vocabulary.on_terms_of(findings, verdicts))

        def boxes(own: Sequence[Box]) -> Iterator[Box]:
            names = {box.label for box in own}
            for box in own:
                if box.label not in vocabulary.findings or wider.get(box.label) == box.label:
                    yield box
                elif box.label in wider and wider[box.label] not in names:
                    yield replace(box, label=wider[box.label])

        samples = []
        for one in self.samples:
            question, truth = one.question, one.truth
            if question.kind is QuestionKind.LOCATE and question.text in vocabulary.findings:
                if question.text not in wider:
                    continue
                question = replace(question, text=wider[question.text])
            labels, panel = folded(truth.labels, truth.reread), folded(truth.panel)
            truth = replace(truth, labels=labels, panel=panel, boxes=tuple(boxes(truth.boxes)))
            samples.append(replace(one, question=question, truth=truth))
        return replace(self, samples=samples)

    def for_model(self, calls: Sequence[str], vocabulary: Vocabulary) -> "DataSet":
        """Return the data set with its findings merged into the broader ones that a model reports (`calls`).

        A finding stays as it is if the model reports it, or reports no broader finding that includes it.
        """
        own = set(map(vocabulary.canonical, calls))
        assessed = {name: None for one in self.samples if one.truth.labels for name in one.truth.labels.assessed}
        names = [next((one for one in (name, *vocabulary.ancestors(name)) if one in own), name) for name in assessed]
        return self if names == list(assessed) else self.under(list(dict.fromkeys(names)), vocabulary)

    def each(self, file: Path, rows: Iterable[tuple[int, T]], read: Callable[[T], object]) -> None:
        """Call `read` on each numbered row, adding any that it cannot use to `bad_rows` with the reason."""
        for line, row in rows:
            try:
                read(row)
            except KeyError as error:
                self.bad_rows.append(BadRow(file.name, line, f"It has no {error}."))
            except (InvalidInput, ValueError, TypeError, IndexError, AttributeError, OSError) as error:
                self.bad_rows.append(BadRow(file.name, line, str(error)))


def split_by_hash(patient: str, *, has_test: bool = False) -> Split:
    """Assign a patient to a split by a hash of their identifier.

    A tenth go to validation and, unless the set has a test split of its own, a tenth to testing.
    """
    tenth = hashlib.sha256(patient.encode()).digest()[0] * 10 // 256
    return Split.VAL if tenth == 8 else Split.TEST if tenth == 9 and not has_test else Split.TRAIN


def on_files(files: Sequence[Path], age: int | None = None, sex: str | None = None) -> Context:
    """Return a model's context for image files that are in no workspace, refusing any that is missing.

    Each image has the id 0, and its `content` field holds the file's absolute path.
    """
    for file in files:
        if not file.is_file():
            raise InvalidInput(f"There is no image {file}.")
    return Context(tuple(Shown(0, str(file.absolute()), "film") for file in files), age, sex)


def file_pictures(context: Context) -> list[Picture]:
    return [Picture(shown.content, *size_of(Path(shown.content)), partial(_load, shown)) for shown in context.images]


def size_of(file: Path) -> tuple[int, int]:
    """Return an image's width and height after any EXIF rotation, reading only the header where that is safe."""
    if file.suffix.lower() in (".jpg", ".jpeg", ".png"):
        try:
            with Image.open(file) as image:
                if "exif" not in image.info:
                    return image.size
        except OSError:
            pass  # reading it in full gives the reason
    height, width = read_file(file).pixels.shape
    return width, height


def locating(sample: Sample) -> Iterator[Sample]:
    """Yield a "where is it?" sample for each finding or region that a diagnosis sample has boxes for."""
    for name in dict.fromkeys(box.label for box in sample.truth.boxes):
        truth = Truth(boxes=tuple(box for box in sample.truth.boxes if box.label == name))
        question = Question(QuestionKind.LOCATE, name)
        yield replace(sample, id=f"{sample.id}/{name}", question=question, truth=truth, prompt="")


def _load(shown: Shown) -> Image.Image:
    return render(read_file(Path(shown.content)), overlays=False)
