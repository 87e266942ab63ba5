"""Means and ratios with 95% intervals from Student's t.

Ratios are taken on logarithms: noise in time and energy is proportional, and the result is the
same whichever side is the reference.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean

CONFIDENCE = 0.95

# {value, low, high}. What is not known is None.
Figure = dict[str, float | None]


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error, which a single sample does not give."""

    value: float
    error: float | None = None
    freedom: float = 0.0

    def figure(self) -> Figure:
        if self.error is None:
            return {"value": self.value, "low": None, "high": None}
        margin = self.error * _quantile(self.freedom) if self.error else 0.0
        return {"value": self.value, "low": self.value - margin, "high": self.value + margin}


def no_figure() -> Figure:
    return dict.fromkeys(("value", "low", "high"))


def mean(samples: Sequence[float]) -> Estimate:
    centre, count = fmean(samples), len(samples)
    if count < 2:
        return Estimate(centre)
    variance = math.fsum((sample - centre) ** 2 for sample in samples) / (count - 1)
    return Estimate(centre, math.sqrt(variance / count), count - 1)


def weighted_sum(terms: Sequence[tuple[float, Estimate]]) -> Estimate:
    """Add independent estimates, with Welch and Satterthwaite's degrees of freedom."""
    value = math.fsum(weight * term.value for weight, term in terms)
    parts = [((w * t.error) ** 2, t.freedom) for w, t in terms if t.error is not None]
    if len(parts) < len(terms):
        return Estimate(value)
    if not (variance := math.fsum(part for part, _ in parts)):
        return Estimate(value, 0.0)
    freedom = 1 / math.fsum((part / variance) ** 2 / own for part, own in parts if part)
    return Estimate(value, math.sqrt(variance), freedom)


def log_ratio(samples: Sequence[float], references: Sequence[float], paired: bool) -> Estimate:
    """Estimate log(sample / reference): pair by pair, or else as Welch does."""
    ours, theirs = [math.log(x) for x in samples], [math.log(x) for x in references]
    if paired:
        return mean([a - b for a, b in zip(ours, theirs, strict=True)])
    return weighted_sum([(1.0, mean(ours)), (-1.0, mean(theirs))])


def percent_change(ratio: Estimate, sign: int) -> Figure:
    """Turn a log ratio into per cent more (`sign` 1) or per cent less (-1) than the reference."""
    value, *ends = (None if x is None else _percent(x, sign) for x in ratio.figure().values())
    low, high = ends[::sign]
    return {"value": value, "low": low, "high": high}


def mean_percent_change(ratios: Sequence[Estimate], sign: int) -> Figure:
    """Return the arithmetic mean of the percentages, with an interval by the delta method."""
    if len(ratios) == 1:
        return percent_change(ratios[0], sign)
    plain = [
        Estimate(math.exp(r.value), r.error and r.error * math.exp(r.value), r.freedom)
        for r in ratios
    ]
    total = weighted_sum([(1 / len(plain), each) for each in plain])
    logarithm = math.log(total.value)
    return percent_change(
        Estimate(logarithm, total.error and total.error / total.value, total.freedom), sign
    )


def half_width(figure: Figure) -> float:
    """Return half the length of a figure's interval, which is endless where it has none."""
    low, high = figure["low"], figure["high"]
    return math.inf if low is None or high is None else (high - low) / 2


def _percent(logarithm: float, sign: int) -> float:
    return sign * 100 * math.expm1(min(logarithm, 700.0)) + 0.0  # finite, and never -0.0


@cache
def _quantile(freedom: float) -> float:
    from scipy.special import stdtrit  # a fifth of the time that scipy.stats takes to import

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
