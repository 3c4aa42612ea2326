"""Checkpoints that rules write from scores and boxes, each marked as written by a rule."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cxmind.models.model import Detections, Request, Score, Scores
from cxmind.reasoning.checkpoints import BY_RULE, Authorship, Checkpoint, Flaw, Verdict
from cxmind.reasoning.findings import NO_FINDING
from cxmind.reasoning.placing import placed
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.stances import ADJECTIVES, Stance, stance_for, write_flagged
from cxmind.reasoning.steps import NOT_ANSWERED, Step, StepKind
from cxmind.reasoning.subjects import Subject, subject_of

_LEAST_CANDIDATES = 3
_MAIN_FINDING = re.compile(r"what(?: is|'s) (?:the main (?:abnormality|finding)|wrong(?: on this film)?)\W*", re.I)


def asks_for_main_finding(question: Question) -> bool:
    return question.kind is QuestionKind.FREE and _MAIN_FINDING.fullmatch(question.text) is not None


def ranked(scores: Scores) -> list[str]:
    """Return the findings' names, those present first, from the furthest above its operating point."""
    return sorted(scores, key=lambda name: scores[name].rank, reverse=True)


def candidates(scores: Scores) -> list[str]:
    """Return a differential's findings: all that reach their operating points, and the nearest that does not.

    Further near misses are added to make at least three.
    """
    return ranked(scores)[: max(sum(score.is_present for score in scores.values()) + 1, _LEAST_CANDIDATES)]


def stance_on(request: Request, step: Step, scores: Scores) -> Stance | None:
    """Return the hedged verdict that the scores give a step, or None if it tests no scored finding.

    In a single choice, only the likeliest option can be present.
    """
    question, rivals = request.question, [step]
    if step.kind is StepKind.OPTION and question.has_one_answer:
        rivals = [Step(StepKind.OPTION, letter) for letter in question.lettered]
    subjects = {rival: subject_of(question, rival, request.vocabulary) for rival in rivals}
    own = {rival: scores[one.finding] for rival, one in subjects.items() if one and one.finding in scores}
    if not step.has_verdict or step not in own:
        return None
    is_forced = len(own) == len(rivals) > 1  # a choice among findings alone has to have an answer
    is_present = (is_forced or own[step].is_present) and step == max(own, key=lambda rival: own[rival].rank)
    return stance_for(own[step].probability, is_present=is_present)


def finding_test(name: str, score: Score, found: Detections, view: str = "") -> Checkpoint:
    verdict, boxes = score.verdict, found.places(name) if score.is_present else ()
    where = placed(boxes, found.lungs, view) if boxes else ""
    authors = replace(BY_RULE, by_rule=(where,) if where else ())
    return score.on(
        Checkpoint(
            where, Step(StepKind.FINDING, name).answer(verdict), boxes, authors=authors, heat=found.heat.get(name, "")
        )
    )


def findings_section(scores: Scores, found: Detections, view: str) -> Checkpoint:
    """Return the checkpoint for a report's Findings section, from the same scores and boxes as a diagnosis."""
    stances = stances_of(scores)
    places = {name: found.places(name) for name, stance in stances.items() if stance.verdict is Verdict.PRESENT}
    sentences = (
        (
            f"{f'{ADJECTIVES[stances[name]]}{name}'.capitalize()}. {placed(boxes, found.lungs, view) if boxes else ''}"
        ).strip()
        for name, boxes in places.items()
    )
    answer = " ".join(sentences) or "None of the findings that were looked for is seen."
    return Checkpoint(write_flagged(stances), answer, sum(places.values(), ()), authors=BY_RULE)


def stances_of(scores: Scores) -> Mapping[str, Stance]:
    return {name: stance_for(scores[name].probability, is_present=scores[name].is_present) for name in ranked(scores)}


def declined(step: Step, findings: Sequence[str]) -> Checkpoint:
    known = ", ".join(name.lower() for name in findings)
    think = f"This model was not trained for that. Ask it whether, or where, it sees one of these: {known}."
    answer = step.answer(Verdict.UNSURE) if step.has_verdict else NOT_ANSWERED
    return Checkpoint(think, answer, flaw=Flaw.DECLINED, authors=BY_RULE)


def restated(tested: Checkpoint, subject: Subject, question: Question, step: Step) -> Checkpoint:
    """Return the checkpoint on one finding, reworded to answer a step that asks about it in other words.

    A box marks where a finding is clearest, which rules out no other place. So if a present finding is asked about in
    another place, the answer is unsure.
    """
    verdict = tested.verdict
    if verdict is None:
        return tested
    if verdict is Verdict.PRESENT and subject.is_placed and not subject.is_shown_by(tested.boxes):
        verdict = Verdict.UNSURE
        caution, authors = "That is not the place asked about, which it cannot judge.", tested.authors or Authorship()
        authors = replace(authors, by_rule=(*authors.by_rule, caution))
        tested = replace(tested, think=f"{tested.think} {caution}".strip(), authors=authors)
    if step.has_verdict:
        return replace(tested, answer=step.answer(verdict))
    if verdict is Verdict.ABSENT:
        answer = NO_FINDING if asks_for_main_finding(question) else f"No {subject.finding.lower()} is seen"
    else:
        answer = ", ".join((subject.finding, *dict.fromkeys(box.label for box in tested.boxes)))
    return replace(tested, answer=answer, probability=None)
