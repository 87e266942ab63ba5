"""Meter logs, told apart by content: CSV and TSV, PTDaemon, PowerTracer and LMG.

The way of a file: `source` yields its text in blocks; `delimited`, `ptdaemon` or `powertracer`
turns it into readings in file order; `tidy` makes series of them; `channels` picks those to add.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from eemark.meters.logs.options import OPTIONS
from eemark.meters.series import Series

__all__ = ["OPTIONS", "read_log"]


def read_log(path: Path, options: Mapping[str, str]) -> list[Series]:
    """Return the channels to add up, in watts or joules, with rising times in Unix seconds.

    `eemark.meters.logs.reader.read` returns the same with notes on how the file was read.
    """
    from eemark.meters.logs.reader import read

    return read(path, options).series
