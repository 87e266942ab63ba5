"""The driver's time and memory for many ranks. Made-up agents answer it through real sockets."""

from __future__ import annotations

import json
import multiprocessing
import resource
import socket
import sys
import threading
import time
from collections.abc import Iterable
from typing import Any
from unittest.mock import patch

from benchmarks.common import Table, scratch
from eemark._base.clock import Clock
from eemark.machine.description import describe_node
from eemark.meters.recording import Recording
from eemark.meters.series import Channel, Series
from eemark.profile.load import load_profile
from eemark.runner.benchmark import run_profile
from eemark.runner.fleet import Fleet
from eemark.runner.job import Job
from eemark.runner.wire import Link, Message

PER_NODE, ITERATIONS, SAMPLES = 100, 3, 600
SECOND = 10**9


def made_up_rank(rank: int, size: int) -> Message:
    starts = [100.0 + 20 * n for n in range(ITERATIONS)]
    engine = [
        {
            "start": s,
            "finished": s + 19,
            "end": s + 19,
            "paced": 0,
            "cpu": 19,
            "kernels": [15, 4],
            "together": [],
        }
        for s in starts
    ]
    spent = [[0, 14 * SECOND, SECOND, SECOND, 0, 0], [1, 0, 0, 3 * SECOND, 0, 0]]
    windows = [
        {
            "start": s * SECOND,
            "end": (s + 19) * SECOND,
            "cpu": 19 * SECOND,
            "switches": 9,
            "low": 3 * SECOND,
            "spent": spent,
        }
        for s in starts
    ]
    library = {
        "fault": "",
        "split": True,
        "windows": windows,
        "mhz": [2500, 1500],
        "counters": {},
        "history": {"width": SECOND // 4, "slices": [[SECOND // 4, 2300]] * 240},
        "calls": {"MPI_Barrier": [300, 0, 45 * SECOND, 11 * SECOND, SECOND, 0, 9 * SECOND]},
    }
    cpus = [rank % PER_NODE]
    place = {"rank": rank, "size": size, "pid": 1, "cpus": cpus, "cores": cpus, "socket": 0}
    return place | {"engine": {"iterations": engine}, "library": library}


def answers(index: int, nodes: int, origin: float) -> dict[str, bytes]:
    host, size = (
        f"made-up-{index}",
        dict.fromkeys(("cores", "threads", "usable_cores", "usable_threads"), PER_NODE),
    )
    node = describe_node() | size | {"host": host, "available_memory_bytes": 1 << 40}
    times = [origin + 99.9 + n / 10 for n in range(SAMPLES)]
    series = [
        Series(Channel(f"package-{n}", "energy"), times, [10.0 * k for k in range(SAMPLES)])
        for n in range(2)
    ]
    ranks = [made_up_rank(index * PER_NODE + n, nodes * PER_NODE) for n in range(PER_NODE)]
    nothing: dict[str, Any] = {
        key: [] for key in ("warnings", "changed", "not_restored", "read_mhz")
    }
    by_request: dict[str, Message] = {
        "describe": {"node": node, "notes": [], "meters": []},
        "prepare": {},
        "collect": nothing | {"ranks": ranks, "settings": {}, "busy_seconds": None},
        "meters": {"recordings": [Recording("powercap", host, "package", series).to_json()]},
    }
    return {
        kind: json.dumps({"type": "answer", **each}).encode() + b"\n"
        for kind, each in by_request.items()
    }


def serve(link: Link, ready: dict[str, bytes]) -> None:
    while link.read():
        while link.inbox:
            link.connection.sendall(ready[link.inbox.popleft()["type"]])


def drive(nodes: int) -> tuple[float, float]:
    """Return the seconds and the megabytes of one run's driver, in a process of its own."""
    clock = Clock()
    ready = [answers(index, nodes, clock.origin) for index in range(nodes)]

    class MadeUpFleet(Fleet):
        def start(self, launcher: object, nodes: int, secrets: Iterable[str] = ()) -> None:
            for each in ready:
                ours, theirs = socket.socketpair()
                threading.Thread(target=serve, args=(Link(theirs), each), daemon=True).start()
                self._add(Link(ours))

    job = Job(
        nodes=nodes,
        ranks_per_node=PER_NODE,
        mpi="bundled",
        launcher="template:true {ranks} {command}",
    )
    job = job.updated(
        {"runtime": "countdown", "control": "observe", "meter": ["powercap", "model"]}
    )
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    with scratch() as folder, patch("eemark.runner.session.Fleet", MadeUpFleet):
        result = run_profile(load_profile("imbalanced"), job, folder / "out")
        seconds = time.perf_counter() - start
    if abs(result.data["watts"] / (200 * nodes) - 1) > 1e-3:
        sys.exit(f"the made-up nodes draw 200 W each, and the result has {result.data['watts']} W")
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


def main() -> None:
    table = Table()
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        _, small, large = (pool.apply(drive, [nodes]) for nodes in (1, 25, 100))
    table.at_most("Gathering and storing 10,000 made-up ranks on 100 nodes", large[0], 10, "s")
    for what, unit, few, many in zip(("time", "memory"), ("s", "MB"), small, large, strict=True):
        found, beside = f"{many / few:.1f} times", f"a quarter of them: {few:.3g} {unit}"
        table.row(
            f"The driver's {what} for them",
            f"{many:.3g} {unit}",
            beside,
            found,
            "linear: under 5",
            many < 5 * few,
        )
    table.finish()


if __name__ == "__main__":
    main()
