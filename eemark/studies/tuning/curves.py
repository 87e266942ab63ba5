"""A region's time and energy at clocks that were not run, from the few that were."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from eemark.studies.tuning.goal import Effort

_FEWEST_PROBES, _MOST_PROBES = 3, 5


def probes(clocks: Sequence[int]) -> list[int]:
    """Return the clocks to run: both ends, and about a third of all, evenly spread."""
    count = min(len(clocks), _MOST_PROBES, max(_FEWEST_PROBES, len(clocks) // 3))
    step = (len(clocks) - 1) / max(1, count - 1)
    return [clocks[round(index * step)] for index in range(count)]


def over_clocks(seen: Mapping[int, Effort], clocks: Sequence[int]) -> dict[int, Effort]:
    """Fit time as a + b / f, and power as c + d f^3. If all clocks were run, nothing is fitted."""
    if set(clocks) <= set(seen):
        return {mhz: seen[mhz] for mhz in clocks}
    top = max(clocks)
    seconds = _line([(top / mhz, effort.seconds) for mhz, effort in seen.items()])
    watts = _line([((mhz / top) ** 3, j / s if s else 0.0) for mhz, (s, j) in seen.items()])
    times = {mhz: seconds(top / mhz) for mhz in clocks}
    return {mhz: Effort(time, time * watts((mhz / top) ** 3)) for mhz, time in times.items()}


def _line(points: Sequence[tuple[float, float]]) -> Callable[[float], float]:
    """Least squares with neither term below zero, which only noise could cause."""
    mean_x, mean_y = fmean(x for x, _ in points), fmean(y for _, y in points)
    spread = sum((x - mean_x) ** 2 for x, _ in points)
    slope = max(0.0, sum((x - mean_x) * (y - mean_y) for x, y in points) / spread)
    offset = mean_y - slope * mean_x
    if offset < 0:
        offset, slope = 0.0, sum(x * y for x, y in points) / sum(x * x for x, _ in points)
    return lambda x: offset + slope * x
