"""The nodes that a scheduler has given to this process."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from eemark._base.errors import RunError
from eemark.toolchain.process import run_tool

# For an srun that mpiexec or the user's own line starts: agents and ranks share their CPUs.
OVERLAP = {"SLURM_OVERLAP": "1"}
# Of PBS, LSF and Grid Engine. Each line starts with a host.
_HOST_FILES = ("PBS_NODEFILE", "LSB_DJOB_HOSTFILE", "PE_HOSTFILE")


def in_slurm_job() -> bool:
    """Whether this process can start steps in a Slurm job. A container may lack the means."""
    return "SLURM_JOB_ID" in os.environ and shutil.which("srun") is not None


def slurm_count(variable: str) -> int | None:
    """Return a number that Slurm has put into the job's environment."""
    value = os.environ.get(variable, "")
    return int(value) if "SLURM_JOB_ID" in os.environ and value.isdecimal() else None


def slurm_hosts() -> list[str]:
    """Return the names of the Slurm job's nodes, in Slurm's order."""
    listed, output = run_tool(["scontrol", "show", "hostnames"])
    if not listed or not output.split():
        cause = f"scontrol does not list this job's nodes: {output.strip()}"
        raise RunError(cause, remedy="Name them with --hosts.")
    return output.split()


def slurm_job_is_exclusive() -> bool:
    """Whether Slurm says that no other job, not even one of this user's, may share the nodes."""
    job = os.environ["SLURM_JOB_ID"]
    answered, output = run_tool(["squeue", "--noheader", f"--jobs={job}", "--format=%h"])
    return answered and set(output.split()) == {"NO"}


def listed_hosts() -> list[str]:
    """Return the hosts in another scheduler's host file, each once."""
    for variable in _HOST_FILES:
        if path := os.environ.get(variable):
            try:
                lines = Path(path).read_text(errors="replace").splitlines()
            except OSError as error:
                cause = f"cannot read {path}: {error.strerror}"
                raise RunError(cause, place=variable, remedy="Give --hosts.") from None
            return list(dict.fromkeys(line.split()[0] for line in lines if line.strip()))
    return []
