"""Time and size of `eemark report` on many runs and on many ranks.

A report on 1,000 runs must take under 10 s, and one on 10,000 traced ranks must stay under 10 MB.
The records are made up from one tiny real run, and say so in their names and warnings.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.records import many_ranks, many_runs

MAX_SECONDS, MAX_BYTES = 10.0, 10e6
_CASES = ("runs", "ranks")


def _eemark(*arguments: object) -> float:
    began = time.perf_counter()
    line = [sys.executable, "-m", "eemark", *map(str, arguments)]
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--ranks", type=int, default=10_000)
    parser.add_argument("--calls", type=int, default=200, help="traced calls of each rank")
    parser.add_argument("--keep", type=Path, help="a folder for the two reports, to look at")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pages = args.keep or folder
        tiny = ("--set", "general.size=1M", "--meter", "model", "--mpi", "bundled")
        _eemark("run", "quick", *tiny, "-o", folder / "seed")
        seed = json.loads((folder / "seed" / "result.json").read_text())
        row = json.loads((folder / "seed" / "ranks.json").read_text())["ranks"][0]
        many_runs(folder / "runs", seed, args.runs)
        many_ranks(folder / "ranks", seed, row, args.ranks, args.calls)
        _eemark("report", folder / "seed", "-o", folder / "seed.html")  # fills the font cache
        reading = _eemark("compare", folder / "runs", "--json")
        seconds = {k: _eemark("report", folder / k, "-o", pages / f"{k}.html") for k in _CASES}
        sizes = {key: (pages / f"{key}.html").stat().st_size for key in _CASES}
    print("Made-up records")
    print(f"{args.runs:,} runs: {seconds['runs']:.1f} s, {sizes['runs'] / 1e6:.2f} MB", end="")
    print(f" ({seconds['runs'] / reading:.1f} times the {reading:.1f} s of eemark compare)")
    print(f"{args.ranks:,} ranks, {args.ranks * args.calls:,} events: ", end="")
    print(f"{seconds['ranks']:.1f} s, {sizes['ranks'] / 1e6:.2f} MB")
    return int(seconds["runs"] >= MAX_SECONDS or sizes["ranks"] >= MAX_BYTES)


if __name__ == "__main__":
    sys.exit(main())
