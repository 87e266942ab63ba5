"""MPI kernels beside a bare C loop of the same calls, and POSIX I/O beside fio."""

from __future__ import annotations

import json
import re
import sys
from functools import partial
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
    run_groups,
    scratch,
)

ROUNDS = 7
BLOCK, PASSES = 1 << 20, 256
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
    return rate(BLOCK * PASSES, run_groups(SEQUENCES[call], "-n", 2, "--mpi", mpi, **keys))


def bare_mpi(program: Path, call: str, mpi: str) -> float:
    """`exec` only binds the ranks here, as it does for eemark's own; no library is loaded."""
    _, printed = eemark(
        "exec", "-n", 2, "--mpi", mpi, "--meter", "none", "--", program, call, BLOCK, PASSES
    )
    return BLOCK * PASSES / median(map(float, re.findall(r"seconds (\S+)", printed))) / 1e9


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
    table, mpi = Table(), sys.argv[1] if len(sys.argv) > 1 else "bundled"
    with scratch() as folder:
        program = compiled("bare_loop.c", installation(mpi), folder)
        for call in SEQUENCES:
            pair = in_turn(
                [partial(our_mpi, call, mpi), partial(bare_mpi, program, call, mpi)], ROUNDS
            )
            table.rates(f"MPI {call}, 1 MiB blocks", pair, "GB/s", "bare loop", 0.97)
        for cache in ("sync", "direct"):
            for way in ("read", "write"):
                pair = in_turn(
                    [partial(each, way, cache, folder) for each in (our_io, fio)], ROUNDS
                )
                table.rates(f"POSIX {way}, `{cache}`, 4 MiB blocks", pair, "GB/s", "fio", 0.95)
    table.finish()


if __name__ == "__main__":
    main()
