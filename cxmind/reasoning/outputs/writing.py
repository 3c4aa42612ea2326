"""Writing corrected steps as text, in the output format of their model."""

from collections.abc import Sequence

from cxmind.reasoning.boxes import Frame
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.outputs.answers import options_in
from cxmind.reasoning.outputs.forms import Form, Layout, Markup
from cxmind.reasoning.outputs.markup import write_box
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.writer import as_text

_TEMPLATES = {
    Layout.SINGLE: "<think>{think}</think><answer>{answer}</answer>",
    Layout.THOUGHT: "<think>{think}</think>\n\n{answer}",
    Layout.MEDGEMMA: "<unused94>thought\n{think}<unused95>{answer}",
    Layout.BOXED: "{think}\n\n\\boxed{{{answer}}}",
    Layout.THINKVG: "<think>{think}</think><response><answer>{answer}</answer><location>{places}</location></response>",
    Layout.CURV: "<findings>{findings}</findings> <thinking>{think}</thinking> <impression>{answer}</impression>",
}


def write_output(steps: Sequence[tuple[Step, Checkpoint]], question: Question, form: Form, frame: Frame) -> str:
    """Return the steps as one output in the model's own format.

    Words that several steps share are written once. Boxes are left out if the model's own output had none.
    """

    def boxes(checkpoint: Checkpoint, form: Form = form) -> str:
        return " ".join(write_box(box, form, frame) for box in checkpoint.boxes if form.markup and box.image == 0)

    def words(step: Step, checkpoint: Checkpoint) -> str:
        text = as_text(checkpoint.answer if step.kind is StepKind.FINDINGS else checkpoint.think)
        if form.markup is Markup.LABELLED:
            for box in checkpoint.boxes:
                text = text.replace(f" ({box.label})", "")
        inline = Form(form.layout, Markup.LIST, form.frame) if form.layout is Layout.THINKVG and form.markup else form
        return f"{text} {boxes(checkpoint, inline)}".strip()

    if form.layout in (Layout.INTERLEAVED, Layout.SCORES):
        return "\n".join(f"<think>{words(*one)}</think><answer>{as_text(one[1].answer)}</answer>" for one in steps)
    answer = as_text(_answer(steps, question, form))
    findings = " ".join(words(*one) for one in steps if one[0].kind is StepKind.FINDINGS)
    said = list(dict.fromkeys(filter(None, (words(*one) for one in steps if one[0].kind is not StepKind.FINDINGS))))
    if form.layout is Layout.OBJECTS:
        return "".join(f"<obj>{one}</obj>" for one in (findings, *said) if one)
    if question.kind is QuestionKind.REPORT and form.layout is not Layout.CURV:
        answer = f"FINDINGS: {findings}\nIMPRESSION: {answer}"
    places = "".join(boxes(one) for _, one in steps if one.verdict is not Verdict.ABSENT)
    template = _TEMPLATES.get(form.layout, "{think}\n\n{answer}")
    return template.format(think="\n\n".join(said), answer=answer, findings=findings, places=places).strip()


def _answer(steps: Sequence[tuple[Step, Checkpoint]], question: Question, form: Form) -> str:
    """Return the final answer, giving a choice as the model did: by its letter, or its letter and words."""
    final, options = steps[-1][1], options_in(form.prompt, question)
    held = {step.subject for step, one in steps if step.kind is StepKind.OPTION and one.verdict is Verdict.PRESENT}
    letters = [
        letter for letter, option in options.items() if letter in held or option.casefold() == final.answer.casefold()
    ]
    return ", ".join(letter[0] if form.letters else f"{letter} {options[letter]}" for letter in letters) or final.answer


def begin_output(steps: Sequence[Checkpoint], form: Form) -> str:
    """The start of an output that has these steps' words, for the model to go on from.

    >>> begin_output([Checkpoint("The angle is lost.", "")], Form(Layout.SINGLE))
    '<think>The angle is lost.\\n\\n'
    """
    said = "".join(f"{words}\n\n" for words in dict.fromkeys(as_text(one.think) for one in steps) if words)
    return _TEMPLATES.get(form.layout, "").partition("{think}")[0] + said
