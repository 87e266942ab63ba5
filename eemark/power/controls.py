"""The ways to carry out a runtime's decisions, and the choice among them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eemark._base.availability import Availability
from eemark._base.errors import RunError


@dataclass(frozen=True)
class Control:
    """`native` is its file in native/runtime/controls. A `real` one changes real clocks."""

    name: str
    summary: str
    native: str
    real: bool = False


CONTROLS = {
    control.name: control
    for control in (
        Control("cpufreq", "real clocks, through the kernel's cpufreq files", "hardware", True),
        Control("msr", "real clocks, through msr-safe or the msr device", "hardware", True),
        Control("slurm", "real clocks, through srun --cpu-freq", "observe", True),
        Control("sleep", "a long wait sleeps instead of spinning; needs no privileges", "sleep"),
        Control("observe", "decides and counts, and changes nothing", "observe"),
        Control("emulated", "a virtual clock, with energy from the model", "emulated"),
    )
}
# Tried in this order by `auto`. A node's agent can probe and drive these by itself.
NODE_CONTROLS = ("cpufreq", "msr")


def first_working(
    runtime: str, accepted: Sequence[str], verdicts: Mapping[str, Sequence[Availability]]
) -> str:
    """Return the first probed control that works on every host, or say why none does."""
    failures: dict[str, tuple[str, Availability]] = {}
    for host, found in verdicts.items():
        for verdict in found:
            if verdict.status != "works":
                failures.setdefault(verdict.name, (host, verdict))
    for verdict in next(iter(verdicts.values())):
        if verdict.name not in failures:
            return verdict.name
    lines = [
        f"    {name} on {host}: {verdict.status.replace('_', ' ')}: {verdict.detail}\n"
        f"        {verdict.remedy}"
        for name, (host, verdict) in failures.items()
    ]
    others = [
        f"    --control {control.name:9} {control.summary}"
        + ("" if control.name in accepted else f" (not for {runtime})")
        for control in CONTROLS.values()
        if not control.real
    ]
    remedy = "\n".join(["These leave the real clock alone:", *others])
    raise RunError(f"{runtime} cannot set the clock here", excerpt="\n".join(lines), remedy=remedy)
