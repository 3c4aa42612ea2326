"""Varying each training example at random: its film distorted and, if it has labels, new questions written."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cxmind.imaging.rendering import Picture
from cxmind.models.engines.engine import Prompt
from cxmind.models.profiles import Profile
from cxmind.models.prompts import direct_question, wording
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.findings import NO_FINDING
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.regions import LUNGS
from cxmind.reasoning.steps import Step, StepKind
from training.data.cold_start import Writer
from training.data.conversations import Conversation, conversations, direct
from training.data.examples import Example, StageData, Style, Target, Weights
from training.recipes import Questions, Stage
from training.starter import side_questions
from training.starter.distilling import distilled
from training.starter.distortion import Distortion

_PRIORS = ("prior film", "prior PA", "prior AP, 2 days earlier", "prior PA, 184 days earlier")


class Draws(Sequence[list[Conversation]]):
    """A stage's training data for all its epochs. Each item is the conversations of one randomly varied example.

    An index always gives the same item, so that a resumed stage sees what an unbroken one would. A stage that distils
    varies each film the same way in every epoch, so that the frozen layers' output for it is computed only once.
    """

    def __init__(self, stage_data: StageData, profile: Profile, stage: Stage, seed: int) -> None:
        self._stage_data, self._profile, self._distorts = stage_data, profile, stage.distort
        self._seed, self._only_diagnoses = f"{seed} {stage.name} ", stage.questions is Questions.OPEN
        self._distils = stage.distil
        self._length = math.ceil(len(stage_data.examples) * stage.epochs)
        self._films: dict[str, list[Example]] = defaultdict(list)
        for example in (example for example in stage_data.examples if example.labelled):
            self._films[example.patient].append(example)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> list[Conversation]:  # type: ignore[override]
        place = index % len(self._stage_data.examples)
        example, rng = (
            self._stage_data.examples[place],
            random.Random(f"{self._seed}{place if self._distils else index}"),
        )
        distortion = self._distortion(rng)
        pictures = [_distorted(picture, distortion) for picture in self._stage_data.pictures(example.context)]
        if example.labelled is None:
            targets = tuple(_moved(target, distortion) for target in example.targets)
            return list(conversations(replace(example, targets=targets), pictures, self._profile))

        labelled = replace(example.labelled, boxes=distortion.move(example.labelled.boxes))
        detections = {
            name: replace(one, box=next(iter(distortion.move(filter(None, [one.box]))), None))
            for name, one in self._stage_data.detections.get(example.source, {}).items()
        }
        writer = Writer(replace(example, labelled=labelled), rng, detections)
        if example.style is Style.PLAIN:
            return [*self._direct(writer, pictures), *self._told(_plain(writer), pictures, asks=False)]
        if not self._distils and not self._only_diagnoses and (compared := self._compared(writer, pictures)):
            return compared
        return [*self._direct(writer, pictures), *self._diagnosis(writer, pictures), *self._others(writer, pictures)]

    def _diagnosis(self, writer: Writer, pictures: list[Picture]) -> Iterator[Conversation]:
        """Yield the film's diagnosis, in which a simulated reader has now and then overruled a step."""
        if self._distils:
            return distilled(writer, pictures, self._profile)
        diagnosis = writer.diagnosis()
        if not self._only_diagnoses and writer.rng.random() < 0.25:
            diagnosis = side_questions.corrected(writer, diagnosis, list(self._stage_data.vocabulary.findings))
        return self._told(iter([diagnosis]), pictures, asks=False)

    def _others(self, writer: Writer, pictures: list[Picture]) -> Iterator[Conversation]:
        """Yield one more question about the film's findings, and now and then one about its view."""
        if self._only_diagnoses:
            return
        others = [*writer.closed(), *writer.multiple_choice(), writer.report(), side_questions.about_finding(writer)]
        chosen = writer.rng.choice([*others, *map(writer.locating, _located(writer))])
        yield from self._told(iter([chosen]), pictures, asks=False)
        yield from self._told(_about_view(writer), pictures, asks=True)

    def _distortion(self, rng: random.Random) -> Distortion:
        return Distortion.drawn(rng) if self._distorts else Distortion()

    def _told(self, examples: Iterator[Example], pictures: list[Picture], *, asks: bool) -> Iterator[Conversation]:
        told = (one for example in examples for one in conversations(example, pictures, self._profile))
        return (one for one in told if asks or not one.is_verdict)

    def _direct(self, writer: Writer, pictures: list[Picture]) -> Iterator[Conversation]:
        """Yield the direct questions about each labelled finding and one lung.

        Labels mined from reports are often wrong, so each target is the mean of the label and the detector's
        probability, where there is one.
        """
        for name in (*writer.present, *writer.absent, writer.rng.choice(LUNGS)):
            label = float(name not in writer.absent)
            yes = (label + writer.detections[name].probability) / 2 if name in writer.detections else label
            asked = direct_question(self._profile, writer.film.context, Question(), Step(StepKind.FINDING, name))
            yield from direct(Prompt(tuple(pictures), asked), yes)

    def _compared(self, writer: Writer, pictures: list[Picture]) -> list[Conversation]:
        """Now and then, return conversations that compare the film with another of the patient's; or else none.

        The other film stands in as the prior, and the answer rests on the labels alone.
        """
        others = [other for other in self._films[writer.film.patient] if other.source != writer.film.source]
        if not others or self._profile.max_images < 2 or writer.rng.random() > 0.15:
            return []
        prior = writer.rng.choice(others)
        if not (prior.labelled and (example := side_questions.about_change(writer, prior.labelled))):
            return []
        now = replace(example.context.images[0], caption=writer.rng.choice((writer.labelled.view or "film", "film")))
        then = replace(prior.context.images[0], caption=writer.rng.choice(_PRIORS), prior=True)
        both = [pictures[0], _distorted(self._stage_data.pictures(prior.context)[0], self._distortion(writer.rng))]
        example = replace(example, context=replace(example.context, images=(now, then)))
        return list(self._told(iter([example]), both, asks=True))


def _about_view(writer: Writer) -> Iterator[Example]:
    example = side_questions.about_view(writer)
    if writer.rng.random() < 0.15 and example:
        yield example


def _located(writer: Writer) -> list[str]:
    """Pick at random the names to ask the location of: a lung, up to two present findings and an absent one.

    Only names that have a box are picked.
    """
    groups = ((LUNGS, 1), (writer.present, 2), (writer.absent, 1))
    boxed = (([name for name in names if writer.boxes_of(name)], count) for names, count in groups)
    return [name for names, count in boxed for name in writer.rng.sample(names, min(count, len(names)))]


def _plain(writer: Writer) -> Iterator[Example]:
    """Yield examples that are answered without reasoning: the list of findings, and bare boxes."""
    answers = {Question(): Checkpoint("", ", ".join(writer.present) or NO_FINDING)}
    for name in dict.fromkeys([*_located(writer), *_located(writer)]):
        answers[Question(QuestionKind.LOCATE, name)] = Checkpoint("", "", writer.boxes_of(name))
    for question, answer in answers.items():
        yield replace(writer.example(question, {Step(StepKind.ANSWER): answer}), prompt=wording(question))


def _moved(target: Target, distortion: Distortion) -> Target:
    """Return the target with its boxes moved by the distortion.

    For a data set's answer that comes without reasoning, the empty reasoning is also given weight in the loss. The
    model thus learns to write no reasoning there, rather than something unrelated.
    """
    checkpoint = replace(target.checkpoint, boxes=distortion.move(target.checkpoint.boxes))
    weights = Weights(1, 0, 1) if target.weights == Weights(answer=1) else target.weights
    return replace(target, checkpoint=checkpoint, weights=weights)


def _distorted(picture: Picture, distortion: Distortion) -> Picture:
    if distortion == Distortion():
        return picture
    return replace(picture, key=f"{picture.key} {distortion}", load=lambda: distortion.picture(picture.load()))
