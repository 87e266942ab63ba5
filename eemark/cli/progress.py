"""A progress bar on a terminal, and nothing in a batch log."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from eemark.runner.session import Progress


@contextmanager
def progress_bar(title: str) -> Iterator[Progress | None]:
    """It is drawn only when told something, so that it takes no time from a timed window."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[count]}"),
        bars.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with bars.Progress(
        *columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=None, count="")

        def show(phase: str, done: int, of: int) -> None:
            count = f"{done + 1} of {of}" if of else ""
            bar.update(task, description=f"{title}: {phase}", completed=done, total=of or None,
                       count=count, refresh=True)  # fmt: skip

        yield show
