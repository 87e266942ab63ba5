"""From stored runs to the points that are fitted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from eemark._base.errors import RunError
from eemark.machine.model import ClockBasis, EnergyBasis, load_model
from eemark.studies.characterization.covering import IDLE, SPINNING
from eemark.studies.characterization.loads import Point
from eemark.studies.runs import Run

_DISTURBED = 0.1  # of the cores in use, kept busy by other processes


@dataclass(frozen=True)
class Readings:
    """All that a fit starts from. Watts are one core's, and `spinning` has them by clock."""

    name: str
    cpu: str
    meter: str
    scope: str
    energy: EnergyBasis
    clock: ClockBasis
    cores: int
    ranks: int
    caches: tuple[int, ...]
    points: tuple[Point, ...]
    asleep_watts: float
    spinning: dict[int, float]
    cautions: tuple[str, ...] = ()


def read_runs(runs: Sequence[Run], caches: Sequence[int]) -> Readings:
    """Take the points out of a complete covering set."""
    runs = sorted(runs, key=lambda run: (run.workload, -_mhz(run)))
    alone = [run for run in runs if len(run.data["groups"][0]["kernels"]) == 1]
    _require_one_meter(alone)
    idle = next(run for run in alone if run.workload == IDLE)
    nodes, energy = idle.data["machine"]["nodes"], idle.data["energy"]
    asleep = idle.data["watts"] / sum(node["cores"] for node in nodes)
    points = [
        point
        for run in runs
        if run.workload not in (IDLE, SPINNING)
        for point in _points(run, _busy_watts(run, asleep) if run in alone else None)
    ]
    return Readings(
        name=idle.machine,
        cpu=nodes[0]["cpu"],
        meter=energy["meter"],
        scope=energy["scope"],
        energy=energy["source"],
        clock=idle.clock if idle.parameters else "as found",
        cores=nodes[0]["cores"],
        ranks=nodes[0]["ranks"],
        caches=tuple(caches),
        points=tuple(points),
        asleep_watts=asleep,
        spinning={_mhz(run): _busy_watts(run, asleep) for run in alone if run.workload == SPINNING},
        cautions=tuple(_cautions(runs)),
    )


def _mhz(run: Run) -> int:
    """The clock as found has no number. It gets a nominal one, as a machine file needs one."""
    if run.parameters:
        return int(run.data["runtime"]["mhz"] or run.parameters["mhz"])
    return int(run.data["machine"]["nodes"][0]["top_mhz"] or load_model().mhz[0])


def _points(run: Run, watts: float | None) -> list[Point]:
    block, buffer = run.data["work"]["granularity"], run.data["work"]["memory"]
    return [
        Point(kernel["name"], block, buffer, _mhz(run), kernel["seconds"] / kernel["calls"], watts)
        for kernel in run.data["groups"][0]["kernels"]
    ]


def _busy_watts(run: Run, asleep: float) -> float:
    nodes = run.data["machine"]["nodes"]
    used, cores = (sum(node[key] for node in nodes) for key in ("cores_used", "cores"))
    used = min(used, run.data["ranks"])  # a rank that is bound to several cores keeps one busy
    watts = float(run.data["watts"] - (cores - used) * asleep) / used
    if watts <= 0:
        remedy = "Something else ran during the idle run. Begin anew on a quiet node."
        raise RunError("it drew less power than idling", place=str(run.folder), remedy=remedy)
    return watts


def _require_one_meter(runs: Sequence[Run]) -> None:
    for run in runs:
        if not run.data["watts"] or run.data["energy"] != runs[0].data["energy"]:
            cause = "it has another meter than other runs" if run.data["watts"] else "no energy"
            remedy = "Begin anew with one --meter, and --seconds of ten of its readings or more."
            raise RunError(cause, place=str(run.folder), remedy=remedy)


def _cautions(runs: Sequence[Run]) -> list[str]:
    nodes = [node for run in runs for node in run.data["machine"]["nodes"]]
    foreign = fmean(node["foreign_cores"] or 0 for node in nodes)
    cautions = []
    if foreign > _DISTURBED * nodes[0]["cores_used"]:
        cautions.append(f"Other processes kept {foreign:.1f} cores busy while it was measured.")
    if runs[0].data["ranks"] == 1:
        cautions.append("It was measured on one rank, which never has to wait in MPI.")
    return cautions
