"""Debian's LAMMPS under the runtimes, in paired runs beside no library and an interval timer."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.common import (
    Table,
    compiled,
    eemark,
    in_turn,
    installation,
    median_change,
    ratios,
    scratch,
)

MPI = "mpicc.openmpi"
RUNTIMES = ("countdown", "countdown-slack")
SLEEPING = ("--runtime", "countdown-slack", "--control", "sleep")
EXCHANGES = 3  # calls of MPI_Sendrecv for each new neighbour list, on two ranks


def under_eemark(script: Path, options: Sequence[str], variables: str) -> str:
    timed = f'TIMEFORMAT="cpu %U %S"; time {variables} lmp -in "$0" -log none'
    line = ("-n", 2, "--mpi", MPI, "--meter", "none", *options, "--", "bash", "-c", timed, script)
    return eemark("exec", *line)[1]


def loop_seconds(
    script: Path, options: Sequence[str], cpu: list[float], preload: str = ""
) -> float:
    """Return LAMMPS's own loop time, and add the ranks' whole processor time to `cpu`."""
    printed = under_eemark(script, options, preload)
    cpu.append(
        sum(float(user) + float(system) for user, system in re.findall(r"cpu (\S+) (\S+)", printed))
    )
    return float(re.findall(r"Loop time of (\S+)", printed)[0])


def turn_ratios(script: Path, options: Sequence[str], preload: str, length: int) -> list[float]:
    """Return the time through a library over the time without it, for each four turns of a run."""
    variables = f"LIBMPI={installation(MPI).library} TURN={length} LD_PRELOAD={preload}"
    printed = under_eemark(script, options, variables)
    seconds = [float(each) for each in re.findall(r"(?m)^turn \w+ (\S+)", printed)]
    fours = list(zip(*[iter(seconds)] * 4, strict=False))[1:]  # the first holds the set-up
    return [(second + third) / (first + fourth) for first, second, third, fourth in fours]


def add_turns(table: Table, what: str, each: Sequence[float], timer: Sequence[float] = ()) -> None:
    value, words = median_change(each)
    beside = f"{len(each)} pairs" + (f"; timer: {median_change(timer)[0]:+.1f}%" if timer else "")
    table.row(f"{what}, turns within a run", "", beside, words, "at most +1%", value <= 1)


def add_slowdown(
    table: Table, what: str, ours: list[float], plain: list[float], more: str = ""
) -> None:
    value, words = median_change(ratios(ours, plain))
    beside = f"no library: {median(plain):.3f} s{more}"
    table.row(what, f"{median(ours):.3f} s", beside, words, "at most +1%", value <= 1)


def balanced(table: Table, script: Path, rounds: int) -> None:
    with scratch() as folder:
        peer = compiled("interval_timer.c", installation(MPI), folder, "-shared", "-fPIC")
        measures = [
            partial(loop_seconds, script, (), [], preload) for preload in ("", f"LD_PRELOAD={peer}")
        ]
        measures += [
            partial(loop_seconds, script, ("--runtime", r, "--control", "observe"), [])
            for r in RUNTIMES
        ]
        plain, timer, *ours = in_turn(measures, rounds)
    for runtime, seconds in zip(RUNTIMES, ours, strict=True):
        add_slowdown(
            table,
            f"{script.name}, `{runtime}`",
            seconds,
            plain,
            f"; timer: {median_change(ratios(timer, plain))[0]:+.1f}%",
        )


def imbalanced(table: Table, script: Path, rounds: int) -> None:
    cpu: tuple[list[float], list[float]] = [], []
    measures = [
        partial(loop_seconds, script, options, own)
        for options, own in zip(((), SLEEPING), cpu, strict=True)
    ]
    plain, ours = in_turn(measures, rounds)
    what = f"{script.name}, `countdown-slack` through `sleep`"
    add_slowdown(table, what, ours, plain)
    value, words = median_change(ratios(cpu[1], cpu[0]))
    beside = f"no library: {median(cpu[0]):.2f} s"
    table.row(
        f"{what}: processor time",
        f"{median(cpu[1]):.2f} s",
        beside,
        words,
        "at most -30%",
        value <= -30,
    )


def within_runs(table: Table, inputs: Path, rounds: int) -> None:
    """Whole runs can differ by ten times the target. Turns of a few milliseconds do not."""

    def pooled(script: str, options: Sequence[str], preload: str, lists: int) -> list[float]:
        runs = (
            turn_ratios(inputs / script, options, preload, lists * EXCHANGES) for _ in range(rounds)
        )
        return [ratio for run in runs for ratio in run]

    with scratch() as folder:
        turns, peer = (
            compiled(source, installation(MPI), folder, "-shared", "-fPIC")
            for source in ("turns.c", "interval_timer.c")
        )
        timer, ours = pooled("tiny.in", (), f"{turns}:{peer}", 4), f"{turns}:$LD_PRELOAD"
        for runtime in RUNTIMES:
            each = pooled("tiny.in", ("--runtime", runtime, "--control", "observe"), ours, 4)
            add_turns(table, f"tiny.in, `{runtime}`", each, timer)
        each = pooled("slab.in", SLEEPING, ours, 1)
        add_turns(table, "slab.in, `countdown-slack` through `sleep`", each)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path, help="the folder with tiny.in and slab.in")
    parser.add_argument("--tiny", type=int, default=32, metavar="ROUNDS")
    parser.add_argument("--slab", type=int, default=14, metavar="ROUNDS")
    parser.add_argument("--turns", type=int, default=10, metavar="ROUNDS")
    args, table = parser.parse_args(), Table()
    if args.tiny:
        balanced(table, args.inputs / "tiny.in", args.tiny)
    if args.slab:
        imbalanced(table, args.inputs / "slab.in", args.slab)
    if args.turns:
        within_runs(table, args.inputs, args.turns)
    table.finish()


if __name__ == "__main__":
    main()
