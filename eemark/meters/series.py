"""Raw samples of a meter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Quantity = Literal["energy", "power", "held_power"]


@dataclass(frozen=True)
class Channel:
    """One stream of values. The channels of a meter never overlap, so they add up.

    `energy` is a counter in joules. `power` is spot readings in watts. `held_power` is the mean
    watts over the interval that ends at each sample.
    """

    name: str
    quantity: Quantity
    wrap_joules: float | None = None


@dataclass
class Series:
    """A channel's samples, with rising times in Unix seconds. Lists or NumPy arrays."""

    channel: Channel
    times: Sequence[float] = field(default_factory=list)
    values: Sequence[float] = field(default_factory=list)
