"""Reports as HTML or a zip, shared by studies, teams, batches, error analyses and pooled sites' counts."""

import base64
import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cxmind.reasoning.boxes import Box
from cxmind.review.pages import NOTICE, render_page
from cxmind.sheets import as_csv


@dataclass(frozen=True)
class Table:
    """A titled table of formatted text, which the page, the report and the workbook all show as it is."""

    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    note: str = ""

    def __str__(self) -> str:
        lines = [self.columns, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines if self.rows and any(line))
        return "\n".join(filter(None, (self.title, *aligned, self.note)))


@dataclass(frozen=True)
class Results:
    """The methods, tables and figures of a report, as the web page gets them. `figures` maps names to captions."""

    methods: str
    tables: list[Table]
    figures: dict[str, str]


@dataclass(frozen=True)
class Drawing:
    caption: str
    svg: bytes


@dataclass(frozen=True)
class Example:
    """A captioned film with its boxes, shown in a report. `jpeg` is in base 64."""

    caption: str
    jpeg: str
    boxes: Sequence[Box]


@dataclass(frozen=True)
class Document:
    """A report that can be written as HTML or as a zip. `figures` are keyed by the names of their files."""

    title: str
    methods: str
    tables: Sequence[Table]
    figures: Mapping[str, Drawing] = field(default_factory=dict)
    examples: Sequence[Example] = ()
    appendix: Sequence[Table] = ()

    def html(self) -> str:
        figures = {one.caption: base64.b64encode(one.svg).decode() for one in self.figures.values()}
        return render_page("document.html", document=self, figures=figures, notice=NOTICE)

    def bundle(self, more: Mapping[str, bytes] | None = None) -> bytes:
        """Return a zip of the HTML report, its methods, tables and figures as separate files, and `more` files."""
        files = {"report.html": self.html().encode(), "methods.txt": f"{self.methods}\n".encode()}
        for number, table in enumerate(self.tables, 1):
            # A spreadsheet takes a leading plus for a formula, so a positive difference goes without its sign.
            rows = [[re.sub(r"^\+(?=\d)", "", cell) for cell in row] for row in (table.columns, *table.rows)]
            files[f"tables/{number:02}-{as_word(table.title)}.csv"] = as_csv(rows)
        files |= {f"figures/{name}.svg": one.svg for name, one in self.figures.items()}
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in {**files, **(more or {})}.items():
                archive.writestr(name, content)
        return packed.getvalue()


def as_word(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")


def p_value(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
