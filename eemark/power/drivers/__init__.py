"""The real clock controls."""

from __future__ import annotations

from eemark._base.registry import Registry
from eemark.power.drivers.base import Driver

DRIVERS: Registry[type[Driver]] = Registry(
    "control",
    [
        ("cpufreq", "eemark.power.drivers.cpufreq:Cpufreq"),
        ("msr", "eemark.power.drivers.msr:Msr"),
    ],
)
