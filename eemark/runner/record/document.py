"""result.json as it stands before anything has run: every key, with no figure yet."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Literal

from eemark._base.version import VERSION
from eemark.results.energy import Document, set_energy
from eemark.results.result import FORMAT
from eemark.runner.launchers.own_line import OwnLine
from eemark.runner.rank.work import Work
from eemark.runner.record.groups import describe_groups
from eemark.runner.session import Session


@dataclass(frozen=True)
class Subject:
    """What is being run. `keys` are the result's keys that describe it."""

    kind: Literal["run", "exec"]
    keys: Document
    library: bool
    work: Work | None = None

    @property
    def window(self) -> str:
        return "iterations" if self.work else "mpi" if self.library else "process"

    @property
    def fractions(self) -> dict[str, float]:
        """The share of each kernel's time that follows the clock."""
        return {k.name: k.compute_fraction for k in self.work.kernels} if self.work else {}


def blank_document(session: Session, subject: Subject) -> Document:
    """Return the result of a run that did not finish."""
    emulated = session.control == "emulated"
    document: Document = {
        "format": FORMAT,
        "eemark": VERSION,
        "kind": subject.kind,
        "status": "failed",
        "error": None,
        "work": None,
        "window": subject.window,
        "nodes": session.layout.nodes,
        "ranks": None if isinstance(session.launcher, OwnLine) else session.layout.ranks,
        "clock": "emulated" if emulated else "real",
        **dict.fromkeys(("operations", "heaviness", "seconds", "joules", "watts", "cpu_seconds")),
        **dict.fromkeys(("energy", "scores", "spread")),
        "warnings": list(session.notes),
        "iterations": [],
        "groups": describe_groups(subject.work.plan) if subject.work else [],
        "meters": [],
        "idle": None,
        "runtime": {
            "name": session.runtime.name,
            "parameters": session.runtime.parameters,
            "control": session.control,
            **dict.fromkeys(("calls", "switches", "low_seconds", "mhz", "top_mhz")),
            "library": subject.library,
        },
        "profiler": None,
        "regions": None,
        "series": {"watts": [], "requested_mhz": [], "read_mhz": []},
        "machine": _machine(session),
        "build": None,
        "io": None,
        "model": _model(session, subject) if emulated or session.metering.uses_model else None,
        "trace": False,
    } | subject.keys
    set_energy(document, [])
    return document


def _machine(session: Session) -> Document:
    unknown = dict.fromkeys(("ranks", "cores_used", "foreign_cores"))
    nodes = [
        session.nodes[agent.host] | unknown | {"settings": {}} | session.fleet.clocks(agent)
        for agent in session.fleet.agents
    ]
    return {
        "nodes": nodes,
        "binding": [],
        "mpi": session.mpi.version + (" (bundled)" if session.mpi.bundled else ""),
        "launcher": session.launcher.spec.name,
        "exclusive": session.job.exclusive,
    }


def _model(session: Session, subject: Subject) -> Document:
    foreign = {"program": session.compute_fraction}
    return asdict(session.model) | {
        "compute_fraction": subject.fractions if subject.work else foreign
    }
