"""An evaluation as one HTML file, with its plots and a gallery of its worst cases."""

from collections.abc import Sequence
from dataclasses import dataclass

from cxmind.f1 import set_f1
from cxmind.imaging.covering import outgoing
from cxmind.reasoning.boxes import Box
from cxmind.reasoning.checkpoints import Checkpoint
from cxmind.reasoning.questions import QuestionKind
from cxmind.review.pages import NOTICE, as_jpeg, render_page
from evaluation.judging import Judged
from evaluation.metrics import matched_iou, rouge_l
from evaluation.predicting import Pictures
from evaluation.runs import Result

_PER_KIND = 6
_PICTURE_SIDE = 360


@dataclass(frozen=True)
class Failure:
    name: str
    question: str
    expected: str
    trace: tuple[Checkpoint, ...]
    jpeg: str
    reference_boxes: tuple[Box, ...]
    boxes: list[Box]


def report_html(result: Result, cases: Sequence[Judged], pictures: Pictures, *, with_notes: bool) -> str:
    failures = []
    for kind in QuestionKind:
        wrong = [case for case in cases if case.kind is kind and _quality(case) < 0.5]
        for case in sorted(wrong, key=lambda case: (_quality(case), -len(case.expected ^ case.answered)))[:_PER_KIND]:
            sample, truth = case.sample, case.sample.truth
            expected = ", ".join(sorted(case.expected)) or "No Finding" if case.labels else truth.answer
            if kind is QuestionKind.REPORT:
                expected = case.reports[1] if with_notes else "The reference report is shown only with --with-notes."
            jpeg = as_jpeg(outgoing(pictures(sample.context)[0]), _PICTURE_SIDE)
            known = tuple(box for box in truth.boxes if not case.labels or box.label in case.expected)
            ours = [box for box in case.boxes if box.image == 0]
            failures.append(
                Failure(sample.id, sample.question.title, expected, case.prediction.guided, jpeg, known, ours)
            )
    return render_page("evaluation.html", result=result, failures=failures, notice=NOTICE)


def _quality(case: Judged) -> float:
    if case.kind is QuestionKind.LOCATE:
        return matched_iou(case.boxes, case.sample.truth.boxes)
    return rouge_l(*case.reports) if case.kind is QuestionKind.REPORT else set_f1(case.answered, case.expected)
