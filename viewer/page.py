"""Puts the findings and the figures on one page. Jinja escapes all text from the tapes."""

from __future__ import annotations

from pathlib import Path

import jinja2

import charts
import places
import timelines
import waits
from runs import Json, Run, say_bytes, say_duration

MOST_FINDINGS = 50
MOST_ROWS = 200
LAST_EXCHANGES = 20


def _last_messages(run: Run) -> list[Json]:
    last = run.data["exchanges"][-LAST_EXCHANGES:]
    return [{**one, "anchor": f"{run.key}-op{index}", "mentioned": False} for index, one in enumerate(last)]


def render(data: list[Json]) -> str:
    runs = [Run(key, title, one) for key, title, one in zip("ab", ("Recording", "Replay"), data)]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(bytes=say_bytes, duration=say_duration)
    return environment.get_template("page.html").render(
        runs=runs,
        charts=charts,
        places=places,
        timelines=timelines,
        waits=waits,
        last_messages=_last_messages,
        most_findings=MOST_FINDINGS,
        most_rows=MOST_ROWS,
    )
