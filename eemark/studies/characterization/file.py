"""The machine file: the model that runs use, and the characterisation that predictions use."""

from __future__ import annotations

import json
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any, Literal

from eemark._base.errors import InputError
from eemark._base.files import write_atomically
from eemark._base.tables import from_table
from eemark._base.text import read_toml
from eemark.machine.model import CHARACTERIZATION, MachineModel, load_model
from eemark.studies.characterization.costs import Costs
from eemark.studies.characterization.loads import Load, Point, shipped_kernel
from eemark.studies.characterization.network import Network, features

MACHINE_FILE = "machine.toml"
_HEAD = "# Written by 'eemark characterize'. docs/energy-model.md explains each key."


@dataclass(frozen=True)
class Error:
    """How far off a fit was, in per cent, on points that it was not given."""

    of: Literal["seconds", "watts", "joules"]
    fit: Literal["plain", "network", "meter"]
    left_out: Literal["kernels", "clocks"]
    points: int
    mean: float
    worst: float


@dataclass(frozen=True)
class Fit:
    """The plain fit, and each network that was found to improve on it."""

    costs: Costs
    seconds_network: Network | None = None
    watts_network: Network | None = None

    def seconds(self, load: Load, speed: float) -> float:
        return self.costs.seconds(load, speed) * self._factor(self.seconds_network, load, speed)

    def watts(self, load: Load, speed: float) -> float:
        return self.costs.watts(load, speed) * self._factor(self.watts_network, load, speed)

    def inputs(self, load: Load, speed: float) -> list[float]:
        return features(load, speed, self.costs.core_share(load, speed))

    def _factor(self, network: Network | None, load: Load, speed: float) -> float:
        return network.factor(self.inputs(load, speed)) if network else 1.0


@dataclass(frozen=True)
class Characterization:
    """`cores` and `ranks` are a node's. `caches` are one rank's bytes at each level."""

    cores: int
    ranks: int
    caches: tuple[int, ...]
    fit: Fit
    errors: tuple[Error, ...]
    points: tuple[Point, ...]

    def errors_in_use(self) -> list[Error]:
        """Return the errors in time and power that go with a prediction for a new kernel."""
        networks = {"seconds": self.fit.seconds_network, "watts": self.fit.watts_network}
        used = [(of, "network" if kept else "plain", "kernels") for of, kept in networks.items()]
        return [error for error in self.errors if (error.of, error.fit, error.left_out) in used]


def write_machine_file(path: Path, model: MachineModel, found: Characterization | None) -> None:
    content = asdict(model)
    tables = {"format": content.pop("format"), **content}
    lines = [_HEAD, *(f"{key} = {_inline(value)}" for key, value in tables.items())]
    if found:
        lines += _table(CHARACTERIZATION, asdict(found))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, "\n".join(lines) + "\n")
    except OSError as error:
        cause = f"cannot write here: {error.strerror}"
        raise InputError(cause, place=str(path), remedy="Name another place with -o.") from None


def read_machine_file(path: str | None) -> tuple[MachineModel, Characterization]:
    """Read a file that has characterised kernels."""
    remedy = "Give --machine-file the machine.toml that 'eemark characterize' measured."
    if not path:
        raise InputError("no machine file is named", remedy=remedy)
    model, table = load_model(path), read_toml(Path(path)).get(CHARACTERIZATION)
    if table is None:
        raise InputError("it has no characterised kernels", place=path, remedy=remedy)
    found = from_table(Characterization, table, f"{path}: [{CHARACTERIZATION}]")
    if not _sound(found):
        remedy = "Use the file as eemark wrote it."
        raise InputError(f"[{CHARACTERIZATION}] is damaged", place=path, remedy=remedy)
    return model, found


def _sound(found: Characterization) -> bool:
    costs, networks = found.fit.costs, (found.fit.seconds_network, found.fit.watts_network)
    amounts = [found.cores, found.ranks, len(found.points), *found.caches]
    amounts += [each for point in found.points for each in astuple(point)[1:] if each is not None]
    coefficients = [each for cost in costs.time for each in (cost.fixed, cost.clocked)]
    return (
        min(amounts) > 0
        and 1 <= costs.overlap <= 16
        and len(costs.power) == len(found.caches) + 2
        and all(min(astuple(curve)) >= 0 < curve.watts(1) for curve in costs.power)
        and all(0 <= each < 1 for each in coefficients)
        and any(coefficients)
        and all(network.well_formed for network in networks if network)
        and all(point.block_bytes >= 8 for point in found.points)
        and all(shipped_kernel(point.kernel).family.kind == "compute" for point in found.points)
    )


def _table(name: str, content: dict[str, Any]) -> list[str]:
    lines, inner = ["", f"[{name}]"], []
    for key, value in content.items():
        if isinstance(value, dict):
            inner += _table(f"{name}.{key}", value)
        elif isinstance(value, tuple) and value and isinstance(value[0], dict | tuple):
            lines += [f"{key} = [", *(f"  {_inline(item)}," for item in value), "]"]
        elif value is not None:
            lines.append(f"{key} = {_inline(value)}")
    return lines + inner


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{key} = {_inline(each)}" for key, each in value.items() if each is not None)
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, str):
        return json.dumps("".join(c if c.isprintable() else " " for c in value), ensure_ascii=False)
    return repr(float(f"{value:.6g}")) if isinstance(value, float) else str(value)
