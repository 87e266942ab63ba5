"""MPI kernels beside a bare C loop of the same calls, and POSIX I/O beside fio."""

from __future__ import annotations

import json
import re
import sys
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.common import (
    Table,
    compiled,
    eemark,
    in_turn,
    installation,
    output_of,
    ratios,
    run_groups,
    scratch,
)

ROUNDS = 7
BLOCK, PASSES = 1 << 20, 96
FILE_BLOCK, FILE_BYTES = 4 << 20, 512 << 20
SEQUENCES = {
    "bcast": ["mpi_global_bcast_double-A"],
    "reduce": ["mpi_global_reduce_double-A"],
    "allreduce": ["mpi_global_allreduce_double"],
    "alltoall": ["mpi_global_alltoall_double"],
    "rotate": ["mpi_rotate_double"],
    "send": ["mpi_send_double-B", "mpi_recv_double-A"],
}


def rate(size: int, result: dict[str, Any]) -> float:
    return float(size / median(each["seconds"] for each in result["iterations"]) / 1e9)


def our_mpi(call: str, mpi: str) -> float:
    keys = {"size": BLOCK * PASSES, "granularity": BLOCK, "iterations": 5}
    result = run_groups(SEQUENCES[call], "-n", 2, "--mpi", mpi, **keys)
    return float(BLOCK * PASSES / min(each["seconds"] for each in result["iterations"]) / 1e9)


def bare_mpi(program: Path, call: str, mpi: str) -> float:
    """`exec` only binds the ranks here, as it does for eemark's own; no library is loaded."""
    _, printed = eemark(
        "exec", "-n", 2, "--mpi", mpi, "--meter", "none", "--", program, call, BLOCK, PASSES
    )
    return BLOCK * PASSES / min(map(float, re.findall(r"seconds (\S+)", printed))) / 1e9


def add_mpi(table: Table, call: str, mpi: str, program: Path) -> None:
    """A hypervisor may move the cores apart between runs, which halves a rate: take the best."""
    ours, bare = in_turn(
        [partial(our_mpi, call, mpi), partial(bare_mpi, program, call, mpi)], ROUNDS
    )
    best = max(ours) / max(bare)
    found = f"{best:.1%} (paired median {median(ratios(ours, bare)):.0%})"
    beside = f"bare loop: {max(bare):.3g}"
    table.row(
        f"MPI {call}, 1 MiB blocks",
        f"{max(ours):.3g} GB/s",
        beside,
        found,
        "at least 97%",
        best >= 0.97,
    )


def our_io(way: str, cache: str, folder: Path) -> float:
    options = ("-n", 1, "--mpi", "bundled", "--io-dir", folder, "--io-cache", cache)
    keys = {"size": FILE_BYTES, "granularity": FILE_BLOCK, "iterations": 1}
    return rate(FILE_BYTES, run_groups([f"posix_io_{way}_double"], *options, **keys))


def fio(way: str, cache: str, folder: Path) -> float:
    printed = output_of(
        *("fio", "--name=peer", f"--directory={folder}", f"--rw={way}", f"--bs={FILE_BLOCK}"),
        *(f"--size={FILE_BYTES}", "--ioengine=psync", f"--direct={int(cache == 'direct')}"),
        *("--end_fsync=1", "--fallocate=none", "--unlink=1", "--output-format=json"),
    )
    return float(
        json.JSONDecoder().raw_decode(printed[printed.index("{") :])[0]["jobs"][0][way]["bw_bytes"]
        / 1e9
    )


def main() -> None:
    table, parts = Table(), sys.argv[1:] or ["mpi", "io"]
    with scratch() as folder:
        program = compiled("bare_loop.c", installation("bundled"), folder)
        for call in SEQUENCES if "mpi" in parts else ():
            add_mpi(table, call, "bundled", program)
        for cache, way in product(("sync", "direct"), ("read", "write")) if "io" in parts else ():
            pair = in_turn([partial(each, way, cache, folder) for each in (our_io, fio)], ROUNDS)
            table.rates(f"POSIX {way}, `{cache}`, 4 MiB blocks", pair, "GB/s", "fio", 0.95)
    table.finish()


if __name__ == "__main__":
    main()
