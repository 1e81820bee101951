"""Processes as lanes, with time from left to right."""

from __future__ import annotations

import bisect
from typing import Any, Callable

import numpy
from markupsafe import Markup
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

import canvas
from runs import Json, Run, parts_of, say_duration

COLUMNS = 400
MOST_TICKS = 7
MOST_MARKS = 2000
POLLING = "#cbd8ec"
ALIVE = "#f0f2f5"


def overview(run: Run) -> Markup:
    """The whole run: when each process posted, when it only polled, and when its stacks were taken."""
    count = len(run.processes)
    lines = [process[kind] for process in run.processes for kind in ("posts", "polling")]
    stacks = [(time, row) for row, process in enumerate(run.processes) for time in process["backtraces"]["times"]]
    crashes = [(process["end"], row) for row, process in enumerate(run.processes) if process["crash"]]
    started = min(process["start"] for process in run.processes)
    first = min([line["start"] for line in lines if line["bins"]] or [started])
    first = min([first] + [time for time, _ in stacks + crashes])
    last = max([first + 1e-6] + [process["end"] for process in run.processes] + [time for time, _ in stacks])
    image = numpy.ones((count, COLUMNS, 3))
    for row, process in enumerate(run.processes):
        born, ended = (max(int((process[key] - first) / (last - first) * COLUMNS), 0) for key in ("start", "end"))
        image[row, born:ended] = to_rgb(ALIVE)
        for kind, colour in (("polling", POLLING), ("posts", canvas.COLOURS["send"])):
            line = process[kind]
            most = max(line["bins"], default=0)
            for index, amount in enumerate(line["bins"]):
                since = line["start"] + index * line["width"]
                until = min(since + line["width"], process["end"])
                left, right = (int((t - first) / (last - first) * COLUMNS) for t in (since, until))
                strength = 1 if kind == "polling" else 0.35 + 0.65 * amount / max(most, 1)
                if amount:
                    shade = 1 - strength * (1 - numpy.array(to_rgb(colour)))
                    image[row, max(min(left, COLUMNS - 1), 0) : max(right, left + 1, 0)] = shade

    axes = canvas.start(10, min(1.1 + 0.28 * count, 6))
    axes.imshow(image, aspect="auto", interpolation="none", extent=(first, last, count - 0.5, -0.5))
    if count <= canvas.MOST_LABELS:
        axes.hlines([row + 0.5 for row in range(count)], first, last, color="white", linewidth=4)
    legend: list[Any] = [
        Patch(color=colour, label=label)
        for colour, label, shown in (
            (canvas.COLOURS["send"], "posting", any(process["posts"]["bins"] for process in run.processes)),
            (POLLING, "polling or blocked", any(process["polling"]["bins"] for process in run.processes)),
            (ALIVE, "in no recorded call", True),
        )
        if shown
    ]
    size = 6 if count <= canvas.MOST_LABELS else 2.5
    for points, label, style in (
        (stacks[-MOST_MARKS:], "stacks taken", {"marker": "d", "color": canvas.INK, "markersize": size}),
        (crashes, "crash", {"marker": "X", "color": canvas.ALARM, "markersize": 10, "zorder": 3}),
    ):
        if points:
            legend += axes.plot(*zip(*points), linestyle="", label=label, clip_on=False, **style)
    moments = [one["time"] for one in run.findings[:20] if one["severity"] != "note" and first <= one["time"] <= last]
    if moments:
        axes.vlines(moments, -0.5, count - 0.5, color=canvas.ALARM, linewidth=1.2)
        legend.append(Line2D([], [], color=canvas.ALARM, label="a finding"))
    canvas.label_processes(axes.yaxis, run, list(range(count)))
    margin = (last - first) / 100
    axes.set(xlabel="seconds", xlim=(first - margin, last + margin), ylim=(count - 0.5, -0.5))
    axes.legend(handles=legend, ncol=len(legend), loc="lower left", bbox_to_anchor=(0, 1))
    return canvas.finish(axes)


def _draw_exchange(axes: Any, exchange: Json, lane: dict[int, int], at: Callable[[Json], int], end: int) -> None:
    post, arrival, completion = exchange["post"], exchange["arrival"], exchange["completion"]
    colour = canvas.COLOURS.get(exchange["kind"], canvas.INK)
    style = {"color": colour, "alpha": 1 if exchange["mentioned"] else 0.4}
    width = 2.2 if exchange["mentioned"] else 1
    for name, marker in (("post", "o"), ("completion", "s"), ("receive", "v"), ("arrival", "s")):
        part = exchange[name]
        if part:
            shape = "v" if exchange["kind"] == "receive" and name == "post" else marker
            (dot,) = axes.plot(at(part), lane[part["process"]], shape, markersize=4 + width, **style)
            dot.set_url("#" + exchange["anchor"])
    if completion and exchange["failed"]:
        axes.plot(at(completion), lane[completion["process"]], "x", color=canvas.ALARM, markersize=12)
    if not post or exchange["peer"] is None or exchange["kind"] == "receive":
        return
    # Nothing tells when a one-sided operation reaches its target.
    lost = exchange["kind"] == "send" and not arrival
    tail = (at(post), lane[post["process"]])
    head: canvas.Point = (at(arrival) if arrival else min(at(post) + 0.8, end), lane[exchange["peer"]])
    if lost:
        head = (head[0], (tail[1] + head[1]) / 2)
        axes.plot(*head, "x", color=canvas.ALARM if exchange["mentioned"] else colour, markersize=8)
    arrow = {"arrowstyle": "<|-" if exchange["kind"] == "read" else "-|>", "linewidth": width}
    canvas.arrow(axes, tail, head, {**arrow, **style, "linestyle": "-" if arrival else "--"})


def messages(run: Run, exchanges: list[Json]) -> Markup:
    """Events stand at even distances, since microseconds and seconds both matter here."""
    times = sorted({part["time"] for exchange in exchanges for part in parts_of(exchange)})
    cast = sorted(
        {part["process"] for exchange in exchanges for part in parts_of(exchange)}
        | {exchange["peer"] for exchange in exchanges if exchange["peer"] is not None}
    )
    lane = {process: row for row, process in enumerate(cast)}
    axes = canvas.start(10, min(1.3 + 0.55 * len(cast), 7))
    axes.hlines(range(len(cast)), -1, len(times), color=canvas.FAINT, zorder=0)
    gaps = sorted(((times[i] - times[i - 1], i) for i in range(1, len(times))), reverse=True)
    labelled: list[int] = []
    for gap, index in gaps[:6]:
        if gap >= 1e-3:
            axes.axvspan(index - 0.7, index - 0.3, color="#f1f3f6", zorder=-1)
            if all(abs(index - other) > len(times) / 14 for other in labelled):
                axes.text(index - 0.5, -0.42, say_duration(gap), ha="center", color=canvas.INK, size=8)
                labelled.append(index)
    for exchange in exchanges:
        _draw_exchange(axes, exchange, lane, lambda part: bisect.bisect_left(times, part["time"]), len(times))

    ticks = range(0, len(times), -(-len(times) // MOST_TICKS))
    axes.set_xticks(list(ticks))
    axes.set_xticklabels([f"{times[tick]:.6f} s" for tick in ticks])
    canvas.label_processes(axes.yaxis, run, cast)
    axes.set(xlim=(-1, len(times)), ylim=(len(cast) - 0.6, -0.6))
    kinds = sorted({exchange["kind"] for exchange in exchanges} & canvas.COLOURS.keys())
    legend = [Line2D([], [], color=canvas.COLOURS[kind], label=kind) for kind in kinds] + [
        Line2D([], [], color=canvas.INK, marker=marker, linestyle="", label=label)
        for marker, label in (("o", "posted"), ("v", "receive posted"), ("s", "completion read"))
    ]
    axes.legend(handles=legend, ncol=len(legend), loc="lower left", bbox_to_anchor=(0, 1))
    return canvas.finish(axes)
