"""A signed review as text, and as a one-page report with the annotated film."""

from dataclasses import dataclass

from PIL.Image import Image

from cxmind.accounts.store import get_user, is_blinded
from cxmind.accounts.users import User
from cxmind.cases.outgoing import outgoing_film
from cxmind.cases.store.cases import get_case, get_image
from cxmind.errors import Conflict
from cxmind.imaging.rendering import render
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Checkpoint, Verdict
from cxmind.reasoning.questions import QuestionKind
from cxmind.reasoning.steps import SUMMARY, Step, conclude
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.review.acts import Action
from cxmind.review.conflicts import conflicts
from cxmind.review.describing import answer_in_words, not_assessed, title
from cxmind.review.measuring import Measured, measured
from cxmind.review.pages import NOTICE, as_jpeg, render_page
from cxmind.review.state import Review, ReviewStatus
from cxmind.review.votes import opinion_of
from cxmind.words import in_series
from cxmind.workspace.workspace import Workspace

NOT_REVIEWED = "not reviewed"
PICTURE_SIDE = 1200
_OUTCOMES = {
    Action.ACCEPT: "accepted",
    Action.ACCEPT_ALL: "accepted with all",
    Action.CORRECT: "corrected",
    Action.REJECT: "rejected",
    Action.UNSURE: "unsure",
    Action.ADD: "added",
}


@dataclass(frozen=True)
class Line:
    number: int
    title: str
    answer: str
    outcome: str
    reasoning: str = ""
    boxes: tuple[Box, ...] = ()
    is_absent: bool = False


@dataclass(frozen=True)
class Report:
    heading: str
    facts: dict[str, str]
    lines: tuple[Line, ...]
    conclusion: str
    remainder: str
    measured: tuple[Measured, ...]

    @property
    def measurements(self) -> str:
        figures = (f"{one.figure}{f' (image {one.image + 1})' if one.image else ''}" for one in self.measured)
        return f"Measurements: {', '.join(figures)}." if self.measured else ""


def report_text(workspace: Workspace, user: User, review: Review, *, with_notes: bool = False) -> str:
    report = report_of(workspace, user, review, with_notes=with_notes)
    lines = [
        f"{line.number}. {line.title}: {line.answer} [{line.outcome}]"
        + (f"\n   {line.reasoning}" if line.reasoning else "")
        for line in report.lines
    ]
    head = [report.heading, *(f"{name}: {text}" for name, text in report.facts.items())]
    conclusion = report.conclusion and f"Conclusion: {report.conclusion}"
    parts = "\n".join(head), "\n".join(lines), report.measurements, conclusion, report.remainder, NOTICE
    return "\n\n".join(filter(None, parts)) + "\n"


def report_html(workspace: Workspace, user: User, review: Review, *, with_notes: bool = False) -> str:
    """Return a signed review's report as one HTML file that needs nothing else to open or print."""
    report = report_of(workspace, user, review, with_notes=with_notes)
    films = report_films(workspace, user, review, report).items()
    pictures = {index: (caption, as_jpeg(picture, PICTURE_SIDE)) for index, (caption, picture) in films}
    return render_page("report.html", report=report, pictures=pictures, notice=NOTICE)


def report_films(workspace: Workspace, user: User, review: Review, report: Report) -> dict[int, tuple[str, Image]]:
    """Return the caption and the picture of each film that the report shows, by its index in the reading.

    The films are the first image, any that has a box or a measurement, and a prior that the review compares with.
    """
    images, votes = review.reading.context.images, opinion_of(review).votes.values()
    compares = review.question.kind is QuestionKind.COMPARE or any(vote.change for vote in votes)
    priors = [index for index, image in enumerate(images) if image.prior and compares][:1]
    marked = (*(one.image for one in report.measured), *(box.image for line in report.lines for box in line.boxes))
    return {
        index: (
            images[index].caption,
            render(outgoing_film(workspace, get_image(workspace, user, images[index].image_id))),
        )
        for index in sorted({0, *priors, *marked})
    }


def report_of(workspace: Workspace, user: User, review: Review, *, with_notes: bool) -> Report:
    signature = review.last(Action.SIGN)
    if review.status is not ReviewStatus.SIGNED or signature is None:
        raise Conflict("Sign the review before making its report.")
    case = get_case(workspace, user, review.case_id)
    models = dict.fromkeys(entry.model_version for entry in review.entries.values() if entry.model_version)
    facts = {
        "Question": review.question.title,
        "Patient": review.reading.context.patient,
        "Views": case.views,
        "Indication": review.reading.context.notes.indication if with_notes else "",
        "Model": "" if is_blinded(workspace, user) else ", ".join(models) or review.reading.model_version,
        "Signed": f"{get_user(workspace, review.user_id).name}, {signature.time[:16].replace('T', ' ')} UTC",
    }
    images = [get_image(workspace, user, shown.image_id) for shown in review.reading.context.images]
    vocabulary = load_vocabulary(workspace.folder)
    silent, against = not_assessed(review, vocabulary), conflicts(review, vocabulary)
    remainder = f"Not assessed: {', '.join(silent)}." if silent else ""
    return Report(
        f"Chest X-ray, case {case.number}",
        {name: text for name, text in facts.items() if text},
        tuple(
            _line(review, number, step, against.get(step, ()))
            for number, step in enumerate(review.reading.trace.steps, 1)
        ),
        _conclusion(review),
        "The reader affirms that any finding not listed above is absent." if review.affirms_nothing_else else remainder,
        tuple(measured(review.measurements, images)),
    )


def _line(review: Review, number: int, step: Step, conflict: tuple[str, ...]) -> Line:
    entry = review.entries.get(step)
    name = title(step, review.question, entry.checkpoint if entry else None)
    if entry is None:
        return Line(number, name, "not written", NOT_REVIEWED)
    checkpoint, decision = entry.checkpoint, review.decision_on(entry)
    answer = answer_in_words(step, review.question, checkpoint)
    if decision is None:
        return Line(number, name, answer, NOT_REVIEWED)
    if entry.spoken(review.question) is None:
        return Line(number, name, "struck", "rejected")
    outcome = ", ".join(filter(None, (_OUTCOMES[decision.action], decision.reason)))
    if decision.matters:
        outcome += ", matters clinically"
    if conflict and (step.is_free_text or step.subject in conflict):
        outcome += f", written against the reader's words on {in_series(conflict)}"
    reasoning = checkpoint.think if entry.reasoning_stands and (entry.reader_reasoning or not conflict) else ""
    return Line(number, name, answer, outcome, reasoning, entry.standing_boxes, checkpoint.verdict is Verdict.ABSENT)


def _conclusion(review: Review) -> str:
    """Return the report's conclusion, drawn from the decided verdicts alone.

    "No finding" needs every verdict decided, or it would claim too much.
    """
    steps = review.reading.trace.steps
    if SUMMARY not in steps:
        return ""
    decided = {step: entry.checkpoint for step, entry in review.entries.items() if review.decision_on(entry)}
    open_steps = [
        s for s in steps if s not in decided and (s.has_verdict or (s not in review.entries and s != SUMMARY))
    ]
    has_positive = any(c.verdict in (Verdict.PRESENT, Verdict.UNSURE) for s, c in decided.items() if s.has_verdict)
    names = ", ".join(title(step, review.question, None) for step in open_steps)
    if open_steps and not has_positive:
        return f"There is none, since these were {NOT_REVIEWED}: {names}."
    answer = answer_in_words(SUMMARY, review.question, Checkpoint("", conclude(review.question, decided)))
    if has_positive and not review.question.options:  # with each finding's side and severity
        stated = (c for step, c in decided.items() if step.has_verdict and c.verdict is not Verdict.ABSENT)
        answer = "; ".join(f"{c.subject}, unsure" if c.verdict is Verdict.UNSURE else c.subject for c in stated)
    return f"{answer}. {NOT_REVIEWED.capitalize()}: {names}." if open_steps else f"{answer}."
