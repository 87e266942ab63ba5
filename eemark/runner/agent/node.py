"""What an agent does for the driver (`driver_*`) and for its ranks (`rank_*`)."""

from __future__ import annotations

import os
import platform
import shutil
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from eemark._base.clock import Clock
from eemark._base.errors import RunError
from eemark._base.spec import parse_spec
from eemark.machine.description import describe_node
from eemark.machine.storage import describe_folder
from eemark.meters.sampler import Sampler
from eemark.meters.survey import survey
from eemark.power.granted import confirm_slurm, probe_slurm, require_still_set
from eemark.power.library import LibrarySetup
from eemark.power.request import ClockRequest, NodeRequest
from eemark.power.session import Applied, NodeSession
from eemark.power.survey import ladder_mhz, probe
from eemark.runner.agent.roster import Roster
from eemark.runner.agent.watch import Watch
from eemark.runner.processes import end_job, mpi_segments
from eemark.runner.wire import Message


class Node:
    """One node's meters, settings and ranks, for one job."""

    def __init__(self, job: str) -> None:
        self._job = job
        self._power = NodeSession(job)
        self._clock = Clock()
        self._sampler = Sampler([], self._clock, platform.node())
        self._roster = Roster(None)
        self._watch = Watch(self._clock)
        self._request = NodeRequest()
        self._applied: Applied | None = None
        self._library: LibrarySetup | None = None
        self._work: Message | None = None
        self._staging: str | None = None
        self._segments: set[str] = set()

    @property
    def tick_seconds(self) -> float | None:
        return self._watch.interval

    def tick(self) -> None:
        self._watch.tick()

    def close(self) -> None:
        """The ranks end first: while one lives, it could lower its clock again."""
        try:
            end_job(self._job, self._segments)
        finally:
            self._power.restore()
            self._sampler.close()
            if self._staging:
                shutil.rmtree(self._staging, ignore_errors=True)

    def driver_time(self) -> Message:
        return {"monotonic": time.monotonic(), "wall": time.time()}

    def driver_describe(self, meters: bool) -> Message:
        notes = self._power.recover()
        return {"node": describe_node(), "notes": notes, "meters": survey() if meters else []}

    def driver_folder(self, path: str) -> Message:
        return describe_folder(Path(path))

    def driver_probe(self, controls: list[str], clock: Message) -> Message:
        request, cpus = ClockRequest.from_json(clock), sorted(os.sched_getaffinity(0))
        verdicts = (
            probe_slurm(request, cpus) if name == "slurm" else probe(name, request, cpus)
            for name in controls
        )
        return {"verdicts": list(map(asdict, verdicts))}

    def driver_ladder(self, control: str) -> Message:
        return {"mhz": ladder_mhz(control, min(os.sched_getaffinity(0)))}

    def driver_doctor(self, switching: bool) -> Message:
        from eemark.runner.agent.examine import examine

        return examine(switching)

    def driver_prepare(self, **setup: Any) -> None:
        self._staging = setup["staging"]
        if setup["scratch"]:
            self._power.add_scratch(Path(setup["scratch"]))
        self._clock = Clock(setup["origin"])
        self._roster, self._watch = Roster(setup["ranks"]), Watch(self._clock)
        self._request = NodeRequest.from_json(setup["request"])
        self._library = LibrarySetup(**setup["library"]) if setup["library"] else None
        self._work = setup["work"]
        feeds = [parse_spec(feed) for feed in setup["feeds"]]
        self._sampler = Sampler(feeds, self._clock, platform.node())
        self._sampler.start()

    def driver_mark(self, edge: str | None = None) -> None:
        """Sample the counters as near as can be to the edge of a window."""
        if edge == "open":
            self._watch.open()
        self._sampler.mark()
        if edge == "close":
            self._watch.close()

    def driver_apply(self) -> None:
        """Make the node's settings for a program whose ranks will not announce themselves."""
        self._apply()

    def driver_collect(self) -> Message:
        """Hand over what the ranks reported, and put the node back."""
        changed = self._power.verify()
        end_job(self._job, self._segments)
        return {
            "ranks": list(self._roster.ranks.values()),
            "settings": self._applied.settings if self._applied else {},
            "warnings": self._applied.warnings if self._applied else [],
            "changed": changed,
            "not_restored": self._power.restore(),
            **self._watch.report(),
        }

    def driver_meters(self, start: float, end: float) -> Message:
        return {"recordings": [each.to_json() for each in self._sampler.stop(start, end)]}

    def rank_hello(self, rank: int, size: int, pid: int, cpus: list[int]) -> None:
        self._segments.update(mpi_segments(self._job, pid))
        self._roster.add(rank, size, pid, cpus)

    def rank_ready(self, rank: int) -> Message:
        """Ranks pass a barrier between `hello` and this, so the roster is complete."""
        self._apply()
        return {
            "leader": rank == self._roster.leader,
            "origin": self._clock.origin,
            "work": self._work,
        }

    def rank_attach(self, rank: int) -> bytes:
        """As `ready`, for the C library."""
        if not self._library:
            raise RunError("a rank has a runtime library that this job did not ask for")
        applied = self._apply()
        return self._library.settings_for(rank, self._roster.leader, self._clock, applied)

    def rank_mark(self, edge: str) -> None:
        self.driver_mark(edge)
        if edge == "close" and self._granted and self._applied:  # Slurm resets it with the step
            require_still_set(self._granted, self._applied.settings["cpus"][0])

    def rank_record(self, rank: int, **parts: Any) -> None:
        self._roster.ranks[rank].update(parts)

    @property
    def _granted(self) -> ClockRequest | None:
        """The clock that Slurm sets, and this agent only confirms."""
        return self._request.clock if self._request.control == "slurm" else None

    def _apply(self) -> Applied:
        if self._applied is None:
            cpus = {rank: entry["cpus"] for rank, entry in self._roster.ranks.items()}
            granted = self._granted
            request = replace(self._request, clock=None) if granted else self._request
            applied = self._power.apply(request, cpus)
            if granted:
                own = [cpu for each in cpus.values() for cpu in each]
                settings, applied.warnings = confirm_slurm(granted, own)
                applied.settings |= settings
            self._applied = applied
            self._watch.follow([each[0] for each in cpus.values()])
        return self._applied
