"""Parsing a model's output into steps, each with its own words and the finding and verdict they state."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from cxmind.errors import InvalidInput
from cxmind.reasoning import cues
from cxmind.reasoning.boxes import Box, Frame
from cxmind.reasoning.checkpoints import MARKS, Author, Authorship, Checkpoint, Flaw, Verdict, verdict_of
from cxmind.reasoning.findings import MAX_NAME, clean_name, means_normal
from cxmind.reasoning.mentions import Mention, affirmed, observing, stated
from cxmind.reasoning.outputs import answers
from cxmind.reasoning.outputs.cleaning import parts_of, passages, plain, without_echo
from cxmind.reasoning.outputs.forms import FRAMES, AmbiguousFrame, Form, Layout
from cxmind.reasoning.outputs.markup import MARK, implied_frame, lift_boxes
from cxmind.reasoning.parser import parse_trace
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.sections import report_sections
from cxmind.reasoning.shapes import Shape, parse_output
from cxmind.reasoning.steps import (
    DIFFERENTIAL,
    NOT_ANSWERED,
    SUMMARY,
    Step,
    StepKind,
    conclude,
    plan,
    read_candidates,
    write_candidates,
)
from cxmind.reasoning.subjects import subject_of
from cxmind.reasoning.vocabulary import Vocabulary

MAX_OUTPUT = 50_000  # characters
_EXTRACTED = Authorship(answer=Author.EXTRACTED)
_SHORT = 2  # sentences
_AFFIRMS_FROM = 0.7  # the certainty of "suggests"
_NORMAL = re.compile(
    r"\bno (?:acute |significant |obvious )?(?:\w+ )?(?:findings?|abnormalit\w+|disease|process|pathology)\b"
    r"|\b(?:normal|unremarkable)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Parsed:
    form: Form
    steps: tuple[tuple[Step, Checkpoint], ...]

    @property
    def final(self) -> Checkpoint:
        return self.steps[-1][1]


def read_output(
    text: str, question: Question, vocabulary: Vocabulary, film: tuple[int, int] | Frame, form: Form
) -> Parsed:
    """Parse a model's raw text into steps, and detect its format.

    `film` is the film's width and height or, where it is known, the frame of the model's boxes. `form` has the prompt,
    and the boxes' frame if the user has named one.
    """
    if not 0 < len(reply := without_echo(text, form.prompt)) <= MAX_OUTPUT:
        raise InvalidInput(f"The output is empty, or has more than the limit of {MAX_OUTPUT:,} characters.")
    reply, written = lift_boxes(reply)
    if written:
        form = replace(form, markup=written[-1].markup, frame=form.frame or implied_frame(written))
        if form.frame is None:
            choices = "; ".join(f"{name} ({meaning})" for name, meaning in FRAMES.items())
            raise AmbiguousFrame(
                f"A box such as [{', '.join(f'{one:g}' for one in written[0].corners)}] could be in several "
                f"frames. Name one: {choices}."
            )
    layout, think, answer = parts_of(reply)
    frame = film if isinstance(film, Frame) else form.frame_of(*film)
    boxes = [frame.read(one.corners, one.label) for one in written]
    steps = _Steps(question, vocabulary, boxes, answers.options_in(form.prompt, question))
    if layout is Layout.INTERLEAVED:
        steps.read_pairs(reply)
    elif layout is Layout.CURV:
        findings, *rest = parse_output(reply, Shape.CURV, ())
        steps.read_sections(findings.answer, *(next(((one.think, one.answer) for one in rest), ("", ""))))
    else:
        steps.read(think, answer)
    letters = re.fullmatch(r"[A-H]", answer.strip()) is not None
    return Parsed(replace(form, layout=layout, letters=letters), steps.in_order())


class _Steps:
    def __init__(
        self, question: Question, vocabulary: Vocabulary, boxes: list[Box | None], options: dict[str, str]
    ) -> None:
        self.question, self.vocabulary, self.boxes, self.options = question, vocabulary, boxes, options
        self.ends = plan(question, {})[-2:] if question.kind is QuestionKind.REPORT else plan(question, {})[-1:]
        self.written: dict[Step, Checkpoint] = {}
        self._stated = cache(self._read_sentence)
        self.general = set[str]()  # the sentences that plan the search, or say what findings look like
        asked = subject_of(question, self.ends[-1], vocabulary)
        self.asked = asked.finding if asked else ""

    def in_order(self) -> tuple[tuple[Step, Checkpoint], ...]:
        order = [*(step for step in self.written if step not in self.ends), *self.ends]
        written = {step: replace(self.written[step], place=place) for place, step in enumerate(order, 1)}
        if SUMMARY in written:
            written[SUMMARY] = replace(written[SUMMARY], implied=conclude(self.question, written))
        return tuple(written.items())

    def read(self, think: str, answer: str) -> None:
        """Make the steps of an output that has one stretch of reasoning and at most one answer.

        A long answer counts as more reasoning. Where no answer is set apart, the closing sentences give it.
        """
        if self.question.kind is QuestionKind.REPORT:
            findings, impression = report_sections(plain(answer or think))
            return self.read_sections(
                findings or ("" if impression else answer or think), think if answer else "", impression
            )
        listed = self._listed(answer) if self.question.kind is QuestionKind.DIAGNOSIS else None
        is_short = (
            listed is not None
            or answers.is_only_answer(plain(answer), self.options)
            or self.question.kind is QuestionKind.FREE
        )
        body, closing = passages(think if is_short else f"{think}\n\n{answer}"), list[str]()
        self.general = {one for group in body for one in set(group) - set(observing(group))}
        while body and answers.is_closing(body[-1][-1], self.options):
            closing.insert(0, body[-1].pop())
            body = body if body[-1] else body[:-1]
        if self.question.kind is QuestionKind.FREE and not (answer.strip() or closing):
            closing = body.pop() if body else []
        verdicts = self._verdicts([*body, closing], listed)
        self._add_passages(body, verdicts)
        self._add_findings([name for name in verdicts if self._is_new(name)], closing, verdicts)
        return self._end(
            " ".join(closing),
            answer if is_short else "",
            answers.chosen(answer, f"{think}\n{answer}", self.options),
            think + answer,
        )

    def read_pairs(self, reply: str) -> None:
        *pairs, last = parse_trace(reply, ())
        for pair in pairs:
            name, checkpoint = (
                pair.subject.partition(" (")[0],
                replace(self._checkpoint(pair.think, pair.answer), flaw=pair.flaw),
            )
            if pair.answer.lower().startswith("differential"):
                names = (
                    self.vocabulary.canonical(one[:MAX_NAME])
                    for one in read_candidates(pair.answer)
                    if re.search(r"\w", one) and not means_normal(one)
                )
                self.written[DIFFERENTIAL] = replace(checkpoint, answer=write_candidates(names))
            elif pair.verdict and name in self.question.lettered:
                self.written[Step(StepKind.OPTION, name)] = checkpoint
            elif (
                pair.verdict
                and name not in self.options
                and pair.answer.endswith(tuple(MARKS.values()))
                and 0 < len(name) <= MAX_NAME
                and not means_normal(name)
                and self._is_new(own := self.vocabulary.canonical(name))
            ):
                self.written[Step(StepKind.FINDING, own)] = replace(
                    checkpoint, answer=own + checkpoint.answer.removeprefix(name)
                )
            else:
                self._add_passage(f"{pair.think} {pair.answer}")
        listed = (
            self._listed(last.answer) if self.question.kind is QuestionKind.DIAGNOSIS and not last.verdict else None
        )
        self._add_findings([name for name in listed or () if self._is_new(name)], [], listed or {})
        self._end(last.think, last.answer, answers.chosen(last.subject, "", self.options), reply)
        self.written[self.ends[-1]] = replace(
            self.written[self.ends[-1]], flaw=last.flaw or self.written[self.ends[-1]].flaw
        )

    def read_sections(self, findings: str, think: str, impression: str) -> None:
        if self.question.kind is not QuestionKind.REPORT:
            return self.read(f"{findings}\n\n{think}", impression)
        for step, own, words in zip(self.ends, ("", think), (findings, impression), strict=True):
            checkpoint = self._checkpoint(own, words)
            self.written[step] = (
                checkpoint if checkpoint.answer else replace(checkpoint, answer=NOT_ANSWERED, flaw=Flaw.EMPTY)
            )
        return None

    def _listed(self, answer: str) -> dict[str, Verdict] | None:
        """Return the findings of an answer that is only a list of names, each as present; None for other answers."""
        items = [
            one.strip(" .[]'\"")
            for one in re.split(r"[,;\n]| and ", MARK.sub("", plain(answer)))
            if re.search(r"\w", one)
        ]
        known = sum(bool(self.vocabulary.listed(one) or means_normal(one)) for one in items)
        if (
            not items
            or 2 * known < len(items)
            or any(
                len(one) > MAX_NAME or len(one.split()) > 4 or re.match(r"(?i)no\b(?! finding)", one) for one in items
            )
        ):
            return None
        return {self.vocabulary.canonical(clean_name(one)): Verdict.PRESENT for one in items if not means_normal(one)}

    def _verdicts(self, groups: list[list[str]], listed: dict[str, Verdict] | None) -> dict[str, Verdict]:
        """Return the last verdict that the sentences give on each finding, except the one that was asked about.

        Where the answer is a list of findings, just those are present, and the reasoning adds only absent ones.
        """
        said = {name: verdict for group in groups for one in group for name, verdict in self._stated(one).items()}
        if listed is not None:
            said = {name: verdict for name, verdict in said.items() if verdict is Verdict.ABSENT} | listed
        return {name: verdict for name, verdict in said.items() if name != self.asked}

    def _read_sentence(self, sentence: str) -> dict[str, Verdict]:
        """Return the verdict that a sentence gives on each finding that it mentions.

        A finding that is only offered as a possible cause of a sign is unsure, and is left out if that sign is denied.
        """
        if sentence in self.general:
            return {}
        head = cues.SPECULATION.split(text := MARK.sub("", sentence), 1)[0]
        said = {name: _verdict(one) for name, one in stated(text, self.vocabulary).items()}
        firm = stated(head, self.vocabulary).keys() if said and head != text else said.keys()
        is_denial = re.search(r"(?i)\b(?:no|not|without)\b", head)
        return {
            name: verdict if name in firm or verdict is Verdict.ABSENT else Verdict.UNSURE
            for name, verdict in said.items()
            if name in firm or verdict is Verdict.ABSENT or not is_denial
        }

    def _is_new(self, name: str) -> bool:
        return Step(StepKind.FINDING, name) not in self.written and name != self.asked

    def _add_passages(self, body: list[list[str]], verdicts: dict[str, Verdict]) -> None:
        for sentences in body:
            for names, own in self._by_finding(sentences, verdicts):
                self._add_findings(names, own, verdicts) if names else self._add_passage(" ".join(own))

    def _by_finding(self, sentences: list[str], verdicts: dict[str, Verdict]) -> Iterator[tuple[list[str], list[str]]]:
        """Split a passage into runs of sentences, and yield each run after the new findings that it states.

        A new run begins where a further finding is first stated.
        """
        names, run = list[str](), list[str]()
        for sentence in sentences:
            said = self._stated(sentence)
            agreed = (
                name
                for name in said
                if name in verdicts and (said[name] is Verdict.ABSENT) == (verdicts[name] is Verdict.ABSENT)
            )
            new = [name for name in agreed if self._is_new(name) and name not in names]
            if new and names:
                yield names, run
                names, run = [], []
            names, run = names or new, [*run, sentence]
        yield names, run

    def _add_findings(self, names: list[str], sentences: list[str], verdicts: dict[str, Verdict]) -> None:
        """Add a step for each named finding, with the sentences that state them as their shared reasoning.

        Each takes the boxes that are not labelled as another finding's.
        """
        for name in names:
            step, words = Step(StepKind.FINDING, name), " ".join(sentences)
            checkpoint = self._checkpoint(
                words if any(name in self._stated(one) for one in sentences) else "", step.answer(verdicts[name])
            )
            boxes = (box for box in checkpoint.boxes if (self.vocabulary.listed(box.label) or name) == name)
            self.written[step] = replace(checkpoint, boxes=tuple(boxes), authors=_EXTRACTED)

    def _add_passage(self, words: str) -> None:
        """Add a step for reasoning that states no finding.

        If the words are only a box's label, and that finding already has a step, the box is added to that step instead.
        """
        checkpoint = self._checkpoint(words, "")
        shown = {(box.x1, box.y1, box.x2, box.y2) for one in self.written.values() for box in one.boxes}
        is_label = checkpoint.boxes and checkpoint.think == checkpoint.boxes[0].label
        if (
            is_label
            and (step := Step(StepKind.FINDING, self.vocabulary.listed(checkpoint.think) or "")) in self.written
        ):
            self.written[step] = replace(self.written[step], boxes=self.written[step].boxes + checkpoint.boxes)
        elif is_label and all((box.x1, box.y1, box.x2, box.y2) in shown for box in checkpoint.boxes):
            return
        elif re.search(r"\w", checkpoint.think) or checkpoint.boxes:
            self.written[Step(StepKind.PASSAGE, str(len(self.written) + 1))] = checkpoint

    def _end(self, think: str, answer: str, picked: list[str], whole: str) -> None:
        """Add the final step, with the answer in the form that the kind of question calls for.

        If the output states no answer, none is guessed, and the step is marked as flawed.
        """
        step, kind = self.ends[-1], self.question.kind
        final = self._checkpoint("" if answers.is_only_answer(think, self.options) else think, answer)
        if kind is QuestionKind.FREE:
            final = final if final.answer else replace(final, think="", answer=final.think)
        elif kind is QuestionKind.YES_NO:
            verdict = (
                answers.YES_NO.get(picked[0].casefold().strip("."))
                if picked
                else verdict_of(answer) or self._plainly(whole)
            )
            final = replace(final, answer=step.answer(verdict) if verdict else "", authors=_EXTRACTED)
        elif kind is QuestionKind.LOCATE:
            boxes = tuple(dict.fromkeys(filter(None, self.boxes)))
            verdict = Verdict.PRESENT if boxes else self._stated(plain(whole)).get(self.asked)
            self.written = {
                own: replace(one, boxes=())
                for own, one in self.written.items()
                if one.think not in (box.label for box in boxes)
            }
            final = replace(final, answer=step.answer(verdict) if verdict else "", boxes=boxes, authors=_EXTRACTED)
        elif self.question.options:
            for letter, option in self.question.lettered.items():
                own, verdict = Step(StepKind.OPTION, letter), Verdict.PRESENT if option in picked else Verdict.ABSENT
                said = (
                    Checkpoint("", own.answer(verdict), authors=_EXTRACTED)
                    if picked
                    else Checkpoint("", letter, flaw=Flaw.NO_VERDICT)
                )
                self.written.setdefault(own, said)
            is_answered = any(one.verdict for own, one in self.written.items() if own.kind is StepKind.OPTION)
            final = replace(final, answer=conclude(self.question, self.written) if is_answered else "")
        elif not final.answer:
            calls = any(own.has_verdict and one.verdict is not Verdict.ABSENT for own, one in self.written.items())
            is_answered = calls or bool(_NORMAL.search(whole) and not affirmed(think, self.vocabulary))
            final = replace(
                final, answer=conclude(self.question, self.written) if is_answered else "", authors=_EXTRACTED
            )
        unanswered = replace(final, answer=step.subject if step.has_verdict else NOT_ANSWERED, flaw=Flaw.NO_VERDICT)
        self.written[step] = final if final.answer else unanswered

    def _plainly(self, whole: str) -> Verdict | None:
        """Return a short reply's verdict on the finding asked about, if all its mentions agree and are unhedged.

        A long reply gives None: it may name the finding for many reasons, so it has to state its answer.
        """
        sentences = [one for group in passages(whole) for one in group]
        said = {one.status for sentence in sentences if (one := stated(sentence, self.vocabulary).get(self.asked))}
        return Verdict(said.pop()) if len(sentences) <= _SHORT and said in ({"present"}, {"absent"}) else None

    def _checkpoint(self, think: str, answer: str) -> Checkpoint:
        boxes = [self.boxes[int(number)] for number in MARK.findall(think + answer)]
        think, answer = (
            re.sub(r" (?=[.,;](?:\s|$))", "", " ".join(MARK.sub("", plain(text)).split())) for text in (think, answer)
        )
        own = tuple(dict.fromkeys(filter(None, boxes)))
        return Checkpoint(think, answer, own, flaw=Flaw.BAD_BOX if None in boxes else None, authors=Authorship())


def _verdict(mention: Mention) -> Verdict:
    if not mention.is_present:
        return Verdict.ABSENT
    return Verdict.PRESENT if mention.certainty >= _AFFIRMS_FROM else Verdict.UNSURE
