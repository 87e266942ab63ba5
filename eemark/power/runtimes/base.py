"""What every runtime states about itself."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from eemark._base.errors import InputError, suggest
from eemark._base.spec import Spec
from eemark.power.controls import CONTROLS
from eemark.power.request import ClockRequest


@dataclass(frozen=True)
class Parameter:
    """`parse` gives a JSON value, or raises ValueError with a remedy. No default: required."""

    parse: Callable[[str], Any]
    default: str | None = None


class Runtime:
    """`policy` names a file in native/runtime/policies, which makes the decisions in each rank."""

    summary: ClassVar[str]
    policy: ClassVar[str]
    controls: ClassVar[tuple[str, ...]] = ("cpufreq", "msr", "sleep", "observe", "emulated")
    takes: ClassVar[Mapping[str, Parameter]] = {}

    def __init__(self, spec: Spec) -> None:
        spec.allow(self.takes)
        self.name = spec.name.replace("_", "-")
        self.parameters: dict[str, Any] = {
            key: spec.require(key, parameter.parse)
            if parameter.default is None or key in spec.parameters
            else parameter.parse(parameter.default)
            for key, parameter in self.takes.items()
        }

    def clock(self) -> ClockRequest | None:
        """Say what a real control must do on each node before the run."""
        return ClockRequest("dynamic")

    def settings(self, mhz: Sequence[int], rank: int) -> dict[str, int | str]:
        """Return what the policy reads in `rank`, whose levels are `mhz`. Numbers are whole."""
        return {}

    def check_control(self, name: str) -> None:
        """Refuse a control that could not carry this runtime out."""
        if name not in ("auto", *CONTROLS):
            raise InputError(f"unknown control '{name}'", remedy=suggest(name, ["auto", *CONTROLS]))
        if name not in ("auto", *self.controls):
            remedy = f"Choose from: {', '.join(self.controls)}."
            raise InputError(f"{self.name} cannot act through control '{name}'", remedy=remedy)


def nanoseconds(seconds: float) -> int:
    """Return a time as the C library reads it: whole, so that no locale can misread it."""
    return round(seconds * 1e9)


def nearest_level(mhz: Sequence[int], wanted: float) -> int:
    """Return the level whose clock is nearest to `wanted`."""
    return min(range(len(mhz)), key=lambda level: abs(mhz[level] - wanted))
