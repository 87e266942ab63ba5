"""A file that another program wrote during the run."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from eemark._base.errors import InputError
from eemark._base.spec import Spec
from eemark._base.units import parse_seconds
from eemark.meters import logs
from eemark.meters.base import SCOPE_HELP, HistoryMeter
from eemark.meters.integrate import around
from eemark.meters.quality import describe_miss
from eemark.meters.series import Series

_OWN_PARAMETERS = {
    "file": "the log: CSV, TSV, PTDaemon, PowerTracer or LMG",
    "scope": SCOPE_HELP,
    "wait": "how long after the run a log that is still being written may catch up (10s)",
}
_MARGIN = 10  # samples kept on either side of the run, to show their usual spacing


class Log(HistoryMeter):
    """Only the samples around the run are kept."""

    summary = "a meter's log file, read after the run"
    parameters: ClassVar[Mapping[str, str]] = {**_OWN_PARAMETERS, **logs.OPTIONS}
    argument = "file"
    scope = "wall"

    def configure(self, spec: Spec) -> None:
        self._path = Path(spec.require("file", str)).expanduser()
        self._wait = spec.get("wait", parse_seconds, 10.0)
        self._options = {k: v for k, v in spec.parameters.items() if k not in _OWN_PARAMETERS}

    def open(self) -> None:
        try:
            self._path.open("rb").close()
        except OSError as error:
            remedy = "Check the path. For a log that comes later, use `eemark rescore`."
            cause = f"cannot read it: {error.strerror}"
            raise InputError(cause, place=str(self._path), remedy=remedy) from None

    def fetch(self, start: float, end: float) -> list[Series]:
        while True:
            found = logs.read_log(self._path, self._options)
            first = max(series.times[0] for series in found)
            last = min(series.times[-1] for series in found)
            may_catch_up = start - self._wait < last < end and self.clock.now() < end + self._wait
            if not may_catch_up:
                break
            time.sleep(0.25)
        if last <= start or first >= end:
            remedy = "Check that it is the right log, and its time zone."
            cause = describe_miss(first, last, start, end)
            raise InputError(cause, place=str(self._path), remedy=remedy)
        return [around(series, start, end, _MARGIN) for series in found]
