"""The JSON of one set of tapes, and which of its exchanges go with which finding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Dict, Iterator

Json = Dict[str, Any]

PARTS = ("post", "completion", "receive", "arrival")
NEIGHBOURS_BEFORE = 14
NEIGHBOURS_AFTER = 6
# Times come through JSON, and records are at least a nanosecond apart.
SAME_TIME = 5e-10


@dataclass
class Scene:
    """The exchanges that a finding mentions, among their neighbours."""

    exchanges: list[Json]
    anchors: dict[int, str]  # by line of evidence


@dataclass
class Run:
    key: str
    title: str
    data: Json

    def __post_init__(self) -> None:
        self.findings: list[Json] = self.data["report"]["findings"]
        self.processes: list[Json] = self.data["processes"]
        self.bandwidth: Json = self.data["bandwidth"]
        self.standstill: list[Json] = self.data["report"]["standstill"]

    def name(self, process: int) -> str:
        return str(self.processes[process]["name"])

    def number(self, process: int) -> int:
        """The one in its name."""
        return int(self.name(process).split()[1])

    def anomalies(self) -> list[Json]:
        return [one for one in self.findings if one["kind"] == "bandwidth-anomaly"]

    def scene(self, index: int) -> Scene:
        """Only the first findings have a focus; the others get an empty scene."""
        if index >= len(self.data["foci"]):
            return Scene([], {})
        everything: list[Json] = self.data["exchanges"]
        calls = self.findings[index]["calls"] if self.findings else []
        mentioned = {
            call["evidence"]: number
            for call in calls
            for number, exchange in enumerate(everything)
            if any(is_same(part, call) for part in parts_of(exchange))
        }
        cast = {call["process"] for call in calls}
        near = [
            number
            for number, exchange in enumerate(everything)
            if not cast or any(part["process"] in cast for part in parts_of(exchange))
        ]
        focus = self.data["foci"][index]
        split = sum(start_of(everything[number]) <= focus for number in near)
        chosen = near[max(split - NEIGHBOURS_BEFORE, 0) : split + NEIGHBOURS_AFTER]

        def anchor(number: int) -> str:
            return f"{self.key}-{index}-op{number}"

        return Scene(
            [
                {**everything[n], "anchor": anchor(n), "mentioned": n in mentioned.values()}
                for n in sorted({*chosen, *mentioned.values()})
            ],
            {line: anchor(number) for line, number in mentioned.items()},
        )


def parts_of(exchange: Json) -> Iterator[Json]:
    return (exchange[name] for name in PARTS if exchange[name])


def start_of(exchange: Json) -> float:
    return float(next(parts_of(exchange))["time"])


def is_same(part: Json, call: Json) -> bool:
    return bool(part["process"] == call["process"] and abs(part["time"] - call["time"]) < SAME_TIME)


def say_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            break
        count /= 1024
    else:
        unit = "TiB"
    return f"{count:.4g} {unit}"


def say_duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"
