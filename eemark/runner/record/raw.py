"""iterations.json: each rank's raw windows and activity, from which times and estimates follow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from eemark._base.errors import InputError
from eemark._base.grouping import grouped
from eemark._base.tables import from_table
from eemark.machine.model import MachineModel
from eemark.meters.model import NodeActivity, RankActivity, Stretch, estimate
from eemark.results.energy import Document
from eemark.results.result import FORMAT, SCHEMA, Result, read_checked
from eemark.runner.record.ranks import Rank, activity
from eemark.runner.session import Outcome, Session

RAW_FILE = "iterations.json"


def raw_record(
    session: Session, outcome: Outcome, ranks: Sequence[Rank], fractions: Mapping[str, float]
) -> Document:
    """Return the file's content. Spans are on each node's own clock; `origin` makes them Unix."""
    speeds = {host: _steady_speed(session, r["settings"]) for host, r in outcome.reports.items()}
    rows = [
        {
            "rank": rank.number,
            "host": rank.host,
            "origin": rank.origin,
            "spans": rank.spans(),
            "activity": [vars(each) for each in activity(rank, fractions, speeds[rank.host])],
        }
        for rank in ranks
        if rank.spans()
    ]
    return {"format": FORMAT, "ranks": rows}


def timed_windows(raw: Document) -> list[tuple[float, float]]:
    """Return start and seconds of each window. Lengths never rest on the offsets between nodes."""
    on_nodes = []
    for local in _by_host(raw).values():
        edges = [
            (min(start for start, _ in spans), max(end for _, end in spans))
            for spans in zip(*(rank["spans"] for rank in local), strict=True)
        ]
        on_nodes.append([(local[0]["origin"] + start, end - start) for start, end in edges])
    return [
        (min(start for start, _ in spans), max(seconds for _, seconds in spans))
        for spans in zip(*on_nodes, strict=True)
    ]


def estimated(raw: Document, model: MachineModel, document: Document) -> Document:
    """Return the model meter's figures for the nodes of the result `document`."""
    seconds, by_host = [length for _, length in timed_windows(raw)], _by_host(raw)
    nodes = {}
    for node in document["machine"]["nodes"]:
        local = by_host.get(node["host"], [])
        windows = [[_activity(rank["activity"][n]) for rank in local] for n in range(len(seconds))]
        nodes[node["host"]] = NodeActivity(node["cores"], windows)
    figures = estimate(model, nodes, seconds)
    others = sorted({node["cpu"] for node in document["machine"]["nodes"]} - {model.cpu})
    if model.cpu and others:
        figures["warnings"].append(
            f"The machine file describes {model.cpu}, and this ran on {others[0]}. "
            "Make one for these nodes with 'eemark characterize'."
        )
    return figures


def recompute(result: Result) -> tuple[list[tuple[float, float]], Document | None]:
    """Work a stored run's windows out again, and the model's figures if it has a model."""
    file = result.folder / RAW_FILE
    raw, stored = read_checked(file, SCHEMA, FORMAT, "iterations_file"), result.data["model"]
    table = {key: value for key, value in (stored or {}).items() if key != "compute_fraction"}
    model = from_table(MachineModel, table, f"{result.folder}: model") if stored else None
    try:
        return timed_windows(raw), estimated(raw, model, result.data) if model else None
    except (ValueError, LookupError, ArithmeticError):
        cause = "damaged: its ranks do not have the same iterations"
        raise InputError(
            cause, place=str(file), remedy="Use the file as eemark wrote it."
        ) from None


def _by_host(raw: Document) -> dict[str, list[Document]]:
    return grouped(raw["ranks"], lambda rank: rank["host"])


def _activity(stored: Document) -> RankActivity:
    return RankActivity([Stretch(*each) for each in stored["stretches"]], stored["cpu_seconds"])


def _steady_speed(session: Session, settings: Document) -> float | None:
    """Return a node's one speed, or None where it follows the levels that the library set."""
    clock = session.runtime.clock()
    switched = clock and clock.kind == "dynamic" and session.control not in ("observe", "sleep")
    if switched or session.control == "emulated":
        return None
    pinned, top = settings.get("mhz"), settings.get("top_mhz")
    if pinned and session.model.format > 1 and session.model.clock == "real":
        return float(pinned / session.model.mhz[0])  # a fitted model knows this machine's clocks
    return min(1.0, pinned / top) if pinned and top else 1.0
