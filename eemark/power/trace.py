"""The trace that `--trace` keeps: one file of fixed-size events per rank. See docs/traces.md."""

from __future__ import annotations

import json
from collections.abc import Sequence

from eemark.power.library import call_table

FORMAT = 1
TRACE_FOLDER = "trace"
MAGIC = b"EEMKTRC1"

# As struct event in native/runtime/trace.c. Times are nanoseconds.
EVENT = (
    ("start", "<i8"),
    ("compute", "<i8"),
    ("slack", "<i8"),
    ("copy", "<i8"),
    ("unsplit", "<i8"),
    ("low", "<i8"),
    ("bytes", "<i8"),
    ("site", "<u4"),
    ("ranks", "<u4"),
    ("call", "<u2"),
    ("mhz", "<u2"),
    ("window", "<u4"),
)


def trace_index(ranks: Sequence[int]) -> str:
    """Return index.json, which lets a trace be read without eemark."""
    calls = [{"name": call["name"], "class": call["class"]} for call in call_table()]
    return json.dumps({"format": FORMAT, "ranks": list(ranks), "event": EVENT, "calls": calls})
