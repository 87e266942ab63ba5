"""Time and peak memory of `eemark trace` on made-up events, beside a plain NumPy pass over them.

A million events must take under 10 s, and ten times as many at most twelve times as long, in
bounded memory. Run it as: python -m benchmarks.traces
"""

from __future__ import annotations

import argparse
import json
import math
import shutil
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.common import Table, fresh_python, output_of, scratch
from eemark.power.trace import MAGIC, TRACE_FOLDER, trace_index
from eemark.results.events import DTYPE

MAX_SECONDS, MAX_SLOWER, MAX_LARGER = 10.0, 12.0, 1.2
RANKS, SITES, BLOCK = 4, 500, 50_000
CALLS = ("MPI_Allreduce", "MPI_Barrier", "MPI_Bcast", "MPI_Recv", "MPI_Send", "MPI_Wait")

_EEMARK = """
import sys
from eemark.cli.main import main
assert main(["trace", "--json", *sys.argv[1:]]) == 0
"""
_PEER = """
import json, sys, numpy as np
index = json.load(open(f"{sys.argv[1]}/trace/index.json"))
layout, parts = [tuple(field) for field in index["event"]], ("slack", "compute", "copy", "unsplit")
sums = np.zeros(len(parts))
for rank in index["ranks"]:
    events = np.fromfile(f"{sys.argv[1]}/trace/{rank}.events", layout, offset=8)
    sums += [events[part].sum() for part in parts]
print(json.dumps({"percent": {"slack": 100 * sums[0] / sums.sum()}}))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    slack: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def write_trace(result: Path, count: int) -> None:
    """Give `result` a trace of `count` events, from microseconds to many milliseconds long."""
    folder, random = result / TRACE_FOLDER, np.random.default_rng(1)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "index.json").write_text(index := trace_index(range(RANKS)))
    names = [call["name"] for call in json.loads(index)["calls"]]
    for rank in range(RANKS):
        now = 1_700_000_000 * 10**9
        with (folder / f"{rank}.events").open("wb") as file:
            file.write(MAGIC)
            for done in range(0, count // RANKS, BLOCK):
                events = made_up(min(BLOCK, count // RANKS - done), names, random)
                in_call = events["slack"] + events["copy"] + events["unsplit"]
                ends = now + np.cumsum(events["compute"] + in_call)
                events["start"], now = ends - in_call, ends[-1]
                file.write(events.tobytes())


def made_up(count: int, names: list[str], random: np.random.Generator) -> np.ndarray[Any, Any]:
    events = np.zeros(count, DTYPE)
    events["site"], events["ranks"] = random.integers(SITES, size=count), RANKS
    events["call"] = np.array([names.index(name) for name in CALLS])[events["site"] % len(CALLS)]
    events["bytes"] = 2 ** random.integers(3, 23, size=count)
    unsplit = (events["call"] == names.index("MPI_Wait")) & (events["bytes"] >= 1 << 16)
    for part, kept in (
        ("compute", 1),
        ("slack", ~unsplit),
        ("copy", ~unsplit),
        ("unsplit", unsplit),
    ):
        events[part] = random.lognormal(11, 2, count) * kept
    return events


def measure(program: str, *arguments: object) -> Cost:
    seconds, peak, found = fresh_python(program, *arguments)
    return Cost(seconds, peak / 1e6, found["percent"]["slack"])


def analysed(result: Path, count: int) -> tuple[Cost, Cost]:
    """Return the best of three, for eemark and for NumPy."""
    write_trace(result, count)
    rounds = [(measure(_EEMARK, result), measure(_PEER, result)) for _ in range(3)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    if not math.isclose(ours.slack, theirs.slack):
        sys.exit(f"eemark finds {ours.slack}% of slack, and NumPy {theirs.slack}%")
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    count, table = parser.parse_args().events, Table()
    with scratch() as folder:
        result = folder / "result"
        small = ("-n", 1, "--seconds", 0.05, "--meter", "none", "--mpi", "bundled")
        output_of(sys.executable, "-m", "eemark", "run", "compute", *small, "-o", result)
        few, peer = analysed(result, count)
        exported = measure(_EEMARK, result, "--perfetto", folder / "out.pftrace")
        many, peer_of_many = analysed(result, 10 * count)
    for what, cost in ((f"{count:,} events", few), ("the same, with --perfetto", exported)):
        found, held = f"{cost.seconds / peer.seconds:.1f} times NumPy's", cost.seconds < MAX_SECONDS
        table.row(what, str(cost), f"NumPy's sums: {peer}", found, f"under {MAX_SECONDS:g} s", held)
    for what, growth, limit in (
        ("time", many.seconds / few.seconds, MAX_SLOWER),
        ("memory", many.megabytes / few.megabytes, MAX_LARGER),
    ):
        cells = (f"{10 * count:,} events, {what}", str(many), f"NumPy's sums: {peer_of_many}")
        table.row(*cells, f"{growth:.2f} times as much", f"at most {limit:g}", growth <= limit)
    table.finish()


if __name__ == "__main__":
    main()
