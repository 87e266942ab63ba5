"""From recordings to figures. A figure that cannot be trusted is null, and comes with a reason."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

import numpy as np

from eemark._base.units import format_seconds
from eemark.meters.choice import MeterChoice
from eemark.meters.integrate import Floats
from eemark.meters.quality import READINGS_TO_RESOLVE
from eemark.meters.recording import Recording
from eemark.meters.scope import width
from eemark.meters.total import Total, some, source

Interval = tuple[float, float]

# How far from an edge the nearest sample may lie, as a share of the interval. Next to an
# iteration the ranks spin, which draws nearly the same power; next to a kernel, anything may run.
_ITERATION_SLACK = 0.25
_KERNEL_SLACK = 0.1
_OUTLIER = 0.1
_NOTABLE_PAUSES = 0.05


def account(
    choice: MeterChoice,
    recordings: Sequence[Recording],
    hosts: Sequence[str],
    windows: Sequence[Interval],
) -> dict[str, Any]:
    """Return a choice's energy in the timed `windows`, with the measures of its quality.

    The pauses between windows never count. Where a meter is too coarse to see them, their edges
    are interpolated, and only the mean over all the windows is given.
    """
    starts, ends = _edges(windows)
    seconds = float((ends - starts).sum())
    span = (float(starts.min()), float(ends.max())) if seconds > 0 else (0.0, 1.0)
    total = Total(choice, recordings, hosts, *span)
    each = total.joules(starts, ends)
    resolves = seconds > 0 and bool(total.resolves(starts, ends, _ITERATION_SLACK).all())
    problem = _problem(total, each, resolves) if seconds > 0 else "nothing was timed"
    nodes = _nodes(total, starts, ends) if total.per_node and seconds > 0 else []
    warnings = [f"{source(r.feed, r.host)}: {w}" for r in total.recordings for w in r.warnings]
    if not problem:
        doubts = [*_sampling_doubts(total), *_outliers(nodes)]
        doubts += [] if resolves else [_coarseness(total, seconds, span[1] - span[0])]
        warnings += [f"{choice.label}: {doubt}" for doubt in doubts]
    resolves = resolves and not problem
    return {
        "meter": choice.label,
        "source": "measured",
        "scope": total.scope,
        "joules": None if problem else float(each.mean()),
        "iteration_joules": each.tolist() if resolves else [None] * len(windows),
        "watts": None if problem else float(each.sum()) / seconds,
        "resolves_iterations": resolves,
        "samples": min((track.samples for track in total.tracks), default=0),
        "largest_gap_seconds": max((t.largest_gap for t in total.tracks), default=0) or None,
        "coverage": _coverage(total),
        "nodes": nodes,
        "problem": problem,
        "warnings": warnings,
    }


def pick_auto(figures: Sequence[dict[str, Any]]) -> int | None:
    """Return the index of the widest valid figure, among those that resolve iterations if any."""
    valid = [index for index, figure in enumerate(figures) if figure["joules"] is not None]
    return max(
        valid,
        key=lambda index: (figures[index]["resolves_iterations"], width(figures[index]["scope"])),
        default=None,
    )


def joules_between(
    choice: MeterChoice,
    recordings: Sequence[Recording],
    hosts: Sequence[str],
    intervals: Sequence[Interval],
) -> list[float | None]:
    """Return each interval's energy, or None where the samples cannot resolve it."""
    starts, ends = _edges(intervals)
    if not np.any(ends > starts):
        return [None] * len(intervals)
    total = Total(choice, recordings, hosts, float(starts.min()), float(ends.max()))
    each = total.joules(starts, ends)
    known = total.resolves(starts, ends, _KERNEL_SLACK) & (each > 0) & (not total.faults)
    return [float(joules) if good else None for joules, good in zip(each, known, strict=True)]


def power_over_time(
    choice: MeterChoice,
    recordings: Sequence[Recording],
    start: float,
    end: float,
    points: int = 500,
) -> list[tuple[float, float]]:
    """Return the time and mean watts of up to `points` equal slices; none if the data is void."""
    if end <= start:
        return []
    hosts = [recording.host for recording in recordings if recording.host]
    total = Total(choice, recordings, hosts, start, end)
    if total.faults or not total.tracks:
        return []
    # A slice that spans only a few updates of a counter would show their rhythm, not the load.
    shortest = max(
        track.resolution * (READINGS_TO_RESOLVE if track.recording.marked else 1)
        for track in total.tracks
    )
    count = min(points, int((end - start) / max(shortest, 1e-6)))
    edges = np.linspace(start, end, max(1, count) + 1, dtype=float)
    watts = total.joules(edges[:-1], edges[1:]) / np.diff(edges)
    return list(zip(((edges[:-1] + edges[1:]) / 2).tolist(), watts.tolist(), strict=True))


def _edges(intervals: Sequence[Interval]) -> tuple[Floats, Floats]:
    pairs = np.array(intervals, dtype=np.float64).reshape(-1, 2)
    return pairs[:, 0], pairs[:, 1]


def _problem(total: Total, each: Floats, resolves: bool) -> str | None:
    if total.faults:
        return some((reason for _, reason in total.faults), "; ")
    if not each.sum() > 0 or (resolves and not each.min() > 0):
        return f"the meter saw no energy in iteration {int(each.argmin()) + 1}"
    return None


def _coverage(total: Total) -> float:
    """Return the coverage of the worst channel, which is nothing if a host sent no samples."""
    sampled = {track.recording.host for track in total.tracks}
    if total.per_node and not sampled.issuperset(total.hosts):
        return 0.0
    return min((track.coverage for track in total.tracks), default=0.0)


def _nodes(total: Total, starts: Floats, ends: Floats) -> list[dict[str, Any]]:
    sums: dict[str | None, float] = dict.fromkeys(total.hosts, 0.0)
    for track in total.tracks:
        sums[track.recording.host] += float(track.curve.between(starts, ends).sum())
    void = {host for host, _ in total.faults}
    seconds = float((ends - starts).sum())
    return [
        {
            "host": host,
            "joules": None if host in void else sums[host] / len(starts),
            "watts": None if host in void else sums[host] / seconds,
        }
        for host in total.hosts
    ]


def _outliers(nodes: list[dict[str, Any]]) -> Iterator[str]:
    if len(nodes) < 2:
        return
    advice = "Unless their ranks do other work, check them for foreign load or other settings."
    usual = median(node["watts"] for node in nodes)
    odd = [node for node in nodes if abs(node["watts"] - usual) > _OUTLIER * usual]
    # Two nodes, or two equal camps, have no majority that could tell which is the odd one.
    if len(nodes) == 2 or len(odd) == len(nodes):
        low, *_, high = sorted(nodes, key=lambda node: node["watts"])
        if high["watts"] > (1 + _OUTLIER) * low["watts"]:
            ends = f"from {_with_watts(low)} to {_with_watts(high)}"
            yield f"the nodes differ by over {_OUTLIER:.0%}, {ends}. {advice}"
    elif odd:
        odd.sort(key=lambda node: -abs(node["watts"] - usual))
        named = some(map(_with_watts, odd))
        yield f"over {_OUTLIER:.0%} from the median node's {usual:.1f} W: {named}. {advice}"


def _with_watts(node: dict[str, Any]) -> str:
    return f"{node['host']} ({node['watts']:.1f} W)"


def _sampling_doubts(total: Total) -> Iterator[str]:
    worst = min(total.tracks, key=lambda track: track.coverage)
    if worst.coverage < 0.999:
        where = f" on {worst.recording.host}" if worst.recording.host else ""
        yield f"samples cover {worst.coverage:.1%} of the run{where}; the rest is interpolated."
    if stuck := [t.recording.host or t.curve.channel.name for t in total.tracks if t.never_varies]:
        yield f"every reading of {some(stuck)} is the same. Check that the sensor is not stuck."


def _coarseness(total: Total, seconds: float, span: float) -> str:
    step = max(track.resolution for track in total.tracks)
    advice = "Lengthen the iterations with --seconds, or sample faster."
    if seconds < READINGS_TO_RESOLVE * step:
        return (
            f"a value every {format_seconds(step)} is too few for {format_seconds(seconds)} of "
            f"timed work, so the energy is rough and includes what ran around it. {advice}"
        )
    pauses = 1 - seconds / span
    blend = f" It blends with the pauses between them ({pauses:.0%} of the time)."
    return (
        "its samples cannot resolve an iteration, so only the mean over all is given."
        f"{blend if pauses > _NOTABLE_PAUSES else ''} {advice}"
    )
