"""Where the processes were at the end, and which were in the same place."""

from __future__ import annotations

from dataclasses import dataclass, field

from runs import Json, Run

# The odd one out gets the warmest.
PALETTE = ("#d9730b", "#8a4fd6", "#1f9d6b", "#c2418f", "#0e8fa3", "#8a6d1d")
COMMON = "#2f6fde"
CRASHED = "#d1242f"
ELSEWHERE = "#7a8491"
MOST_RANGES = 12


@dataclass
class Group:
    """Processes of which the same can be said."""

    place: str
    site: str
    crashed: bool = False
    members: list[int] = field(default_factory=list)
    states: list[str] = field(default_factory=list)
    colour: str = ELSEWHERE


def _whereabouts(run: Run, index: int) -> tuple[Group, str]:
    process = run.processes[index]
    standing = run.standstill[index] if run.standstill else None
    state = standing["state"] if standing and standing["state"] != "gone" else process["ending"]
    seen = next((thread for thread in process["backtraces"]["threads"] if thread["is_main"]), None)
    if process["crash"]:
        return Group(process["crash"]["place"] or "not known", process["crash"]["site"], True), process["ending"]
    if standing and standing["place"]:
        site = seen["site"] if seen and seen["place"] == standing["place"] else standing["site"]
        return Group(standing["place"], site), state
    if standing and standing["site"]:
        return Group("after " + standing["site"].split(" < ")[0], standing["site"]), state
    if seen and not standing and not process["ended_well"]:
        return Group(seen["place"] or "not known", seen["site"]), state
    return Group("at its end" if process["ended_well"] else "not known", ""), state


def groups(run: Run) -> list[Group]:
    """Those that crashed come first, then the odd ones out, and the most common place last."""
    found: dict[tuple[str, bool], Group] = {}
    for index in range(len(run.processes)):
        own, state = _whereabouts(run, index)
        group = found.setdefault((own.place, own.crashed), own)
        group.members.append(index)
        group.states += [state] * (state not in group.states)
    ordered = sorted(found.values(), key=lambda group: (not group.crashed, len(group.members)))
    for group, colour in zip((group for group in ordered if not group.crashed), PALETTE):
        group.colour = colour
    ordered[-1].colour = COMMON
    for group in ordered:
        group.colour = CRASHED if group.crashed else group.colour
    return ordered


def has_story(run: Run) -> bool:
    """A healthy run has stacks too, if it computed for long, but it did not end in them."""
    is_cut_short = any(one["backtraces"]["threads"] and not one["ended_well"] for one in run.processes)
    return bool(run.standstill) or is_cut_short or any(one["crash"] for one in run.processes)


def stacks(run: Run) -> list[tuple[Group, bool]]:
    """The last stacks from outside, each once, and whether it is that of main threads."""
    found: dict[tuple[str, bool], Group] = {}
    for index, process in enumerate(run.processes):
        for thread in process["backtraces"]["threads"]:
            group = found.setdefault((thread["site"], thread["is_main"]), Group(thread["place"], thread["site"]))
            group.members += [index] * (index not in group.members[-1:])
    pairs = [(group, is_main) for (_, is_main), group in found.items()]
    return sorted(pairs, key=lambda pair: (not pair[1], len(pair[0].members)))


def say_members(run: Run, members: list[int]) -> str:
    """As in "ranks 0, 1 and 3-63"."""
    if len(members) == 1:
        return run.name(members[0])
    are_ranks = all(run.name(member).startswith("rank ") for member in members)
    spans: list[list[int]] = []
    for number in sorted(run.number(member) if are_ranks else member for member in members):
        if spans and spans[-1][-1] + 1 == number:
            spans[-1].append(number)
        else:
            spans.append([number])
    spans = [part for span in spans for part in ([span] if len(span) > 2 else [[one] for one in span])]
    words = [f"{span[0]}\u2013{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans[:MOST_RANGES]]
    if len(spans) > MOST_RANGES:
        words.append(f"{sum(map(len, spans[MOST_RANGES:]))} more")
    return ("ranks " if are_ranks else "processes ") + " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def say_callers(group: Group) -> str:
    """What its site has beyond its place."""
    _, found, rest = group.site.partition(group.place.replace("after ", "", 1) + " < ")
    return rest if found else ""


def say_awaited(run: Run, standing: Json) -> str:
    other = standing["waits_for"] if standing["waits_for"] is not None else standing["peer"]
    if other is not None:
        return run.name(other)
    return "not known" if standing["awaits"] else ""
