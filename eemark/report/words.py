"""Figures and labels in words, the same in every kind of output."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eemark._base.units import format_bytes

MISSING = "-"
_OPERATIONS = {
    "int32": "int32",
    "int64": "int64",
    "single": "single",
    "double": "double",
    "memory_read_bytes": "memory read",
    "memory_written_bytes": "memory written",
    "mpi_bytes": "MPI",
    "file_read_bytes": "files read",
    "file_written_bytes": "files written",
}
_MOST_RUNS = 4


def number(value: float | None, digits: int = 4) -> str:
    """Return at least `digits` significant digits, without an exponent."""
    if value is None:
        return MISSING
    decimals = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(0, decimals), 9)}f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def energy_label(result: Mapping[str, Any]) -> str:
    """Say where a result's energy came from, as in `measured, package+dram`."""
    energy = result["energy"]
    words = [energy["source"], energy["scope"]] if energy["source"] != "none" else ["no energy"]
    return ", ".join(words + (["emulated clock"] if result["clock"] == "emulated" else []))


def operation_rows(operations: Mapping[str, int]) -> list[tuple[str, str]]:
    """Return the operations and bytes that are not zero."""
    return [
        (
            label,
            f"{count:,} B ({format_bytes(count)})" if "bytes" in key else f"{count:,} operations",
        )
        for key, label in _OPERATIONS.items()
        if (count := operations[key])
    ]


def kernel_rates(kernel: Mapping[str, Any]) -> Iterator[float | None]:
    """Yield a kernel's billions of operations, and then of bytes, per second."""
    for of_bytes in (False, True):
        count = sum(n for key, n in kernel["operations"].items() if ("bytes" in key) == of_bytes)
        yield count / kernel["seconds"] / 1e9 if count and kernel["seconds"] else None


def rank_ranges(ranks: Sequence[int]) -> str:
    """Return `0-3, 8, 10`, cut short where it would be long."""
    runs: list[list[int]] = []
    for rank in ranks:
        if runs and runs[-1][1] == rank - 1:
            runs[-1][1] = rank
        elif len(runs) == _MOST_RUNS:
            return f"{_join(runs)}, ..., {ranks[-1]}"
        else:
            runs.append([rank, rank])
    return _join(runs)


def _join(runs: list[list[int]]) -> str:
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
