"""Open MPI's launcher."""

from __future__ import annotations

import os
from collections.abc import Sequence

from eemark.runner.launchers.base import Launcher
from eemark.runner.layout import Layout


class OpenMpi(Launcher):
    summary = "Open MPI's mpiexec"
    parameters = ("path",)

    def ranks(self, layout: Layout, command: Sequence[str], passed: Sequence[str]) -> list[str]:
        line = [self._mpiexec(), "-n", str(layout.ranks), "--bind-to", "none"]
        line += ["--map-by", f"ppr:{layout.ranks_per_node}:node"]
        if self.job.hosts:
            hosts = (f"{host}:{layout.ranks_per_node}" for host in self.job.hosts[: layout.nodes])
            line += ["--host", ",".join(hosts)]
        if self.job.oversubscribe:
            line.append("--oversubscribe")
        if os.geteuid() == 0:
            line.append("--allow-run-as-root")
        return [*line, *(word for name in passed for word in ("-x", name)), *command]
