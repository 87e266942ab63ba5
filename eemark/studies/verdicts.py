"""What a comparison amounts to, in plain words. No word claims more than the data can bear."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from eemark.studies.statistics import Figure

Row = dict[str, Any]
NO_INTERVAL = "One repetition gives no interval, so no difference can be told from noise."


def case_name(workload: str, case: Mapping[str, Any]) -> str:
    """Return a workload with the swept values that change its work: `compute (load=50)`."""
    values = ", ".join(f"{key}={value}" for key, value in case.items())
    return f"{workload} ({values})" if values else workload


@dataclass(frozen=True)
class Candidate:
    """A runtime's figures on one workload, or over all. `slowdown` is the one held to the limit."""

    runtime: str
    control: str | None
    overhead: Figure
    energy: Figure
    slowdown: Figure

    @property
    def acts(self) -> bool:
        return self.control != "observe"


@dataclass(frozen=True)
class Judge:
    """`source` and `clock` are those of all runs, and `limit` is the slowdown allowed."""

    reference: str
    limit: float
    source: str
    clock: str

    def best(self, candidates: Sequence[Candidate]) -> Candidate | None:
        """Return the one with least energy of those within the limit that surely use less."""
        fit = [c for c in candidates if c.acts and _sign(c.energy) > 0 and self._within(c)]
        return max(fit, key=lambda c: c.energy["value"] or 0, default=None)

    def verdict(self, candidate: Candidate, best: bool) -> str:
        """Return a few words for a table's last column."""
        words = self._best(candidate) if best else self._standing(candidate)
        labels = ["emulated"] * (self.clock == "emulated")
        labels += ["estimated"] * (self.source == "estimated")
        return f"{words} ({', '.join(labels)})" if labels else words

    def conclusion(self, candidates: Sequence[Candidate], where: str) -> str:
        """Return a sentence on `candidates`. `where` is such as "on compute"."""
        acting = [c for c in candidates if c.acts and c.overhead["value"] is not None]
        if best := self.best(candidates):
            text = f"{best.runtime} is {self._best(best)} {where}: {self._figures(best)}"
            text += "".join(self._rivals(best, acting))
        elif not acting:
            observed = any(not candidate.acts for candidate in candidates)
            why = "control observe changes nothing" if observed else "no run of both has completed"
            text = f"Nothing can be held against {self.reference} {where}: {why}"
        elif all(c.overhead["low"] is None for c in acting):
            text = f"One repetition gives no interval, so there is no verdict {where}"
        elif all(c.energy["value"] is None for c in acting):
            fastest = min(acting, key=lambda c: c.overhead["value"] or 0)
            text = f"No energy was recorded {where}. {fastest.runtime}: {self._figures(fastest)}"
        else:
            text = self._no_winner(acting, where)
        return f"{self._preamble()}{text}."

    def _no_winner(self, acting: Sequence[Candidate], where: str) -> str:
        if not any(_sign(c.energy) or _sign(c.overhead) for c in acting):
            who = acting[0].runtime if len(acting) == 1 else f"The {len(acting)} runtimes"
            return f"{who} cannot be told from {self.reference} {where}"
        text = (
            f"No runtime is shown to use less {self._energy} than {self.reference} "
            f"within {self.limit:g}% slowdown {where}"
        )
        if lower := [c for c in acting if _sign(c.energy) > 0]:
            least = max(lower, key=lambda c: c.energy["value"] or 0)
            text += f". Beyond that limit, {least.runtime} has {self._figures(least)}"
        return text

    def _rivals(self, best: Candidate, acting: Sequence[Candidate]) -> Iterator[str]:
        close = [
            c.runtime
            for c in acting
            if c is not best
            and self._within(c)
            and c.energy["high"] is not None
            and c.energy["high"] >= (best.energy["low"] or 0)
        ]
        if close:
            yield f". Its interval overlaps that of {', '.join(close)}"

    def _standing(self, candidate: Candidate) -> str:
        if candidate.overhead["value"] is None:
            return f"no run of {self.reference} to compare with"
        if not candidate.acts:
            return "only observed, nothing changed"
        if candidate.overhead["low"] is None:
            return "one repetition, no interval"
        time = {1: "slower", 0: "", -1: "faster"}[_sign(candidate.overhead)]
        energy = {1: "less energy", 0: "", -1: "more energy"}[_sign(candidate.energy)]
        if not self._within(candidate) and (time or energy):
            time = f"over {self.limit:g}% slowdown" if time != "faster" else time
        if candidate.energy["low"] is None:
            return f"{time or f'time cannot be told from {self.reference}'}, energy unknown"
        if not (time or energy):
            return f"cannot be told from {self.reference}"
        return ", ".join(filter(None, [energy or "no clear gain", time]))

    def _best(self, candidate: Candidate) -> str:
        sure = (high := candidate.slowdown["high"]) is not None and high <= self.limit
        return f"{'best' if sure else 'probably best'} within {self.limit:g}% slowdown"

    def _within(self, candidate: Candidate) -> bool:
        return (value := candidate.slowdown["value"]) is not None and value <= self.limit

    def _figures(self, candidate: Candidate) -> str:
        parts = [
            _amount(candidate.energy, "less", "more", self._energy),
            _amount(candidate.overhead, "more", "less", "time"),
        ]
        text = f"{' and '.join(filter(None, parts))} than {self.reference}"
        if candidate.slowdown["value"] != candidate.overhead["value"]:
            text += f", and at worst {_amount(candidate.slowdown, 'more', 'less', 'time')}"
        return text

    @property
    def _energy(self) -> str:
        return f"{self.source} energy"

    def _preamble(self) -> str:
        if self.clock == "emulated":
            return "Emulated clock and estimated energy, which prove no saving: "
        return "Estimated energy, not measured: " if self.source == "estimated" else ""


def _sign(figure: Figure) -> int:
    """Return the side of zero that the whole interval lies on, or 0."""
    low, high = figure["low"], figure["high"]
    return 0 if low is None or high is None else (low > 0) - (high < 0)


def _amount(figure: Figure, above: str, below: str, what: str) -> str:
    value, low, high = figure["value"], figure["low"], figure["high"]
    if value is None:
        return ""
    text = f"{abs(value):.1f}% {above if value >= 0 else below} {what}"
    if low is None or high is None:
        return text
    low, high = (low, high) if value >= 0 else (-high, -low)
    return f"{text} ({low:.1f} to {high:.1f})"
