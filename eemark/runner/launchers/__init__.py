"""The programs that start ranks and agents. Private."""

from __future__ import annotations

from eemark._base.registry import Registry
from eemark._base.spec import parse_spec
from eemark.runner.job import Job
from eemark.runner.launchers.base import Launcher
from eemark.toolchain.mpi import Mpi

LAUNCHERS: Registry[type[Launcher]] = Registry(
    "launcher",
    (
        (name, f"{__name__}.{target}")
        for name, target in (
            ("hydra", "hydra:Hydra"),
            ("openmpi", "openmpi:OpenMpi"),
            ("none", "own_line:OwnLine"),
        )
    ),
)


def choose_launcher(job: Job, mpi: Mpi) -> Launcher:
    """Return the launcher that the job names, or else the one that belongs to its MPI."""
    spec = parse_spec(job.launcher or ("openmpi" if mpi.abi == "openmpi" else "hydra"))
    return LAUNCHERS.load(spec.name)(spec, job, mpi)
