"""Signed reviews as tables."""

from collections.abc import Iterator, Sequence

from cxmind.exchange.signed import Signed
from cxmind.reasoning.checkpoints import Verdict
from cxmind.sheets import Cell, Rows

COLUMNS = {
    "case": "The case's number.",
    "patient": "The patient's number.",
    "reader": "Who signed.",
    "finding": "One that the model tested or the reader added. No Finding stands for a review that has none.",
    "side": "As the reader left it.",
    "model_verdict": "From the model's own reading, before any correction.",
    "model_probability": "From the same reading.",
    "reader_verdict": "Empty where the reader left the step undecided.",
    "decision": "What the reader did.",
    "reason": "Why it was corrected.",
    "matters": "1 if the reader said that the correction matters clinically.",
    "nothing_else": "1 if the reader affirmed that findings which are not listed are absent.",
    "boxes": "Each as x1 y1 x2 y2, in 0 to 1 of the upright image, after “image N:” if that is not the first.",
    "boxes_by": "reader or model.",
    "review_seconds": "The active time on the whole review, up to its first signing.",
    "signed_at": "The first signing, in UTC.",
    "amended": "1 if its findings have been changed since.",
    "model_version": "The version that made the reading.",
    "question": "What the model was asked.",
    "id": "Your own ID for the film, if it was kept at the import.",
    "centre": "The case's centre.",
    "view": "The views of its images.",
    "sex": "M or F.",
    "age": "In years. Ages above 89 are given as 90.",
}


def finding_rows(reviews: Sequence[Signed]) -> Rows:
    """Return the table of findings: the headings, then a row for each finding of each review.

    Extra columns kept from the imported case table come last. One whose name clashes with a standard column is headed
    “kept …”.
    """
    kept = list(dict.fromkeys(name for one in reviews for name in one.case.extras))
    headings = [*COLUMNS, *(f"kept {name}" if name.casefold() in COLUMNS else name for name in kept)]
    return [
        headings,
        *([*map(row.get, COLUMNS), *map(one.case.extras.get, kept)] for one in reviews for row in _findings(one)),
    ]


def measurement_rows(reviews: Sequence[Signed]) -> Rows:
    rows: list[list[Cell]] = [["case", "reader", "image", "measurement", "value", "unit", "id"]]
    for one in reviews:
        for own in one.measured:
            value = round(own.value, 1 if own.unit else 3)
            rows.append([one.case.number, one.reader, own.image + 1, own.name, value, own.unit, one.case.own_id])
    return rows


def _findings(one: Signed) -> Iterator[dict[str, Cell]]:
    signature = one.signature
    shared: dict[str, Cell] = {
        "case": one.case.number,
        "patient": f"P{one.case.patient_id}",
        "reader": one.reader,
        "nothing_else": int(signature.latest.nothing_else),
        "review_seconds": round(signature.seconds, 1),
        "signed_at": signature.signed_at,
        "amended": int(signature.is_amended),
        "model_version": signature.model,
        "question": one.review.question.title,
        "id": one.case.own_id,
        "centre": one.case.centre,
        "view": one.case.views,
        "sex": one.case.sex,
        "age": one.case.age,
    }
    if not one.judgements:
        yield shared | {
            "finding": "No Finding",
            "reader_verdict": str(Verdict.PRESENT) if signature.latest.nothing_else else "",
        }
    for judged in one.judgements:
        boxes = (
            f"{f'image {b.image + 1}: ' if b.image else ''}{b.x1:.4f} {b.y1:.4f} {b.x2:.4f} {b.y2:.4f}"
            for b in judged.boxes
        )
        yield shared | {
            "finding": judged.finding.name,
            "side": str(judged.finding.side or ""),
            "model_verdict": str(judged.model_verdict or ""),
            "model_probability": None if judged.probability is None else round(judged.probability, 4),
            "reader_verdict": str(judged.verdict or ""),
            "decision": judged.decision,
            "reason": judged.reason,
            "matters": int(judged.matters),
            "boxes": "; ".join(boxes),
            "boxes_by": ("reader" if judged.boxed_by_reader else "model") if judged.boxes else "",
        }
