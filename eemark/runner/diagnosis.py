"""What works on a job's nodes, found by trying it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from eemark._base.availability import Availability
from eemark._base.clock import Clock
from eemark._base.errors import EemarkError
from eemark.power.request import ClockRequest
from eemark.profile.load import load_profile
from eemark.runner.allocation import in_slurm_job
from eemark.runner.benchmark import run_profile
from eemark.runner.builds import build_dir
from eemark.runner.fleet import Fleet
from eemark.runner.job import Job
from eemark.runner.launchers import choose_launcher
from eemark.runner.launchers.srun import Srun
from eemark.runner.layout import count_nodes
from eemark.toolchain.mpi import find_mpi

_TRIAL = {"general.size": "4K", "general.granularity": "4K", "general.iterations": 1}


def diagnose(job: Job, switching: bool) -> dict[str, Any]:
    """Try a small run, then each node's meters and controls, then the meters that were named."""
    plain = replace(job, runtime="baseline", control="auto", meter=("none",), idle=None)
    plain = replace(plain, trace=False, library=False, turbo=None, uncore_mhz=None, power_cap=None)
    tools = [_attempt("kernels", lambda: _describe(_trial(plain)))]
    can_run = tools[0].status == "works"
    if can_run:
        observed = replace(plain, runtime="countdown-slack", control="observe")
        tools.append(_attempt("runtime library", lambda: _count_calls(_trial(observed))))
        named = [meter for meter in job.meter if meter not in ("auto", "none")]
        tools += [_attempt("meter", _reader(plain, meter)) for meter in named]
    try:
        nodes = _examine(job, switching)
        if can_run and switching:
            _try_slurm(plain, nodes)
    except EemarkError as error:
        nodes, can_run = [], False
        tools.append(Availability("agents", "failed", error.cause, error.remedy))
    return {"can_run": can_run, "tools": [asdict(tool) for tool in tools], "nodes": nodes}


def _attempt(name: str, action: Callable[[], str]) -> Availability:
    try:
        return Availability(name, "works", action())
    except EemarkError as error:
        detail = str(error).removesuffix(error.remedy).strip()
        return Availability(name, getattr(error, "status", "failed"), detail, error.remedy)


def _trial(job: Job, seconds: float | None = None) -> dict[str, Any]:
    profile = load_profile("quick", _TRIAL | {"general.memory": "4K"}, job.kernels)
    with tempfile.TemporaryDirectory() as folder:
        return run_profile(profile, job, Path(folder, "trial"), seconds=seconds).data


def _describe(result: dict[str, Any]) -> str:
    machine = result["machine"]
    return (
        f"{result['ranks']} ranks ran under {machine['mpi']} and {machine['launcher']}, "
        f"built by {result['build']['compiler']}"
    )


def _count_calls(result: dict[str, Any]) -> str:
    return (
        f"saw {result['runtime']['calls']:.0f} MPI calls; controls sleep, observe and emulated work"
    )


def _reader(job: Job, meter: str) -> Callable[[], str]:
    def read() -> str:
        figures = _trial(replace(job, meter=(meter,)), seconds=2)["meters"][0]
        if figures["problem"]:
            raise EemarkError(figures["problem"], place=figures["meter"], remedy="Check the meter.")
        return "{meter}: {watts:.1f} W ({source}, {scope})".format(**figures)

    return read


def _try_slurm(job: Job, nodes: list[dict[str, Any]]) -> None:
    """Only a run shows whether Slurm acts on a request for a clock."""
    verdicts = [each for node in nodes for each in node["controls"] if each["name"] == "slurm"]
    if verdicts and all(verdict["status"] == "works" for verdict in verdicts):
        slow = replace(job, runtime="min-freq", control="slurm")
        tried = _attempt("slurm", lambda: f"held {_trial(slow)['runtime']['mhz']} MHz; static only")
        for verdict in verdicts:
            verdict.update(asdict(tried))


def _examine(job: Job, switching: bool) -> list[dict[str, Any]]:
    """The agents look, since the nodes that count may not be this one."""
    nodes, launcher = count_nodes(job), None
    try:
        launcher = choose_launcher(job, find_mpi(job.mpi, build_dir(job), nodes))
    except EemarkError:
        if nodes > 1 or job.hosts or in_slurm_job():  # this node must not pass for those
            raise
    fleet = Fleet(f"doctor-{Clock().now()}", Clock())
    try:
        fleet.start(launcher, nodes)
        described = fleet.ask("describe", meters=False)
        examined = fleet.ask("doctor", switching=switching)
        if isinstance(launcher, Srun):
            probed = fleet.ask("probe", controls=["slurm"], clock=ClockRequest("lowest").to_json())
            for node, answer in zip(examined, probed, strict=True):
                node["controls"].append(answer["verdicts"][0] | {"switching": None})
    finally:
        fleet.close()
    return [
        first["node"] | {"notes": first["notes"]} | second
        for first, second in zip(described, examined, strict=True)
    ]
