"""A machine's time and power model. It knows nothing of profiles or runtimes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from eemark._base.errors import InputError
from eemark._base.tables import from_table
from eemark._base.text import read_toml, require_format

FORMAT = 1
DEFAULT_MODEL = Path(__file__).with_name("epyc7502.toml")
_MAX_LEVELS = 32


@dataclass(frozen=True)
class PowerCurve:
    """A core's watts against its speed, which is its clock as a share of the top one."""

    base: float
    dynamic: float

    def watts(self, speed: float) -> float:
        return self.base + self.dynamic * speed**3


@dataclass(frozen=True)
class MachineModel:
    """The content of a machine file; epyc7502.toml explains each key."""

    name: str
    origin: str
    scope: str
    mhz: tuple[int, ...]
    double_operations_per_second: float
    memory_bytes_per_second: float
    copy_compute_fraction: float
    foreign_compute_fraction: float
    asleep_watts: float
    computing: PowerCurve
    streaming: PowerCurve
    spinning: PowerCurve
    format: int = FORMAT

    def compute_fraction(self, double_operations: float, memory_bytes: float) -> float:
        """Return the share of such work's time that follows the core's clock."""
        computing = double_operations / self.double_operations_per_second
        streaming = memory_bytes / self.memory_bytes_per_second
        return computing / (computing + streaming) if computing else 0.0


def load_model(path: str | Path | None = None) -> MachineModel:
    """Read a machine file, or the default one."""
    file = Path(path or DEFAULT_MODEL)
    table = read_toml(file)
    require_format(table.get("format", 1), FORMAT, str(file))
    model = from_table(MachineModel, table, str(file))
    curves = (model.computing, model.streaming, model.spinning)
    fractions = (model.copy_compute_fraction, model.foreign_compute_fraction)
    rules = {
        f"mhz lists 1 to {_MAX_LEVELS} clocks, from the highest down": (
            0 < len(model.mhz) <= _MAX_LEVELS
            and list(model.mhz) == sorted({mhz for mhz in model.mhz if mhz > 0}, reverse=True)
        ),
        "peaks and watts are above zero": min(
            model.double_operations_per_second,
            model.memory_bytes_per_second,
            model.asleep_watts,
            *(curve.watts(speed) for curve in curves for speed in (0, 1)),
        )
        > 0,
        "fractions lie from 0 to 1": all(0 <= fraction <= 1 for fraction in fractions),
    }
    for rule, holds in rules.items():
        if not holds:
            raise InputError("not a usable model", place=str(file), remedy=f"See that {rule}.")
    return model
