"""The programs that start ranks and agents. Private."""

from __future__ import annotations

from eemark._base.registry import Registry
from eemark._base.spec import Spec, parse_spec
from eemark.runner.allocation import in_slurm_job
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
            ("srun", "srun:Srun"),
            ("template", "template:Template"),
            ("none", "own_line:OwnLine"),
        )
    ),
)


def choose_launcher(job: Job, mpi: Mpi) -> Launcher:
    """Return the launcher that the job names, or else the scheduler's, or else its MPI's."""
    usual = "srun" if in_slurm_job() else "openmpi" if mpi.abi == "openmpi" else "hydra"
    text = job.launcher or usual
    name, _, line = (part.strip() for part in text.partition(":"))
    kind = LAUNCHERS.load(name.lower())
    return kind(
        Spec(name.lower(), argument=line) if kind.takes_line else parse_spec(text), job, mpi
    )
