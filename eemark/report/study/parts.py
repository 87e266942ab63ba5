"""Sorts runs into kinds that may share a table, and compares what can be compared."""

from __future__ import annotations

import json
import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eemark._base.errors import InputError
from eemark._base.grouping import grouped
from eemark.report.study.labels import label_of
from eemark.studies.compare import compare
from eemark.studies.rows import FIGURES, Row
from eemark.studies.runs import Run
from eemark.studies.statistics import no_figure
from eemark.studies.verdicts import case_name


@dataclass
class Part:
    """Runs of one source of energy, scope and clock. Most reports have one part.

    `comparison` is what `compare` made of those it took. `rows` has its rows, and then rows
    without percentages for the runs that it refused; `refusals` say why.
    """

    label: str
    runs: list[Run]
    comparison: dict[str, Any] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._by_folder = {str(run.folder): run for run in self.runs}
        self.several_machines = len({run.machine for run in self.runs}) > 1

    @property
    def compared(self) -> list[Row]:
        """The rows that are held against a reference."""
        return [r for r in self.rows if not r["reference"] and r["overhead"]["value"] is not None]

    def runs_of(self, row: Row) -> list[Run]:
        return [self._by_folder[folder] for folder in row["runs"]]

    def work_of(self, row: Row) -> Hashable:
        """What two machines' rows must share to be set side by side. Scores are rates."""
        work = self.runs_of(row)[0].data["work"]
        shape = work.get("shape_fingerprint", work["fingerprint"])
        return shape, work["kernel_revision"], row["load"], row["runtime"], str(row["case"])

    def case_of(self, row: Row, without: str = "") -> str:
        """Name a row's work, and its machine where there are several."""
        case = {key: value for key, value in row["case"].items() if key.split(".")[-1] != without}
        there = f" on {row['machine']}" if self.several_machines else ""
        return case_name(row["workload"], case) + there


def split_into_parts(runs: Sequence[Run], reference: str | None, limit: float) -> list[Part]:
    """Return a part for each kind of run, in the order of their first runs."""
    with_energy = [run for run in runs if run.joules]
    # A run without energy stands with its study or workload: its time can be compared.
    homes = {_home(run): _label(run) for run in reversed(with_energy)}
    kinds = grouped(runs, lambda r: _label(r) if r.joules else homes.get(_home(r), _label(r)))
    parts = [Part(label, members) for label, members in kinds.items()]
    errors = [error for part in parts if (error := _fill(part, reference, limit))]
    if len(errors) == len(parts) and all(error.place == "--reference" for error in errors):
        raise errors[0]
    return parts


def short_names(runs: Sequence[Run]) -> dict[str, str]:
    """Name each folder from the one that holds them all: a report tells no path of its maker's."""
    paths = {str(run.folder): run.folder.resolve() for run in runs}
    top = Path(os.path.commonpath(list(paths.values())))
    return {folder: str(path.relative_to(top)) for folder, path in paths.items()}


def _home(run: Run) -> tuple[str, str]:
    return run.study or run.workload, run.clock


def _label(run: Run) -> str:
    return label_of(run.energy_source, run.data["energy"]["scope"], run.clock)


def _fill(part: Part, reference: str | None, limit: float) -> InputError | None:
    """One case that cannot be compared must not take the others' verdict with it."""
    try:
        part.comparison = compare(part.runs, reference, limit)
    except InputError as error:
        _fill_by_case(part, reference, limit)
        return error
    part.rows = list(part.comparison["rows"])
    return None


def _fill_by_case(part: Part, reference: str | None, limit: float) -> None:
    names = [run.runtime for run in part.runs if run.reference]
    names += sorted((run.runtime for run in part.runs), key=lambda name: name != "baseline")
    reference, taken = reference or names[0], []
    cases = grouped(part.runs, lambda r: (r.machine, r.workload, json.dumps(r.case)))
    for runs in cases.values():
        try:
            compare(runs, reference, limit)
            taken += runs
        except InputError as error:
            part.refusals.append(f"No percentages for {runs[0].workload}: {error.cause}.")
            part.rows += _rows_apart([run for run in runs if run.complete])
    if taken:
        part.comparison = compare(taken, reference, limit)
        part.rows[:0] = part.comparison["rows"]


def _rows_apart(runs: Sequence[Run]) -> list[Row]:
    """Return a row for each set of true repetitions."""
    rows: list[Row] = []
    for alike in grouped(runs, lambda r: (r.runtime, r.data["work"]["fingerprint"])).values():
        try:
            rows += compare(alike)["rows"]
        except InputError:
            rows += [row for run in alike for row in compare([run])["rows"]]
    blank = {"reference": False, "best": False, "pareto": False, "paired": False}
    changes = {name: no_figure() for name in FIGURES}
    return [row | blank | changes | {"verdict": "not compared"} for row in rows]
