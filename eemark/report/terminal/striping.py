"""The outcome of a striping campaign on the terminal."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from eemark.report.terminal import layout
from eemark.report.words import MISSING, plural
from eemark.studies.statistics import Figure

_APART = {
    "side by side": "each on half of the nodes",
    "in turn": "one after the other, each on all cores",
}


def show_striping(found: Mapping[str, Any]) -> None:
    for pair in found["pairs"]:
        _show_pair(pair, found)
    if not found["pairs"]:
        layout.heading("No pair has completed both apart and striped.\n")
    layout.facts(("Failed", folder) for folder in found["failed"])
    layout.warnings(found["warnings"])


def _show_pair(pair: Mapping[str, Any], found: Mapping[str, Any]) -> None:
    emulated = ", emulated clock" if found["clock"] == "emulated" else ""
    timed = f"measured{emulated}"
    metered = f"{found['source']}, {found['scope']}{emulated}" if found["scope"] else "no energy"
    layout.heading(f"{pair['first']} + {pair['second']}, striped against apart\n")
    layout.facts(
        [
            ("striped", f"{pair['ranks']:,} ranks alternating on {plural(pair['nodes'], 'node')}"),
            ("apart", _APART[pair["apart"]]),
            ("repetitions", str(pair["n"])),
        ]
    )
    rows = [
        ("throughput", "throughput", timed),
        ("efficiency", "efficiency", metered),
        (f"speed of {pair['first']}", "first_speed", timed),
        (f"speed of {pair['second']}", "second_speed", timed),
        ("power", "power", metered),
        ("time until both end", "time", timed),
        ("energy until both end", "energy", metered),
    ]
    layout.grid(
        ["", "source", "change", f"{found['confidence']:.0%} interval", ""],
        ([label, source, *_cells(pair[key])] for label, key, source in rows),
        left=2,
    )


def _cells(figure: Figure) -> list[str]:
    value, low, high = figure["value"], figure["low"], figure["high"]
    change = MISSING if value is None else f"{value:+.1f}%"
    if low is None or high is None:
        return [change, MISSING, ""]
    verdict = "higher" if low > 0 else "lower" if high < 0 else "no clear change"
    return [change, f"{low:+.1f} to {high:+.1f}", verdict]
