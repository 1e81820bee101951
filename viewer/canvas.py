"""What all figures share."""

from __future__ import annotations

import io
from typing import Any, Tuple

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from runs import Run

Point = Tuple[float, float]

INK = "#39424e"
FAINT = "#c9d0d9"
ALARM = "#d1242f"
COLOURS = {"send": "#2f6fde", "write": "#d9820b", "read": "#1f9d6b", "atomic": "#8a4fd6"}
MOST_LABELS = 24

matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",
        "font.family": "sans-serif",
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": FAINT,
        "xtick.color": INK,
        "ytick.color": INK,
        "axes.labelcolor": INK,
        "legend.frameon": False,
    }
)


def start(width: float, height: float) -> Any:
    return Figure(figsize=(width, height), constrained_layout=True).subplots()


def label_processes(axis: Any, run: Run, processes: list[int]) -> None:
    """A name is only ever "rank 3" or the like, so no text from a tape gets into a figure."""
    rows = range(0, len(processes), -(-len(processes) // MOST_LABELS))
    axis.set_ticks(list(rows))
    axis.set_ticklabels([run.name(processes[row]) for row in rows])


def arrow(axes: Any, tail: Point, head: Point, style: dict[str, Any]) -> Any:
    annotation = axes.annotate("", head, tail, arrowprops=style)
    annotation.set_in_layout(False)
    return annotation.arrow_patch


def finish(axes: Any) -> Markup:
    text = io.StringIO()
    axes.figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :])
