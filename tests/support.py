"""What tests need from outside the checkout, and how they skip without it."""

import ctypes
import os
import shutil
import struct
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
NOBODY = 65534
TWO = ("-n", 2, "--oversubscribe")
needs_cpus_0_and_1 = pytest.mark.skipif(
    not os.sched_getaffinity(0) >= {0, 1}, reason="the stand-in node has CPUs 0 and 1"
)


def shared_data(name):
    """Return the path of a real capture, which belongs to others and is kept outside."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the capture ../shared/data/{name} is not here")
    return path


def require(program):
    """Return the path of an installed program."""
    path = shutil.which(program) or shutil.which(program, path="/usr/sbin:/sbin")
    if not path:
        pytest.skip(f"{program} is not installed")
    return path


def require_perf(pid, cpu, flags=0):
    """Ask the kernel itself whether this user may count time on a process or a CPU."""
    number = {"x86_64": 298, "aarch64": 241}[os.uname().machine]
    attributes = struct.pack("II32xQ16x", 1, 64, flags)
    words = map(ctypes.c_long, (pid, cpu, -1, 0))
    if (descriptor := ctypes.CDLL(None).syscall(ctypes.c_long(number), attributes, *words)) < 0:
        pytest.skip("perf_event_open is not allowed here")
    os.close(descriptor)


def wait_for(condition, what):
    """Return the first true value of `condition()`. The limit only ends a test that has failed."""
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value
