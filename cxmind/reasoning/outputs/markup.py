"""Reading and writing boxes in each model's markup. A box that is read leaves a placeholder in the text."""

import re
from dataclasses import dataclass

from cxmind.reasoning.boxes import Box, Coordinates, Frame
from cxmind.reasoning.outputs.forms import BoxFrame, Form, Markup

MARK = re.compile("\ue000(\\d+)\ue001")

_NUMBER = r"\s{0,9}(-?\d{1,5}(?:\.\d{1,18})?)\s{0,9}"
_FOUR = rf"\[{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}\]"
_PAIRS = rf"\({_NUMBER},{_NUMBER}\),\s?\({_NUMBER},{_NUMBER}\)"
_PATTERNS = {
    Markup.BBOX_2D: rf'\{{[^{{}}]{{0,200}}?"bbox_2d"\s?:\s?{_FOUR}[^{{}}]{{0,200}}\}}',
    Markup.BOX_2D: rf'\{{[^{{}}]{{0,200}}?"box_2d"\s?:\s?{_FOUR}[^{{}}]{{0,200}}\}}',
    Markup.CORNERS: rf"<\|box\|>\s?{_PAIRS}\s?<\|/box\|>",
    Markup.QWEN_CORNERS: rf"<\|box_start\|>\s?{_PAIRS}\s?<\|box_end\|>",
    Markup.TOKENS: r"<box><x(\d{1,3})><y(\d{1,3})><x(\d{1,3})><y(\d{1,3})></box>",
    Markup.TAGGED: rf"<box>\s?{_FOUR}\s?</box>",
    Markup.LABELLED: rf"\([^()\[\]]{{1,70}}? {_FOUR}\)",
    Markup.LIST: _FOUR,
}
_FRAMES = {
    Markup.BOX_2D: BoxFrame.MEDGEMMA,
    Markup.CORNERS: BoxFrame.PERCENT,
    Markup.QWEN_CORNERS: BoxFrame.THOUSAND,
    Markup.TOKENS: BoxFrame.MAIRA,
}
_JSON_LABEL = re.compile(r'"label"\s?:\s?"([^"]*)"')
_REFERENCE = re.compile(
    r"<\|?(?:ref|object_ref_start)\|?>([^<]{0,120})<\|?(?:/ref|object_ref_end)\|?>\s?(?:\ue000\d+\ue001\s?)*$"
)


@dataclass(frozen=True)
class WrittenBox:
    corners: Coordinates
    label: str
    markup: Markup


def lift_boxes(text: str) -> tuple[str, list[WrittenBox]]:
    """Return the text with a numbered placeholder for each box, and the boxes as they were written.

    For a box in JSON, the label stays in the text with the placeholder, on a line of their own.
    """
    found: list[WrittenBox] = []
    text = re.sub("[\ue000\ue001]", "", text)
    for markup, pattern in _PATTERNS.items():

        def lift(match: re.Match[str], markup: Markup = markup) -> str:
            a, b, c, d = map(float, match.groups())
            label, mark = _label(match, markup), f"\ue000{len(found)}\ue001"
            found.append(WrittenBox((a, b, c, d), label, markup))
            if markup in (Markup.BBOX_2D, Markup.BOX_2D):
                return f"\n\n{label}{mark}\n\n"
            return f"({label}){mark}" if markup is Markup.LABELLED else mark

        text = re.sub(pattern, lift, text)
    return text, found


def implied_frame(boxes: list[WrittenBox]) -> BoxFrame | None:
    """Infer the boxes' coordinate frame from their markup and range, or return None if it is ambiguous."""
    markup, largest = boxes[0].markup, max(number for box in boxes for number in box.corners)
    if markup is Markup.LIST and largest <= 1:
        return BoxFrame.FRACTION
    return BoxFrame.PERCENT if markup is Markup.LABELLED and largest <= 100 else _FRAMES.get(markup)


def write_box(box: Box, form: Form, frame: Frame) -> str:
    if form.frame in (BoxFrame.FRACTION, BoxFrame.CROP):
        hundredths = Frame(frame.width * 100, frame.height * 100, frame.left * 100, frame.top * 100)
        numbers: list[float] = [number / 100 for number in hundredths.write(box)]
    else:
        numbers = [min(max(number, 0), 99) if form.frame is BoxFrame.MAIRA else number for number in frame.write(box)]
    a, b, c, d = numbers
    label = box.label.replace('"', "'").replace("\\", "/")
    return {
        Markup.BBOX_2D: f'{{"bbox_2d": {numbers}, "label": "{label}"}}',
        Markup.BOX_2D: f'{{"box_2d": {numbers}, "label": "{label}"}}',
        Markup.CORNERS: f"<|ref|>{label}<|/ref|><|box|>({a},{b}),({c},{d})<|/box|>",
        Markup.QWEN_CORNERS: (
            f"<|object_ref_start|>{label}<|object_ref_end|><|box_start|>({a},{b}),({c},{d})<|box_end|>"
        ),
        Markup.TOKENS: f"<box><x{a}><y{b}><x{c}><y{d}></box>",
        Markup.TAGGED: f"<ref>{label}</ref><box>{numbers}</box>",
        Markup.LABELLED: f"({label} {numbers})",
    }.get(form.markup or Markup.LIST, str(numbers))


def _label(match: re.Match[str], markup: Markup) -> str:
    if markup is Markup.LABELLED:
        return match[0][1:].partition(" [")[0]
    before = re.sub(_PATTERNS[markup], "", match.string[max(match.start() - 400, 0) : match.start()])
    named = _JSON_LABEL.search(match[0]) or _REFERENCE.search(before)
    return named[1].strip() if named else ""
