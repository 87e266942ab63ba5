"""Runtimes against a reference: overhead and saving, with intervals and a verdict."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

from eemark._base.errors import InputError, suggest
from eemark._base.grouping import grouped
from eemark.studies import likeness, statistics
from eemark.studies.cautions import cautions
from eemark.studies.rows import FIGURES, Row, Sample, control_of
from eemark.studies.runs import Run
from eemark.studies.verdicts import Candidate, Judge, case_name

FORMAT = 1
MAX_SLOWDOWN = 3.0


def compare(
    runs: Sequence[Run], reference: str | None = None, max_slowdown: float = MAX_SLOWDOWN
) -> dict[str, Any]:
    """Return what `eemark compare --json` prints. Raises InputError for unlike runs.

    A figure is {value, low, high}, with null for what is not known. Changes are in per cent.

    reference, max_slowdown, confidence, source, scope, clock      as they hold for all rows
    rows      one for each machine, workload, case and runtime, a case's reference first:
              workload, runtime, machine, n, source, scope, clock, control, mhz, load, ranks, nodes,
              parameters (all swept values), case (those that change the work), runs (folders),
              reference, paired, pareto, best (true or false), verdict (a few words),
              overhead, energy_saving, power_saving, edp_saving, seconds, joules, watts (figures),
              scores {performance, efficiency, combined} (figures)
    summary   one for each machine and runtime but the reference: runtime, machine, control,
              workloads (how many), mean {the four changes}, worst {the four, each with its
              `workload`}, pareto, best, verdict
    verdicts  sentences, the conclusion first
    failed    [{workload, runtime, parameters, repetition, folder, cause}]
    warnings  sentences
    """
    runs = sorted(runs, key=lambda run: run.position)
    complete = [run for run in runs if run.complete]
    likeness.require_one_kind(complete)
    names = _runtime_names(runs)
    chosen = _choose_reference(runs, names, reference)
    energy = next((run.data["energy"] for run in complete if run.joules), {"source": "none"})
    clock = next((run.clock for run in complete or runs), "real")
    judge = Judge(chosen, max_slowdown, energy["source"], clock)
    rows, summary, conclusions, details, cases = [], [], [], [], []
    machines = grouped(runs, lambda run: run.machine)
    for machine, own in machines.items():
        there = f" ({machine})" if len(machines) > 1 else ""
        by_case = grouped(own, lambda run: (run.workload, json.dumps(run.case, sort_keys=True)))
        found = [case for each in by_case.values() if (case := _samples(each, names, chosen))]
        tables = [[sample.row() for sample in case] for case in found]
        details += [line for table in tables for line in _judge_case(table, judge, there)]
        entries = _summarise(found, tables)
        conclusions += _judge_summary(entries, judge, there)
        rows += [row for table in tables for row in table]
        summary += entries
        cases += found
    nothing = f"Only {chosen} has completed, so there is nothing to hold against it."
    return {
        "format": FORMAT,
        "reference": chosen,
        "max_slowdown": max_slowdown,
        "confidence": statistics.CONFIDENCE,
        "source": energy["source"],
        "scope": energy.get("scope"),
        "clock": clock,
        "verdicts": conclusions + details or [nothing if rows else "No run has completed."],
        "rows": rows,
        "summary": summary,
        "failed": [_failure(run) for run in runs if not run.complete],
        "warnings": cautions(runs, cases),
    }


def _runtime_names(runs: Sequence[Run]) -> Callable[[Run], str]:
    """A runtime that acted through several controls on one machine is several runtimes."""
    groups = grouped(runs, lambda run: (run.machine, run.runtime)).values()
    split = {each[0].runtime for each in groups if len(set(map(control_of, each))) > 1}
    return lambda run: run.runtime + (f" via {control_of(run)}" if run.runtime in split else "")


def _choose_reference(runs: Sequence[Run], names: Callable[[Run], str], asked: str | None) -> str:
    known = list(dict.fromkeys(map(names, runs)))
    if asked is None:
        marked = [names(run) for run in runs if run.reference]
        return next(iter(marked), "baseline" if "baseline" in known or not known else known[0])
    if asked not in known:
        cause = f"no run is under '{asked}'"
        raise InputError(cause, place="--reference", remedy=suggest(asked, known))
    return asked


def _samples(runs: Sequence[Run], names: Callable[[Run], str], reference: str) -> list[Sample]:
    """Return one case's samples, the reference first."""
    first = runs[0]
    if not any(names(run) == reference or run.study for run in runs):
        cause = (
            f"cannot compare different work: {first.workload} has no run under {reference} "
            f"on {first.machine}"
        )
        remedy = "Add such a run, or choose another runtime with --reference."
        raise InputError(cause, place=str(first.folder), remedy=remedy)
    complete = [run for run in runs if run.complete]
    likeness.require_one_case(complete)
    groups = grouped(complete, names)
    for group in groups.values():
        likeness.require_one_row(group)
    samples = [Sample(name, group, groups.get(reference, [])) for name, group in groups.items()]
    return sorted(samples, key=lambda sample: not sample.is_reference)


def _judge_case(table: list[Row], judge: Judge, there: str) -> list[str]:
    for row in table:
        row |= {"best": False, "pareto": False, "verdict": "reference"}
    others = [row for row in table if not row["reference"]]
    candidates = [
        Candidate(r["runtime"], _acted(r), r["overhead"], r["energy_saving"], r["overhead"])
        for r in others
    ]
    reference_is_pareto = _mark(others, candidates, judge)
    if table[0]["reference"]:
        table[0]["pareto"] = reference_is_pareto and table[0]["joules"]["value"] is not None
    where = f"on {case_name(table[0]['workload'], table[0]['case'])}{there}"
    return [judge.conclusion(candidates, where)] if others else []


def _summarise(cases: Sequence[Sequence[Sample]], tables: Sequence[list[Row]]) -> list[Row]:
    compared = [
        (sample, row)
        for case, table in zip(cases, tables, strict=True)
        for sample, row in zip(case, table, strict=True)
        if sample.ratios["overhead"] and not sample.is_reference
    ]
    return [_summary(group) for group in grouped(compared, lambda each: each[0].runtime).values()]


def _summary(group: Sequence[tuple[Sample, Row]]) -> Row:
    entry = {key: group[0][1][key] for key in ("runtime", "machine", "control")}
    entry |= {"workloads": len(group), "mean": {}, "worst": {}}
    for name, (_, sign) in FIGURES.items():
        ratios = [ratio for sample, _ in group if (ratio := sample.ratios[name])]
        if len(ratios) < len(group):  # a mean over some workloads would pass for one over all
            entry["mean"][name] = statistics.no_figure()
            entry["worst"][name] = statistics.no_figure() | {"workload": None}
            continue
        _, worst = group[max(range(len(group)), key=lambda index: ratios[index].value)]
        entry["mean"][name] = statistics.mean_percent_change(ratios, sign)
        where = case_name(worst["workload"], worst["case"])
        entry["worst"][name] = worst[name] | {"workload": where}
    return entry


def _judge_summary(entries: list[Row], judge: Judge, there: str) -> list[str]:
    """Only runtimes that completed the same number of workloads can be ranked."""
    most = max((entry["workloads"] for entry in entries), default=0)
    for entry in entries:
        verdict = f"only {entry['workloads']} of {most} workloads"
        entry |= {"best": False, "pareto": False, "verdict": verdict}
    whole = [entry for entry in entries if entry["workloads"] == most]
    candidates = [
        Candidate(
            e["runtime"],
            _acted(e),
            e["mean"]["overhead"],
            e["mean"]["energy_saving"],
            e["worst"]["overhead"],
        )
        for e in whole
    ]
    _mark(whole, candidates, judge)
    return [judge.conclusion(candidates, f"over {most} workloads{there}")] if most > 1 else []


def _acted(row: Row) -> str | None:
    return None if row["runtime"].split()[0] == "baseline" else row["control"]


def _mark(rows: Sequence[Row], candidates: Sequence[Candidate], judge: Judge) -> bool:
    """Give each row its verdict. Return whether the reference is in the Pareto set."""
    best = judge.best(candidates)
    points = {
        index: (time, -energy)
        for index, c in enumerate(candidates)
        if c.acts
        and (time := c.overhead["value"]) is not None
        and (energy := c.energy["value"]) is not None
    } | {-1: (0.0, 0.0)}
    unbeaten = {
        index
        for index, own in points.items()
        if not any(p != own and p[0] <= own[0] and p[1] <= own[1] for p in points.values())
    }
    for index, (row, candidate) in enumerate(zip(rows, candidates, strict=True)):
        row["best"], row["pareto"] = candidate is best, index in unbeaten
        row["verdict"] = judge.verdict(candidate, candidate is best)
    return -1 in unbeaten


def _failure(run: Run) -> Row:
    return {
        "workload": run.workload,
        "runtime": run.runtime,
        "parameters": run.parameters,
        "repetition": run.repetition,
        "folder": str(run.folder),
        "cause": (run.data["error"] or {}).get("cause"),
    }
