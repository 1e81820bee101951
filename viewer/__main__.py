"""Draws the JSON of `fabtape view`, from standard input, as a page on standard output."""

import json
import sys

EXIT_NO_LIBRARIES = 3

try:
    from page import render
except ImportError:
    sys.exit(EXIT_NO_LIBRARIES)

sys.stdout.buffer.write(render(json.load(sys.stdin.buffer)).encode())
