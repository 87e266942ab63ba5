"""What eemark itself costs: per call, per run, per rank, and to start."""

from __future__ import annotations

import sys
import time
from statistics import median

from benchmarks.common import Table, eemark, output_of, run_groups, scratch

ROUNDS = 5
CALLS = 1 << 22


def wall(*command: object) -> float:
    start = time.perf_counter()
    output_of(sys.executable, *command)
    return time.perf_counter() - start


def added_by_run(*options: object) -> float:
    start = time.perf_counter()
    result, _ = eemark("run", "quick", *options)
    return time.perf_counter() - start - float(result["seconds"] * len(result["iterations"]))


def main() -> None:
    table = Table()
    tiny = run_groups(["copy_double"], "-n", 1, size=8 * CALLS, granularity=8, iterations=5)
    table.at_most(
        "A call that copies 8 bytes, engine included", tiny["seconds"] / CALLS * 1e9, 100, "ns"
    )
    for mpi in sys.argv[1:] or ["bundled"]:
        with scratch() as folder:
            options = ("--mpi", mpi, "--build-dir", folder)
            table.at_most(
                f"Cold `run quick` beyond its timed work, {mpi}", added_by_run(*options), 10, "s"
            )
            warm = median(added_by_run(*options) for _ in range(ROUNDS))
            table.at_most(f"Warm `run quick` beyond its timed work, {mpi}", warm, 1, "s")
        keys = {"size": "1G", "granularity": "4M", "memory": "128M"}
        ranks = run_groups(["mul_double_1, mpi_global_barrier"], "--mpi", mpi, **keys)["details"][
            "ranks"
        ]
        beyond = max(rank["peak_memory_bytes"] for rank in ranks) - 3 * (128 << 20)
        table.at_most(f"A rank's memory beyond its buffers, {mpi}", beyond / 1e6, 60, "MB")
    bare = f"Python alone: {median(wall('-c', '') for _ in range(ROUNDS)):.3f} s"
    for arguments, limit in ((("check", "mixed-groups", "-n", 100_000), 2), (("--help",), 0.15)):
        seconds = median(wall("-m", "eemark", *arguments) for _ in range(ROUNDS))
        table.at_most(f"`eemark {' '.join(map(str, arguments))}`", seconds, limit, "s", bare)
    table.finish()


if __name__ == "__main__":
    main()
