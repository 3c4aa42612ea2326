"""`cxmind findings`."""

from pathlib import Path
from typing import Annotated

import typer

from cxmind.reasoning.mentions import find_mentions
from cxmind.reasoning.vocabulary import load_vocabulary
from cxmind.tables import read_table
from cxmind.workspace.workspace import DEFAULT_HOME
from cxmind_ui.commands.common import Home, Json, contents, print_json, say, tracker

_STATUSES = ("present", "absent", "uncertain")


def findings(
    table: Annotated[Path, typer.Argument(help="A CSV or xlsx file with a row for each report.")],
    text: Annotated[list[str], typer.Option(help="The column with the report. It may be repeated.")],
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    vocabulary, rows = load_vocabulary(home.expanduser()), list(read_table(contents(table), text).cells(*text))
    results = []
    for number, cells in tracker("Reading")(rows, len(rows)):
        mentions = find_mentions("\n\n".join(cells), vocabulary)
        named = {status: [name for name in mentions if mentions[name].status == status] for status in _STATUSES}
        results.append({"row": number, **named})
        if not as_json:
            said = "; ".join(f"{status}: {', '.join(names)}" for status, names in named.items() if names)
            say(f"Row {number}: {said or 'no listed finding is mentioned'}")
    if as_json:
        print_json(results)
