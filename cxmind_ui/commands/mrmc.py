"""`cxmind mrmc` and `size`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cxmind.accounts.store import local_user
from cxmind.errors import InvalidInput
from cxmind.serial import to_plain
from cxmind.studies.design import Measure
from cxmind.words import in_series, plural
from cxmind.workspace.workspace import DEFAULT_HOME, MAX_ID, Workspace
from cxmind_ui.commands.common import Home, Json, contents, print_json, say
from evaluation.estimates import Size

if TYPE_CHECKING:
    from evaluation.mrmc.orh import Interval


_REVERSED = 0.4


def mrmc(
    table: Annotated[Path, typer.Argument(help="A CSV or xlsx file with a row for each read, or a file for iMRMC.")],
    reader: Annotated[str, typer.Option(help="The column that names the reader.")] = "reader",
    case: Annotated[str, typer.Option(help="The column that names the case.")] = "case",
    arm: Annotated[str, typer.Option(help="The column that names the arm, treatment or modality.")] = "arm",
    truth: Annotated[str, typer.Option(help="The column with 1 for diseased, and 0 for not.")] = "truth",
    rating: Annotated[str, typer.Option(help="The column with the rating. Higher is more surely diseased.")] = "rating",
    threshold: Annotated[
        float | None, typer.Option(help="Add sensitivity and specificity at this rating or above.")
    ] = None,
    margin: Annotated[float | None, typer.Option(min=0, max=1, help="Add the test of non-inferiority in AUC.")] = None,
    size_for: Annotated[float | None, typer.Option(help="As a pilot: size a study for this difference in AUC.")] = None,
    power: Annotated[float, typer.Option(help="For --size-for.")] = 0.8,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    from evaluation.mrmc.orh import fit
    from evaluation.mrmc.sizing import Aim, sizes
    from evaluation.mrmc.table import Columns, read_reads

    given = read_reads(contents(table), Columns(reader, case, arm, truth, rating))
    if not (reads := given.usable()).readers:
        raise InvalidInput("It takes a reader who has rated two diseased cases and two others in each arm.")
    if len(reads.arms) < 2 and (margin is not None or size_for is not None):
        raise InvalidInput("--margin and --size-for compare two arms, and this table has one.")
    if left_out := [name for name in given.readers if name not in reads.readers]:
        say(f"Left out, for want of two cases of each kind in every arm: {', '.join(left_out)}.", error=True)
    fits = {
        one: fit(*reads.merit(one, threshold or 0)) for one in Measure if one is Measure.AUC or threshold is not None
    }
    auc, names = (
        fits[Measure.AUC],
        {(a, b): f"{reads.arms[b]} − {reads.arms[a]}" for a, b in fits[Measure.AUC].differences},
    )
    for name, own in zip(reads.arms, auc.by_reader, strict=True):
        if low := [reader for reader, value in zip(reads.readers, own, strict=True) if value < _REVERSED]:
            say(
                f"The scale looks reversed in the arm {name}, where the AUC is below {_REVERSED} for {in_series(low)}. "
                "A higher rating has to mean more surely diseased, and the truth 1 diseased.",
                error=True,
            )
    no_worse = {names[pair]: one.p_above(-margin) for pair, one in auc.differences.items() if margin is not None}
    needed = [] if size_for is None else sizes(auc.components, Aim(size_for, power))
    if as_json:
        details = {
            measure: {
                "arms": dict(zip(reads.arms, map(to_plain, one.arms), strict=True)),
                "differences": {names[pair]: to_plain(gap) for pair, gap in one.differences.items()},
                "readers": {
                    name: dict(zip(reads.readers, own, strict=True))
                    for name, own in zip(reads.arms, one.by_reader, strict=True)
                },
                **{part: to_plain(getattr(one, part)) for part in ("f", "df", "p", "components", "note")},
            }
            for measure, one in fits.items()
        }
        headline = {
            "auc": {name: one.value for name, one in zip(reads.arms, auc.arms, strict=True)},
            "f": auc.f,
            "df": auc.df,
            "p": auc.p,
        }
        return print_json(
            headline | {"measures": details, "non_inferiority_p": no_worse, "sizes": list(map(to_plain, needed))}
        )
    say(
        f"{plural(len(reads.readers), 'reader')}, {plural(len(reads.truth), 'case')}, "
        f"of which {reads.truth.sum()} diseased"
    )
    for measure, one in fits.items():
        degrees = f"{len(reads.arms) - 1} and {'∞' if one.df is None else f'{one.df:.2f}'}"
        say(
            (
                f"{measure.label}: "
                f"{'' if one.f is None else f'F = {one.f:.3f} on {degrees}, p = {one.p:.4f}. '}{one.note}"
            ).rstrip()
        )
        for name, interval in (
            *zip(reads.arms, one.arms, strict=True),
            *((names[k], gap) for k, gap in one.differences.items()),
        ):
            say(f"  {name:30}{_shown(interval)}")
    for name, p in no_worse.items():
        say(f"{name} is above −{margin}: one-sided p {'is undefined' if p is None else f'= {p:.4f}'}")
    return _say_sizes(needed)


def size(
    measure: Annotated[Measure, typer.Option(help="What the arms are compared on.")] = Measure.AUC,
    effect: Annotated[float, typer.Option(help="The true difference. For non-inferiority, add the margin.")] = 0.05,
    power: Annotated[float, typer.Option(help="The chance of finding that difference.")] = 0.8,
    pilot: Annotated[
        int | None, typer.Option(max=MAX_ID, help="An unblinded aided study, in place of the rest.")
    ] = None,
    usual: Annotated[float, typer.Option("--usual", "--auc", help="The readers' usual value of the measure.")] = 0.85,
    prevalence: Annotated[float, typer.Option(help="The share of diseased cases.")] = 0.5,
    correlation: Annotated[float, typer.Option(help="Of one reader's errors in the two arms.")] = 0.6,
    reader_spread: Annotated[float, typer.Option(help="The SD, over readers, of the true difference.")] = 0.02,
    as_json: Json = False,
    home: Home = DEFAULT_HOME,
) -> None:
    from evaluation.mrmc.sizing import Aim, Assumptions, sizes
    from evaluation.studies.export import pilot_components

    aim = Aim(effect, power, measure)
    if pilot is None:
        found = sizes(Assumptions(usual, prevalence, correlation, reader_spread).components(measure), aim)
        basis = f"--usual {usual} --prevalence {prevalence} --correlation {correlation} --reader-spread {reader_spread}"
    else:
        workspace = Workspace(home, create=False)
        found = sizes(pilot_components(workspace, local_user(workspace), pilot, measure), aim)
        basis = f"the variances of study {pilot}"
    say(f"For {power:.0%} power to find a difference of {effect} in {measure}, assuming {basis}:", error=True)
    print_json(list(map(to_plain, found))) if as_json else _say_sizes(found)


def _shown(one: "Interval") -> str:
    return f"{one.value:.4f}" + ("" if one.low is None else f" ({one.low:.4f} to {one.high:.4f})")


def _say_sizes(found: "list[Size]") -> None:
    for one in found:
        say(f"{one.readers:3} readers: {plural(one.cases, 'case') if one.cases else 'no number of cases is enough'}")
