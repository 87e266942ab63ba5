"""Refuses, before a study's first run, what one of its later runs would refuse."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from eemark._base.errors import InputError
from eemark._base.grouping import grouped
from eemark.power.controls import CONTROLS
from eemark.power.runtimes import parse_runtime
from eemark.profile.model import Profile
from eemark.profile.plan import make_plan
from eemark.runner import fit
from eemark.runner.command import check_command
from eemark.runner.job import Job
from eemark.runner.metering import asked_meters, job_model
from eemark.runner.session import Session
from eemark.studies.executor import Task
from eemark.studies.runs import machine_name


def check_tasks(tasks: Iterable[Task]) -> None:
    """Make the checks that need no node."""
    for task in tasks:
        job, runtime = task.job, parse_runtime(task.job.runtime)
        runtime.check_control(job.control)
        if job.control == "emulated":
            runtime.settings(job_model(job, asked_meters(job)).mhz, 0)
        settings = (job.turbo, job.uncore_mhz, job.power_cap)
        if not job.exclusive and any(setting is not None for setting in settings):
            cause = "turbo, the uncore clock and a power cap change a whole node"
            raise InputError(cause, remedy="Give --exclusive if the nodes are yours alone.")
        if not isinstance(task.work, Profile) and not shutil.which(task.work[0]):
            remedy = "Give its path from the folder that eemark is started in, or put it on PATH."
            raise InputError("no such program", place=task.work[0], remedy=remedy)


def check_nodes(tasks: Sequence[Task]) -> dict[str, Any]:
    """Ask the nodes about each job, build what it needs, and change nothing.

    Return what the nodes turned out to be: a resumed study must find the same.
    """
    check_tasks(tasks)
    by_job = grouped(tasks, lambda task: _as_probed(task.job))
    found: dict[str, Any] = {}
    for job, own in by_job.items():
        with Session(job) as session:
            for task in own if session.fleet.local else ():
                parse_runtime(task.job.runtime).require_local_support(job.control)
            for command in {t.work for t in own if isinstance(t.work, tuple)}:
                check_command(session, command)
            for profile in {t.work for t in own if isinstance(t.work, Profile)}:
                _check_profile(session, profile)
            if any(task.job.library or parse_runtime(task.job.runtime).clock() for task in own):
                session.builds.runtime_library()
            session.prepare(None, library=False, ranks=None)  # which opens the meters
            found = found or {
                "machine": machine_name(list(session.nodes.values())),
                "nodes": session.layout.nodes,
                "ranks": session.layout.ranks,
                "MPI": session.mpi.version,
                "meters": [choice.label.partition(":")[0] for choice in session.metering.choices],
            }
    return found


def _as_probed(job: Job) -> Job:
    """Only a real control has anything to say of a runtime, so other jobs can share a session."""
    probed = job.control == "auto" or CONTROLS[job.control].real
    return replace(job, runtime=job.runtime if probed else "baseline", library=False, trace=False)


def _check_profile(session: Session, profile: Profile) -> None:
    nodes, layout = list(session.nodes.values()), session.layout
    plan = make_plan(profile, layout.ranks, fit.cache_share(nodes, layout))
    fit.require_memory(plan, layout, nodes, profile.name)
    kernels = {kernel.build_name: kernel for group in plan.groups for kernel in group.kernels}
    session.builds.programs(kernels.values(), profile.catalogue)
