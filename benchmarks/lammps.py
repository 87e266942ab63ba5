"""Debian's LAMMPS under the runtimes, in paired runs beside no library and an interval timer."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from benchmarks.common import Table, compiled, eemark, in_turn, installation, ratios, scratch

MPI = "mpicc.openmpi"


def loop_seconds(
    script: Path, options: Sequence[str], cpu: list[float], preload: str = ""
) -> float:
    """Return LAMMPS's own loop time, and add the ranks' whole processor time to `cpu`."""
    timed = f'TIMEFORMAT="cpu %U %S"; time {preload} lmp -in "$0" -log none'
    line = ("-n", 2, "--mpi", MPI, "--meter", "none", *options, "--", "bash", "-c", timed, script)
    printed = eemark("exec", *line)[1]
    cpu.append(
        sum(float(user) + float(system) for user, system in re.findall(r"cpu (\S+) (\S+)", printed))
    )
    return float(re.findall(r"Loop time of (\S+)", printed)[0])


def change(ours: Sequence[float], plain: Sequence[float]) -> tuple[float, str]:
    """Return the median change in per cent, and that with its quartiles in words."""
    low, middle, high = (100 * (each - 1) for each in quantiles(ratios(ours, plain)))
    return middle, f"{middle:+.2f}% ({low:+.1f} to {high:+.1f})"


def add_slowdown(
    table: Table, what: str, ours: list[float], plain: list[float], more: str = ""
) -> None:
    value, words = change(ours, plain)
    beside = f"no library: {median(plain):.3f} s{more}"
    table.row(what, f"{median(ours):.3f} s", beside, words, "at most +1%", value <= 1)


def balanced(table: Table, script: Path, rounds: int) -> None:
    runtimes = ("countdown", "countdown-slack")
    with scratch() as folder:
        peer = compiled("interval_timer.c", installation(MPI), folder, "-shared", "-fPIC")
        measures = [
            partial(loop_seconds, script, (), [], preload) for preload in ("", f"LD_PRELOAD={peer}")
        ]
        measures += [
            partial(loop_seconds, script, ("--runtime", r, "--control", "observe"), [])
            for r in runtimes
        ]
        plain, timer, *ours = in_turn(measures, rounds)
    for runtime, seconds in zip(runtimes, ours, strict=True):
        add_slowdown(
            table,
            f"{script.name}, `{runtime}`",
            seconds,
            plain,
            f"; timer: {change(timer, plain)[0]:+.1f}%",
        )


def imbalanced(table: Table, script: Path, rounds: int) -> None:
    sleeping = ("--runtime", "countdown-slack", "--control", "sleep")
    cpu: tuple[list[float], list[float]] = [], []
    measures = [
        partial(loop_seconds, script, options, own)
        for options, own in zip(((), sleeping), cpu, strict=True)
    ]
    plain, ours = in_turn(measures, rounds)
    what = f"{script.name}, `countdown-slack` through `sleep`"
    add_slowdown(table, what, ours, plain)
    value, words = change(cpu[1], cpu[0])
    beside = f"no library: {median(cpu[0]):.2f} s"
    table.row(
        f"{what}: processor time",
        f"{median(cpu[1]):.2f} s",
        beside,
        words,
        "at most -30%",
        value <= -30,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path, help="the folder with tiny.in and slab.in")
    parser.add_argument("--tiny", type=int, default=32, metavar="ROUNDS")
    parser.add_argument("--slab", type=int, default=14, metavar="ROUNDS")
    args, table = parser.parse_args(), Table()
    if args.tiny:
        balanced(table, args.inputs / "tiny.in", args.tiny)
    if args.slab:
        imbalanced(table, args.inputs / "slab.in", args.slab)
    table.finish()


if __name__ == "__main__":
    main()
