"""What a characterisation found, as plain values for a person or a script."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from eemark.machine.model import MachineModel
from eemark.studies.characterization.costs import BYTE, OPERATION
from eemark.studies.characterization.file import Characterization
from eemark.studies.characterization.loads import level_names


def summarize(model: MachineModel, found: Characterization) -> dict[str, Any]:
    kept = {"seconds": found.fit.seconds_network, "watts": found.fit.watts_network}
    tried = any(error.fit == "network" for error in found.errors)
    warnings = model.warnings()
    if model.clock == "as found":
        warnings.append(
            "How time and power follow the clock, and so the best clock, cannot be told. "
            "'eemark doctor' says what a clock control needs."
        )
    if not tried:
        warnings.append("No neural network was tried. For that, install eemark[learn].")
    return {
        "model": asdict(model),
        "caches": dict(zip(level_names(found.caches), found.caches, strict=False)),
        "points": len(found.points),
        "points_with_power": sum(point.watts is not None for point in found.points),
        "costs": _unit_costs(model, found),
        "errors": [asdict(error) for error in found.errors],
        "network_kept_for": [of for of, network in kept.items() if network] if tried else None,
        "warnings": warnings,
    }


def _unit_costs(model: MachineModel, found: Characterization) -> list[dict[str, Any]]:
    """Return a core's rate and energy for an operation, and for a byte from each level."""
    costs, rows = found.fit.costs, []
    units = [("operation", costs.cost(OPERATION))]
    units += [(f"{n} byte", costs.cost(BYTE, at)) for at, n in enumerate(level_names(found.caches))]
    for (name, time), power in zip(units, costs.power, strict=True):
        for mhz in sorted({point.mhz for point in found.points}, reverse=True):
            seconds, watts = time.seconds(mhz / model.mhz[0]), power.watts(mhz / model.mhz[0])
            figures = {  # a cost of zero was hidden behind others, and is not known
                "per_second": 1 / seconds if seconds else None,
                "joules": seconds * watts or None,
                "joules_above_idle": seconds * (watts - model.asleep_watts) or None,
            }
            rows.append({"of": name, "mhz": None if model.clock == "as found" else mhz, **figures})
    return rows
