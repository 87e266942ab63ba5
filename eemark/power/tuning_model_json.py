"""READEX's tuning-model JSON. eemark adds one table, `eemark`, with a version and labels.

The files state no units. A clock is told by its size: kHz, MHz, or a multiple of 100 MHz.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeVar

from eemark._base.errors import InputError
from eemark._base.text import require_format
from eemark._base.version import VERSION
from eemark.power.tuning_model import (
    Configuration,
    Context,
    Frame,
    Identifiers,
    Situation,
    TuningModel,
)

T = TypeVar("T")
_Table = dict[str, Any]

FORMAT = 1
REMEDY = "Give a tuning model as READEX or 'eemark tune' wrote it."
_PARAMETERS = ("CPU_FREQ", "UNCORE_FREQ", "NUMTHREADS")
_LABELS = {"energy": ("measured", "estimated"), "clock": ("real", "emulated")}
_LOWEST_MHZ, _HIGHEST_MHZ, _MOST_THREADS = 100, 10_000, 65_536
# READEX notes which process and thread it watched. Its model holds for all of them.
_OBSERVER = (("Process", "0"), ("Thread", "0"))


def encode(model: TuningModel) -> _Table:
    """Return the document. The core clock is in kHz and the uncore's in 100 MHz, as is usual."""
    contexts = [situation.context for situation in model.situations]
    regions = list(dict.fromkeys(context.path[-1].name for context in contexts))
    inputs, scenarios = list(dict.fromkeys(c.inputs for c in contexts)), model.scenarios
    own = {"format": FORMAT, "version": VERSION, "default": _settings(model.default)}
    return {
        "eemark": own | {key: getattr(model, key) for key in (*_LABELS, "objective")},
        "clusters": [],
        "iids": [{"id": n, "identifiers": _listed(_OBSERVER + i)} for n, i in enumerate(inputs)],
        "regions": [{"id": n, **_region(name)} for n, name in enumerate(regions)],
        "rtss": [
            {
                "region": regions.index(context.path[-1].name),
                "scenario": scenarios.index(configuration),
                "exectime": seconds or 0.0,  # READEX's way to say that it is not known
                "iid": inputs.index(context.inputs),
                "callpath": [
                    {"region": _region(name), "identifiers": _listed(identifiers)}
                    for name, identifiers in context.path
                ],
            }
            for context, configuration, seconds in model.situations
        ],
        "scenarios": [{"id": n, "configuration": _settings(c)} for n, c in enumerate(scenarios)],
    }


def decode(document: object, place: str) -> TuningModel:
    try:
        own = _get(document, "eemark", dict, {"format": FORMAT})
        require_format(own.get("format"), FORMAT, place)
        for key, allowed in _LABELS.items():
            if own.get(key) not in (None, *allowed):
                raise ValueError(f"'{key}' is neither {' nor '.join(allowed)}")
        situations = _situations(document)
        default = _configuration(_get(own, "default", list, []))
        objective = _get(own, "objective", str, "") or None
    except ValueError as error:
        raise InputError(f"not a tuning model: {error}", place=place, remedy=REMEDY) from None
    return TuningModel(situations, default, own.get("energy"), own.get("clock"), objective)


def _region(name: str) -> _Table:
    return {"file": "", "line": 0, "name": name}


def _listed(identifiers: Identifiers) -> list[_Table]:
    return [{"type": "string", "name": name, "value": value} for name, value in identifiers]


def _settings(configuration: Configuration) -> list[_Table]:
    mhz, uncore, threads = configuration
    values = (mhz and mhz * 1000, uncore and (uncore if uncore % 100 else uncore // 100), threads)
    return [
        {"id": name, "start": value, "step": value, "end": value, "value": value}
        for name, value in zip(_PARAMETERS, values, strict=True)
        if value
    ]


def _get(table: object, key: str, kind: type[T], default: T | None = None) -> T:
    if not isinstance(table, dict):
        raise ValueError(f"there is no table where '{key}' should be")
    value = default if table.get(key) is None else table[key]
    if value is None:
        raise ValueError(f"'{key}' is missing")
    if not isinstance(value, kind) or isinstance(value, bool):
        raise ValueError(f"'{key}' cannot be {str(value)[:40]}")
    return value


def _situations(document: object) -> tuple[Situation, ...]:
    scenarios = {
        _get(each, "id", int): _configuration(_get(each, "configuration", list))
        for each in _get(document, "scenarios", list)
    }
    inputs = {_get(each, "id", int): _inputs(each) for each in _get(document, "iids", list)}
    found: dict[Context, Situation] = {}
    for entry in _get(document, "rtss", list):
        path = tuple(
            Frame(_get(_get(frame, "region", dict), "name", str), _identifiers(frame))
            for frame in _get(entry, "callpath", list)
        )
        if not path:
            raise ValueError("a call path is empty")
        context = Context(path, _referred(inputs, entry, "iid"))
        situation = Situation(context, _referred(scenarios, entry, "scenario"), _seconds(entry))
        if found.setdefault(context, situation).configuration != situation.configuration:
            raise ValueError(f"{context} has two configurations")
    return tuple(found.values())


def _referred(known: dict[int, T], entry: object, key: str) -> T:
    if (number := _get(entry, key, int)) not in known:
        raise ValueError(f"there is no {key} {number}")
    return known[number]


def _seconds(entry: _Table) -> float | None:
    seconds = entry.get("exectime") or 0
    if not isinstance(seconds, int | float) or not 0 <= seconds < 1e9 or math.isnan(seconds):
        raise ValueError(f"'exectime' cannot be {str(seconds)[:40]}")
    return float(seconds) or None


def _identifiers(table: object) -> Identifiers:
    listed = _get(table, "identifiers", list, [])
    return tuple((_get(each, "name", str), str(_get(each, "value", object))) for each in listed)


def _inputs(table: object) -> Identifiers:
    return tuple(sorted(pair for pair in _identifiers(table) if pair not in _OBSERVER))


def _configuration(settings: Sequence[object]) -> Configuration:
    """Other parameters, such as an application's own, are not eemark's to set."""
    known = (each for each in settings if _get(each, "id", str) in _PARAMETERS)
    values = {_get(each, "id", str): _get(each, "value", int) for each in known}
    core, uncore, threads = map(values.get, _PARAMETERS)
    if threads is not None and not 0 < threads <= _MOST_THREADS:
        raise ValueError(f"{threads} is not a number of threads")
    return Configuration(_mhz(core), _mhz(uncore), threads)


def _mhz(value: int | None) -> int | None:
    if value is None:
        return None
    for mhz in (value * 100 if value < _LOWEST_MHZ else value, value // 1000):
        if _LOWEST_MHZ <= mhz <= _HIGHEST_MHZ:
            return mhz
    raise ValueError(f"{value} is not a clock in kHz, MHz or steps of 100 MHz")
