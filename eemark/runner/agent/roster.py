"""The ranks that have announced themselves on this node."""

from __future__ import annotations

from eemark._base.errors import RunError
from eemark.machine.topology import siblings, socket_of
from eemark.runner.wire import Message

_MISMATCH = "The launcher does not belong to the MPI library. Check --mpi and --launcher."


class Roster:
    """`expected` is the size of the job, or None where the user's own launch line decides it."""

    def __init__(self, expected: int | None) -> None:
        self._expected = expected
        self.ranks: dict[int, Message] = {}

    def add(self, rank: int, size: int, pid: int, cpus: list[int]) -> None:
        if self._expected not in (None, size):
            cause = f"started {self._expected} ranks, but MPI sees a world of {size}"
            raise RunError(cause, remedy=_MISMATCH)
        entry = {
            "rank": rank,
            "size": size,
            "pid": pid,
            "cpus": cpus,
            "cores": sorted({siblings(cpu)[0] for cpu in cpus}),
            "socket": socket_of(cpus[0]),
        }
        if self.ranks.setdefault(rank, entry)["pid"] != pid:
            remedy = f"{_MISMATCH} If the command starts several MPI programs, run each by itself."
            raise RunError(f"two processes are rank {rank}", remedy=remedy)

    @property
    def leader(self) -> int:
        """The node's lowest rank tells the agent when to sample."""
        return min(self.ranks)
