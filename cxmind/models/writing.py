"""Guided decoding of one checkpoint, with a record of which parts the model wrote and which a rule."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from cxmind.models import grammar
from cxmind.models.engines.engine import Engine, Limits, Prompt
from cxmind.models.locating import MAX_BOXES, locate
from cxmind.models.model import Request
from cxmind.models.profiles import Grounding, Profile
from cxmind.reasoning.boxes import MAX_LABEL, Frame
from cxmind.reasoning.checkpoints import Author, Authorship, Checkpoint, Flaw, Verdict
from cxmind.reasoning.findings import means_normal
from cxmind.reasoning.parser import read_checkpoint
from cxmind.reasoning.placing import without_placing
from cxmind.reasoning.questions import Question
from cxmind.reasoning.steps import (
    DIFFERENTIAL_OPENING,
    SUMMARY,
    Step,
    StepKind,
    Written,
    conclude,
    read_candidates,
    write_candidates,
)
from cxmind.reasoning.writer import BETWEEN_CHECKPOINTS, as_text, write_trace

MAX_CANDIDATES = 5  # of a model that has to be held to the list
_LIST_TOKENS = 128
_FORM_TOKENS = 160  # for a checkpoint's boxes, tags and answer

_TAG = re.compile(r"<[A-Za-z/|]")
_OPEN_BOX = re.compile(rf"\([^()\[\]]{{1,{MAX_LABEL}}}?(?:, image (\d+))? \[")
_LIST = re.compile(r"[^\W\d_][\w /'’-]{0,79}(?:[,;] ?[^\W\d_][\w /'’-]{0,79}){0,19}")
_BETWEEN = re.compile(r"</think>\s?(?:<answer>\s?)?")
_WHOLE_BOX = re.compile(r"(?:,| and)? \([^()]+ \[[\d, ]+\]\)")
_HALF_WRITTEN = re.compile(r"(?:<| ?\([^()]{0,90}\[[^()\]]{0,30}\]?)$")
_SENTENCE_END = re.compile(r"(?:[^\W\d]{2}|[)%])[.!?]\s*$")  # not "2." or "e.g."

_Drafts = Generator[Checkpoint, None, None]


def has_its_answer(question: Question, step: Step, written: Written) -> bool:
    """Return whether a single-choice question already has a chosen option, so that the rest must be denied."""
    return question.has_one_answer and any(
        other.kind is step.kind and checkpoint.verdict is Verdict.PRESENT for other, checkpoint in written.items()
    )


@dataclass(frozen=True)
class Setting:
    """The engine, profile, prompt and box frames that stay fixed while one model writes about one case.

    `findings` are those that the model may propose.
    """

    engine: Engine
    profile: Profile
    takes_grammar: bool
    prompt: Prompt
    frames: Sequence[Frame]
    findings: Sequence[str]


@dataclass(frozen=True)
class Guidance:
    """The parts of a checkpoint that a rule fixes in advance: the opening of its reasoning, and its answer.

    With `only_prose`, the model writes no box and no answer, and its reasoning ends where it would open a box.
    """

    opening: str = ""
    answer: str = ""
    only_prose: bool = False


class CheckpointWriter:
    """The generation of one checkpoint by a model, draft by draft.

    `think` and `answer` are its raw text so far.
    """

    def __init__(
        self, setting: Setting, request: Request, step: Step, before: Sequence[Checkpoint], guidance: Guidance
    ) -> None:
        self.setting, self.request, self.step, self.guidance = setting, request, step, guidance
        self.engine, self.profile, self.frames = setting.engine, setting.profile, setting.frames
        self.is_inline = self.profile.boxes is Grounding.INLINE
        earlier = write_trace(map(without_placing, before), self.frames if self.is_inline else ())
        lead = as_text(self.profile.lead(step, request.question))
        self.opening = f"{self.profile.spaced(earlier)}{BETWEEN_CHECKPOINTS if earlier else ''}<think>{lead}"
        self.think, self.answer = f" {guidance.opening}".rstrip(), ""
        self.given_answer = guidance.answer
        if step == SUMMARY:
            self.given_answer = conclude(request.question, request.written)
        elif has_its_answer(request.question, step, request.written):
            self.given_answer = step.answer(Verdict.ABSENT)
        by_rule = (guidance.opening,) if guidance.opening else ()
        self.authors = Authorship(answer=Author.RULE if self.given_answer else Author.MODEL, by_rule=by_rule)

    def run(self) -> Iterator[Checkpoint]:
        if self.guidance.only_prose:
            yield from self._only_prose()
            return
        yield from self._in_one_request() if self.setting.takes_grammar else self._reason()
        if not self.answer:
            yield from self._conclude()
        checkpoint = self._whole()
        # Asking where an absent finding is would make the model invent a box.
        if self.step.is_local and not (checkpoint.boxes or checkpoint.verdict is Verdict.ABSENT):
            checkpoint = self._with_boxes(checkpoint)
        is_undecided = self.step.has_verdict and checkpoint.verdict is None
        yield replace(checkpoint, flaw=Flaw.NO_VERDICT) if is_undecided else checkpoint

    def opening_of(self, openings: Sequence[str]) -> str | None:
        """Return the one of `openings` with which the model begins its reasoning, or None if it cannot pick one."""
        chosen = self._choose(self.opening, [f" {opening}" for opening in openings])
        return chosen and chosen.lstrip()

    def _whole(self) -> Checkpoint:
        """Return the finished checkpoint, with its authors.

        Empty reasoning is no flaw, since the step's lead counts as reasoning, as it does when the model runs free.
        """
        checkpoint = self._read(self.think, self.answer)
        flaw = None if checkpoint.flaw is Flaw.EMPTY and checkpoint.answer else checkpoint.flaw
        return replace(checkpoint, flaw=flaw, authors=self.authors)

    def _read(self, think: str, answer: str) -> Checkpoint:
        checkpoint = read_checkpoint(think, answer, self.frames)
        return replace(checkpoint, boxes=()) if self.profile.boxes is Grounding.NONE else checkpoint

    def _with_boxes(self, checkpoint: Checkpoint) -> Checkpoint:
        if self.is_inline:
            self._add_box()
            return self._whole()
        boxes = locate(self.engine, self.profile, self.request, self.setting.prompt, self.step, self.frames[0])
        return replace(checkpoint, boxes=boxes)

    def _only_prose(self) -> _Drafts:
        for text in self._prose(self.opening, self.think, _Budget(self.profile.think_tokens)):
            self.think, bracket, _ = text.partition("(")
            if bracket:
                break
            yield self._draft()
        yield Checkpoint(self.think.strip(), "", authors=self.authors)

    def _draft(self) -> Checkpoint:
        think, answer = (_HALF_WRITTEN.sub("", text) for text in (self.think, self.answer))
        return replace(self._read(think, answer), flaw=None)

    def _in_one_request(self) -> _Drafts:
        """Yield drafts while the model writes the reasoning and the answer in one request, under a grammar.

        An unfinished answer, or a box with no area on the film, is dropped, so that `run` can ask for it separately.
        """
        begun, text, tokens = self.think, "", self.profile.think_tokens
        limits = Limits(tokens + _FORM_TOKENS, grammar=grammar.checkpoint(self._answer_grammar()))
        with closing(self.engine.write(self.setting.prompt, self.opening + begun, limits)) as pieces:
            for count, piece in enumerate(pieces, 1):
                text += piece
                think, *answer = _BETWEEN.split(text, 1)
                self.think, self.answer = (_TAG.split(one)[0] for one in (begun + think, "".join(answer)))
                yield self._draft()
                if not answer and 2 * count >= tokens and _SENTENCE_END.search(text):
                    break
        self.think = _WHOLE_BOX.sub(self._if_possible, _HALF_WRITTEN.sub("", self.think)).rstrip()
        self.answer = self.answer.strip() if text.endswith(grammar.END) else ""
        if self.step.kind is StepKind.DIFFERENTIAL:
            self.answer = self._candidates(self.answer.removeprefix(DIFFERENTIAL_OPENING))

    def _answer_grammar(self) -> str | None:
        if self.given_answer:
            return None
        if self.step.kind is StepKind.DIFFERENTIAL:
            return grammar.list_after(DIFFERENTIAL_OPENING)
        verdicts = map(self.step.answer, (Verdict.PRESENT, Verdict.ABSENT))
        return grammar.one_of(verdicts) if self.step.has_verdict else grammar.PROSE

    def _if_possible(self, box: re.Match[str]) -> str:
        return box[0] if read_checkpoint(box[0], "", self.frames).boxes else ""

    def _reason(self) -> _Drafts:
        """Yield drafts as the model writes its reasoning, holding any box that it opens to the film's bounds."""
        budget = _Budget(self.profile.think_tokens)
        for boxes in range(MAX_BOXES + 1):
            start, box = len(self.think), None
            for text in self._prose(self.opening, self.think, budget):
                box = _OPEN_BOX.search(text, start) if self.is_inline else None
                self.think = text[: box.end()] if box else text
                if box:
                    break
                yield self._draft()
            if box is None:
                return
            image = int(box[1] or 1) - 1
            if boxes == MAX_BOXES or not 0 <= image < len(self.frames) or not self._add_coordinates(image):
                self.think = self.think[: box.start()].rstrip()
                return
            yield self._draft()

    def _prose(self, prefix: str, text: str, budget: "_Budget") -> Iterator[str]:
        """Yield `text` as the model extends it, until the model opens a tag, ends its turn or runs out of budget.

        Once half of the budget is spent, the text stops at the next end of a sentence.
        """
        limits = Limits(max(budget.left, 1), 0 if text else self.profile.least_tokens, self.profile.repetition_penalty)
        with closing(self.engine.write(self.setting.prompt, prefix + text, limits)) as pieces:
            for piece in pieces:
                text += piece
                budget.left -= 1
                if tag := _TAG.search(text):
                    yield text[: tag.start()].rstrip()
                    return
                yield text
                if budget.is_half_spent and _SENTENCE_END.search(text):
                    break
        is_cut = budget.left <= 0 and not _SENTENCE_END.search(text)
        yield text.rstrip().removesuffix("<") + ("…" if is_cut else "")

    def _add_box(self) -> None:
        images = ["", *(f", image {number}" for number in range(2, len(self.frames) + 1))]
        options = {
            f" ({name}{image} [": i for name in self.request.vocabulary.regions for i, image in enumerate(images)
        }
        think = self.think
        if chosen := self._choose(self.opening + think, list(options)):
            self.think += chosen
            if not self._add_coordinates(options[chosen]):
                self.think = think

    def _add_coordinates(self, image: int) -> bool:
        """Have the model choose the corners of the open box, and return whether it did.

        Each corner lies on the film, and the second lies beyond the first.
        """
        first, second = self.frames[image].spans()
        numbers: list[int] = []
        for index, span in enumerate((first, second, first, second)):
            allowed = span[:-1] if index < 2 else range(numbers[index - 2] + 1, span.stop)
            options = {f"{' ' if index else ''}{number}{']' if index == 3 else ','}": number for number in allowed}
            chosen = self._choose(self.opening + self.think, list(options)) if options else None
            if chosen is None:
                return False
            numbers.append(options[chosen])
            self.think += chosen
        self.think += ")"
        return True

    def _conclude(self) -> _Drafts:
        prefix = f"{self.opening}{self.think}</think>{self.profile.gap}<answer>"
        if self.given_answer:
            self.answer = self.given_answer
        elif self.step.kind is StepKind.DIFFERENTIAL:
            yield from self._list_candidates(prefix + DIFFERENTIAL_OPENING)
        elif self.step.has_verdict:
            verdicts = [self.step.answer(verdict) for verdict in (Verdict.PRESENT, Verdict.ABSENT)]
            self.answer = self._choose(prefix, verdicts) or self.step.subject
        else:
            for self.answer in self._prose(prefix, "", _Budget(self.profile.think_tokens)):  # noqa: B020
                yield self._draft()

    def _list_candidates(self, prefix: str) -> _Drafts:
        """Have the model write the differential's candidates, in its own words if it can.

        Only a model that cannot write a list is made to choose among the listed names.
        """
        text = ""
        with closing(self.engine.write(self.setting.prompt, prefix, Limits(_LIST_TOKENS))) as pieces:
            for piece in pieces:
                if re.search(r"[]<\n.]", text := text + piece):
                    break
        if answer := self._candidates(text):
            self.answer = answer
            return
        names: list[str] = []
        while remaining := [name for name in self.setting.findings if name not in names]:
            ends = "]" if len(names) + 1 == MAX_CANDIDATES else ",]"
            options = {f"{' ' if names else ''}{name}{end}": name for name in remaining for end in ends}
            chosen = self._choose(prefix, list(options))
            names += [options[chosen]] if chosen else []
            self.answer = write_candidates(names)
            yield self._draft()
            if chosen is None or chosen.endswith("]"):
                return
            prefix += chosen

    def _candidates(self, written: str) -> str:
        """Return the differential's answer, with each candidate in `written` under its listed name.

        It is empty unless `written` is a list of names and a closing bracket.
        """
        names, bracket, _ = written.strip().partition("]")
        if not (bracket and (_LIST.fullmatch(names) or not names)):
            return ""
        return write_candidates(
            self.request.vocabulary.canonical(one) for one in read_candidates(names) if not means_normal(one)
        )

    def _choose(self, prefix: str, options: list[str]) -> str | None:
        return options[0] if len(options) == 1 else self.engine.choose(self.setting.prompt, prefix, options)


class _Budget:
    def __init__(self, tokens: int) -> None:
        self._tokens = self.left = tokens

    @property
    def is_half_spent(self) -> bool:
        return self.left <= self._tokens / 2
