"""What else happens on a node during the timed windows: its load, and its real clock."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from eemark._base.clock import Clock
from eemark.machine.description import busy_cpu_seconds
from eemark.machine.sysroot import read_number
from eemark.machine.topology import cpu_folder
from eemark.runner.wire import Message

_INTERVAL_SECONDS = 0.5
_MOST_CPUS = 8  # reading a clock can interrupt its CPU, so a few stand for all


class Watch:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._files: list[Path] = []
        self._mhz: list[tuple[float, float]] = []
        self._opened: float | None = None
        self._busy: float | None = None
        self._due = 0.0

    @property
    def interval(self) -> float | None:
        """How soon `tick` is wanted again, if at all."""
        return _INTERVAL_SECONDS if self._files and self._opened is not None else None

    def follow(self, cpus: Sequence[int]) -> None:
        spread = sorted(cpus)[:: max(1, -(-len(cpus) // _MOST_CPUS))]
        files = (cpu_folder(cpu) / "cpufreq/scaling_cur_freq" for cpu in spread)
        self._files = [file for file in files if read_number(file)]

    def open(self) -> None:
        self._opened = busy_cpu_seconds()

    def close(self) -> None:
        self.tick()
        if self._opened is not None:
            self._busy = (self._busy or 0.0) + busy_cpu_seconds() - self._opened
        self._opened = None

    def tick(self) -> None:
        if self.interval and (now := self._clock.now()) >= self._due:
            self._due = now + _INTERVAL_SECONDS
            if khz := [value for value in map(read_number, self._files) if value]:
                self._mhz.append((now, fmean(khz) / 1000))

    def report(self) -> Message:
        return {"busy_seconds": self._busy, "read_mhz": self._mhz}
