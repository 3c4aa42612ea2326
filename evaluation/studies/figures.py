"""A study's figures, as SVG."""

import math
import textwrap
from collections import Counter
from collections.abc import Callable

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cxmind.studies.assignment import Purpose
from cxmind.studies.design import Measure
from cxmind.studies.records import Status
from cxmind.studies.rubrics import Kind
from cxmind.words import plural
from evaluation.documents import Drawing
from evaluation.drawing import as_svg, flow, label, plot_intervals, short
from evaluation.studies.analysis import Analysis


def _rating_bars(analysis: Analysis) -> Figure:
    rubric = analysis.design.rubric
    conditions = [analysis.conditions(criterion) for criterion in rubric.criteria]
    figure = Figure((7, 0.7 + sum(0.42 + 0.26 * len(own) for own in conditions)), layout="constrained")
    scores = max(map(rubric.scale, rubric.criteria), key=len)
    colours = [matplotlib.colormaps["RdYlBu"](0.12 + 0.76 * index / (len(scores) - 1)) for index in range(len(scores))]
    panels = figure.subplots(len(conditions), sharex=True, squeeze=False)[:, 0]
    for axes, criterion, own in zip(panels, rubric.criteria, conditions, strict=True):
        for row, rated in enumerate(own.values()):
            counts, left = Counter(one.score for one in rated if one.score is not None), 0.0
            for score, colour in zip(scores, colours, strict=True):
                if width := 100 * counts[score] / max(counts.total(), 1):
                    axes.barh(row, width, 0.75, left, color=colour, edgecolor="white")
                    axes.text(
                        left + width / 2, row, f"{width:.0f}" if width >= 4 else "", ha="center", va="center", size=8
                    )
                    left += width
        label(axes, criterion.name, list(own))
        axes.set_xlim(0, 100)
    panels[-1].set_xlabel("Percent of ratings")
    anchors = {criterion.anchors for criterion in rubric.criteria}
    words = anchors.pop() if len(anchors) == 1 and rubric.kind is not Kind.PREFERENCE else [""] * len(scores)
    if rubric.kind is Kind.PREFERENCE:
        arms = analysis.design.arms
        low, high = (f"{arm.name} better" for arm in arms) if len(arms) == 2 else ("low", "high")
        words = [low, *("tie" if 2 * step == len(scores) - 1 else "" for step in range(1, len(scores) - 1)), high]
    keys = [Patch(color=c, label=f"{s} {short(w)}") for c, s, w in zip(colours, scores, words, strict=True)]
    figure.legend(handles=keys, loc="outside upper center", ncols=min(len(keys), 6), frameon=False)
    return figure


def _forest(analysis: Analysis) -> Figure:
    groups = [*analysis.centres.items(), ("All centres", analysis.main)]
    across = min(len(analysis.contrasts), 2)
    down = math.ceil(len(analysis.contrasts) / across)
    figure = Figure((7, down * (0.9 + 0.26 * len(groups))), layout="constrained")
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    for axes, contrast in zip(panels, analysis.contrasts, strict=False):
        axes.axvline(0, color="0.6", linewidth=0.8)
        plot_intervals(
            axes, contrast.criterion, {name: contrast.difference(own) for name, own in groups}, "All centres"
        )
        axes.set_xlabel(textwrap.fill(contrast.title, 84 // across))
        axes.locator_params(axis="x", nbins=4)
    for axes in panels[len(analysis.contrasts) :]:
        axes.set_visible(False)
    return figure


def _roc(analysis: Analysis) -> Figure:
    """Draw each trial's ROC curves, unaided and aided: every reader's, and their mean.

    The mean is taken at each false positive fraction, so its area is the readers' mean AUC.
    """
    trials, grid = [trial for trial in analysis.trials if trial.fits], np.linspace(0, 1, 501)
    across = min(len(trials), 2)
    down = math.ceil(len(trials) / across)
    figure = Figure((7 if across > 1 else 4.2, down * 3.7), layout="constrained")
    panels = figure.subplots(down, across, squeeze=False).ravel()
    for axes, trial in zip(panels, trials, strict=False):
        for arm, (name, colour) in enumerate((("Unaided", "#0072b2"), (f"With {short(trial.aid)}", "#d55e00"))):
            curves = [trial.reads.curve(arm, reader) for reader in range(len(trial.reads.readers))]
            for curve in curves:
                axes.plot(*curve, color=colour, linewidth=0.5, alpha=0.3)
            mean = np.mean([np.interp(grid, *curve) for curve in curves], axis=0)
            key = f"{name}: {trial.fits[Measure.AUC].arms[arm].value:.3f}"
            axes.plot([0, *grid], [0, *mean], color=colour, linewidth=2, linestyle="-" if arm else "--", label=key)
        axes.plot([0, 1], [0, 1], color="0.8", linewidth=0.8)
        axes.set(xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")
        axes.set_title(short(trial.criterion.name), loc="left", fontsize=9.5, fontweight="bold")
        axes.legend(loc="lower right", frameon=False, title="Mean AUC")
    for axes in panels[len(trials) :]:
        axes.set_visible(False)
    return figure


def _flow(analysis: Analysis) -> Figure:
    main, states = analysis.main, Counter(one.status for one in analysis.main)
    rated = [one for one in main if one.status is Status.RATED]
    readers, cases = (
        [len({getattr(one, part) for one in own}) for own in (main, rated)] for part in ("reader", "case")
    )
    practice = len({one.case for one in analysis.observations if one.purpose is Purpose.PRACTICE})
    kept, dropped = (sum(getattr(one, how) for one in analysis.departures) for how in ("withdrawn", "excluded"))
    analysed = {reader for trial in analysis.trials for reader in trial.reads.readers}
    too_few = sorted({one.reader for one in rated} - analysed) if analysis.trials else []
    columns = (
        (
            f"{plural(readers[0] + dropped, 'reader')} enrolled",
            f"{dropped} withdrawn, ratings left out\n{readers[0] - readers[1]} gave no score"
            + (f"\n{len(too_few)} with too few cases for the AUC: {', '.join(too_few)}" if too_few else "")
            + (f"\n{kept} withdrew part-way, ratings kept" if kept else ""),
            f"{readers[1] - len(too_few)} analysed",
        ),
        (
            f"{plural(cases[0] + practice, 'case')} in the study",
            f"{practice} for practice\n{cases[0] - cases[1]} got no score",
            f"{cases[1]:,} analysed",
        ),
        (
            f"{plural(len(main), 'rating')} requested",
            f"{states[Status.CANNOT_ASSESS]} “cannot assess”\n{states[Status.NOT_RATED]} not made",
            f"{len(rated):,} analysed",
        ),
    )
    return flow(columns)


def figures_of(analysis: Analysis) -> dict[str, tuple[str, Callable[[Analysis], Figure]]]:
    """Return the study's figures by name, each as its caption and the function that draws it."""
    roc = (
        {"roc": ("ROC curves: each reader's, and their mean", _roc)} if any(one.fits for one in analysis.trials) else {}
    )
    return roc | {
        "ratings": ("The ratings of each arm", _rating_bars),
        "centres": ("The differences at each centre, with 95% intervals", _forest),
        "flow": ("The flow of readers, cases and ratings", _flow),
    }


def draw(analysis: Analysis, name: str) -> Drawing:
    caption, make = figures_of(analysis)[name]
    return Drawing(caption, as_svg(lambda: make(analysis)))
