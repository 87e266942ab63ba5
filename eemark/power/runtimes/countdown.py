"""COUNTDOWN and COUNTDOWN Slack (Cesarini et al.): a low clock once a timeout has passed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from eemark._base.units import parse_bytes, parse_seconds
from eemark.power.runtimes.base import Parameter, Runtime, nanoseconds


def _rate(text: str) -> int:
    if (rate := parse_bytes(text.removesuffix("/s"))) < 1:
        raise ValueError("Give bytes per second, such as 1G.")
    return rate


TIMEOUT = Parameter(parse_seconds, "500us")
COPY_RATE = Parameter(_rate, "1G")


class Countdown(Runtime):
    summary = "the lowest clock once an MPI call outlasts the timeout, its copy included"
    policy = "countdown"
    takes: ClassVar[Mapping[str, Parameter]] = {"timeout": TIMEOUT}

    def settings(self, mhz: Sequence[int], rank: int) -> dict[str, int | str]:
        return {"timeout": nanoseconds(self.parameters["timeout"])}


class CountdownSlack(Countdown):
    summary = "the lowest clock once a wait for a partner outlasts the timeout"
    policy = "countdown_slack"
    takes: ClassVar[Mapping[str, Parameter]] = {"timeout": TIMEOUT, "copy_rate": COPY_RATE}

    def settings(self, mhz: Sequence[int], rank: int) -> dict[str, int | str]:
        return super().settings(mhz, rank) | {"copy_rate": self.parameters["copy_rate"]}
