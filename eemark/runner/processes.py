"""Ends a job's processes. Open MPI gives each rank its own process group, so groups will not do."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from eemark.runner.wire import JOB_VARIABLE

_GRACE_SECONDS = 2.0
_LIMIT_SECONDS = 20.0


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


def end_job(job: str) -> None:
    """Ask first, so that launchers remove their shared memory; then insist."""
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
