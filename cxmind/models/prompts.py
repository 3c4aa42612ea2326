"""The text of the prompts that a model is given, shared by reading and training."""

from cxmind.models.profiles import Profile
from cxmind.reasoning.context import Context
from cxmind.reasoning.questions import Question, QuestionKind
from cxmind.reasoning.steps import Step, StepKind
from cxmind.reasoning.writer import as_text


def main_prompt(profile: Profile, context: Context, question: Question) -> str:
    context = profile.given(context, question)
    instruction = profile.closed_instruction if question.options else ""
    if question.kind is QuestionKind.DIAGNOSIS:
        instruction = profile.open_instruction
    notes = {"Indication": context.notes.indication, "History": context.notes.history, "Labs": context.notes.labs}
    facts = (f"{name}: {text.strip()}" for name, text in {"Patient": context.patient, **notes}.items() if text.strip())
    is_own = profile.layout and question.kind is QuestionKind.DIAGNOSIS
    case = _lines(_captions(context), *facts, profile.own_diagnosis if is_own else wording(question))
    return _lines(
        as_text(case),
        profile.own_instruction if profile.layout else f"{instruction} {profile.format_instruction}".strip(),
    )


def direct_question(profile: Profile, context: Context, question: Question, step: Step) -> str:
    """The yes-or-no question whose answer gives a step's probability. It is about the images alone."""
    if step.kind is StepKind.FINDING:
        asked = f"Does this chest X-ray show {step.subject.lower()}?"
    elif step.kind is StepKind.OPTION:
        asked = f"{_stem(question)} Is “{question.lettered[step.subject]}” a right answer?"
    else:
        asked = question.text
    return as_text(_lines(_captions(profile.given(context, question)), f"{asked} Answer Yes or No."))


def locating_question(profile: Profile, context: Context, question: Question, step: Step) -> str:
    if step.kind is StepKind.FINDING:
        subject = f"the {step.subject.lower()}"
    elif step.kind is StepKind.OPTION:
        subject = f"the region that shows “{question.lettered[step.subject]}”"
    else:
        subject = f"the region that answers “{question.text}”" if question.text else "the main finding"
    context = profile.given(context, question)
    if len(context.images) > 1:
        subject += " in image 1"
    return _lines(_captions(context), profile.locate.replace("{subject}", as_text(subject)))


def _captions(context: Context) -> str:
    if len(context.images) == 1:
        return ""
    return " ".join(f"Image {number}: {image.caption}." for number, image in enumerate(context.images, 1))


def wording(question: Question) -> str:
    options = " ".join(f"{letter} {option}" for letter, option in question.lettered.items())
    select = " Select all that apply." if question.kind is QuestionKind.MULTIPLE_CHOICE else ""
    return f"{_stem(question)}{select} Options: {options}" if options else _stem(question)


def _stem(question: Question) -> str:
    return {
        QuestionKind.DIAGNOSIS: "What does this chest X-ray show?",
        QuestionKind.REPORT: "Write the findings and the impression for this chest X-ray.",
        QuestionKind.LOCATE: f"Locate the {question.text.lower()} on this chest X-ray.",
        QuestionKind.COMPARE: f"How has the {question.text or 'chest'} changed since the prior image?",
    }.get(question.kind, question.text)


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
