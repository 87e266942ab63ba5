"""What sharing nodes did to pairs of jobs: the figures of a striping campaign."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from eemark.studies import likeness, statistics
from eemark.studies.cautions import cautions
from eemark.studies.runs import Run
from eemark.studies.statistics import Figure
from eemark.studies.verdicts import NO_INTERVAL

FORMAT = 1
STRIPED, APART, ALONE = "striped", "apart", ("first alone", "second alone")
LABEL_KEYS = ("first", "second", "placement")
CHANGES = ("throughput", "efficiency", "first_speed", "second_speed", "power", "time", "energy")
_LONG_TAIL_PERCENT = 10.0

_Block = Mapping[str, Run]  # one repetition of one pair, by placement


class _Cost(NamedTuple):
    """What the same work cost in one placement. `ends` are each job's own seconds."""

    ends: Sequence[float]
    seconds: float
    joules: float | None


def is_striping(runs: Sequence[Run]) -> bool:
    """Whether all of `runs` come from a striping campaign."""
    return all(run.parameters.keys() >= set(LABEL_KEYS) for run in runs)


def compare_placements(runs: Sequence[Run]) -> dict[str, Any]:
    """Return what a striping campaign prints with `--json`. docs/campaigns.md explains it."""
    runs = [run for run in runs if is_striping([run])]
    complete = sorted((run for run in runs if run.complete), key=lambda run: run.position)
    likeness.require_one_kind(complete)
    blocks: dict[tuple[str, str], dict[int | None, dict[str, Run]]] = {}
    for run in complete:
        first, second, placement = (run.parameters[key] for key in LABEL_KEYS)
        blocks.setdefault((first, second), {}).setdefault(run.repetition, {})[placement] = run
    pairs, warnings = [], []
    for (first, second), own in blocks.items():
        whole = [b for b in own.values() if set(b) in ({STRIPED, APART}, {STRIPED, *ALONE})]
        if len(whole) < len(own):
            warnings.append(f"Blocks of {first} + {second} that lack a run are left out.")
        if whole:
            pairs.append({"first": first, "second": second} | _pair(whole))
            warnings += _doubts(pairs[-1], whole[0])
    energy = next((run.data["energy"] for run in complete if run.joules), {"source": "none"})
    if energy["source"] == "estimated":
        warnings.append(
            "Power is estimated by a model of single cores, which knows nothing of what cores "
            "share. Throughput is measured; efficiency needs a meter to be more than an estimate."
        )
    return {
        "format": FORMAT,
        "confidence": statistics.CONFIDENCE,
        "source": energy["source"],
        "scope": energy.get("scope"),
        "clock": next((run.clock for run in complete), "real"),
        "pairs": pairs,
        "failed": [str(run.folder) for run in runs if not run.complete],
        "warnings": [*dict.fromkeys(warnings), *cautions(runs, [])],
    }


def _pair(blocks: Sequence[_Block]) -> dict[str, Any]:
    ratios = [_ratios(_apart(block), _together(block[STRIPED])) for block in blocks]
    tails = [_tail([block[name] for block in blocks]) for name in blocks[0]]
    striped = blocks[0][STRIPED].data
    return {
        "apart": "side by side" if APART in blocks[0] else "in turn",
        "nodes": striped["nodes"],
        "ranks": striped["ranks"],
        "n": len(blocks),
        **{name: _change([each[name] for each in ratios if name in each]) for name in CHANGES},
        "tail_percent": max(tails),
    }


def _together(run: Run) -> _Cost:
    return _Cost(
        [group["seconds"] for group in run.data["groups"]], run.data["seconds"], run.joules
    )


def _apart(block: _Block) -> _Cost:
    """Alone, a job has twice the ranks and does twice the work, so half of its cost counts."""
    if APART in block:
        return _together(block[APART])
    alone = [_together(block[name]) for name in ALONE]
    joules = [cost.joules for cost in alone if cost.joules]
    return _Cost(
        [cost.ends[0] for cost in alone],
        fmean(cost.seconds for cost in alone),
        fmean(joules) if len(joules) == len(alone) else None,
    )


def _ratios(apart: _Cost, striped: _Cost) -> dict[str, float]:
    """Throughput takes each job at its own speed, as if its cores were refilled when it ends."""
    first, second = (old / new for old, new in zip(apart.ends, striped.ends, strict=True))
    ratios = {"first_speed": first, "second_speed": second, "throughput": (first + second) / 2}
    ratios["time"] = striped.seconds / apart.seconds
    if apart.joules and striped.joules:
        ratios["energy"] = striped.joules / apart.joules
        ratios["power"] = ratios["energy"] / ratios["time"]
        ratios["efficiency"] = ratios["throughput"] / ratios["power"]
    return ratios


def _change(ratios: Sequence[float]) -> Figure:
    if not ratios:
        return statistics.no_figure()
    return statistics.percent_change(statistics.mean([math.log(each) for each in ratios]), 1)


def _tail(runs: Sequence[Run]) -> float:
    """Return the share of the time, in per cent, for which only one job was still at work."""
    return 100 * fmean(1 - min(cost.ends) / max(cost.ends) for cost in map(_together, runs))


def _doubts(pair: Mapping[str, Any], block: _Block) -> Iterator[str]:
    name = f"{pair['first']} + {pair['second']}"
    if pair["n"] == 1:
        yield f"{NO_INTERVAL} Make 5 of each run, or more."
    if pair["tail_percent"] > _LONG_TAIL_PERCENT:
        yield (
            f"In {name}, one job ends {pair['tail_percent']:.0f}% of the time before the other, "
            "and waits while that runs undisturbed. Throughput and efficiency may be too high for "
            "that; time and energy count the wait in full."
        )
    if APART not in block and block[STRIPED].data["operations"]["mpi_bytes"]:
        yield (
            f"In {name}, a job that runs alone sends its messages among twice the ranks, and that "
            "is part of the figures. An even number of nodes avoids it."
        )
