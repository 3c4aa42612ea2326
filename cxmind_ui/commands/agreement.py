"""`cxmind agreement`."""

from pathlib import Path
from typing import Annotated

import typer

from cxmind.serial import to_plain
from cxmind.workspace.workspace import DEFAULT_HOME
from cxmind_ui.commands.common import Home, Json, contents, print_json, say
from evaluation.agreement.scales import Level, Weights


def agreement(
    table: Annotated[
        Path, typer.Argument(help="A CSV or xlsx file with a row for each rating, or a column for each reader.")
    ],
    item: Annotated[list[str], typer.Option(help="The column that names what was rated. It may be repeated.")],
    reader: Annotated[str | None, typer.Option(help="The column that names the reader.")] = None,
    rating: Annotated[str | None, typer.Option(help="The column with the rating.")] = None,
    level: Annotated[Level, typer.Option(help="For Krippendorff's alpha.")] = Level.NOMINAL,
    weights: Annotated[Weights, typer.Option(help="For AC2 and the weighted kappa.")] = Weights.QUADRATIC,
    scale: Annotated[str, typer.Option(help="Every category in order, between commas.")] = "",
    where: Annotated[list[str] | None, typer.Option(help="COLUMN=VALUE: use only these rows.")] = None,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    from evaluation.agreement import summary
    from evaluation.agreement.table import read_ratings

    ratings = read_ratings(contents(table), item, reader, rating, scale.split(","), where or ())
    if not reader:
        say(f"Taken as readers: {', '.join(map(str, ratings.readers))}.", error=True)
    found = summary.agreement(ratings, level, weights)
    if as_json:
        return print_json(to_plain(found))
    say(f"{found.ratings:,} ratings of {found.items:,} items by {found.readers} readers; {found.missing:,} missing")
    for name, one in found.named():
        interval = "" if one.low is None or one.high is None else f" ({one.low:.3f} to {one.high:.3f})"
        say(f"{name:66}{'undefined' if one.value is None else f'{one.value:.3f}'}{interval}  {one.note}".rstrip())
    return None
