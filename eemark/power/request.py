"""What a job asks of a node's clocks, and the writes that a rank may make by itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class ClockRequest:
    """The clock of the job's CPUs. Under `dynamic` each rank moves along a `Ladder`."""

    kind: Literal["lowest", "highest", "fixed", "governor", "dynamic"]
    mhz: int | None = None
    governor: str | None = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> ClockRequest:
        return cls(**data)


@dataclass(frozen=True)
class NodeRequest:
    """Everything to set on a node. None leaves a setting alone; the cap is per package."""

    control: str | None = None
    clock: ClockRequest | None = None
    turbo: bool | None = None
    uncore_mhz: int | None = None
    power_cap_watts: float | None = None
    exclusive: bool = False

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> NodeRequest:
        clock = ClockRequest.from_json(data["clock"]) if data.get("clock") else None
        return cls(**{**data, "clock": clock})


@dataclass(frozen=True)
class Target:
    """One write per level: a line of decimal text at offset 0, or 8 bytes at offset `register`."""

    path: str
    register: int | None
    values: tuple[int, ...]


@dataclass(frozen=True)
class Ladder:
    """A rank's clock levels: 0 is the CPU as it was found, the last is its lowest clock."""

    mhz: tuple[int, ...]
    targets: tuple[Target, ...]
