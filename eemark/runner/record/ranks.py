"""One rank's report in one shape, whether the engine or the runtime library made it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from eemark._base.errors import RunError
from eemark.meters.model import RankActivity, Stretch
from eemark.profile.plan import PlacedGroup
from eemark.runner.rank.work import Work
from eemark.runner.wire import Message

NANOSECOND = 1e-9


@dataclass(frozen=True)
class Rank:
    """`entry` is what the agent holds; `origin` turns its node's times into the job's."""

    host: str
    origin: float
    entry: Message
    group: PlacedGroup | None

    @property
    def number(self) -> int:
        return int(self.entry["rank"])

    @property
    def iterations(self) -> list[Message]:
        """The engine's records, which a spare rank and a foreign program do not have."""
        return list((self.entry.get("engine") or {}).get("iterations", []))

    @property
    def library(self) -> Message | None:
        found: Message | None = self.entry.get("library")
        return found if found and found["windows"] else None

    def spans(self) -> list[tuple[float, float]]:
        """Return each window's start, and the end of this rank's work in it, on its own clock."""
        if self.iterations:
            return [(each["start"], each["finished"]) for each in self.iterations]
        windows = self.library["windows"] if self.library else []
        return [(each["start"] * NANOSECOND, each["end"] * NANOSECOND) for each in windows]

    def cpu_seconds(self) -> list[float]:
        if self.iterations:
            return [each["cpu"] for each in self.iterations]
        return (
            [each["cpu"] * NANOSECOND for each in self.library["windows"]] if self.library else []
        )


def gather_ranks(
    reports: Mapping[str, Message], origins: Mapping[str, float], work: Work | None, library: bool
) -> list[Rank]:
    """Return every rank in order, or say which did not report."""
    groups = {rank: g for g in work.plan.groups for rank in g.ranks} if work else {}
    ranks = [
        Rank(host, origins[host], entry, groups.get(entry["rank"]))
        for host, report in reports.items()
        for entry in report["ranks"]
    ]
    ranks.sort(key=lambda rank: rank.number)
    if not ranks and (library or work):
        remedy = (
            "The program must call MPI_Init from a shared MPI library, or link the archive from "
            "'eemark build --library'. Other programs need baseline, and a real meter or none."
        )
        raise RunError("no MPI call was intercepted", remedy=remedy)
    needed = {"engine"} if work else set()
    done = {r.number for r in ranks if needed | ({"library"} if library else set()) <= set(r.entry)}
    if missing := [n for n in range(ranks[0].entry["size"] if ranks else 0) if n not in done]:
        cause = f"{len(missing)} of the ranks did not report, rank {missing[0]} first"
        remedy = "Every rank must reach MPI_Finalize, on one of the job's --nodes."
        raise RunError(cause, remedy=remedy)
    return ranks


def engine_states(
    rank: Rank, iteration: Message, fractions: Mapping[str, float]
) -> dict[str, float]:
    """Sort one iteration's kernel times by what the core was doing."""
    states = dict.fromkeys(("computing", "streaming", "io"), 0.0)
    states |= {"mpi": iteration["end"] - iteration["finished"], "sleep": iteration["paced"]}
    for kernel, seconds in zip(
        rank.group.kernels if rank.group else (), iteration["kernels"], strict=True
    ):
        if kernel.family.kind == "compute":
            states["computing"] += seconds * fractions[kernel.build_name]
            states["streaming"] += seconds * (1 - fractions[kernel.build_name])
        else:
            states[kernel.family.kind] += seconds
    return states


def activity(rank: Rank, fractions: Mapping[str, float], speed: float | None) -> list[RankActivity]:
    """Return the model's input for each window. Without `speed`, the library's levels hold."""
    if library := rank.library:
        speeds = [speed or mhz / library["mhz"][0] for mhz in library["mhz"]]
        each = [
            [
                Stretch(speeds[level], *(ns * NANOSECOND for ns in busy))
                for level, *busy, _ in w["spent"]
            ]
            for w in library["windows"]
        ]
    else:
        sorted_times = (engine_states(rank, iteration, fractions) for iteration in rank.iterations)
        each = [
            [Stretch(speed or 1.0, s["computing"], s["streaming"], s["mpi"], s["io"])]
            for s in sorted_times
        ]
    return [RankActivity(*pair) for pair in zip(each, rank.cpu_seconds(), strict=True)]
