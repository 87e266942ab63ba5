"""Which control carries a job's runtime out."""

from __future__ import annotations

from collections.abc import Mapping

from eemark._base.availability import Availability
from eemark._base.errors import RunError
from eemark.power.controls import CONTROLS, first_working
from eemark.power.request import NodeRequest
from eemark.power.runtimes.base import Runtime
from eemark.runner.allocation import in_slurm_job, slurm_job_is_exclusive
from eemark.runner.fleet import Fleet
from eemark.runner.job import Job
from eemark.runner.launchers.base import Launcher
from eemark.runner.launchers.srun import Srun
from eemark.runner.wire import Message

_REAL = tuple(control.name for control in CONTROLS.values() if control.real)


def require_srun(job: Job, launcher: Launcher) -> None:
    """Refuse the control `slurm` where eemark does not start the ranks through srun."""
    if job.control == "slurm" and not isinstance(launcher, Srun):
        cause = f"control 'slurm' needs the launcher srun, and this job's is {launcher.spec.name}"
        remedy = "Run inside a Slurm job without --launcher, or choose another --control."
        raise RunError(cause, remedy=remedy)


def choose_control(
    job: Job, runtime: Runtime, launcher: Launcher, fleet: Fleet, nodes: Mapping[str, Message]
) -> str | None:
    """Return the control that the job names, or the first real one that works on every node."""
    named, clock = job.control, runtime.clock()
    if fleet.local:  # on other nodes, each rank checks in MPI_Init
        runtime.require_local_support(named)
    if clock is None or named not in ("auto", *_REAL):
        return None if named == "auto" else named
    wanted = [name for name in _REAL if named in ("auto", name) and name in runtime.controls]
    wanted = [name for name in wanted if name != "slurm" or isinstance(launcher, Srun)]
    answers = fleet.ask("probe", controls=wanted, clock=clock.to_json())
    verdicts = {
        host: [Availability(**verdict) for verdict in answer["verdicts"]]
        for host, answer in zip(nodes, answers, strict=True)
    }
    control = first_working(runtime.name, runtime.controls, verdicts)
    if control == "slurm" and isinstance(launcher, Srun):
        sizes = {node["threads"] for node in nodes.values()}
        launcher.request_clock(clock, sizes.pop() if len(sizes) == 1 and _whole(nodes) else None)
    return control


def node_request(job: Job, runtime: Runtime, control: str | None) -> NodeRequest:
    """Return what each agent is to set, or under `slurm` to confirm."""
    clock = runtime.clock() if control in _REAL else None
    return NodeRequest(
        control if clock else None, clock, job.turbo, job.uncore_mhz, job.power_cap, job.exclusive
    )


def slurm_gave_whole_nodes(job: Job, launcher: Launcher, nodes: Mapping[str, Message]) -> bool:
    """Slurm must say so, and the agents must see every CPU. Named hosts could be any."""
    own_nodes = in_slurm_job() and (isinstance(launcher, Srun) or not job.hosts)
    return own_nodes and _whole(nodes) and slurm_job_is_exclusive()


def _whole(nodes: Mapping[str, Message]) -> bool:
    return all(node["usable_threads"] == node["threads"] for node in nodes.values())
