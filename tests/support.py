"""What tests need from outside the checkout, and how they skip without it."""

import shutil
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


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


def wait_for(condition, what, seconds=60):
    """Return the first true value of `condition()`. The limit only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value
