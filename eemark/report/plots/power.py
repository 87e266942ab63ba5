"""Power, and the clock, over the time of one run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from eemark.report.document import Figure
from eemark.report.drawing import COLOURS, MUTED, SHADE, legend
from eemark.report.words import number

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_Data = Mapping[str, Any]
_MOST_POINTS = 1000
_MOST_MARKED = 25
_CLOCKS = {"requested_mhz": "asked for, mean of ranks", "read_mhz": "read back, first node"}


def power_figure(name: str, data: _Data, label: str) -> Figure | None:
    """Return None for a run with neither energy nor clock readings."""
    has_power = bool(data["series"]["watts"] or data["joules"])
    has_clock = any(data["series"][key] for key in _CLOCKS)
    if not has_power and not has_clock:
        return None
    shown = "Power and clock" if has_clock else "Power"
    caption = f"{shown if has_power else 'Clock'} over time. Shaded bands are the timed iterations."
    if (step := _marking_step(data)) > 1:
        caption += f" One in {step} is marked."
    if has_power and not data["series"]["watts"]:
        caption += " With no readings to show, each step is an energy divided by its time."
    draw = partial(_draw, data, has_power, has_clock)
    return Figure(name, caption, label, draw, 1.2 + 1.0 * (has_power + has_clock))


def _draw(data: _Data, has_power: bool, has_clock: bool, canvas: Canvas) -> None:
    stack = canvas.subplots(has_power + has_clock, sharex=True, squeeze=False)[:, 0]
    origin = data["iterations"][0]["start"]
    entries: dict[str, Artist] = {}
    if has_power:
        entries |= _power(stack[0], data, origin)
    if has_clock:
        entries |= _clock(stack[-1], data, origin)
    for axes in stack:
        _mark_iterations(axes, data, origin, numbered=axes is stack[0])
        axes.set_ylim(0, max(axes.dataLim.y1, 1e-9) * 1.2)
        axes.grid(axis="y")
        axes.margins(x=0)
    stack[-1].set_xlabel("Time since the first iteration began (s)")
    legend(canvas, entries)


def _power(axes: Axes, data: _Data, origin: float) -> dict[str, Artist]:
    source, iterations = data["energy"]["source"], data["iterations"]
    axes.set_ylabel("Power (W)")
    entries: dict[str, Artist] = {}
    if series := data["series"]["watts"]:
        times, watts = _thinned(series)
        entries[f"{source} power"] = axes.plot(times - origin, watts, color=COLOURS[0])[0]
    steps = [(i["start"] - origin, i["seconds"], i["joules"]) for i in iterations if i["joules"]]
    if steps and len(steps) <= _MOST_POINTS:
        starts, seconds, joules = np.array(steps).T
        entries[f"{source} mean of each iteration"] = axes.hlines(
            joules / seconds, starts, starts + seconds, COLOURS[1 if series else 0], linewidth=2
        )
    if data["watts"]:
        end = iterations[-1]["start"] + iterations[-1]["seconds"] - origin
        entries[f"mean of the run, {number(data['watts'])} W"] = axes.plot(
            [0, end], [data["watts"]] * 2, color=MUTED, linestyle="--", linewidth=0.8
        )[0]
    return entries


def _clock(axes: Axes, data: _Data, origin: float) -> dict[str, Artist]:
    axes.set_ylabel(f"{data['clock'].capitalize()} clock (MHz)")
    entries: dict[str, Artist] = {}
    for colour, (key, name) in zip(COLOURS[2:], _CLOCKS.items(), strict=False):
        if series := data["series"][key]:
            times, mhz = _thinned(series)
            entries[name] = axes.plot(times - origin, mhz, color=colour)[0]
    return entries


def _mark_iterations(axes: Axes, data: _Data, origin: float, numbered: bool) -> None:
    for count, iteration in list(enumerate(data["iterations"], 1))[:: _marking_step(data)]:
        start, seconds = iteration["start"] - origin, iteration["seconds"]
        axes.axvspan(start, start + seconds, facecolor=SHADE, edgecolor="white", lw=2, zorder=0)
        if numbered:
            place = axes.get_xaxis_transform()
            axes.text(start + seconds / 2, 0.04, str(count), transform=place, ha="center", c=MUTED)


def _marking_step(data: _Data) -> int:
    return -(-len(data["iterations"]) // _MOST_MARKED)


def _thinned(series: Sequence[Sequence[float]]) -> Any:
    """Return times and values, as means of neighbours where there are too many."""
    parts = np.array_split(np.array(series, float), min(len(series), _MOST_POINTS))
    return np.array([part.mean(axis=0) for part in parts]).T
