"""A model's errors, two models' differences and several sites' counts, as tables and documents."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from cxmind.words import in_series, plural
from evaluation.documents import Document, Drawing, Table, p_value
from evaluation.errors.analysis import MOST_VALUES, Counts, Errors, Group
from evaluation.errors.comparing import Compared
from evaluation.errors.pooling import SMALLEST_CELL, Pair, Pooled, SiteCounts, pooled
from evaluation.errors.sampling import BatchRates
from evaluation.errors.slices import ALL, STANDARD
from evaluation.estimates import Interval, Paired, Rate, rate

STANDARD_METHODS = (
    "Each model's own first reading was scored against the reference standard: an adjudicator's ruling where there was "
    "one, or else the imported reference, or else the majority of the first reads or of the signed reviews. Intervals "
    "are Wilson's, at 95%, and take the calls as independent."
)
_FLATTERS = "An ordinary review is made with a model in view, and so flatters that model. A read-first review is not."
_UNLISTED = " A finding that nobody has called has no row, but counts in the last one."
_POOLED = "Pooled"


def error_tables(errors: Errors) -> Iterator[Table]:
    rows = {**errors.findings, "All findings": errors.overall}
    yield Table(
        f"{errors.model}, by finding",
        ("Finding", "Missed", "False", "Wrong place", "Sensitivity", "Specificity", "Positive predictive value"),
        tuple(_finding_row(name, one) for name, one in rows.items() if _is_telling(one) or one is errors.overall),
        left_out(errors) + _UNLISTED * (not all(map(_is_telling, errors.findings.values()))),
    )
    yield _shares("Errors by kind", "Kind", errors.kinds.items())
    lucky = f"Right final answers that rest on a wrong step: {errors.right_on_wrong_step}."
    yield _shares("The first step that went wrong", "Step", errors.first_wrong_step.items(), lucky)
    for name, groups in errors.slices.items():
        yield _groups(f"By {name}", groups, _FLATTERS * (name == STANDARD))
    if errors.trained_on.findings:
        yield _groups("Patients that it was trained on", {"": errors.trained_on}, "They count in no other table.")
    if errors.batches:
        yield rates_table(errors.batches)


def left_out(errors: Errors) -> str:
    causes = {
        "with no reference standard": errors.not_judged,
        "that you are still blind to": errors.hidden,
        "of patients that it was trained on": errors.trained_on.wrong_cases.of,
    }
    rest = in_series([f"{count:,} {cause}" for cause, count in causes.items() if count] or [""])
    crowded = f" These have more than {MOST_VALUES} values, and are not shown: {', '.join(errors.crowded)}."
    judged = f"On {plural(errors.overall.wrong_cases.of, 'case')}."
    return judged + f" Left out: {rest}." * bool(rest) + crowded * bool(errors.crowded)


def rates_table(batches: Iterable[BatchRates]) -> Table:
    return Table(
        "Estimated from each batch's random share",
        ("Batch", "Stands for", "Judged", "Cases with an error", "Sensitivity", "Positive predictive value"),
        tuple(
            (
                one.batch,
                plural(one.films, "film"),
                f"{one.judged} of {one.drawn}",
                *map(str, (one.wrong_cases, one.sensitivity, one.ppv)),
            )
            for one in batches
        ),
        "The other tables are pessimistic if only the chosen films have a standard. These rates are unbiased once the "
        "whole share is judged.",
    )


def findings_figure(errors: Errors) -> Drawing:
    from evaluation.drawing import as_svg, shares  # the app starts without matplotlib

    rows = {name: one for name, one in errors.findings.items() if _is_telling(one)} | {"All": errors.overall}
    panels = {
        "Sensitivity": {name: one.sensitivity for name, one in rows.items()},
        "Positive predictive value": {name: one.ppv for name, one in rows.items()},
    }
    return Drawing(f"{errors.model}, by finding, with 95% intervals", as_svg(lambda: shares(panels, "All")))


def comparison_table(compared: Compared) -> Table:
    rows = {**compared.findings, "All findings": compared.overall}
    rows |= {"Patients trained on": compared.trained_on} if compared.trained_on != Paired() else {}
    return Table(
        f"{compared.model} against {compared.against}",
        ("Finding", "Fixed", "Still wrong", "Newly wrong", "Not judged", "p"),
        tuple(
            (name, *map(str, (one.fixed, one.still_wrong, one.newly_wrong, one.not_judged)), p_value(one.p))
            for name, one in rows.items()
        ),
        f"On the {plural(compared.cases, 'case')} that both have read. The test is McNemar's, exact and two-sided.",
    )


def errors_document(errors: Errors, compared: Compared | None) -> Document:
    tables = [*([comparison_table(compared)] if compared else []), *error_tables(errors)]
    return Document(f"The errors of {errors.model}", STANDARD_METHODS, tables, {"findings": findings_figure(errors)})


def pooled_document(counts: SiteCounts) -> Document:
    from evaluation.drawing import as_svg, shares

    names = [site.name for site in counts.sites]
    tables, figures = list[Table](), dict[str, Drawing]()
    for title, side in (("Sensitivity", "present"), ("Specificity", "absent")):
        cells = defaultdict[tuple[str, str, str], dict[str, Pair | None]](dict)
        for site in counts.sites:
            for cell in site.cells:
                cells[cell.slice, cell.value, cell.finding][site.name] = getattr(cell, side)
        whole = {key[2]: own for key, own in sorted(cells.items()) if key[0] == ALL and _has_cases(own)}
        sliced = {f"{c}; {a}: {b}": own for (a, b, c), own in sorted(cells.items()) if a != ALL and _has_cases(own)}
        tables += [_by_site(f"{title} by site", names, whole), _by_site(f"{title} by site and slice", names, sliced)]
        panels: dict[str, Mapping[str, Interval]] = {
            finding: {name: _rate(pair) for name, pair in own.items()} | {_POOLED: pooled(own.values())}
            for finding, own in whole.items()
            if pooled(own.values()).sites
        }
        if panels:
            figures[title.lower()] = Drawing(f"{title} at each site", as_svg(partial(shares, panels, _POOLED)))
    methods = (
        f"{plural(len(names), 'site')} ({in_series(names)}) each sent counts, and no films. {STANDARD_METHODS} Pooled "
        "rates are DerSimonian and Laird's random-effects means of the logits, with I² and Cochran's Q for "
        f"heterogeneity, after adding a half to a site's counts where one is zero. "
        f"A site suppresses any pair of counts of which one is from 1 to {SMALLEST_CELL - 1}, and such "
        "a pair is left out of the pool, which biases it where errors are few."
    )
    return Document(f"{counts.sites[0].model} at {plural(len(names), 'site')}", methods, tables, figures)


def _has_cases(pairs: Mapping[str, Pair | None]) -> bool:
    return any(pair != (0, 0) for pair in pairs.values())


def _rate(pair: Pair | None) -> Rate:
    return rate(pair[0], sum(pair)) if pair else Rate()


def _by_site(title: str, names: list[str], rows: Mapping[str, Mapping[str, Pair | None]]) -> Table:
    def row(finding: str, own: Mapping[str, Pair | None]) -> tuple[str, ...]:
        sites = ("" if name not in own else str(_rate(own[name])) if own[name] else "suppressed" for name in names)
        return (finding, *sites, *_pooled_cells(pooled(own.values())))

    return Table(title, ("Finding", *names, _POOLED, "I²", "p of Q"), tuple(row(*one) for one in rows.items()))


def _pooled_cells(one: Pooled) -> tuple[str, str, str]:
    mean = f"{one.value:.2f} ({one.low:.2f} to {one.high:.2f}); {plural(one.sites, 'site')}" if one.sites else ""
    return mean, "" if one.i_squared is None else f"{one.i_squared:.0%}", p_value(one.p)


def _is_telling(one: Counts) -> bool:
    """Return whether the model or the reference standard has the finding present on any case."""
    return bool(one.true_positives or one.false_positives or one.false_negatives)


def _finding_row(name: str, one: Counts) -> tuple[str, ...]:
    figures = (one.false_negatives, one.false_positives, one.wrong_place, one.sensitivity, one.specificity, one.ppv)
    return (name, *map(str, figures))


def _shares(title: str, column: str, rows: Iterable[tuple[str, Rate]], note: str = "") -> Table:
    return Table(title, (column, "Share"), tuple((str(name), str(one)) for name, one in rows if one.of), note)


def _groups(title: str, groups: Mapping[str, Group], note: str) -> Table:
    rows = tuple((value, *map(str, (one.wrong_cases, one.sensitivity, one.ppv))) for value, one in groups.items())
    return Table(title, ("", "Cases with an error", "Sensitivity", "Positive predictive value"), rows, note)
