"""The time and energy of a profile that was not run."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from eemark._base.errors import InputError
from eemark.kernels.names import Kernel
from eemark.machine.model import MachineModel
from eemark.profile.load import load_profile
from eemark.profile.model import Profile
from eemark.profile.plan import PlacedGroup, Plan, make_plan
from eemark.runner.job import Job
from eemark.studies.characterization.file import Characterization, read_machine_file
from eemark.studies.characterization.loads import Load, describe, level_names


@dataclass(frozen=True)
class Placed:
    """A profile on the characterised machine."""

    profile: Profile
    plan: Plan
    nodes: int
    model: MachineModel
    found: Characterization

    def load(self, kernel: Kernel) -> Load:
        block = self.plan.block_bytes
        return describe(kernel, block, block * self.plan.blocks, self.found.caches)

    def labels(self) -> dict[str, Any]:
        """Return what every prediction begins with."""
        return {
            "profile": self.profile.name,
            "machine": self.model.name,
            "ranks": self.plan.ranks,
            "nodes": self.nodes,
            "energy": {"source": "estimated", "scope": self.model.scope},
            "fitted_to": {"energy": self.model.energy, "clock": self.model.clock},
        }

    def warnings(self) -> list[str]:
        said, measured = self.model.warnings(), self.found.ranks
        if self.plan.active_ranks != self.nodes * measured:
            said.append(
                f"The machine was measured with {measured} busy ranks a node. With another "
                "number, each has another share of the cache and of the memory's bandwidth."
            )
        kernels = dict.fromkeys(k for group in self.plan.groups for k in group.kernels)
        return said + [
            f"{kernel.name} is unlike what was measured, and is less well predicted."
            for kernel in kernels
            if kernel.family.kind == "compute" and not self.found.fit.costs.knows(self.load(kernel))
        ]


def place(name: str, overrides: Mapping[str, str], job: Job) -> Placed:
    """Fill nodes with the job's ranks as they were filled when its machine was measured."""
    model, found = read_machine_file(job.machine_file)
    profile, ranks = load_profile(name, overrides, job.kernels), job.ranks or found.ranks
    plan = make_plan(profile, ranks, found.caches[-1] if found.caches else None)
    return Placed(profile, plan, math.ceil(ranks / found.ranks), model, found)


def predict(placed: Placed, mhz: int | None = None) -> dict[str, Any]:
    """Return one iteration's figures. With MPI or I/O in it, they are only the rest's."""
    model, plan = placed.model, placed.plan
    speed = _speed(model, mhz)
    groups = [_group(placed, group, speed) for group in plan.groups]
    seconds = max(group["seconds"] for group in groups)
    paced = 0.0
    if placed.profile.load < 100:
        full_speed = max(_group(placed, group, 1.0)["seconds"] for group in plan.groups)
        paced = full_speed * 100 / placed.profile.load
    seconds = max(seconds, paced)
    # A rank that is done spins in the closing barrier, once it has slept out its pace.
    waiting = sum(g["ranks"] * (seconds - max(g["seconds"], paced)) for g in groups)
    kernels = [(group["ranks"], kernel) for group in groups for kernel in group["kernels"]]
    known = [(ranks, kernel) for ranks, kernel in kernels if kernel["seconds"] is not None]
    cores = placed.nodes * max(placed.found.cores, placed.found.ranks)
    asleep = cores * seconds - waiting - sum(ranks * kernel["seconds"] for ranks, kernel in known)
    joules = sum(kernel["joules"] for _, kernel in known) + asleep * model.asleep_watts
    joules += waiting * model.spinning.watts(speed)
    unknown = list(dict.fromkeys(k["name"] for _, k in kernels if k["seconds"] is None))
    warnings = placed.warnings()
    if unknown:
        warnings.append(
            f"The machine file knows no MPI or I/O. Not predicted: {', '.join(unknown)}."
        )
    totals = {"seconds": seconds, "joules": joules}
    return {
        **placed.labels(),
        "mhz": None if model.clock == "as found" else mhz or model.mhz[0],
        **(dict.fromkeys(totals) if unknown else totals),
        "predicted_part": totals if unknown and known else None,
        "not_predicted": unknown,
        "groups": groups,
        "errors": [asdict(error) for error in placed.found.errors_in_use()],
        "warnings": warnings,
    }


def _speed(model: MachineModel, mhz: int | None) -> float:
    if mhz is None:
        return 1.0
    if model.clock == "as found":
        cause = "the machine was measured with its clock as found"
        raise InputError(cause, place="--mhz", remedy="Leave it out.")
    if not model.mhz[-1] <= mhz <= model.mhz[0]:
        remedy = f"Give {model.mhz[-1]} to {model.mhz[0]}."
        raise InputError(f"{mhz} MHz is beyond what was measured", place="--mhz", remedy=remedy)
    return mhz / model.mhz[0]


def _group(placed: Placed, group: PlacedGroup, speed: float) -> dict[str, Any]:
    """A kernel's seconds are one rank's, and its joules those of all the group's cores."""
    kernels: list[dict[str, Any]] = []
    for kernel, times in group.calls().items():
        entry: dict[str, Any] = {
            "name": kernel.name,
            "level": None,
            "seconds": None,
            "joules": None,
        }
        if kernel.family.kind == "compute":
            load, fit = placed.load(kernel), placed.found.fit
            call, watts = fit.seconds(load, speed), fit.watts(load, speed)
            entry["level"] = level_names(placed.found.caches)[load.level]
        else:
            call, watts = kernel.nanoseconds / 1e9, placed.model.asleep_watts
        if kernel.family.kind in ("compute", "sleep"):
            seconds = call * times * placed.plan.passes
            entry |= {"seconds": seconds, "joules": seconds * watts * len(group.ranks)}
        kernels.append(entry)
    seconds = sum(kernel["seconds"] or 0 for kernel in kernels)
    return {"name": group.name, "ranks": len(group.ranks), "seconds": seconds, "kernels": kernels}
