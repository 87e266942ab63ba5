"""Keeps Python's garbage collector from slowing a short process."""

import atexit
import gc


def collect_rarely() -> None:
    """Imports make many objects and little garbage, and at the exit nothing needs freeing."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
