"""What a campaign would run and about how long that takes, worked out without starting anything."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from eemark.profile.model import Profile
from eemark.runner.forecast import forecast
from eemark.runner.job import Job
from eemark.runner.metering import asked_meters, job_model
from eemark.studies.campaign import striping
from eemark.studies.campaign.clocks import likely_clocks
from eemark.studies.campaign.file import Campaign, Steps
from eemark.studies.campaign.matrix import Case, expand
from eemark.studies.campaign.schedule import KIND, planned_tasks
from eemark.studies.campaign.subject import subject_of
from eemark.studies.executor import Task
from eemark.studies.folder import require_same_subject
from eemark.studies.preflight import check_tasks
from eemark.studies.runs import MANIFEST_FILE, RUNS_FOLDER, load_run, read_manifest

FORMAT = 1
LAUNCH_SECONDS = 1.0  # agents, ranks, buffers and the untimed warm-up of one run
_CALIBRATION_SECONDS = 1.5
_FILE_BYTES_PER_SECOND = 500e6


def dry_run(campaign: Campaign, site: Job, output: Path) -> dict[str, Any]:
    """Return what `eemark campaign --dry-run --json` prints."""
    job, subject = site.updated(campaign.options), subject_of(campaign, site)
    cases = (
        striping.expand(campaign, site)
        if campaign.striping
        else expand(campaign, site, lambda steps: likely_clocks(job, steps))
    )
    check_tasks(task for case in cases for task in case.tasks)
    if (output / MANIFEST_FILE).exists():
        require_same_subject(output, read_manifest(output), KIND, subject)
    expected = {t.label.position: s for c in cases for s in [_expected(c)] for t in c.tasks}
    tasks = planned_tasks(campaign, cases)
    jobs = [_entry(task, expected[task.label.position], output) for task in tasks]
    left = [entry["seconds"] for entry in jobs if entry["status"] == "pending"]
    known = [seconds + campaign.cooloff for seconds in left if seconds is not None]
    calibrated = [case for case in cases if _needs_pace(case.tasks[0])]
    before = campaign.warmup * known[0] + _CALIBRATION_SECONDS * len(calibrated) if known else 0.0
    return {
        "format": FORMAT,
        "campaign": campaign.name,
        "folder": str(output),
        "repetitions": campaign.repetitions,
        "jobs": jobs,
        "pending": len(left),
        "untimed": len(left) - len(known),
        "estimated_seconds": before + sum(known) if known or not left else None,
        "warnings": _notes(campaign, job),
    }


def _needs_pace(task: Task) -> bool:
    return isinstance(task.work, Profile) and bool(task.seconds or task.work.load < 100)


def _expected(case: Case) -> float | None:
    task = case.tasks[0]
    seconds = case.expected_seconds
    if isinstance(task.work, Profile):
        modelled = _iteration_seconds(task.work, task.job)  # which also checks that it fits
        seconds = task.work.iterations * (task.seconds or modelled)
    return seconds and seconds + LAUNCH_SECONDS + (task.job.idle or 0)


def _iteration_seconds(profile: Profile, job: Job) -> float:
    """The model's peaks are a core's, and the work is taken to be spread evenly."""
    plan, model = forecast(profile, job), job_model(job, asked_meters(job))
    counts = plan["operations"]
    doubles = counts["double"] + counts["int64"] + (counts["single"] + counts["int32"]) / 2
    moved = counts["memory_read_bytes"] + counts["memory_written_bytes"] + 2 * counts["mpi_bytes"]
    busy = doubles / model.double_operations_per_second + moved / model.memory_bytes_per_second
    filed = (counts["file_read_bytes"] + counts["file_written_bytes"]) / _FILE_BYTES_PER_SECOND
    asleep = max(
        sum((each.kernel.nanoseconds or 0) * each.times for each in group.sequence)
        for group in profile.groups
    )
    seconds = busy / plan["ranks"] + filed / plan["nodes"] + plan["passes"] * asleep / 1e9
    return float(seconds * 100 / profile.load)


def _entry(task: Task, seconds: float | None, output: Path) -> dict[str, Any]:
    folder = output / RUNS_FOLDER / task.slot
    return {
        "slot": task.slot,
        "repetition": task.label.repetition,
        "workload": task.label.workload,
        "runtime": task.label.runtime,
        "parameters": task.label.parameters,
        "case": task.label.case,
        "status": load_run(folder).data["status"] if folder.exists() else "pending",
        "seconds": seconds,
    }


def _notes(campaign: Campaign, job: Job) -> list[str]:
    notes = []
    if campaign.precision:
        notes.append(
            f"More repetitions follow, up to {campaign.max_repetitions}, "
            f"until each figure is known to {campaign.precision:g} points."
        )
    if job.control == "auto" and set(campaign.runtimes) != {"baseline"}:
        notes.append(
            "It needs the right to set clocks, which is only checked at the start. "
            "'eemark doctor' tells; without it, add --control emulated."
        )
    stepped = any(isinstance(values, Steps) for values in campaign.sweep.values())
    if stepped and job.control != "emulated":
        notes.append("The clocks are examples: the nodes are asked for theirs at the start.")
    return notes
