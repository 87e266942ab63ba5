"""Which runs may be set side by side, and what to say of those that only just may."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from eemark._base.errors import InputError
from eemark.studies.runs import Run

_Data = dict[str, Any]
_APART = "Compare each kind by itself"


class _Rule(NamedTuple):
    """`trait` must be the same in all runs that have one."""

    what: str
    trait: Callable[[_Data], object]
    remedy: str


def _energy(key: str) -> Callable[[_Data], object]:
    return lambda data: data["energy"][key] if data["joules"] else None


def _of(table: str, *keys: str) -> Callable[[_Data], object]:
    return lambda data: [data[table].get(key) for key in keys] if data[table] else None


def _model(data: _Data) -> object:
    model = data["model"] if data["energy"]["source"] == "estimated" else None
    return model and {key: value for key, value in model.items() if key != "format"}


def _settings(data: _Data) -> object:
    settings = data["machine"]["nodes"][0]["settings"]
    return {key: settings.get(key) for key in ("turbo", "uncore_mhz", "power_cap_watts")}


_EVERYWHERE = (
    _Rule("real and emulated clocks", lambda data: data["clock"], f"{_APART}."),
    _Rule("measured and estimated energy", _energy("source"), f"{_APART}."),
    _Rule("different meter scopes", _energy("scope"), f"{_APART}, or name one --meter for all."),
)
_IN_A_CASE = (
    _Rule(
        "different work",
        _of("work", "fingerprint"),
        "Run one profile at one size, or one command line. A campaign sees to that.",
    ),
    _Rule("different kernel revisions", _of("work", "kernel_revision"), "Run the older again."),
    _Rule(
        "different kinds of window",
        lambda data: data["window"],
        "Give --library to every run of the program, baseline included.",
    ),
    _Rule("different node counts", lambda data: data["nodes"], "Sweep nodes in a campaign."),
    _Rule("different rank counts", lambda data: data["ranks"], "Sweep ranks in a campaign."),
    _Rule(
        "builds with and without streaming stores",
        _of("build", "streaming_stores"),
        "They move different amounts of data. Build all runs with one kernels.toml.",
    ),
    _Rule(
        "builds from different sources",
        _of("build", "sources_fingerprint"),
        "Build all runs with the same --kernels.",
    ),
    _Rule("different I/O cache policies", _of("io", "cache"), "Give all runs one --io-cache."),
    _Rule(
        "estimates from different models",
        _model,
        "Give all runs one --machine-file and --compute-fraction.",
    ),
)
_IN_A_ROW = (
    _Rule("different turbo, uncore or power cap settings", _settings, "Sweep them in a campaign."),
)
_DOUBTFUL: dict[str, Callable[[_Data], object]] = {
    "compilers or flags": _of("build", "compiler", "flags"),
    "MPI libraries": lambda data: data["machine"]["mpi"],
    "meters": _energy("meter"),
    "hosts": lambda data: sorted(node["host"] for node in data["machine"]["nodes"]),
    "tracing": lambda data: data["trace"],
    "calibrations of the load": lambda data: (
        data["work"].get("pass_seconds") if data["work"].get("load", 100) < 100 else None
    ),
}


def require_one_kind(runs: Sequence[Run]) -> None:
    """Refuse figures that must never share a table."""
    _require(_EVERYWHERE, runs)


def require_one_case(runs: Sequence[Run]) -> None:
    """Refuse to take ratios between runs that differ in more than their runtime."""
    _require(_IN_A_CASE, runs)


def require_one_row(runs: Sequence[Run]) -> None:
    """Refuse to take runs as repetitions of each other that are not."""
    _require(_IN_A_ROW, runs)


def doubts(runs: Sequence[Run]) -> Iterator[str]:
    """Yield what else, beside the runtime, differs among the runs of one case."""
    for what, trait in _DOUBTFUL.items():
        if _odd_pair(trait, runs):
            yield f"Runs differ in their {what}, and that is part of the figures."


def _require(rules: Sequence[_Rule], runs: Sequence[Run]) -> None:
    for rule in rules:
        if pair := _odd_pair(rule.trait, runs):
            lines = [f"    {run.folder}: {_show(trait, pair)}" for run, trait in pair]
            raise InputError(
                f"cannot compare {rule.what}", excerpt="\n".join(lines), remedy=rule.remedy
            )


def _odd_pair(trait: Callable[[_Data], object], runs: Sequence[Run]) -> list[tuple[Run, Any]]:
    known = [(run, value) for run in runs if (value := trait(run.data)) is not None]
    return next(([known[0], each] for each in known if each[1] != known[0][1]), [])


def _show(trait: Any, pair: Sequence[tuple[Run, Any]]) -> str:
    """Of a table, only the keys that tell the pair apart."""
    if isinstance(trait, dict):
        (_, first), (_, second) = pair
        trait = [
            f"{key}={value}" for key, value in trait.items() if first.get(key) != second.get(key)
        ]
    return (", ".join(map(str, trait)) if isinstance(trait, list) else str(trait))[:200]
