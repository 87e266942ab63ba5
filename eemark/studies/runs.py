"""Stored results, each with its place in a study."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from eemark._base.errors import InputError
from eemark._base.files import write_atomically
from eemark._base.spec import Spec
from eemark._base.units import format_seconds, parse_seconds
from eemark.power.runtimes import RUNTIMES
from eemark.results.result import RESULT_FILE, Result, load_result, read_checked

FORMAT = 1
LABEL_FILE = "label.json"
MANIFEST_FILE = "study.json"
RUNS_FOLDER = "runs"
SCHEMA = Path(__file__).with_name("study.schema.json")
_DEEPEST = 6


@dataclass(frozen=True)
class Label:
    """What a study says about one of its runs.

    `runtime` is a name with its parameters, as in `fixed:mhz=2000`. `parameters` are all swept
    values; `case` are those of them that change the work, and so share a reference. Runs of one
    `study` (an id) and `repetition` (from 1) are a block, and are paired. `position` is the
    order in tables, and `reference` marks the runtime that the others are held against.
    """

    workload: str = ""
    runtime: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    case: dict[str, Any] = field(default_factory=dict)
    repetition: int | None = None
    position: int = 0
    reference: bool = False
    study: str | None = None
    study_name: str | None = None


@dataclass(frozen=True)
class Run(Label, Result):
    """A result with its label. `notes` say what its study lacks, such as runs not yet made."""

    notes: tuple[str, ...] = ()

    @property
    def machine(self) -> str:
        """The kind of node, as in `AMD EPYC 7502, 64 cores`. Host names play no part."""
        return machine_name(self.data["machine"]["nodes"])


def machine_name(nodes: Sequence[Mapping[str, Any]]) -> str:
    """Name the kinds of node in `nodes`."""
    return " + ".join(sorted({f"{node['cpu']}, {node['cores']} cores" for node in nodes}))


def load_runs(paths: Sequence[str | Path]) -> list[Run]:
    """Read results, study folders and folders of either. Failed runs are included, each once."""
    runs: dict[Path, Run] = {}
    for path in map(Path, paths):
        if not path.exists():
            remedy = "Name a result, a campaign's folder, or a folder of them."
            raise InputError("no such file or folder", place=str(path), remedy=remedy)
        start = path.parent if path.name == MANIFEST_FILE else path
        if not (found := list(_find(start, (), 0))):
            remedy = "Name a folder that 'eemark run', 'exec' or 'campaign' has written to."
            raise InputError("it holds no result", place=str(path), remedy=remedy)
        for place, notes in found:
            file = (place / RESULT_FILE if place.is_dir() else place).resolve()
            if file not in runs:
                runs[file] = load_run(place, notes)
    return list(runs.values())


def load_run(path: Path, notes: tuple[str, ...] = ()) -> Run:
    """Read one result. One that no study made is labelled by its own content."""
    result = load_result(path)
    if (file := result.folder / LABEL_FILE).exists():
        stored = read_checked(file, SCHEMA, FORMAT, "label")
        label = {name: stored[name] for name in asdict(Label())}
    else:
        runtime = result.data["runtime"]
        name = runtime_name(runtime["name"], runtime["parameters"])
        label = {"workload": result.data["work"]["name"], "runtime": name}
    return Run(result.folder, result.data, notes=notes, **label)


def write_label(folder: Path, label: Label) -> None:
    write_atomically(folder / LABEL_FILE, json.dumps({"format": FORMAT, **asdict(label)}, indent=1))


def read_manifest(folder: Path) -> dict[str, Any]:
    """Read and check the manifest of a study folder."""
    return read_checked(folder / MANIFEST_FILE, SCHEMA, FORMAT, "manifest")


def runtime_name(name: str, parameters: Mapping[str, Any]) -> str:
    """Return a runtime as one would type it, without the parameters that have their default."""
    shown = {key: str(value) for key, value in parameters.items()}
    takes = RUNTIMES.load(name).takes if name in RUNTIMES.names() else {}
    for key, parameter in takes.items():
        value = parameters.get(key)
        if parameter.default is not None and parameter.parse(parameter.default) == value:
            shown.pop(key, None)
        elif parameter.parse is parse_seconds and isinstance(value, float):
            shown[key] = format_seconds(value).replace(" ", "")
    return str(Spec(name, shown))


def _find(path: Path, notes: tuple[str, ...], depth: int) -> Iterator[tuple[Path, tuple[str, ...]]]:
    if not path.is_dir() or (path / RESULT_FILE).exists():
        yield path, notes
        return
    if (path / MANIFEST_FILE).exists():
        notes = _gaps(path)
    entries = []
    with suppress(PermissionError):
        entries = [e for e in os.scandir(path) if e.is_dir() and not e.name.startswith(".")]
    for entry in sorted(entries, key=lambda entry: entry.name) if depth < _DEEPEST else ():
        yield from _find(path / entry.name, notes, depth + 1)


def _gaps(folder: Path) -> tuple[str, ...]:
    manifest = read_manifest(folder)
    planned = manifest["planned"]
    missing = [slot for slot in planned if not (folder / RUNS_FOLDER / slot).exists()]
    notes = [f"{slot} could not start: {why}" for slot, why in manifest["unstarted"].items()]
    if missing:
        notes.insert(
            0,
            f"{manifest['name']} is unfinished: {len(missing)} of {len(planned)} runs are missing. "
            "Run the same command again.",
        )
    return tuple(notes)
