"""Draws the JSON of `fabtape view`, from standard input, as a page on standard output."""

import json
import os
import signal
import sys

EXIT_NO_LIBRARIES = 3


def stop(number: int, _frame: object) -> None:
    """Exits in order, so that matplotlib removes its files, and silently wherever it is."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    sys.exit(128 + number)


for ending in (signal.SIGINT, signal.SIGTERM):
    signal.signal(ending, stop)

try:
    from page import render
except ImportError:
    sys.exit(EXIT_NO_LIBRARIES)

page = render(json.load(sys.stdin.buffer)).encode()
try:
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        output.write(page)
except OSError as error:
    sys.exit(f"fabtape: cannot write the page: {error.strerror}")
