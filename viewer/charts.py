"""Bandwidth, the traffic matrix, and who waits for whom."""

from __future__ import annotations

import math
from typing import Any

import numpy
from markupsafe import Markup
from matplotlib.ticker import FuncFormatter

import canvas
from runs import Run, say_bytes

MOST_CELLS = 256
MOST_NODES = 128
STYLES = ("-", "--")
STATE_COLOURS = {"polling": "#2f6fde", "blocked": "#8a4fd6", "gone": canvas.ALARM}
OUTSIDE = "#d9820b"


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


def _depths(waits: dict[int, int | None]) -> dict[int, int]:
    """How many waits lie between each process and its root, or its cycle."""
    depths = {}
    for process in waits:
        path: list[int] = []
        at: int | None = process
        while at is not None and at not in path:
            path.append(at)
            at = waits[at]
        depths[process] = len(path) - 1 if at is None else path.index(at)
    return depths


def _places(waits: dict[int, int | None]) -> dict[int, canvas.Point]:
    """Roots and cycles in the middle, and the others in rings, each near what it waits for."""
    depths = _depths(waits)
    angles: dict[int, float] = {}
    places: dict[int, canvas.Point] = {}
    lone_root = list(depths.values()).count(0) == 1
    for depth in sorted(set(depths.values()))[:MOST_NODES]:
        ring = [process for process in waits if depths[process] == depth]
        ring.sort(key=lambda process: angles.get(waits[process] or 0, 0) if depth else 0)
        ring = ring[: max(MOST_NODES - len(places), 0)]
        for index, process in enumerate(ring):
            angle = 2 * math.pi * (index + 0.5) / len(ring)
            if len(ring) == 1 and depth:
                angle = angles.get(waits[process] or 0, angle)
            angles[process] = angle
            radius = depth if lone_root else depth + 1
            places[process] = (radius * math.cos(angle), radius * math.sin(angle))
    return places


def waits(run: Run) -> Markup | None:
    if not run.standstill:
        return None
    targets = {one["process"]: one["waits_for"] for one in run.standstill}
    places = _places(targets)
    few = len(places) <= 16
    axes = canvas.start(6, 3.6 if few else 5.5)
    states = set()
    for process, place in places.items():
        state = run.standstill[process]["state"]
        colour = STATE_COLOURS.get(state, OUTSIDE)
        label = None if state in states else state
        states.add(state)
        axes.plot(*place, "o", markersize=24 if few else 15, color=colour, label=label)
        axes.text(*place, str(process), ha="center", va="center", color="white", size=10 if few else 7)
        if targets[process] in places and targets[process] != process:
            gap = 14 if few else 8
            arrow = {"arrowstyle": "-|>", "color": canvas.INK, "shrinkA": gap, "shrinkB": gap}
            curve = "arc3,rad=0.15" if few else "arc3"
            canvas.arrow(axes, place, places[targets[process]], {**arrow, "connectionstyle": curve})
    axes.margins(0.15 if few else 0.05)
    axes.set_axis_off()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), markerscale=0.4)
    return canvas.finish(axes)
