"""A file that another program wrote during the run."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from eemark._base.errors import InputError
from eemark._base.spec import Spec
from eemark.meters.base import SCOPE_HELP
from eemark.meters.logs.options import OPTIONS, parse_options
from eemark.meters.series import Series
from eemark.meters.store import WAIT_HELP, StoredMeter

_OWN_PARAMETERS = {
    "file": "the log: CSV, TSV, PTDaemon, PowerTracer or LMG",
    "scope": f"{SCOPE_HELP} (wall)",
    "wait": f"{WAIT_HELP} (10s)",
}


class Log(StoredMeter):
    """The file may still be growing when the run ends."""

    summary = "a meter's log file, read after the run"
    parameters: ClassVar[Mapping[str, str]] = {**_OWN_PARAMETERS, **OPTIONS}
    argument = "file"
    scope = "wall"
    wait = 10.0
    if_missed = "Check that it is the right log, and its time zone."

    def configure(self, spec: Spec) -> None:
        self._path = Path(os.path.expanduser(spec.require("file", str)))  # noqa: PTH111 (no raise)
        self._options = {k: v for k, v in spec.parameters.items() if k not in _OWN_PARAMETERS}
        parse_options(self._options)

    def open(self) -> None:
        try:
            self._path.open("rb").close()
        except OSError as error:
            remedy = "Check the path. For a log that comes later, use `eemark rescore`."
            cause = f"cannot read it: {error.strerror}"
            raise InputError(cause, place=str(self._path), remedy=remedy) from None

    def load(self, start: float, end: float) -> list[Series]:
        from eemark.meters.logs.reader import read

        log = read(self._path, self._options)
        self.warnings = list(log.notes)
        return log.series
