"""A signed review's report as PDF."""

import io
from functools import cache
from html import escape
from importlib.metadata import distribution
from typing import Any

from PIL import Image
from reportlab import platypus
from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from cxmind.accounts.users import User
from cxmind.review.pages import NOTICE
from cxmind.review.report import PICTURE_SIDE, Line, report_films, report_of
from cxmind.review.state import Review
from cxmind.workspace.workspace import Workspace

_MARGIN, _FILM_HEIGHT = 14 * mm, 105 * mm
_WIDTH = A4[0] - 2 * _MARGIN - 12  # a frame has 6 points of padding
_YELLOW, _GREY = "#f0e442", "#5b6877"


def report_pdf(workspace: Workspace, user: User, review: Review) -> bytes:
    report = report_of(workspace, user, review)
    films = report_films(workspace, user, review, report)
    room = _WIDTH / len(films) - 4 * mm
    shown = [
        [_Film(picture, index, report.lines, room), _text(escape(caption), 8)]
        for index, (caption, picture) in films.items()
    ]
    rows = [
        [
            _text(str(line.number)),
            [_text(f"<b>{escape(line.title)}:</b> {escape(line.answer)}"), _text(escape(line.reasoning), 8, _GREY)],
            _text(escape(line.outcome), 8),
        ]
        for line in report.lines
    ]
    rules = [("VALIGN", (0, 0), (-1, -1), "TOP"), ("LINEABOVE", (0, 0), (-1, -1), 0.4, "#ccd3db")]
    story = [
        _text(f"<b>{escape(report.heading)}</b>", 15),
        _text(
            " &nbsp; ".join(
                f'<font color="{_GREY}">{name}</font> {escape(text)}' for name, text in report.facts.items()
            )
        ),
        platypus.Table([shown], [film.width + 4 * mm for film, _ in shown]),
        platypus.Table(rows, [9 * mm, _WIDTH - 47 * mm, 38 * mm], style=rules, splitInRow=1),  # type: ignore[arg-type]
        _text(report.conclusion and f"<b>Conclusion:</b> {escape(report.conclusion)}", 11),
        _text(escape(report.remainder), 8, _GREY),
        _text(f"A dashed box shows where an absent finding was looked for. {NOTICE}", 8, _GREY),
    ]
    margins: dict[str, Any] = {f"{side}Margin": _MARGIN for side in ("left", "right", "top", "bottom")}
    platypus.SimpleDocTemplate(file := io.BytesIO(), pagesize=A4, title=report.heading, invariant=1, **margins).build(
        story
    )
    return file.getvalue()


class _Film(platypus.Flowable):
    def __init__(self, picture: Image.Image, index: int, lines: tuple[Line, ...], room: float) -> None:
        super().__init__()
        scale = min(room / picture.width, _FILM_HEIGHT / picture.height)
        self.width, self.height = picture.width * scale, picture.height * scale
        self._boxes = [(line, box) for line in lines for box in line.boxes if box.image == index]
        picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
        self._jpeg = io.BytesIO()
        picture.save(self._jpeg, "JPEG", quality=90)

    def draw(self) -> None:
        canvas, width, height = self.canv, self.width, self.height
        canvas.drawImage(ImageReader(self._jpeg), 0, 0, width, height)
        canvas.setStrokeColor(_YELLOW)
        canvas.setFillColor(_YELLOW)
        canvas.setFont(_font(), 8)
        for line, box in self._boxes:
            canvas.setDash([3, 2] if line.is_absent else [])
            canvas.rect(box.x1 * width, (1 - box.y2) * height, (box.x2 - box.x1) * width, (box.y2 - box.y1) * height)
            canvas.drawString(box.x1 * width + 2, (1 - box.y1) * height - 9, str(line.number))


def _text(markup: str, size: float = 9, colour: str = "#16202b") -> platypus.Paragraph:
    style = ParagraphStyle(
        "", fontName=_font(), fontSize=size, leading=1.35 * size, textColor=HexColor(colour), spaceBefore=size / 3
    )
    return platypus.Paragraph(markup, style)


@cache
def _font() -> str:
    """DejaVu Sans, which comes with matplotlib. PDF's own fonts have only Western European letters."""
    for name in ("DejaVuSans", "DejaVuSans-Bold"):
        file = distribution("matplotlib").locate_file(f"matplotlib/mpl-data/fonts/ttf/{name}.ttf")
        pdfmetrics.registerFont(TTFont(name, str(file)))
    pdfmetrics.registerFontFamily("DejaVuSans", bold="DejaVuSans-Bold")
    return "DejaVuSans"
