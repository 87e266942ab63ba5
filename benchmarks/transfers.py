"""MPI kernels beside a bare C loop of the same calls, and POSIX I/O beside fio."""

from __future__ import annotations

import json
import sys
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

from benchmarks.common import PROGRAMS, Table, in_turn, output_of, run_groups, scratch
from eemark._base.files import shipped

ROUNDS = 9
BLOCK, CALLS, TURNS = 1 << 20, 48, 12
FILE_BLOCK, FILE_BYTES = 4 << 20, 512 << 20
SEQUENCES = {
    "bcast": ["mpi_global_bcast_{}-A"],
    "reduce": ["mpi_global_reduce_{}-A"],
    "allreduce": ["mpi_global_allreduce_{}"],
    "alltoall": ["mpi_global_alltoall_{}"],
    "rotate": ["mpi_rotate_{}"],
    "send": ["mpi_send_{}-B", "mpi_recv_{}-A"],
}


def write_templates(folder: Path) -> None:
    """Make each MPI kernel on int64 the bare loop, and leave those on doubles as they are."""
    bare = (PROGRAMS / "bare_loop.c.j2").read_text()
    ours = (shipped("kernel_templates") / "mpi.c.j2").read_text()
    choice = ('{% if type.name == "int64" %}', f"#define CALLS {CALLS}", bare, "{% else %}", ours)
    (folder / "mpi.c.j2").write_text("\n".join([*choice, "{% endif %}"]))
    (folder / "kernels.toml").touch()


def mpi_rates(call: str, templates: Path) -> list[float]:
    """Return eemark's rate and the bare loop's, which take turns in the same two processes.

    Between one start and the next, a hypervisor may move the cores apart, and halve a rate.
    """
    groups = [f"{each}*{CALLS}, {each}".format("double", "int64") for each in SEQUENCES[call]]
    options = ("--mpi", "bundled", "--kernels", templates)
    result = run_groups(groups, "-n", 2, *options, size=BLOCK * TURNS, granularity=BLOCK)
    kernels = zip(*(group["kernels"] for group in result["groups"]), strict=True)
    return [BLOCK * CALLS * TURNS / fmean(k["seconds"] for k in each) / 1e9 for each in kernels]


def our_io(way: str, cache: str, folder: Path) -> float:
    options = ("-n", 1, "--mpi", "bundled", "--io-dir", folder, "--io-cache", cache)
    keys = {"size": FILE_BYTES, "granularity": FILE_BLOCK, "iterations": 1}
    result = run_groups([f"posix_io_{way}_double"], *options, **keys)
    return float(FILE_BYTES / result["seconds"] / 1e9)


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
        write_templates(folder)
        for call in SEQUENCES if "mpi" in parts else ():
            rates = list(zip(*(mpi_rates(call, folder) for _ in range(ROUNDS)), strict=True))
            table.rates(f"MPI {call}, 1 MiB blocks", rates, "GB/s", "bare loop", 0.97)
        for cache, way in product(("sync", "direct"), ("read", "write")) if "io" in parts else ():
            pair = in_turn([partial(each, way, cache, folder) for each in (our_io, fio)], ROUNDS)
            table.rates(f"POSIX {way}, `{cache}`, 4 MiB blocks", pair, "GB/s", "fio", 0.95)
    table.finish()


if __name__ == "__main__":
    main()
