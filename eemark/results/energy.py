"""Puts meters' figures into a result, with everything that follows from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from eemark.results.scores import score, spread

Document = dict[str, Any]


def windows(document: Document) -> list[tuple[float, float]]:
    """Return the start and end of each timed iteration."""
    return [(each["start"], each["start"] + each["seconds"]) for each in document["iterations"]]


def set_energy(document: Document, meters: Sequence[Document], scored: bool = True) -> None:
    """Let the first of `meters` score, unless `scored` is false. The others stand beside it."""
    first = meters[0] if meters and scored else {}
    joules = first.get("joules")
    each = first.get("iteration_joules") or [None] * len(document["iterations"])
    for iteration, value in zip(document["iterations"], each, strict=True):
        iteration["joules"] = value
    document["joules"], document["watts"] = joules, first.get("watts")
    document["energy"] = {
        "source": first["source"] if joules else "none",
        "scope": first["scope"] if joules else None,
        "meter": first.get("meter", "none"),
    }
    document["spread"] = {
        "seconds": spread([iteration["seconds"] for iteration in document["iterations"]]),
        "joules": spread(each),
    }
    document["scores"] = score(document["heaviness"], document["seconds"], joules)._asdict()
    document["meters"] = [
        meter | {"ratio": meter["joules"] / joules if joules and meter["joules"] else None}
        for meter in meters
    ]


def meter_warnings(meters: Sequence[Document]) -> list[str]:
    """Return what the meters have to say, beginning with why any gives no energy."""
    void = [f"{m['meter']} gives no energy: {m['problem']}" for m in meters if m["problem"]]
    return void + [warning for meter in meters for warning in meter["warnings"]]
