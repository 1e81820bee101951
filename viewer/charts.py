"""Bandwidth, and the traffic matrix."""

from __future__ import annotations

from typing import Any

import numpy
from markupsafe import Markup
from matplotlib.ticker import FuncFormatter

import canvas
from runs import Run, say_bytes

MOST_CELLS = 256
STYLES = ("-", "--")


def _bytes_formatter() -> Any:
    return FuncFormatter(lambda value, _: say_bytes(value))


def _mark(axes: Any, x: float, y: float) -> None:
    axes.plot(x, y, "o", markersize=15, fillstyle="none", color=canvas.ALARM, markeredgewidth=2)


def by_size(runs: list[Run]) -> Markup | None:
    axes = canvas.start(5, 3.2)
    for run, style in zip(runs, STYLES):
        rows = [row for row in run.bandwidth["by_size"] if row["bytes_per_second"] and row["most"]]
        for kind, colour in canvas.COLOURS.items():
            own = [row for row in rows if row["operation"] == kind]
            if own:
                sizes = [row["most"] for row in own]
                rates = [row["bytes_per_second"] / 1e6 for row in own]
                label = kind if len(runs) == 1 else f"{kind}, {run.title.lower()}"
                axes.plot(sizes, rates, style, marker=".", color=colour, label=label)
        for anomaly in run.anomalies():
            for row in rows:
                if row["operation"] == anomaly.get("operation") and row["least"] <= anomaly["size"] <= row["most"]:
                    _mark(axes, row["most"], row["bytes_per_second"] / 1e6)
    if not axes.lines:
        return None
    axes.set_xscale("log", base=2)
    axes.set(yscale="log", xlabel="size", ylabel="MB/s")
    axes.xaxis.set_major_formatter(_bytes_formatter())
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_minor_formatter(FuncFormatter(lambda value, _: ""))
    axes.legend()
    return canvas.finish(axes)


def over_time(runs: list[Run]) -> Markup | None:
    axes = canvas.start(5, 3.2)
    for run, style in zip(runs, STYLES):
        periods = run.bandwidth["over_time"]
        if len(periods) < 2:
            continue
        # A replay starts its traffic at another time.
        origin = periods[0]["from"] if len(runs) > 1 else 0
        edges = [period["from"] - origin for period in periods] + [periods[-1]["to"] - origin]
        rates = [period["bytes_per_second"] / 1e6 for period in periods]
        axes.step(edges, rates + rates[-1:], style, where="post", color=canvas.INK, label=run.title.lower())
        for anomaly in run.anomalies():
            axes.axvline(anomaly["time"] - origin, color=canvas.ALARM, linestyle=style)
    if not axes.lines:
        return None
    axes.set(xlabel="seconds" if len(runs) == 1 else "seconds of traffic", ylabel="MB/s", ylim=(0, None))
    if len(runs) > 1:
        axes.legend()
    return canvas.finish(axes)


def matrix(run: Run) -> Markup | None:
    count = len(run.processes)
    group = -(-count // MOST_CELLS)
    cells = numpy.zeros((-(-count // group),) * 2)
    for row in run.bandwidth["by_peer"]:
        cells[row["from"] // group, row["to"] // group] += row["bytes"]
    if not cells.any():
        return None
    axes = canvas.start(5, 3.6)
    image = axes.imshow(cells, cmap="Blues", interpolation="none", vmin=0)
    axes.figure.colorbar(image, format=_bytes_formatter())
    for axis in (axes.xaxis, axes.yaxis):
        canvas.label_processes(axis, run, list(range(0, count, group)))
    axes.tick_params(axis="x", labelrotation=90 if count > 4 else 0)
    axes.set(xlabel="to", ylabel="from")
    return canvas.finish(axes)
