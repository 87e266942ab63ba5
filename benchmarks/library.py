"""The runtime library's cost per call, beside no library and beside an interval timer."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.common import Table, compiled, eemark, installation, output_of, scratch
from eemark.power.trace import EVENT, MAGIC

ROUNDS = 3
RUNTIMES = ("countdown", "countdown-slack")
TIMEOUT_NS, PROMPT_NS = 500_000, 100_000
Costs = dict[str, tuple[float, float]]


def observed(runtime: str) -> tuple[str, ...]:
    return "--runtime", runtime, "--control", "observe"


def costs(mpi: str, *line: object) -> Costs:
    """Return the plain and the added nanoseconds of each of the program's measurements."""
    runs = [
        eemark("exec", "-n", 2, "--mpi", mpi, "--meter", "none", *line)[1] for _ in range(ROUNDS)
    ]
    rows = re.findall(r"(?m)^(point-to-point|allreduce|loop) (\S+) (\S+)$", "".join(runs))
    return {
        name: (
            median(float(row[1]) for row in rows if row[0] == name),
            median(float(row[2]) for row in rows if row[0] == name),
        )
        for name, *_ in rows
    }


def add_costs(table: Table, label: str, ours: Costs, timer: Costs) -> None:
    for name, part in (("point-to-point", 25), ("allreduce", 5)):
        (plain, added), peer = ours[name], timer[name][1]
        beside = f"plain call: {plain:.0f} ns; timer: +{peer:.0f} ns"
        found = (
            f"1/{peer / added:.1f} of the timer's" if added > 0 else "faster than the plain call"
        )
        table.row(
            f"{label}: 8-byte {name}",
            f"{added:+.0f} ns",
            beside,
            found,
            f"at most 1/{part}",
            added * part <= peer,
        )
    slower, peer = (100 * each["loop"][1] / each["loop"][0] for each in (ours, timer))
    table.at_most(
        f"{label}: 100 us of work between allreduces", slower, 1, "% slower", f"timer: {peer:.1f}%"
    )


def add_promptness(table: Table, label: str, runtime: str, mpi: str, program: Path) -> None:
    out = program.with_name(f"trace-{runtime}")
    line = ("exec", "-n", 2, "--mpi", mpi, *observed(runtime), "--trace", "-o", out, "--", program)
    output_of(sys.executable, "-m", "eemark", *line)
    events = np.fromfile(out / "trace/0.events", list(EVENT), offset=len(MAGIC))[:-1]
    length = events["slack"] + events["copy"]
    long, short = length > TIMEOUT_NS + PROMPT_NS, length < TIMEOUT_NS
    delays = (length - events["low"] - TIMEOUT_NS)[long]
    prompt, early = float(np.mean(delays <= PROMPT_NS)), int(np.count_nonzero(events["low"][short]))
    found = f"{prompt:.2%} of {long.sum()} long waits; {early} of {short.sum()} short ones"
    ours = f"median {np.median(delays) / 1e3:.1f} us late"
    held = prompt >= 0.99 and early == 0 and delays.min() >= 0
    table.row(f"{label}: drops within 100 us of the timeout", ours, "", found, "99%; none", held)


def main() -> None:
    table = Table()
    for choice in sys.argv[1:] or ["bundled"]:
        mpi = installation(choice)
        with scratch() as folder:
            program = (compiled("calls.c", mpi, folder), mpi.library)
            peer = compiled("interval_timer.c", mpi, folder, "-shared", "-fPIC")
            timer, waits = (
                costs(choice, "--", "env", f"LD_PRELOAD={peer}", *program),
                compiled("waits.c", mpi, folder),
            )
            for runtime in RUNTIMES:
                label = f"`{runtime}`, {mpi.version}"
                add_costs(table, label, costs(choice, *observed(runtime), "--", *program), timer)
                add_promptness(table, label, runtime, choice, waits)
    table.finish()


if __name__ == "__main__":
    main()
