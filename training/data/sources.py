"""Loading the examples for each stage of a recipe, never including a held-out patient's."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from cxmind.accounts.users import User
from cxmind.cases.hanging import pictures_of
from cxmind.cases.records import Split
from cxmind.errors import InvalidInput
from cxmind.imaging.rendering import Picture
from cxmind.reasoning.context import Context
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.regions import LUNGS
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.serial import from_plain
from cxmind.workspace.workspace import Workspace
from evaluation.answers import CLOSED
from evaluation.datasets.opening import has_field, open_data
from evaluation.datasets.rows import json_rows, parse_row
from evaluation.datasets.samples import DataSet, file_pictures, on_files
from training.data.cold_start import yes_no_question
from training.data.examples import Example
from training.data.releases import released
from training.data.reviews import gather
from training.data.samples import examples_of, films_of
from training.recipes import RELEASE, REVIEWS, Method, Questions, Recipe, Source, Stage


def pictures(workspace: Workspace, user: User, context: Context) -> Sequence[Picture]:
    is_stored = bool(context.images and context.images[0].image_id)
    return pictures_of(workspace, user, context) if is_stored else file_pictures(context)


class Sources:
    """A loader of each stage's examples from the reviews, releases and data sets that a recipe names.

    `earlier` is what the parent version was trained on. `problems` gathers every row that could not be used.
    """

    def __init__(self, workspace: Workspace, user: User, recipe: Recipe, earlier: Sequence[Example] = ()) -> None:
        self._workspace, self._user, self._recipe, self._earlier = workspace, user, recipe, earlier
        self._vocabulary = load_vocabulary(workspace.folder)
        self._open, self._read = cache(self._open_data), cache(self._read_source)
        self.problems: dict[str, None] = {}
        self.held_back: set[str] = set()

    def for_stage(self, stage: Stage) -> list[Example]:
        examples = []
        for source in stage.data:
            own = self._read(replace(source, limit=None), stage.draws)
            if stage.method is Method.GRPO and source.path == REVIEWS:
                own = [one for example in own for one in (example, *_as_yes_no(example))]
            own = [example for example in own if _suits(example, stage)]
            examples += self._some(own, source.limit)
        if stage.method is Method.GRPO:
            examples += [branch for example in examples for branch in _branches(example)]
        return examples

    def hold_back(self) -> None:
        """Keep a fifth of the reviewed patients out of training, to fit operating points on, if there are enough.

        They are drawn from the patients that the parent version was not trained on, up to the recipe's calibration
        limit.
        """
        seen = {example.patient for example in self._earlier}
        patients = sorted({example.patient for example in self._reviewed if example.question == Question()})
        if (count := len(patients) // 5) >= self._recipe.calibration.patients and len(
            set(patients) - seen
        ) >= 2 * count:
            unseen = [patient for patient in patients if patient not in seen]
            self.held_back = set(
                random.Random(self._recipe.seed).sample(unseen, min(count, self._recipe.calibration.limit))
            )

    @cached_property
    def _reviewed(self) -> Sequence[Example]:
        return [one.interleaved() for one in gather(self._workspace, self._user, self._recipe.disagreement).examples]

    def _may_train(self, example: Example) -> bool:
        """Return whether a released example's patient may still be trained on.

        A release is frozen, but its patients may since have been held out.
        """
        return example.patient in self._trainable and example.patient not in self.held_back

    @cached_property
    def _trainable(self) -> set[str]:
        return {example.patient for example in self._reviewed}

    def _some(self, examples: Sequence[Example], count: int | None) -> list[Example]:
        if count is None or count >= len(examples):
            return list(examples)
        return random.Random(self._recipe.seed).sample(examples, count)

    def _read_source(self, source: Source, as_films: bool) -> list[Example]:
        if source.path == REVIEWS:
            return self._with_replay()
        held_out = self._held_out()
        if source.path.startswith(RELEASE):
            return [
                one.interleaved()
                for one in released(self._workspace, source.path.removeprefix(RELEASE))
                if self._may_train(one)
            ]
        if _is_export(source.path):
            examples = self._exported(Path(source.path))
        else:
            data, examples = self._open(source.path, source.images), []
            for sample in (sample for sample in data.samples if sample.split is Split.TRAIN):
                try:
                    examples += (films_of if as_films else examples_of)(sample, source.use, self._vocabulary)
                except InvalidInput as error:
                    self.problems[f"{sample.id}: {error}"] = None
        for example in examples:
            if example.patient in held_out:
                self.problems[f"{example.source}: its patient is also in a validation or test split."] = None
        return [example for example in examples if example.patient not in held_out]

    def _with_replay(self) -> list[Example]:
        """Return the reviewed examples new to the parent version, and a seeded replay of its earlier ones.

        The replay guards against forgetting. If no example is new, all the reviewed ones are returned.
        """
        current = [example for example in self._reviewed if example.patient not in self.held_back]
        seen = set(self._earlier)
        new = [example for example in current if example not in seen]
        # An earlier review is replayed as it now stands, since it may have been reopened.
        public = [
            e
            for e in self._earlier
            if not (e.reviews or e.given or e.labelled) and all(Path(i.content).is_file() for i in e.context.images)
        ]
        old = [example for example in current if example in seen] + public
        return new + self._some(old, round(self._recipe.replay * len(new))) if new else current

    def _held_out(self) -> set[str]:
        """Return the validation and test patients of all the recipe's data sets, since two may share patients."""
        files = {(s.path, s.images) for stage in self._recipe.stages for s in stage.data if s.is_file}
        opened = (self._open(path, images) for path, images in files if not _is_export(path))
        return {sample.patient for data in opened for sample in data.samples if sample.split is not Split.TRAIN}

    def _open_data(self, path: str, images: str | None) -> DataSet:
        data = open_data(Path(path), self._vocabulary, Path(images) if images else None)
        self.problems |= dict.fromkeys(map(str, data.bad_rows))
        return data.under(self._recipe.findings, self._vocabulary) if self._recipe.findings else data

    def _exported(self, file: Path) -> list[Example]:
        """Read the examples of a file in the `traces` format of `cxmind export` and `cxmind traces`."""
        examples, data = [], DataSet(file.stem)

        def read(text: str) -> None:
            example = from_plain(Example, parse_row(text)["example"]).interleaved()
            paths = on_files([file.parent / shown.content for shown in example.context.images]).images
            images = (
                replace(s, image_id=0, content=p.content) for s, p in zip(example.context.images, paths, strict=True)
            )
            examples.append(replace(example, context=replace(example.context, images=tuple(images)), reviews=()))

        data.each(file, json_rows(file), read)
        self.problems |= dict.fromkeys(map(str, data.bad_rows))
        return examples


def _is_export(path: str) -> bool:
    return Path(path).is_file() and has_field(Path(path), "targets")


def _suits(example: Example, stage: Stage) -> bool:
    if stage.method is Method.GRPO and (not example.can_be_rewarded or _locates_a_lung(example.question)):
        return False
    if example.is_normal and random.Random(f"normal {example.source}").random() >= stage.normal:
        return False
    if stage.method is Method.TOWER:
        return example.labelled is not None
    if stage.method is Method.READOUT:
        return bool(example.context.images and (example.labelled or example.verdicts))
    return stage.questions is Questions.ALL or (example.question.kind in CLOSED) == (
        stage.questions is Questions.CLOSED
    )


def _locates_a_lung(question: Question) -> bool:
    """Return whether the question asks where a lung is.

    A data set with lung boxes has two such questions for every diagnosis, and every rollout gets them right.
    """
    return question.kind is QuestionKind.LOCATE and question.text in LUNGS


def _as_yes_no(example: Example) -> Iterator[Example]:
    """Yield a yes-or-no example for each finding that a diagnosis tested, as readers seldom ask one.

    If only the corrected findings were asked, the answer would always be the opposite of the parent model's.
    """
    if example.question.kind is not QuestionKind.DIAGNOSIS:
        return
    step = Step(StepKind.YES_NO)
    for target in example.targets:
        if target.step.kind is StepKind.FINDING and (verdict := example.verdicts.get(target.step)):
            asked = replace(target, step=step, checkpoint=replace(target.checkpoint, answer=step.answer(verdict)))
            yield replace(
                example, question=yes_no_question(target.step.subject), targets=(asked,), absent=(), support=()
            )


def _branches(example: Example) -> Iterator[Example]:
    """Yield, for each step that the model got wrong, a copy of the example whose rollouts start at that step.

    The trace's first step needs no copy, since the example itself starts there.
    """
    return (
        replace(example, given=index) for index, target in enumerate(example.targets) if target.is_correction and index
    )
