"""Guided decoding of a vision-language model: the app writes tags and leads, and the model the rest.

A lead is the opening of a step's reasoning, which names what is under test.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from cxmind.imaging.rendering import Picture
from cxmind.models.engines.engine import Engine, Limits, Prompt
from cxmind.models.engines.films import FilmCache
from cxmind.models.fingerprints import weights_hash
from cxmind.models.model import About, Model, Output, Request, Score, Scores, Wrapper
from cxmind.models.native import is_native, write_native
from cxmind.models.own_shape import write_own_shape
from cxmind.models.profiles import Profile
from cxmind.models.prompts import direct_question, main_prompt
from cxmind.models.versions import ModelVersion
from cxmind.models.writing import CheckpointWriter, Guidance, Setting
from cxmind.reasoning.boxes import Frame
from cxmind.reasoning.checkpoints import Authorship, Checkpoint, Verdict
from cxmind.reasoning.findings import NO_FINDING
from cxmind.reasoning.shapes import parse_output
from cxmind.reasoning.steps import Step, StepKind, Written, plan, write_candidates
from cxmind.reasoning.subjects import subject_of
from cxmind.reasoning.writer import as_text

_THINKS_PER_TRACE = 10
_MOST_TOKENS = 4096
_MOST_ANSWERS = 100_000


@dataclass(frozen=True, eq=False)
class Reasoner(Model):
    """A vision-language model that the app runs through an engine, prompted as its profile says.

    `films` is the engine's cache of encoded films. `is_outdated` says whether the server's models have changed since
    this reasoner was opened.
    """

    engine: Engine
    profile: Profile
    version: ModelVersion
    runs_on: str
    notes: tuple[str, ...] = ()
    films: FilmCache[Any, Any] | None = None
    slots: int = 1
    takes_grammar: bool = False
    is_outdated: Callable[[], bool] = lambda: False
    is_given_notes: bool = True

    def __post_init__(self) -> None:
        shown = self.profile.max_images, self.profile.film_only, self.is_given_notes
        object.__setattr__(self, "about", About(self.version, self.runs_on, self.notes, *shown, self.slots))

    def write(self, request: Request) -> Iterator[Written]:
        step = request.pending
        assert step is not None
        if self.profile.layout:
            yield from write_own_shape(self.setting(request), request, partial(self._with_probabilities, request))
            return
        for checkpoint in self.write_step(request, step):
            yield {step: checkpoint}
        if step.has_verdict:
            # The steps still to come are asked about too, since they can share the batch.
            coming = [
                one for one in plan(request.question, request.written) if one.has_verdict and one not in request.written
            ]
            yield {step: replace(checkpoint, probability=self.probabilities(request, [step, *coming])[0])}

    def write_step(self, request: Request, step: Step, guidance: Guidance = Guidance()) -> Iterator[Checkpoint]:  # noqa: B008 (frozen)
        """The step's checkpoint as it grows, without its probability."""
        setting, before = self.setting(request), self._before(request, step)
        if not is_native(self.profile, step):
            return CheckpointWriter(setting, request, step, before, guidance).run()
        findings = as_text(before[-1].answer) if before else ""
        native = write_native(self.engine, self.profile, setting.prompt, setting.frames, step, findings)
        return (replace(draft, authors=Authorship()) for draft in native)

    def opening_of(self, request: Request, step: Step, openings: Sequence[str]) -> str | None:
        """Return the one of `openings` with which the model begins the step, or None if it cannot pick one."""
        writer = CheckpointWriter(self.setting(request), request, step, self._before(request, step), Guidance())
        return writer.opening_of(openings)

    def scores(self, request: Request, names: Sequence[str] | None = None) -> Scores:
        names = self.findings(request) if names is None else names
        asked = self._ask(request, [Step(StepKind.FINDING, name) for name in names])
        return {name: Score(name, one, one) for name, one in zip(names, asked, strict=True) if one is not None}

    def probabilities(self, request: Request, steps: Sequence[Step]) -> list[float | None]:
        """Return the probability of "Yes" for each step, or None where the engine cannot tell.

        A step that asks whether a finding is there has that finding's probability, however it is worded. A finding in
        one place is never likelier than the finding anywhere.
        """
        subjects = [subject_of(request.question, step, request.vocabulary) for step in steps]
        whole = [
            Step(StepKind.FINDING, one.finding) if one else step for step, one in zip(steps, subjects, strict=True)
        ]
        own = [
            step if one and one.is_placed else other for step, one, other in zip(steps, subjects, whole, strict=True)
        ]
        answers = self._ask(request, [*own, *whole])
        pairs = zip(answers[: len(steps)], answers[len(steps) :], strict=True)
        return [None if here is None or anywhere is None else min(here, anywhere) for here, anywhere in pairs]

    def read_freely(self, request: Request) -> Output | None:
        if self.profile.layout:
            return None
        setting = self.setting(request)
        text = "".join(
            self.engine.write(
                setting.prompt, "", Limits(min(self.profile.think_tokens * _THINKS_PER_TRACE, _MOST_TOKENS))
            )
        )
        return Output(text, parse_output(text, self.profile.output, setting.frames))

    def setting(self, request: Request) -> Setting:
        context = request.context if self.is_given_notes else request.context.without_notes()
        prompt = Prompt(self.shown(request), main_prompt(self.profile, context, request.question))
        return Setting(
            self.engine, self.profile, self.takes_grammar, prompt, self.frames(request), self.findings(request)
        )

    def shown(self, request: Request) -> tuple[Picture, ...]:
        return request.pictures[: len(self.profile.given(request.context, request.question).images)]

    def frames(self, request: Request) -> list[Frame]:
        return [self.profile.frame_of(picture.width, picture.height) for picture in self.shown(request)]

    def fingerprint(self) -> str:
        return weights_hash(self.version) or super().fingerprint()

    def has_changed(self) -> bool:
        return self.is_outdated()

    def expect(self, readers: int) -> None:
        if self.films is not None:
            self.films.readers = readers

    def forget(self) -> None:
        self._answers.clear()
        self.engine.forget()

    def _before(self, request: Request, step: Step) -> list[Checkpoint]:
        order = plan(request.question, request.written)
        earlier = order[: order.index(step)] if step in order else order[:-1]
        return [self._read_back(request, one) for one in earlier if one in request.spoken]

    def _read_back(self, request: Request, step: Step) -> Checkpoint:
        """Return an earlier step's checkpoint, reworded as this model's family writes it, for the model's prompt."""
        checkpoint, question = request.spoken[step], request.question
        words = checkpoint.think.removeprefix(step.lead(question))
        think = f"{self.profile.lead(step, question)}{words}".strip() if words != checkpoint.think else words
        is_empty = checkpoint.answer == write_candidates(())
        return replace(
            checkpoint, think=think, answer=write_candidates([NO_FINDING]) if is_empty else checkpoint.answer
        )

    def _with_probabilities(self, request: Request, steps: dict[Step, Checkpoint]) -> dict[Step, Checkpoint]:
        """Return the steps with a probability added to each one whose verdict is present.

        The others get none, since a long text may deny a dozen findings and each costs a question.
        """
        called = [step for step, one in steps.items() if step.has_verdict and one.verdict is Verdict.PRESENT]
        found = zip(called, self.probabilities(request, called), strict=True)
        return steps | {step: replace(steps[step], probability=probability) for step, probability in found}

    @cached_property
    def _answers(self) -> dict[tuple[tuple[str, ...], str], float | None]:
        """The cache of direct questions' probabilities, by the pictures' keys and the question."""
        return {}

    def _ask(self, request: Request, steps: Sequence[Step]) -> list[float | None]:
        """Return each step's probability from a direct question on the images, or from the cache of those.

        No reasoning comes before the question, so none has committed the model to a view.
        """
        pictures = self.shown(request)
        seen = tuple(picture.key for picture in pictures)
        questions = [direct_question(self.profile, request.context, request.question, step) for step in steps]
        known = {one: answer for one in questions if (answer := self._answers.get((seen, one), ...)) is not ...}
        if missing := [one for one in dict.fromkeys(questions) if one not in known]:
            known |= zip(missing, self.engine.affirm(pictures, missing), strict=True)
            if len(self._answers) > _MOST_ANSWERS:
                self._answers.clear()
            self._answers.update(((seen, one), known[one]) for one in missing)
        return [known[one] for one in questions]


def reasoner_in(model: Model) -> Reasoner | None:
    """The language model under any wrappers."""
    while isinstance(model, Wrapper):
        model = model.inner
    return model if isinstance(model, Reasoner) else None
