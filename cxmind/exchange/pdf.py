"""A signed review's report as PDF, typeset with Typst, which handles Arabic, Hebrew and mixed fonts."""

import json
from functools import cache
from importlib.metadata import distribution

import typst

from cxmind.accounts.users import User
from cxmind.assets import ASSETS
from cxmind.review.pages import NOTICE, jpeg_of
from cxmind.review.report import PICTURE_SIDE, report_films, report_of
from cxmind.review.state import Review
from cxmind.serial import to_plain
from cxmind.workspace.workspace import Workspace

# DejaVu Sans has Latin, Greek, Cyrillic, Hebrew and Arabic, and Noto Sans has Chinese, Japanese and Korean.
_FONT_FOLDERS = {"matplotlib": "matplotlib/mpl-data/fonts/ttf", "justmytype-intl-cjk": "justmytype_intl_cjk/fonts"}


def report_pdf(workspace: Workspace, user: User, review: Review, *, with_notes: bool = False) -> bytes:
    report = report_of(workspace, user, review, with_notes=with_notes)
    files, films = {"main.typ": (ASSETS / "templates/report.typ").read_bytes()}, []
    for index, (caption, picture) in report_films(workspace, user, review, report).items():
        files[name := f"film-{index}.jpg"] = jpeg_of(picture, PICTURE_SIDE)
        films.append(
            {"index": index, "caption": caption, "file": name, "width": picture.width, "height": picture.height}
        )
    measures = {"measurements": report.measurements, "figures": [one.figure for one in report.measured]}
    files["data.json"] = json.dumps({"report": to_plain(report), "films": films, "notice": NOTICE} | measures).encode()
    with workspace.scratch() as folder:
        for name, content in files.items():
            (folder / name).write_bytes(content)
        return typst.compile(folder / "main.typ", font_paths=_fonts())


@cache
def _fonts() -> typst.Fonts:
    """Return the report's fonts, from installed packages. System fonts are the fallback for any other script."""
    return typst.Fonts(font_paths=[str(distribution(name).locate_file(path)) for name, path in _FONT_FOLDERS.items()])
