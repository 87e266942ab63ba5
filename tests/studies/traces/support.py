"""Traces with chosen events."""

import json

import numpy as np

from eemark.power.trace import MAGIC, trace_index
from eemark.results.events import DTYPE, open_trace

NAMES = [call["name"] for call in json.loads(trace_index([]))["calls"]]
TIMES = ("compute", "slack", "copy", "unsplit")
ORIGIN = 1_800_000_000 * 10**9


def event(call="MPI_Barrier", **fields):
    """Times are microseconds."""
    scaled = {key: round(value * 1000) if key in TIMES else value for key, value in fields.items()}
    return {"call": NAMES.index(call), **scaled}


def write_trace(folder, *ranks):
    """Each rank's events follow each other without a gap."""
    (folder / "trace").mkdir(parents=True)
    (folder / "trace/index.json").write_text(trace_index(range(len(ranks))))
    for rank, own in enumerate(ranks):
        rows = [tuple(each.get(name, 0) for name in DTYPE.names) for each in own]
        events = np.array(rows, DTYPE)
        in_call = events["slack"] + events["copy"] + events["unsplit"]
        events["start"] = ORIGIN + np.cumsum(events["compute"] + in_call) - in_call
        (folder / f"trace/{rank}.events").write_bytes(MAGIC + events.tobytes())
    return open_trace(folder)
