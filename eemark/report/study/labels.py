"""The words that say where a figure came from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any


def label_of(source: str, scope: str | None, clock: str) -> str:
    """Return, for example, `measured energy, package+dram, real clock`."""
    energy = "no energy" if source == "none" else f"{source} energy"
    return ", ".join(filter(None, [energy, scope, f"{clock} clock"]))


def kind_label(data: Mapping[str, Any]) -> str:
    """Return the label of one result."""
    return label_of(data["energy"]["source"], data["energy"]["scope"], data["clock"])


def runtime_text(data: Mapping[str, Any]) -> str:
    """Return a result's runtime as --runtime takes it."""
    options = ",".join(f"{key}={value}" for key, value in data["runtime"]["parameters"].items())
    return f"{data['runtime']['name']}{':' if options else ''}{options}"


def some(names: Iterable[str], most: int = 4) -> str:
    """List the first few different names, and count the rest."""
    distinct = list(dict.fromkeys(names))
    rest = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + rest
