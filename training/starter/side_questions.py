"""Extra training examples written from a film's labels: on its view, a finding's side, or change over time.

There are also diagnoses with a simulated reader's correction.
"""

from dataclasses import replace

from cxmind.reasoning.boxes import UNNAMED, named_side
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.findings import NO_FINDING, Finding
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.steps import SUMMARY, Step, StepKind, plan
from training.data.cold_start import Writer, Written
from training.data.examples import Example, Labelled, Weights

_VIEWS = ("PA", "AP")
_VIEW_QUESTIONS = ("Which view is this?", "What is the view?", "In which projection was this film taken?")
_MAIN_QUESTIONS = ("What is the main abnormality?", "What is wrong on this film?", "What is the main finding?")
_READERS_WORDS = ("", "", "Clearly there.", "I disagree with this.", "Subtle, but real.", "This is a normal structure.")


def about_view(writer: Writer) -> Example | None:
    if (view := writer.labelled.view) not in _VIEWS:
        return None
    text, pick = writer.rng.choice(_VIEW_QUESTIONS), writer.rng.random()
    if pick < 0.6:
        views = [*_VIEWS, "Lateral"] if pick < 0.3 else _VIEWS
        options = writer.rng.sample(views, len(views))
        return _choice(writer, Question(QuestionKind.SINGLE_CHOICE, text, tuple(options)), view, "")
    return _free(writer, text, Checkpoint("", view))


def about_finding(writer: Writer) -> Example:
    """Write a free-text example that asks for the film's main finding, or for the side that it is on."""
    step, text = Step(StepKind.YES_NO), writer.rng.choice(_MAIN_QUESTIONS)
    if not writer.present:
        return _free(writer, text, Checkpoint(writer.prose.clear_report, NO_FINDING))
    name = writer.rng.choice(writer.present)
    tested = writer.test(step, name)
    side = named_side(" ".join(box.label for box in tested.boxes))
    if side and writer.rng.random() < 0.5:
        return _free(writer, f"Which side is the {name.lower()} on?", replace(tested, answer=side.capitalize()))
    return _free(writer, text, replace(tested, think=f"{name}. {tested.think}", answer=name))


def about_change(writer: Writer, prior: Labelled) -> Example | None:
    """Write an example that compares the film with a prior one, or return None if there is nothing to ask.

    Labels cannot say how a finding that is on both films has changed, so that is never asked.
    """
    now, before = set(writer.present), set(prior.present)
    named = (
        sorted(now ^ before) if now != before and writer.rng.random() < 0.75 else sorted(set(writer.absent) - before)
    )
    if not named:
        return None
    name = writer.rng.choice(named)
    change = "worsened" if name in now else "improved" if name in before else "stable"
    is_whole = not (now and before) and (change != "stable" or now == before) and writer.rng.random() < 0.4
    question = Question(QuestionKind.COMPARE, "" if is_whole else writer.rng.choice((name, name.lower())))
    return _choice(writer, question, change, "" if is_whole else writer.prose.changes[change])


def corrected(writer: Writer, example: Example, findings: list[str]) -> Example:
    """Return a copy of a diagnosis example in which a simulated reader has overruled one step or added one.

    The summary is rewritten to match. The reader's step has no weight in the loss, so the model learns only to follow
    it.
    """
    written = {target.step: target.checkpoint for target in example.targets if target.step != SUMMARY}
    rng = writer.rng
    step = Step(StepKind.FINDING, rng.choice([*findings, *[s.subject for s in written if s.has_verdict] * 8]))
    old = written.get(step)
    verdict = Verdict.ABSENT if old and old.verdict is Verdict.PRESENT else Verdict.PRESENT
    verdict = Verdict.UNSURE if old and rng.random() < 0.2 else verdict
    finding = Finding(step.subject, *rng.choice(((None, None), (None, None), ("left", None), ("right", "mild"))))
    label = rng.choice((UNNAMED, step.subject.lower()))
    boxes = old.boxes if old else tuple(replace(box, label=label) for box in writer.boxes_of(step.subject))
    answer = step.answer(verdict).replace(step.subject, str(finding))
    written[step] = Checkpoint(rng.choice(_READERS_WORDS), answer, boxes)
    whole = writer.example(example.question, writer.summed(example.question, written))
    targets = (replace(target, weights=Weights()) if target.step == step else target for target in whole.targets)
    return replace(whole, targets=tuple(targets))


def _choice(writer: Writer, question: Question, right: str, reason: str) -> Example:
    written: Written = {}
    for letter, option in question.lettered.items():
        step, is_right = Step(StepKind.OPTION, letter), option == right
        verdict = Verdict.PRESENT if is_right else Verdict.ABSENT
        written[step] = Checkpoint(reason if is_right else "", step.answer(verdict))
    return writer.example(question, writer.summed(question, written))


def _free(writer: Writer, text: str, observed: Checkpoint) -> Example:
    question = Question(QuestionKind.FREE, text)
    answered = Checkpoint("", observed.answer)
    return writer.example(question, dict(zip(plan(question, {}), (observed, answered), strict=True)))
