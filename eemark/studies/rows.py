"""The repetitions of one runtime on one workload, and their figures against a reference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from eemark.results.scores import Scores
from eemark.studies import statistics
from eemark.studies.runs import Run
from eemark.studies.statistics import Estimate, Figure

Row = dict[str, Any]
_Quantity = Callable[[Run], float | None]


def _watts(run: Run) -> float | None:
    return run.joules / run.seconds if run.joules and run.seconds else None


def _energy_delay(run: Run) -> float | None:
    return run.joules * run.seconds if run.joules and run.seconds else None


# Each figure is the per cent by which a quantity is above (1) or below (-1) the reference's.
FIGURES: dict[str, tuple[_Quantity, int]] = {
    "overhead": (lambda run: run.seconds, 1),
    "energy_saving": (lambda run: run.joules, -1),
    "power_saving": (_watts, -1),
    "edp_saving": (_energy_delay, -1),
}


def control_of(run: Run) -> str | None:
    """Return the control that the runtime acted through. Baseline acts through none."""
    runtime = run.data["runtime"]
    return None if runtime["name"] == "baseline" else runtime["control"]


class Sample:
    """Complete runs of one kind, held against `references`, which may be the same list."""

    def __init__(self, runtime: str, runs: Sequence[Run], references: Sequence[Run]) -> None:
        self.runtime, self.runs, self.is_reference = runtime, runs, runs is references
        self.ratios: dict[str, Estimate | None] = {}
        self.pairs = 0
        for name, (quantity, _) in FIGURES.items():
            self.ratios[name], pairs = _log_ratio(quantity, runs, references)
            self.pairs = max(self.pairs, pairs)

    def row(self) -> Row:
        """Return the row that `compare` describes, but for what needs the other rows."""
        first = self.runs[0]
        energy = next((run for run in self.runs if run.joules), first).data["energy"]
        clocks = {run.data["runtime"]["mhz"] for run in self.runs}
        return {
            "workload": first.workload,
            "runtime": self.runtime,
            "parameters": first.parameters,
            "case": first.case,
            "machine": first.machine,
            "reference": self.is_reference,
            "n": len(self.runs),
            "source": energy["source"],
            "scope": energy["scope"],
            "clock": first.clock,
            "control": first.data["runtime"]["control"],
            "paired": bool(self.pairs) and not self.is_reference,
            **{name: self._change(name) for name in FIGURES},
            "seconds": self._mean(lambda run: run.seconds),
            "joules": self._mean(lambda run: run.joules),
            "watts": self._mean(_watts),
            "scores": {name: self._score(name) for name in Scores._fields},
            "mhz": clocks.pop() if len(clocks) == 1 else None,
            "load": first.data["work"].get("load"),
            "ranks": first.data["ranks"],
            "nodes": first.data["nodes"],
            "runs": [str(run.folder) for run in self.runs],
        }

    def _change(self, name: str) -> Figure:
        if (ratio := self.ratios[name]) is None:
            return statistics.no_figure()
        exact = Estimate(0.0, 0.0 if len(self.runs) > 1 else None)
        return statistics.percent_change(exact if self.is_reference else ratio, FIGURES[name][1])

    def _mean(self, quantity: _Quantity) -> Figure:
        values = [value for run in self.runs if (value := quantity(run))]
        return statistics.mean(values).figure() if values else statistics.no_figure()

    def _score(self, name: str) -> Figure:
        return self._mean(lambda run: run.data["scores"][name])


def _log_ratio(
    quantity: _Quantity, runs: Sequence[Run], references: Sequence[Run]
) -> tuple[Estimate | None, int]:
    """Return the estimate, and the number of pairs behind it if it is paired."""
    ours, theirs = (
        [((run.study, run.repetition), value) for run in side if (value := quantity(run))]
        for side in (runs, references)
    )
    if not (ours and theirs):
        return None, 0
    mine, yours = dict(ours), dict(theirs)
    blocks = [block for block in mine if block in yours]
    in_blocks = all(None not in block for block in (*mine, *yours))
    once_each = (len(mine), len(yours)) == (len(ours), len(theirs))
    if in_blocks and once_each and len(blocks) >= min(2, len(ours), len(theirs)):
        pairs = [mine[block] for block in blocks], [yours[block] for block in blocks]
        return statistics.log_ratio(*pairs, paired=True), len(blocks)
    return statistics.log_ratio([v for _, v in ours], [v for _, v in theirs], paired=False), 0
