"""Table II of the COUNTDOWN Slack paper for any trace, in one pass and bounded memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eemark._base.errors import InputError
from eemark.machine.model import MachineModel
from eemark.results.events import STATES, Trace, open_trace
from eemark.results.result import Result
from eemark.studies.runs import runtime_name
from eemark.studies.traces.ceiling import rank_joules, work_mixes
from eemark.studies.traces.replay import Calls, make_policy
from eemark.studies.traces.timeouts import TIMEOUTS, Timeouts

FORMAT = 1
SWITCHING_SECONDS = 500e-6
REPLAYED = ("fermata:threshold=100ms", "fermata:threshold=500us", "countdown", "countdown-slack")
_NOTABLE_PERCENT = 2.0


@dataclass
class _Rank:
    """Sums over one rank's events. `seconds` has each of STATES, and `low` each replay."""

    number: int
    seconds: dict[str, float]
    low: dict[str, float]
    events: int = 0
    calls: int = 0
    call_seconds: float = 0.0

    @property
    def total(self) -> float:
        return sum(self.seconds.values())

    @property
    def waiting_percent(self) -> float:
        return 100 * (self.seconds["slack"] + self.seconds["unsplit"]) / self.total


def require_trace(result: Result) -> Trace:
    """Return the trace of a complete run."""
    place = str(result.folder)
    if not result.complete:
        remedy = "Its trace may lack events. Remove the cause, and run again with --trace."
        raise InputError("this run failed", place=place, remedy=remedy)
    if not (trace := open_trace(result.folder)):
        remedy = "Give --trace to 'eemark run' or 'eemark exec'. It needs no rights."
        raise InputError("this run has no trace", place=place, remedy=remedy)
    return trace


def analyse(
    result: Result, trace: Trace, model: MachineModel, switching: float = SWITCHING_SECONDS
) -> dict[str, Any]:
    """Return what `eemark trace --json` prints. docs/traces.md explains each key."""
    timeouts = Timeouts(switching)
    ranks = [rank for n in trace.ranks if (rank := _add_up(trace, n, timeouts)).total]
    if not ranks:
        remedy = "Trace a program that calls MPI from the thread that called MPI_Init."
        raise InputError("the trace holds no events", place=str(trace.folder), remedy=remedy)
    total, calls = sum(rank.total for rank in ranks), sum(rank.calls for rank in ranks)
    percent = {state: 100 * sum(r.seconds[state] for r in ranks) / total for state in STATES}
    percent["communication"] = percent["slack"] + percent["copy"] + percent["unsplit"]
    runtime = result.data["runtime"]
    return {
        "format": FORMAT,
        "workload": result.data["work"]["name"],
        "runtime": runtime_name(runtime["name"], runtime["parameters"]),
        "control": runtime["control"],
        "clock": result.clock,
        "events": sum(rank.events for rank in ranks),
        "calls": calls,
        "rank_seconds": total,
        "percent": percent,
        "mean_call_seconds": sum(r.call_seconds for r in ranks) / calls if calls else None,
        "coverage": {name: 100 * sum(r.low[name] for r in ranks) / total for name in REPLAYED},
        "critical_rank": min(ranks, key=lambda rank: rank.waiting_percent).number,
        "ranks": [
            {"rank": r.number, "seconds": r.seconds, "waiting_percent": r.waiting_percent}
            for r in ranks
        ],
        "timeout": _timeout(timeouts, switching, total),
        "most_saving": _most_saving(result, ranks, model),
        "warnings": list(_warnings(result, model, percent)),
    }


def _add_up(trace: Trace, number: int, timeouts: Timeouts) -> _Rank:
    policies = {name: make_policy(name) for name in REPLAYED}
    rank = _Rank(number, dict.fromkeys(STATES, 0.0), dict.fromkeys(policies, 0.0))
    is_finalize = np.isin(trace.names, ["MPI_Finalize"])
    for events in trace.chunks(number):
        calls = Calls(trace, events)
        io, sleep = (events["unsplit"][mask] for mask in (calls.is_io, calls.is_sleep))
        parts = (events["compute"], calls.slack, calls.copy, calls.unsplit, io, sleep)
        for state, nanoseconds in zip(STATES, parts, strict=True):
            rank.seconds[state] += _seconds(nanoseconds)
        for name, policy in policies.items():
            rank.low[name] += _seconds(policy.low(calls))
        counted = calls.length[calls.is_mpi & ~is_finalize[events["call"]]]
        rank.events += len(events)
        rank.calls += len(counted)
        rank.call_seconds += _seconds(counted)
        timeouts.add(calls.waits() / 1e9)
    return rank


def _seconds(nanoseconds: np.ndarray[Any, Any]) -> float:
    return float(nanoseconds.sum(dtype=float)) / 1e9


def _timeout(timeouts: Timeouts, switching: float, total: float) -> dict[str, Any]:
    rows = zip(TIMEOUTS, timeouts.calls.tolist(), timeouts.useful, timeouts.spilled, strict=True)
    return {
        "switching_seconds": switching,
        "best_seconds": timeouts.best(),
        "tried": [
            {
                "seconds": timeout,
                "calls": calls,
                "useful_percent": float(100 * useful / total),
                "spilled_percent": float(100 * spilled / total),
            }
            for timeout, calls, useful, spilled in rows
        ],
    }


def _most_saving(result: Result, ranks: Sequence[_Rank], model: MachineModel) -> dict[str, Any]:
    mixes, other = work_mixes(model, result.data)
    each = [rank_joules(model, rank.seconds, mixes.get(rank.number, other)) for rank in ranks]
    joules = {means: sum(rank[means] for rank in each) for means in each[0]}
    traced = joules.pop("traced")
    return {
        "source": "estimated",
        "model": model.name,
        "scope": model.scope,
        "percent": {means: max(0.0, 100 * (1 - least / traced)) for means, least in joules.items()},
    }


def _warnings(result: Result, model: MachineModel, percent: Mapping[str, float]) -> Iterator[str]:
    runtime = result.data["runtime"]
    if runtime["name"] != "baseline" and runtime["control"] != "observe":
        clock = "an emulated clock" if result.clock == "emulated" else runtime["control"]
        yield (
            f"This trace ran under {runtime['name']} with {clock}, which changed its times. The "
            "figures take them for times at the top clock. Trace a run under baseline instead."
        )
    elif result.clock == "emulated":
        yield "This trace ran with an emulated clock, which stayed at its top level."
    if (own := (result.data["model"] or {}).get("name", model.name)) != model.name:
        yield f"The run used the model of {own}. Give its --machine-file here too."
    if percent["unsplit"] > _NOTABLE_PERCENT:
        yield (
            f"In {percent['unsplit']:.0f}% of the time, waiting cannot be told from copying. The "
            "most saving takes all of it for waiting, and countdown-slack may cover less."
        )
