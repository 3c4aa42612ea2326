"""Converting case tables from the layouts of public data sets to the app's plain layout."""

import re
from dataclasses import replace
from datetime import UTC, datetime

from cxmind.errors import InvalidInput
from cxmind.reasoning.findings import means_normal
from cxmind.reasoning.vocabulary import Vocabulary
from cxmind.tables import BLANKS, Table, list_in

_MARKS = {
    **dict.fromkeys(("1", "yes", "y", "true", "x", "present", "positive", "+"), "findings"),
    **dict.fromkeys(("-1", "?", "uncertain", "unsure"), "uncertain"),
    **dict.fromkeys(("0", "no", "n", "false", "absent", "negative", *BLANKS), ""),
}
_CHEXPERT_PATH = re.compile(r"(?:\b(train|valid|val|test)[/\\])?(patient\d+)[/\\](study(\d+))[/\\]")


def plain_layout(table: Table, vocabulary: Vocabulary) -> tuple[Table, list[str]]:
    """Return the table with the app's columns derived from a public data set's, and notes on what was done."""
    notes: list[str] = []
    for step in (_label_as_findings, _column_per_finding, _chexpert, _study_dates):
        if table.rows and (done := step(table, vocabulary)):
            table = done[0]
            notes.append(done[1])
    return table, notes


def finding_columns(table: Table, vocabulary: Vocabulary) -> dict[int, str]:
    """Return {column index: finding} for each unused column whose heading is a finding or “No Finding”."""
    headed = ((place, heading.replace("_", " ")) for place, heading in enumerate(table.headings))
    named = {place: vocabulary.listed(text) or ("No Finding" if means_normal(text) else "") for place, text in headed}
    return {place: name for place, name in named.items() if name and place not in table.columns.values()}


def _label_as_findings(table: Table, vocabulary: Vocabulary) -> tuple[Table, str] | None:
    """Hide a label column that would give readers the diagnosis, and return the table with a note.

    A column of findings becomes the reference, unless there already is one. A column of 0 and 1 is dropped. The result
    is None if there is no such column.
    """
    if (place := table.columns.get("label")) is None:
        return None
    cells = [cells[place] for _, cells in table.rows if cells[place].lower() not in BLANKS]
    names = [[name.replace("_", " ") for name in list_in(cell)] for cell in cells]
    answers = sum(all(vocabulary.listed(name) or means_normal(name) for name in own) for own in names)
    heading, columns = table.headings[place], {name: at for name, at in table.columns.items() if name != "label"}
    if 2 * answers <= len(cells):
        is_class = len(cells) > 2 and set(cells) <= {"0", "1"}
        return (
            (replace(table, columns=columns), f"“{heading}” holds only 0 and 1, so it is not shown.")
            if is_class
            else None
        )
    if "findings" in columns:
        return replace(table, columns=columns), f"“{heading}” holds findings, so it is not shown to readers."
    note = f"“{heading}” holds findings, so it is taken as the reference, and not shown to readers."
    return replace(table, columns=columns | {"findings": place}), note


def _column_per_finding(table: Table, vocabulary: Vocabulary) -> tuple[Table, str] | None:
    if "findings" in table.columns or not (named := finding_columns(table, vocabulary)):
        return None
    added = []
    for number, cells in table.rows:
        marks = {}
        for place, name in named.items():
            if (mark := re.sub(r"[.,]0+$", "", cells[place].lower())) not in _MARKS:
                raise InvalidInput(
                    f"Row {number}, column “{table.headings[place]}”: “{cells[place][:40]}” is not 1, 0 or -1."
                )
            marks[name] = _MARKS[mark]
        present, unsure = ([name for name in marks if marks[name] == kind] for kind in ("findings", "uncertain"))
        is_judged = any(cells[place] for place in named)
        added.append(["|".join(present) or ("No Finding" if is_judged else ""), "|".join(unsure), "|".join(marks)])
    used = {f"finding {place}": place for place in named}
    note = f"The reference is read from the columns {', '.join(table.headings[place] for place in named)}."
    return _with_columns(
        replace(table, columns=table.columns | used), ("findings", "uncertain", "assessed"), added
    ), note


def _chexpert(table: Table, _: Vocabulary) -> tuple[Table, str] | None:
    """Add patient, study, order and split columns from CheXpert's paths, and return the table with a note.

    A lateral has nothing under AP/PA, so its view comes from Frontal/Lateral. The result is None for any other table.
    """
    paths = [_CHEXPERT_PATH.search(cells[table.columns["image"]]) for _, cells in table.rows]
    if "patient" in table.columns or not all(paths):
        return None
    facing, view = table.columns.get("facing"), table.columns.get("view")
    added = [
        [
            path[2],
            path[3],
            path[4],
            path[1] or "",
            next((cells[place] for place in (view, facing) if place is not None and cells[place]), ""),
        ]
        for path, (_, cells) in zip(paths, table.rows, strict=True)
        if path
    ]
    own = {name: place for name, place in table.columns.items() if name in ("study", "order", "split")}
    whole = _with_columns(table, ("patient", "study", "order", "split", "view"), added)
    columns = whole.columns | own | ({} if view is None else {"frontal view": view})
    return replace(
        whole, columns=columns
    ), "Patients, studies and splits are read from the paths, as CheXpert writes them."


def _study_dates(table: Table, _: Vocabulary) -> tuple[Table, str] | None:
    """Add a column that orders studies by DICOM's StudyDate and StudyTime, as MIMIC-CXR's table gives them."""
    places = {re.sub(r"[\W_]", "", heading.casefold()): place for place, heading in enumerate(table.headings)}
    used = {name: places[name] for name in ("studydate", "studytime") if name in places}
    if "studydate" not in used:
        return None
    try:
        added = [[_seconds(*(cells[place] for place in used.values()))] for _, cells in table.rows]
    except ValueError:
        return table, "StudyDate does not order the studies, since not all of its dates are written year first."
    dated = _with_columns(replace(table, columns=table.columns | used), ("seconds",), added)
    return dated, "StudyDate orders each patient's studies. The dates are not kept."


def _seconds(day: str, time: str = "") -> str:
    """Return a date and time as seconds since 1970, restoring any leading zero that a spreadsheet dropped.

    >>> _seconds("19700102", "10000.5"), _seconds("1970-01-02"), _seconds("")
    ('90000', '86400', '')
    """
    if day.lower() in BLANKS:
        return ""
    clock = "" if time.lower() in BLANKS else time.partition(".")[0]
    clock = "".join(part.zfill(2) for part in clock.split(":")).ljust(6, "0") if ":" in clock else clock.zfill(6)
    date = datetime.fromisoformat(day.removesuffix(".0").replace("/", "-")).date()
    return str(int(datetime.strptime(f"{date} {clock}", "%Y-%m-%d %H%M%S").replace(tzinfo=UTC).timestamp()))


def _with_columns(table: Table, names: tuple[str, ...], added: list[list[str]]) -> Table:
    places = {name: len(table.headings) + index for index, name in enumerate(names)}
    rows = [(number, [*cells, *more]) for (number, cells), more in zip(table.rows, added, strict=True)]
    return Table([*table.headings, *names], table.columns | places, rows)
