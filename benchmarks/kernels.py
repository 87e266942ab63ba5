"""Compute kernels on one core, beside the best of likwid-bench's assembly kernels."""

from __future__ import annotations

import re
from functools import partial
from statistics import median

from benchmarks.common import Table, in_turn, output_of, run_groups, scratch
from eemark.machine.description import cpu_features

ROUNDS = 5
IN_CACHE = {"size": "768M", "granularity": "96K", "iterations": 3}  # as the profile `compute`
IN_MEMORY = {"size": "4G", "granularity": "4M", "memory": "256M", "iterations": 3}


def likwid(kernel: str, size: str, unit: str) -> float:
    printed = output_of("likwid-bench", "-t", kernel, "-W", f"N:{size}:1")
    return float(re.findall(rf"{unit}/s:\s+(\S+)", printed)[0]) / 1e3


def best_of(pattern: str, size: str, unit: str) -> str:
    """Return the fastest of likwid-bench's kernels that match and that this processor can run."""
    names: list[str] = re.findall(rf"(?m)^({pattern}) ", output_of("likwid-bench", "-a"))
    usable = [name for name in names if "avx512" not in name or "avx512f" in cpu_features()]
    usable = [name for name in usable if name != "stream_mem"]  # its scalar form crashes in 5.2
    return max(usable, key=lambda name: likwid(name, size, unit))


def ours(kernel: str, keys: dict[str, object], counted: str, *options: object) -> float:
    result = run_groups([kernel], "-n", 1, *options, **keys)
    total = sum(count for key, count in result["operations"].items() if key.startswith(counted))
    return float(total / median(each["seconds"] for each in result["iterations"]) / 1e9)


def main() -> None:
    table = Table()
    for data_type, family in (("double", "peakflops"), ("single", "peakflops_sp")):
        kernel, peer = (
            f"muladd_{data_type}_256",
            best_of(rf"{family}_(?:avx|sve)\w*", "16kB", "MFlops"),
        )
        pair = [partial(ours, kernel, IN_CACHE, data_type), partial(likwid, peer, "16kB", "MFlops")]
        table.rates(f"`{kernel}` in cache", in_turn(pair, ROUNDS), "GFLOP/s", f"`{peer}`", 0.92)
    with scratch() as folder:
        (folder / "streaming.toml").write_text("[source]\nstreaming_stores = true")
        for stores, family, least, options in (
            ("ordinary", "stream", 1.0, ()),
            ("streaming", "stream_mem", 0.95, ("--kernels", folder / "streaming.toml")),
        ):
            peer = best_of(rf"{family}(?:_(?:sse|avx|sve)\w*)?", "800MB", "MByte")
            pair = [
                partial(ours, "mul_double_1", IN_MEMORY, "memory", *options),
                partial(likwid, peer, "800MB", "MByte"),
            ]
            what = f"`mul_double_1` from memory, {stores} stores"
            table.rates(what, in_turn(pair, ROUNDS), "GB/s", f"`{peer}`", least)
    table.finish()


if __name__ == "__main__":
    main()
