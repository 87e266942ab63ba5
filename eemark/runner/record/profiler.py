"""Where each rank's time went, per iteration, summed up by core, socket, node and job."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from eemark._base.grouping import grouped
from eemark.results.result import FORMAT
from eemark.runner.record.ranks import NANOSECOND, Rank, engine_states
from eemark.runner.wire import Message

_CALL_FIELDS = ("count", "bytes", "compute", "slack", "copy", "unsplit", "low")
_SUMMED = (
    "ranks",
    "seconds",
    "cpu_seconds",
    "calls",
    "bytes",
    "switches",
    "low_seconds",
    "counters",
)
# Rows that hold time and are not among a program's intercepted MPI calls.
_NOT_CALLS = ("MPI_Finalize", "posix_io", "sleep")


def profile_ranks(ranks: Sequence[Rank], fractions: Mapping[str, float]) -> tuple[Message, Message]:
    """Return the result's `profiler`, and the content of ranks.json."""
    rows = [_row(rank, fractions) for rank in ranks if rank.spans()]
    cores = {rank.number: tuple(rank.entry["cores"]) for rank in ranks}
    names = sorted({name for row in rows for name in row["by_call"]})
    summary = {
        "job": _total(rows),
        "nodes": _by(rows, lambda row: {"host": row["host"]}),
        "sockets": _by(rows, lambda row: {"host": row["host"], "socket": row["socket"]}),
        "calls": {n: _add([r["by_call"][n] for r in rows if n in r["by_call"]]) for n in names},
    }
    by_core = _by(rows, lambda row: {"host": row["host"], "cores": cores[row["rank"]]})
    return summary, {"format": FORMAT, "ranks": rows, "cores": by_core}


def requested_clock(ranks: Sequence[Rank]) -> list[tuple[float, float]]:
    """Return the mean over ranks of the clock that the policy asked for, over time."""
    records = [(rank, rank.library) for rank in ranks if rank.library]
    if not any(window["switches"] for _, record in records for window in record["windows"]):
        return []
    first, record = max(records, key=lambda pair: pair[1]["history"]["width"])
    width = record["history"]["width"]
    sums: dict[int, list[float]] = {}
    for _, own in records:
        for index, (nanoseconds, mhz) in enumerate(own["history"]["slices"]):
            entry = sums.setdefault(index * own["history"]["width"] // width, [0.0, 0.0])
            entry[0] += nanoseconds
            entry[1] += nanoseconds * mhz
    start = first.origin + record["windows"][0]["start"] * NANOSECOND
    return [
        (start + (index + 0.5) * width * NANOSECOND, weighted / time)
        for index, (time, weighted) in sorted(sums.items())
        if time
    ]


def _row(rank: Rank, fractions: Mapping[str, float]) -> Message:
    return {
        "rank": rank.number,
        "host": rank.host,
        "socket": rank.entry["socket"],
        "cpus": rank.entry["cpus"],
        "group": rank.group.name if rank.group else None,
        "peak_memory_bytes": rank.entry.get("peak_memory_bytes"),
        "ranks": 1,
        "cpu_seconds": fmean(rank.cpu_seconds()),
        **(_from_library(rank.library) if rank.library else _from_engine(rank, fractions)),
    }


def _from_engine(rank: Rank, fractions: Mapping[str, float]) -> Message:
    total = _add([engine_states(rank, each, fractions) for each in rank.iterations])
    mean = {state: seconds / len(rank.iterations) for state, seconds in total.items()}
    seconds = {"compute": mean["computing"] + mean["streaming"], "slack": None, "copy": None}
    seconds |= {"unsplit": mean["mpi"], "io": mean["io"], "sleep": mean["sleep"]}
    unknown = dict.fromkeys(("calls", "bytes", "switches", "low_seconds", "counters"))
    return {"seconds": seconds, **unknown, "by_call": {}}


def _from_library(record: Message) -> Message:
    windows, each = record["windows"], 1 / len(record["windows"])
    scales = (each, each, *[each * NANOSECOND] * 5)
    by_call = {
        name: {key: n * scale for key, n, scale in zip(_CALL_FIELDS, row, scales, strict=True)}
        for name, row in record["calls"].items()
    }
    files = [row for name, row in by_call.items() if name.startswith(("MPI_File", "posix_io"))]
    mpi = [row for name, row in by_call.items() if name.startswith("MPI_") and "File" not in name]
    counted = [row for name, row in by_call.items() if name not in _NOT_CALLS]
    compute = sum(spent[1] + spent[2] for window in windows for spent in window["spent"])
    return {
        "seconds": {
            "compute": compute * each * NANOSECOND,
            "slack": _sum(mpi, "slack") if record["split"] else None,
            "copy": _sum(mpi, "copy") if record["split"] else None,
            "unsplit": _sum(mpi, "unsplit"),
            "io": _sum(files, "unsplit"),
            "sleep": by_call.get("sleep", {}).get("unsplit", 0.0),
        },
        "calls": _sum(counted, "count"),
        "bytes": _sum(counted, "bytes"),
        "switches": _sum(windows, "switches") * each,
        "low_seconds": _sum(windows, "low") * each * NANOSECOND,
        "counters": {name: n and n * each for name, n in record["counters"].items()} or None,
        "by_call": by_call,
    }


def _sum(rows: Iterable[Message], key: str) -> float:
    return float(sum(row[key] for row in rows))


def _add(values: Sequence[Any]) -> Any:
    """Add numbers, or tables of them key by key. A sum with an unknown part is unknown."""
    if any(value is None for value in values):
        return None
    if isinstance(values[0], dict):
        return {key: _add([value.get(key) for value in values]) for key in values[0]}
    return sum(values)


def _total(rows: Sequence[Message]) -> Message:
    return {key: _add([row[key] for row in rows]) for key in _SUMMED}


def _by(rows: Sequence[Message], label: Callable[[Message], dict[str, Hashable]]) -> list[Message]:
    groups = grouped(rows, lambda row: tuple(label(row).items()))
    return [dict(key) | _total(members) for key, members in groups.items()]
