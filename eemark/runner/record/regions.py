"""Time and energy in each context: a marked region, or a kernel, with its identifiers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from eemark.machine.model import MachineModel
from eemark.meters.model import RankActivity, Stretch, node_joules
from eemark.power.runtimes.readex import Readex
from eemark.power.tuning_model import Context
from eemark.results.energy import Document
from eemark.runner.record.groups import ENOUGH_RESOLVED, EnergyIn, Intervals
from eemark.runner.record.ranks import NANOSECOND, Rank
from eemark.runner.session import Session
from eemark.runner.wire import Message


@dataclass(frozen=True)
class _Visit:
    """What one rank's library counted in one context, over all windows."""

    rank: Rank
    counts: Message

    @property
    def seconds(self) -> float:
        return float(sum(self.counts["spent"]) * NANOSECOND)

    @property
    def spans(self) -> Intervals:
        origin = self.rank.origin
        return [(origin + a * NANOSECOND, origin + b * NANOSECOND) for a, b in self.counts["spans"]]


def add_regions(
    document: Document, session: Session, ranks: Sequence[Rank], energy_in: EnergyIn | None
) -> None:
    """Set `regions`. Times exclude inner regions and are means over all ranks, so they add up."""
    records = [(r, r.library["regions"]) for r in ranks if r.library and "regions" in r.library]
    visits: dict[str, list[_Visit]] = {}
    for rank, record in records:
        for key, counts in record["contexts"].items():
            visits.setdefault(key, []).append(_Visit(rank, counts))
    windows = len(document["iterations"])
    rows = [_row(key, own, len(records), windows) for key, own in visits.items()]
    for row, own in zip(rows, visits.values(), strict=True):
        if energy_in and len(own) == len(records) and (watts := _shared_watts(own, energy_in)):
            row |= {"joules": watts * row["seconds"], "source": "measured"}
    if rows and document["joules"]:
        estimates = [_estimate(own, session.model, document) for own in visits.values()]
        _share_out(rows, estimates, document["joules"])
    if rows:
        threads = all(record["sets_threads"] for _, record in records)
        document["regions"] = {"contexts": rows, "threads_settable": threads}
    if any(record["overflowed"] for _, record in records):
        document["warnings"].append(
            "The program has too many regions, parameter values or levels of nesting. "
            "The later ones count as part of the region around them."
        )
    if isinstance(session.runtime, Readex):
        document["warnings"] += _model_doubts(session.runtime, session, document)


def _row(key: str, visits: Sequence[_Visit], ranks: int, windows: int) -> Document:
    seconds = sum(visit.seconds for visit in visits)
    cycles = sum(visit.counts["mhz"] * visit.seconds for visit in visits)
    return {
        "key": key,
        "name": str(Context.from_key(key)),
        "phase": any(visit.counts["phase"] for visit in visits),
        "in_model": any(visit.counts["known"] for visit in visits),
        "instances": sum(visit.counts["entries"] for visit in visits) / ranks / windows,
        "skipped": sum(visit.counts["skipped"] for visit in visits) / ranks / windows,
        "seconds": seconds / ranks / windows,
        "requested_mhz": round(cycles / seconds) if seconds else None,
        "joules": None,
        "source": "none",
    }


def _shared_watts(visits: Sequence[_Visit], energy_in: EnergyIn) -> float | None:
    """Only while all ranks are in a context is the meter's power its own."""
    spans = reduce(_overlap, (visit.spans for visit in visits))
    joules = energy_in(spans) if spans else []
    known = [(end - start, j) for (start, end), j in zip(spans, joules, strict=True) if j]
    seconds = sum(length for length, _ in known)
    mean = sum(visit.seconds for visit in visits) / len(visits)
    return sum(j for _, j in known) / seconds if seconds > ENOUGH_RESOLVED * mean else None


def _overlap(ours: Intervals, theirs: Intervals) -> Intervals:
    both, i, j = [], 0, 0
    while i < len(ours) and j < len(theirs):
        start, end = max(ours[i][0], theirs[j][0]), min(ours[i][1], theirs[j][1])
        if start < end:
            both.append((start, end))
        i, j = (i + 1, j) if ours[i][1] < theirs[j][1] else (i, j + 1)
    return both


def _estimate(visits: Sequence[_Visit], model: MachineModel, document: Document) -> float:
    """Each rank carries an equal share of its node's cores."""
    nodes = {node["host"]: node for node in document["machine"]["nodes"]}
    runtime, joules = document["runtime"], 0.0
    for visit in visits:
        *busy, _ = (nanoseconds * NANOSECOND for nanoseconds in visit.counts["spent"])
        acted = runtime["control"] not in (None, "observe", "sleep") and runtime["top_mhz"]
        speed = min(1.0, visit.counts["mhz"] / runtime["top_mhz"]) if acted else 1.0
        activity = RankActivity([Stretch(speed, *busy)], sum(busy))
        node = nodes[visit.rank.host]
        joules += node_joules(model, node["cores"] / node["ranks"], [activity], visit.seconds)
    return joules


def _share_out(rows: Sequence[Document], estimates: Sequence[float], total: float) -> None:
    """The model divides the run's energy among the contexts that the meter cannot resolve."""
    modelled = sum(estimates)
    for row, estimate in zip(rows, estimates, strict=True):
        if row["joules"] is None and modelled:
            row |= {"joules": total * estimate / modelled, "source": "estimated"}


def _model_doubts(runtime: Readex, session: Session, document: Document) -> list[str]:
    model, regions = runtime.model, document["regions"] or {"contexts": []}
    settings = [model.default, *model.scenarios]
    uncore = {each.uncore_mhz for each in settings} - {None, session.job.uncore_mhz}
    doubts = {
        "No region of this run is in the tuning model, so none was tuned.": (
            model.situations and not any(row["in_model"] for row in regions["contexts"])
        ),
        "The tuning model's uncore clocks were not set. That clock holds for a whole run: "
        "give --exclusive and --uncore-mhz.": uncore,
        "The tuning model's thread counts were not set. That needs a marked OpenMP program, "
        "and a control that acts.": (
            any(each.threads for each in settings) and not regions.get("threads_settable")
        ),
        "The tuning model was made under an emulated clock, and not on this hardware.": (
            model.clock == "emulated" and session.control in ("cpufreq", "msr")
        ),
    }
    return [text for text, holds in doubts.items() if holds]
