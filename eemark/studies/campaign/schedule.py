"""The order of a campaign's runs, and when there have been enough."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from eemark.runner.job import Job
from eemark.studies.campaign import striping
from eemark.studies.campaign.clocks import node_clocks
from eemark.studies.campaign.file import Campaign
from eemark.studies.campaign.matrix import Case, expand
from eemark.studies.campaign.subject import subject_of
from eemark.studies.executor import Executor, Task, Watcher
from eemark.studies.folder import StudyFolder, require_unchanged, slot_name
from eemark.studies.preflight import check_nodes
from eemark.studies.rows import Sample
from eemark.studies.runs import MANIFEST_FILE, Run
from eemark.studies.statistics import half_width
from eemark.studies.verdicts import case_name

KIND = "campaign"


def default_folder(campaign: Campaign) -> Path:
    """It has no time in its name, so that the same command finds it again."""
    return Path("results", campaign.name)


def run_campaign(
    campaign: Campaign,
    site: Job,
    output: Path,
    *,
    retry_failed: bool = False,
    watcher: Watcher | None = None,
) -> list[str]:
    """Make the runs that `output` lacks. Return a warning for each case that stayed imprecise."""
    job, subject = site.updated(campaign.options), subject_of(campaign, site)
    cases = (
        striping.expand(campaign, site)
        if campaign.striping
        else expand(campaign, site, lambda steps: node_clocks(job, steps))
    )
    tasks = [task for case in cases for task in case.tasks]
    # A new folder is only made for a campaign that can run. An old one first has its say.
    nodes = None if (output / MANIFEST_FILE).exists() else _nodes(campaign, tasks)
    with StudyFolder(output, KIND, campaign.name, subject) as study:
        found = (nodes or _nodes(campaign, tasks)) | {
            "runtimes": [t.label.runtime for t in cases[0].tasks]
        }
        require_unchanged(output, KIND, study.remember("nodes", lambda: found), found)
        executor = Executor(
            study,
            warmup=campaign.warmup,
            cooloff=campaign.cooloff,
            retry_failed=retry_failed,
            watcher=watcher,
        )
        if campaign.striping:
            cases = striping.expand(campaign, site, executor.pass_seconds)
        runs = executor.run(planned_tasks(campaign, cases))
        return _refine(campaign, cases, executor, runs) if campaign.precision else []


def planned_tasks(campaign: Campaign, cases: Sequence[Case]) -> list[Task]:
    """Return the runs that are made whatever their spread."""
    repetitions = range(1, campaign.repetitions + 1)
    return [task for each in repetitions for task in block(cases, each, campaign.seed)]


def block(cases: Sequence[Case], repetition: int, seed: int) -> list[Task]:
    """Return each task once, shuffled. A case's runs stay together, as they will be paired."""
    shuffler = random.Random(f"{seed} {repetition}")
    return [
        _in_block(task, repetition)
        for case in shuffler.sample(cases, len(cases))
        for task in shuffler.sample(case.tasks, len(case.tasks))
    ]


def widest_margin(case: Case, runs: Sequence[Run]) -> float:
    """Return the largest half-width of a case's overheads and energy savings, in points.

    A runtime that has failed in every block is left out: more runs would not help it.
    """
    label = case.tasks[0].label
    own = [r for r in runs if r.complete and (r.workload, r.case) == (label.workload, label.case)]
    groups = [[run for run in own if run.runtime == task.label.runtime] for task in case.tasks]
    rows = [Sample("", group, groups[0]).row() for group in groups[1:] if group]
    figures = [row[name] for row in rows for name in ("overhead", "energy_saving")]
    margins = [half_width(figure) for figure in figures if figure["value"] is not None]
    if len(groups) == 1 and groups[0]:  # a lone runtime has only its own means
        row = Sample("", groups[0], groups[0]).row()
        means = [row[name] for name in ("seconds", "joules") if row[name]["value"]]
        margins = [100 * half_width(mean) / mean["value"] for mean in means]
    return max(margins, default=0.0)


def _nodes(campaign: Campaign, tasks: Sequence[Task]) -> dict[str, Any]:
    found = check_nodes(tasks)
    if campaign.striping:
        striping.require_halves(tasks[0].job, found["nodes"], found["ranks"])
    return found


def _refine(
    campaign: Campaign, cases: Sequence[Case], executor: Executor, runs: list[Run]
) -> list[str]:
    """Each step looks only at earlier blocks, so a resumed campaign takes the same steps."""
    precision = campaign.precision or 0
    for repetition in range(campaign.repetitions + 1, campaign.max_repetitions + 1):
        if not (cases := [case for case in cases if widest_margin(case, runs) > precision]):
            break
        runs += executor.run(block(cases, repetition, campaign.seed))
    return [
        f"{case_name(case.tasks[0].label.workload, case.tasks[0].label.case)} is known to "
        f"{margin:.2g} points after {campaign.max_repetitions} repetitions, not to {precision:g}. "
        "Raise max_repetitions, or make each run longer."
        for case in cases
        if (margin := widest_margin(case, runs)) > precision
    ]


def _in_block(task: Task, repetition: int) -> Task:
    label = replace(task.label, repetition=repetition)
    case = ",".join(f"{key}={value}" for key, value in sorted(label.case.items()))
    slot = slot_name(f"{repetition:03}", label.workload, case, label.runtime)
    return replace(task, slot=slot, label=label)
