"""What a launcher must be able to do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from eemark._base.errors import RunError
from eemark._base.spec import Spec
from eemark.runner.job import Job
from eemark.runner.layout import Layout
from eemark.toolchain.mpi import Mpi


class Launcher(ABC):
    """Builds command lines. It starts nothing itself."""

    summary: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]] = ()

    def __init__(self, spec: Spec, job: Job, mpi: Mpi) -> None:
        spec.allow(self.parameters)
        self.spec, self.job, self.mpi = spec, job, mpi

    @abstractmethod
    def ranks(self, layout: Layout, command: Sequence[str], passed: Sequence[str]) -> list[str]:
        """Start `command` as each rank, node by node and unbound, with the variables `passed`."""

    def agents(self, nodes: int, command: Sequence[str], passed: Sequence[str]) -> list[str] | None:
        """Start `command` once on each node; or return None if the job is on this node alone."""
        if nodes == 1 and not self.job.hosts:
            return None
        return self.ranks(Layout(nodes, nodes, 1), command, passed)

    def _mpiexec(self) -> str:
        if program := self.spec.parameters.get("path") or self.mpi.launcher:
            return str(program)
        remedy = "Give --launcher srun, or your own template; docs/clusters.md shows how."
        raise RunError(f"found no mpiexec that belongs to {self.mpi.version}", remedy=remedy)
