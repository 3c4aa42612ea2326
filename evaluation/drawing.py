"""The figures that reports share, as SVG."""

import io
from collections.abc import Callable, Mapping, Sequence
from threading import Lock

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evaluation.estimates import Interval

# People's names for things are text, never mathematics. The browser draws the letters, so every script shows.
_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "cxmind", "font.size": 9}
_drawing = Lock()  # the style is global


def as_svg(make: Callable[[], Figure]) -> bytes:
    with _drawing, matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        make().savefig(svg := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return svg.getvalue()


def flow(stages: Sequence[tuple[str, str, str]]) -> Figure:
    """Draw a flow diagram, with a row for each stage: what went in, what was lost, and what came out."""
    figure = Figure((7, 1.53 * len(stages)), layout="constrained")
    for axes, (top, lost, bottom) in zip(figure.subplots(len(stages), squeeze=False)[:, 0], stages, strict=True):
        frame, arrow = {"boxstyle": "round,pad=0.5", "facecolor": "white"}, {"arrowstyle": "->"}
        axes.annotate(top, (0.77, 0.8), (0.02, 0.8), va="center", size=12, bbox=frame, arrowprops=arrow)
        axes.text(0.3, 0.68, lost, va="top", size=11)
        axes.text(0.79, 0.8, bottom, va="center", size=12, bbox=frame)
        axes.set_axis_off()
    return figure


def shares(panels: Mapping[str, Mapping[str, Interval]], total: str = "") -> Figure:
    """Draw a forest plot of proportions and their intervals, with a panel for each title, two panels to a row.

    The row named `total` is drawn as a black diamond.
    """
    across, most = min(len(panels), 2), max(map(len, panels.values()))
    down = -(-len(panels) // across)
    figure = Figure((7, down * (0.7 + 0.26 * most)), layout="constrained")
    grid = figure.subplots(down, across, squeeze=False).ravel()
    for axes, (title, rows) in zip(grid, panels.items(), strict=False):
        plot_intervals(axes, title, rows, total)
        axes.set_xlim(-0.02, 1.02)
    for axes in grid[len(panels) :]:
        axes.set_visible(False)
    return figure


def plot_intervals(axes: Axes, title: str, rows: Mapping[str, Interval], total: str) -> None:
    for row, (name, one) in enumerate(rows.items()):
        colour = "black" if name == total else "#0072b2"
        if one.low is not None and one.high is not None:
            axes.hlines(row, one.low, one.high, colour, linewidth=1.2)
        if one.value is not None:
            axes.plot(one.value, row, "D" if name == total else "s", color=colour, markersize=5)
    label(axes, title, list(rows))


def label(axes: Axes, title: str, rows: list[str]) -> None:
    axes.set_title(short(title), loc="left", fontsize=9.5, fontweight="bold")
    axes.set_yticks(range(len(rows)), list(map(short, rows)))
    axes.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)


def short(text: str) -> str:
    return text if len(text) <= 40 else f"{text[:39]}…"
