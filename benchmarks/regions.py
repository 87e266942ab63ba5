"""What a region's entry and exit add to a loop when nothing switches. The target is 200 ns."""

from __future__ import annotations

import argparse
import re
from statistics import median

from benchmarks.common import Table, compiled, eemark, installation, output_of, scratch
from eemark._base.files import PACKAGE
from eemark.power.tuning_model import TuningModel

LIMIT_NS, ROUNDS = 200, 9
BARE, REGION, PARAMETER = range(3)


def add_row(table: Table, what: str, printed: str) -> None:
    bare, region, parameter = (
        median(map(float, re.findall(rf"took {kind} (\S+)", printed)))
        for kind in (BARE, REGION, PARAMETER)
    )
    beside = f"unmarked loop: {bare:.2g} ns; with a parameter: {parameter - bare:.3g} ns"
    table.at_most(f"A region's entry and exit, {what}", region - bare, LIMIT_NS, "ns", beside)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1_000_000, help="regions in each round")
    count, table = parser.parse_args().count, Table()
    with scratch() as folder:
        include = f"-I{PACKAGE / 'native' / 'regions'}"
        command = (compiled("regions.c", installation("bundled"), folder, include), count, ROUNDS)
        add_row(table, "without eemark", output_of(*command))
        TuningModel.for_regions({"step": 2000, "assemble_matrix": 2000}).write(folder / "m.json")
        readex = ("--runtime", f"readex:model={folder / 'm.json'},shortest=0s")
        for what, options in (
            ("counted only", ("--library",)),
            ("under readex", (*readex, "--control", "observe")),
        ):
            _, printed = eemark("exec", "-n", 1, "--mpi", "bundled", *options, "--", *command)
            add_row(table, what, printed)
    table.finish()


if __name__ == "__main__":
    main()
