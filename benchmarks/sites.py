"""What it costs to tell a call's place by its stack, beside plain backtrace(). Target: 1 us.

Both figures include the descent to the call, and the first unwinding of each of 64 stacks.
"""

from __future__ import annotations

import argparse
from statistics import median

from benchmarks.common import Table, compiled, installation, output_of, scratch
from eemark.power.library import library_sources

DEPTHS = (6, 16, 32)
MAX_NANOSECONDS = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=300_000)
    parser.add_argument("--rounds", type=int, default=5)
    args, table = parser.parse_args(), Table()
    with scratch() as folder:
        for name, text in library_sources().items():
            if "/" not in name:
                (folder / name).write_text(text)
        flags = (f"-I{folder}", "-fexceptions", str(folder / "site.c"))
        program = compiled("sites.c", installation("bundled"), folder, *flags)
        for depth in DEPTHS:
            rounds = [output_of(program, depth, args.calls).split() for _ in range(args.rounds)]
            ours, plain = (median(map(float, column)) for column in zip(*rounds, strict=True))
            table.row(
                f"Telling tasks apart, {depth} frames deep",
                f"{ours:.0f} ns",
                f"`backtrace()`: {plain:.0f} ns",
                f"{ours / plain:.1%}",
                "under 1 us",
                ours < MAX_NANOSECONDS,
            )
    table.finish()


if __name__ == "__main__":
    main()
