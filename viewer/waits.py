"""Who waits for whom: roots and cycles on top, and each other process below the one that it waits for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Dict, Optional

from markupsafe import Markup

import canvas
from places import Group
from runs import Run

Targets = Dict[int, Optional[int]]

MOST_IN_ROW = 32
MOST_ROWS = 8
NAMED_IN_CROWD = 3
WIDTH = 10
ROW_HEIGHT = 0.75


@dataclass(eq=False)
class Node:
    """One process, or a crowd of them."""

    members: list[int]
    colour: str
    at: canvas.Point = (0, 0)


def _depths(targets: Targets) -> dict[int, int]:
    """How many waits lie between each process and its root, or its cycle. A cycle comes in its order."""
    depths: dict[int, int] = {}
    for process in targets:
        path: dict[int, int] = {}
        at: int | None = process
        while at is not None and at not in path and at not in depths:
            path[at] = len(path)
            at = targets[at]
        steps = list(path)
        if at is None or at in path:
            top = len(steps) - 1 if at is None else path[at]
            depths.update(dict.fromkeys(steps[top:], 0))
            at, steps = steps[top], steps[:top]
        for distance, step in enumerate(reversed(steps), 1):
            depths[step] = depths[at] + distance
    return depths


def _nodes(row: list[int], colours: dict[int, str], named: int) -> list[Node]:
    """Beyond that many of one colour, the processes become a crowd."""
    nodes = []
    counts: dict[str, int] = {}
    crowds: dict[str, Node] = {}
    for process in row:
        colour = colours[process]
        counts[colour] = counts.get(colour, 0) + 1
        if colour in crowds:
            crowds[colour].members.append(process)
        else:
            nodes.append(Node([process], colour))
            if counts[colour] > named:
                crowds[colour] = nodes[-1]
    return nodes


def _rows(targets: Targets, colours: dict[int, str]) -> list[list[Node]]:
    """The middle of a long chain shares one row."""
    depths = _depths(targets)
    deepest = max(depths.values())
    middle = MOST_ROWS - 2 if deepest >= MOST_ROWS else None
    members: list[list[int]] = [[] for _ in range(min(deepest + 1, MOST_ROWS))]
    for process, depth in depths.items():
        members[-1 if depth == deepest else min(depth, MOST_ROWS - 2)].append(process)
    rows: list[list[Node]] = []
    order: dict[int | None, int] = {}
    for number, row in enumerate(members):
        row.sort(key=lambda process: order.get(targets[process], 0))
        named = 0 if number == middle else len(row) if len(row) <= MOST_IN_ROW else NAMED_IN_CROWD
        rows.append(_nodes(row, colours, named))
        order = {member: place for place, node in enumerate(rows[-1]) for member in node.members}
    return rows


def _draw_node(axes: Any, node: Node, label: str, size: float) -> Any:
    """Returns its outline, at which arrows end."""
    shape = "round,pad=0.55,rounding_size=0.9" if len(label) > 2 else "circle,pad=0.4"
    box = {"boxstyle": shape, "facecolor": node.colour, "edgecolor": "none"}
    text = axes.text(*node.at, label.center(2), ha="center", va="center", color="white", size=size, bbox=box, zorder=2)
    text.set_in_layout(False)
    return text.get_bbox_patch()


def _draw_arrow(axes: Any, tail: Node, head: Node, outlines: dict[Node, Any], certain: bool) -> None:
    across, up = (head.at[i] - tail.at[i] for i in range(2))
    # Within a row, an arc passes the nodes in between, at a height that does not grow with its length.
    bend = 0.0 if up == 1 else -min(0.3, 0.6 / max(abs(across), 1e-3))
    style = {
        "arrowstyle": "-|>",
        "color": canvas.INK,
        "linestyle": "-" if certain else (0, (3, 2)),
        "connectionstyle": f"arc3,rad={bend}",
        "patchA": outlines[tail],
        "patchB": outlines[head],
    }
    canvas.arrow(axes, tail.at, head.at, style).set_gid(f"wait-of-{tail.members[0]}")


def graph(run: Run, groups: list[Group]) -> Markup | None:
    """A dashed arrow leads to the other side of an operation, where it is not known to be that one's turn."""
    waiting = [one for one in run.standstill if one["awaits"] or one["waits_for"] is not None]
    if all(one["waits_for"] is None and one["peer"] is None for one in waiting):
        return None
    targets = {one["process"]: one["waits_for"] for one in run.standstill}
    rows = _rows(targets, {member: group.colour for group in groups for member in group.members})
    unknown = Node([], canvas.INK)
    if any(one["waits_for"] is None and one["peer"] is None for one in waiting):
        rows.insert(0, [unknown])
    widest = max(map(len, rows))
    width = min(WIDTH, 1.3 * widest)
    for depth, row in enumerate(rows):
        for place, node in enumerate(row):
            node.at = (((place + 0.5) / len(row) - 0.5) * width, -depth)

    axes = canvas.start(WIDTH, ROW_HEIGHT * (len(rows) + 0.3))
    outlines = {}
    for node in (node for row in rows for node in row):
        count = len(node.members)
        label = str(run.number(node.members[0])) if count == 1 else f"{count} more" if count else "not known"
        outlines[node] = _draw_node(axes, node, label, 10 if widest <= 16 else 7)
    node_of = {member: node for node in outlines for member in node.members}
    arrows = {}
    for one in waiting:
        certain = one["waits_for"] is not None
        arrows[node_of[one["process"]], node_of.get(one["waits_for" if certain else "peer"], unknown)] = certain
    for (tail, head), certain in arrows.items():
        if tail is not head:
            _draw_arrow(axes, tail, head, outlines, certain)
    axes.set(xlim=(-WIDTH / 2 - 0.2, WIDTH / 2 + 0.2), ylim=(0.35 - len(rows), 0.65))
    axes.set_axis_off()
    return canvas.finish(axes)
