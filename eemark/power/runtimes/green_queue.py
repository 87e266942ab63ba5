"""Green Queue between tasks (Peraza et al.): one clock for each rank, from a profiled run."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from eemark._base.errors import InputError
from eemark._base.spec import Spec
from eemark._base.text import read_bytes, require_format
from eemark.power.runtimes.base import CLOCK_CONTROLS, Parameter, Runtime, ppm, share

_RESULT_FORMAT = 1
_MAX_BYTES = 256 << 20
_NONE = "none"
_BUSY = ("compute", "io", "sleep")
_HOW_TO_PROFILE = "Run the same work with --library -o DIR, and give green-queue:from=DIR."


def _loads(text: str) -> list[float] | None:
    return [share(word) for word in text.split("/")] if text != _NONE else None


class GreenQueue(Runtime):
    summary = "for each rank, the lowest clock that kept it off a profiled run's critical path"
    policy = "green_queue"
    controls = CLOCK_CONTROLS
    takes: ClassVar[Mapping[str, Parameter]] = {
        "from": Parameter(lambda text: None if text in ("", _NONE) else text, _NONE),
        "loads": Parameter(_loads, _NONE),
        "margin": Parameter(share, "5%"),
    }

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        source, given = self.parameters["from"], self.parameters["loads"]
        if source and given:
            raise InputError("both from and loads are given", place=self.name, remedy="Keep one.")
        self._spec = spec
        self._loads: list[float] | None = read_loads(Path(source)) if source else given
        self.wants_profile = self._loads is None

    def after_profiling(self, result: Path) -> str:
        return self._with(read_loads(result))

    def for_agents(self, text: str) -> str:
        return self._with(self._loads) if self._loads else text

    def require_ready(self, ranks: int | None = None) -> None:
        if self._loads is None:
            raise InputError("no profiled run is given", place=self.name, remedy=_HOW_TO_PROFILE)
        if ranks not in (None, len(self._loads)):
            cause = f"it has the loads of {len(self._loads)} ranks, and this job has {ranks}"
            raise InputError(cause, place=self.name, remedy=_HOW_TO_PROFILE)

    def settings(self, mhz: Sequence[int], rank: int) -> dict[str, int | str]:
        loads = self._loads or []
        return {
            "load_ppm": ppm(loads[rank] if rank < len(loads) else 100),
            "profiled_ranks": len(loads),
            "margin_ppm": ppm(self.parameters["margin"]),
        }

    def _with(self, loads: Sequence[float]) -> str:
        kept = {key: value for key, value in self._spec.parameters.items() if key != "from"}
        inline = {"loads": "/".join(f"{load:g}" for load in loads)}
        return str(replace(self._spec, parameters=kept | inline))


def read_loads(result: Path) -> list[float]:
    """Return each rank's load in a stored run, in per cent."""
    folder = result.parent if result.name == "result.json" else result
    try:
        document = _read(folder / "result.json")
        runtime = document["runtime"]
        if runtime["name"] not in ("baseline", "max-freq") and runtime["control"] != "observe":
            cause = f"this ran under {runtime['name']}, which changed the ranks' times"
            raise InputError(cause, place=str(result), remedy=_HOW_TO_PROFILE)
        rows = _read(folder / "ranks.json")["ranks"]
        loads = _loads_of({row["rank"]: row["seconds"] for row in rows})
        return [loads.pop(rank, 100.0) for rank in range(min(document["ranks"], 1 << 24))]
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        cause = "this is not a complete result with the times of its ranks"
        raise InputError(cause, place=str(result), remedy=_HOW_TO_PROFILE) from None


def _read(file: Path) -> Any:
    if not file.is_file():
        raise LookupError(file)
    content = json.loads(read_bytes(file, _MAX_BYTES))
    require_format(content["format"], _RESULT_FORMAT, str(file))
    return content


def _loads_of(seconds: Mapping[int, Mapping[str, float]]) -> dict[int, float]:
    """A rank has as long to compute as the busiest one takes, less its own I/O and sleep."""
    if not all(0 <= own[key] < math.inf for own in seconds.values() for key in _BUSY):
        raise ValueError(seconds)
    critical = max(sum(own[key] for key in _BUSY) for own in seconds.values())
    loads = {}
    for rank, own in seconds.items():
        allowed = critical - own["io"] - own["sleep"]
        loads[rank] = round(100 * own["compute"] / allowed, 2) if allowed > own["compute"] else 100
    return loads
