"""What one meter saw on one host, as it travels to the driver and as a result stores it."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, get_args

from eemark._base.errors import InputError
from eemark._base.text import read_bytes, require_format
from eemark.meters.series import Channel, Quantity, Series

FORMAT = 1
_INDEX = "index.json"
_HEADER = "channel,unix_seconds,value\n"
_MAX_INDEX_BYTES = 64 << 20
_MAX_LINE = 200
_REMEDY = "Get a fresh copy of the result."


@dataclass
class Recording:
    """A feed's raw samples, with all that is needed to judge them. `host` is None if job-wide."""

    feed: str
    host: str | None
    scope: str
    series: list[Series] = field(default_factory=list)
    error: str | None = None
    resolution_seconds: float = 0.0
    safe_gap_seconds: float | None = None
    marked: bool = False  # sampled at the edges of iterations too
    nodes_covered: int | None = None
    warnings: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """Return this recording as plain lists and dictionaries."""
        data = _without_samples(self)
        for entry, series in zip(data["series"], self.series, strict=True):
            entry["times"] = list(map(float, series.times))
            entry["values"] = list(map(float, series.values))
        return data

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Recording:
        """Undo `to_json`."""
        series = [
            Series(Channel(s["name"], s["quantity"], s["wrap_joules"]), s["times"], s["values"])
            for s in data["series"]
        ]
        return cls(**{**{f.name: data[f.name] for f in fields(cls)}, "series": series})


def save_recordings(folder: Path, recordings: Iterable[Recording]) -> None:
    """Write index.json, and N.csv with the samples of its Nth recording."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = []
    for number, recording in enumerate(recordings):
        entries.append(_without_samples(recording))
        with (folder / f"{number}.csv").open("w") as file:
            file.write(_HEADER)
            for channel, series in enumerate(recording.series):
                rows = zip(map(float, series.times), map(float, series.values), strict=True)
                file.writelines(f"{channel},{time!r},{value!r}\n" for time, value in rows)
    index = json.dumps({"format": FORMAT, "recordings": entries}, indent=1)
    (folder / _INDEX).write_text(index + "\n")


def load_recordings(folder: Path) -> list[Recording]:
    """Read what `save_recordings` wrote. It may be a stranger's, so nothing in it is trusted."""
    path = _plain_file(folder / _INDEX)
    try:
        index = json.loads(read_bytes(path, _MAX_INDEX_BYTES))
        require_format(index["format"], FORMAT, str(path))
        entries = [_checked(entry) for entry in index["recordings"]]
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        cause = f"not an index of meter samples ({type(error).__name__}: {error})"
        raise InputError(cause, place=str(path), remedy=_REMEDY) from None
    for number, entry in enumerate(entries):
        _read_samples(_plain_file(folder / f"{number}.csv"), entry["series"])
    return [Recording.from_json(entry) for entry in entries]


def _without_samples(recording: Recording) -> dict[str, Any]:
    data = {f.name: getattr(recording, f.name) for f in fields(recording)}
    data["series"] = [{**asdict(s.channel), "samples": len(s.times)} for s in recording.series]
    return data


def _plain_file(path: Path) -> Path:
    if path.is_symlink() or path.parent.is_symlink() or not path.is_file():
        raise InputError("missing, or not a plain file", place=str(path), remedy=_REMEDY)
    return path


def _checked(entry: dict[str, Any]) -> dict[str, Any]:
    none = type(None)
    _expect(entry, feed=(str,), host=(str, none), scope=(str,), error=(str, none), marked=(bool,))
    _expect(entry, resolution_seconds=(float, int), safe_gap_seconds=(float, int, none))
    _expect(entry, nodes_covered=(int, none), warnings=(list,), series=(list,))
    if not all(isinstance(warning, str) for warning in entry["warnings"]):
        raise ValueError("bad warnings")
    for series in entry["series"]:
        _expect(series, name=(str,), wrap_joules=(float, int, none), samples=(int,))
        if series["quantity"] not in get_args(Quantity):
            raise ValueError("bad quantity")
        series.update(times=[], values=[])
    return entry


def _expect(entry: dict[str, Any], **kinds: tuple[type, ...]) -> None:
    for key, allowed in kinds.items():
        value = entry[key]
        is_number = isinstance(value, float | int)
        if type(value) not in allowed or (is_number and not 0 <= float(value) < math.inf):
            raise ValueError(f"bad {key}")


def _read_samples(path: Path, entries: list[dict[str, Any]]) -> None:
    by_number = {str(number).encode(): entry for number, entry in enumerate(entries)}
    line_number = 1
    try:
        with path.open("rb") as file:
            if file.readline(_MAX_LINE).strip() != _HEADER.strip().encode():
                raise InputError("not a table of samples", place=str(path), remedy=_REMEDY)
            while line := file.readline(_MAX_LINE):
                line_number += 1
                channel, time, value = line.split(b",")
                _append(by_number[channel], float(time), float(value))
    except (ValueError, KeyError):
        cause = "not a channel's number, a later time and a value"
        raise InputError(cause, place=f"{path}:{line_number}", remedy=_REMEDY) from None
    except OSError as error:
        cause = f"cannot read it: {error.strerror}"
        raise InputError(cause, place=str(path), remedy="Check its mode.") from None
    if any(len(entry["times"]) != entry["samples"] for entry in entries):
        cause = f"does not hold the number of samples that {_INDEX} lists"
        raise InputError(cause, place=str(path), remedy=_REMEDY)


def _append(entry: dict[str, Any], time: float, value: float) -> None:
    times = entry["times"]
    if not (abs(time) < 1e11 and abs(value) < 1e30) or (times and time < times[-1]):
        raise ValueError
    times.append(time)
    entry["values"].append(value)
