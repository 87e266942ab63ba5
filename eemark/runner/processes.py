"""Ends a job's processes. Open MPI gives each rank its own process group, so groups will not do."""

from __future__ import annotations

import os
import re
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from eemark.runner.wire import JOB_VARIABLE

_GRACE_SECONDS = 2.0
_LIMIT_SECONDS = 20.0
# An MPI removes these only in MPI_Finalize, so each aborted run would keep some memory for good.
_SEGMENT = re.compile(r" (/dev/shm/(?:mpich_|vader_segment|sm_segment|ucx_shm_)[\w.-]+)$", re.M)


def job_processes(job: str) -> list[int]:
    """Return the processes on this node that were started for `job`."""
    tag = f"\0{JOB_VARIABLE}={job}\0".encode()
    found = []
    for entry in os.scandir("/proc"):
        if entry.name.isdecimal():
            with suppress(OSError):
                if tag in b"\0" + Path(entry.path, "environ").read_bytes():
                    found.append(int(entry.name))
    return found


def mpi_segments(pid: int) -> list[str]:
    """Return the files of shared memory that MPI has mapped into a process."""
    try:
        return _SEGMENT.findall(Path(f"/proc/{pid}/maps").read_text(errors="replace"))
    except OSError:
        return []


def end_job(job: str, segments: Iterable[str] = ()) -> None:
    """End the processes, and remove their shared memory and the `segments` of those gone before."""
    files = {*segments, *(file for pid in job_processes(job) for file in mpi_segments(pid))}
    _end_processes(job)
    for file in files:
        with suppress(OSError):
            Path(file).unlink()


def _end_processes(job: str) -> None:
    """Ask first, so that launchers clean up after themselves; then insist."""
    start, asked = time.monotonic(), set[int]()
    while (waited := time.monotonic() - start) < _LIMIT_SECONDS and (left := job_processes(job)):
        for pid in left:
            with suppress(OSError):
                if waited > _GRACE_SECONDS:
                    os.kill(pid, signal.SIGKILL)
                elif pid not in asked:
                    os.kill(pid, signal.SIGTERM)
        asked.update(left)
        time.sleep(0.02)
