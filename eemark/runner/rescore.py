"""A new result from an old run and energy data that came later."""

from __future__ import annotations

import copy
import shutil
from collections.abc import Sequence
from pathlib import Path

from eemark._base.clock import Clock
from eemark._base.errors import InputError
from eemark.meters.base import HistoryMeter
from eemark.meters.choice import MeterChoice, parse_meter
from eemark.meters.recording import Recording, load_recordings
from eemark.meters.registry import create_meter
from eemark.meters.sampler import Sampler
from eemark.results.energy import Document, meter_warnings, set_energy, windows
from eemark.results.result import METERS_FOLDER, RESULT_FILE, Result
from eemark.results.store import Store
from eemark.runner.metering import ESTIMATED_NOTE
from eemark.runner.record.energy import add_power_series, measured_figures


def rescore(result: Result, meters: Sequence[str], output: str | Path | None = None) -> Result:
    """Score `result` by the first of `meters`. Its earlier meters stand beside the new ones."""
    _require_rescorable(result)
    document, choices = copy.deepcopy(result.data), [parse_meter(text) for text in meters]
    folder = result.folder / METERS_FOLDER
    recordings = load_recordings(folder) if folder.exists() else []
    with Store(output, f"{document['work']['name']}-rescored") as store:
        fetched = _fetch(document, choices, {recording.feed for recording in recordings})
        recordings = [r for r in recordings if r.feed not in {f.feed for f in fetched}] + fetched
        figures = [measured_figures(document, choice, recordings) for choice in choices]
        if problem := figures[0]["problem"]:
            remedy = "Check that the data covers the run, and its time zone."
            raise InputError(problem, remedy=remedy)
        _replace_energy(document, figures)
        add_power_series(document, choices[0], recordings)
        document["rescored_from"] = result.folder.absolute().name
        _copy_rest(result.folder, store.staging)
        return store.commit(document, recordings=recordings)


def _require_rescorable(result: Result) -> None:
    if not result.complete:
        raise InputError("this run failed", place=str(result.folder), remedy="Run it again.")
    if result.clock == "emulated":
        cause = "under an emulated clock, a real meter measured the emulation itself"
        raise InputError(cause, place=str(result.folder), remedy="Run it with a real --control.")


def _fetch(document: Document, choices: Sequence[MeterChoice], known: set[str]) -> list[Recording]:
    wanted = []
    for choice in choices:
        meters = [create_meter(feed) for feed in choice.feeds]
        late = [meter for meter in meters if isinstance(meter, HistoryMeter) and not meter.per_node]
        if not meters or any(m not in late and m.label not in known for m in meters):
            remedy = "Give log:FILE, prometheus, metricq, or a meter that the run recorded."
            raise InputError(f"{choice.label} cannot tell of the past", remedy=remedy)
        wanted += [f for f, meter in zip(choice.feeds, meters, strict=True) if meter in late]
    sampler, timed = Sampler(wanted, Clock(), ""), windows(document)
    sampler.start()
    return sampler.stop((document["idle"] or document["iterations"][0])["start"], timed[-1][1])


def _replace_energy(document: Document, figures: list[Document]) -> None:
    outdated = meter_warnings(document["meters"])
    others = [w for w in document["warnings"] if w not in outdated and ESTIMATED_NOTE not in w]
    labels = {figure["meter"] for figure in figures}
    meters = figures + [meter for meter in document["meters"] if meter["meter"] not in labels]
    set_energy(document, meters)
    document["warnings"] = meter_warnings(meters) + others
    for kernel in (kernel for group in document["groups"] for kernel in group["kernels"]):
        kernel["watts"] = kernel["joules"] = None  # they were the old meter's
    for context in (document.get("regions") or {"contexts": []})["contexts"]:
        context |= {"joules": None, "source": "none"}


def _copy_rest(source: Path, target: Path) -> None:
    target.mkdir()
    for entry in source.iterdir():
        if entry.name in (RESULT_FILE, METERS_FOLDER) or entry.name.startswith("."):
            continue
        if entry.is_dir() and not entry.is_symlink():
            if entry.absolute() not in target.parents:
                shutil.copytree(entry, target / entry.name, symlinks=True)
        else:
            shutil.copy2(entry, target / entry.name, follow_symlinks=False)
