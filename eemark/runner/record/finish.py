"""Launches a prepared job, and stores what came of it: its figures, or why it has none."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence
from statistics import fmean

from eemark._base.errors import RunError
from eemark._base.grouping import grouped
from eemark.meters.recording import Recording
from eemark.power.trace import TRACE_FOLDER, trace_index
from eemark.results.energy import Document, windows
from eemark.results.result import RANKS_FILE, Result, RunFailedError
from eemark.results.store import Store
from eemark.runner.record.document import Subject, blank_document
from eemark.runner.record.doubts import doubts
from eemark.runner.record.energy import add_energy
from eemark.runner.record.groups import describe_groups
from eemark.runner.record.profiler import profile_ranks, requested_clock
from eemark.runner.record.ranks import Rank, gather_ranks
from eemark.runner.record.raw import RAW_FILE, raw_record, timed_windows
from eemark.runner.session import Outcome, Session

_JIFFIES_SECONDS = 0.02  # how far a window's count of busy time can be off, for each core


def launch_and_store(
    session: Session,
    store: Store,
    subject: Subject,
    line: Sequence[str],
    files: Mapping[str, str] | None = None,
    stdout: int | None = None,
) -> Result:
    """Return the complete result, or raise RunFailedError with the stored failure."""
    files = dict(files or {})
    try:
        outcome = session.launch(line, output=stdout, marks=subject.window != "process")
        document, more_files, recordings = assemble(session, subject, outcome)
    except RunError as error:
        session.end_ranks()
        shutil.rmtree(store.staging / TRACE_FOLDER, ignore_errors=True)
        document = blank_document(session, subject)
        document["error"] = {"cause": error.cause, "place": error.place, "remedy": error.remedy}
        try:
            result = store.commit(document, files)
        except RunError:
            raise error from None  # often the same full disk
        raise RunFailedError(error, result) from error
    return store.commit(document, files | more_files, recordings)


def assemble(
    session: Session, subject: Subject, outcome: Outcome
) -> tuple[Document, dict[str, str], list[Recording]]:
    """Return the result document, the files that go beside it, and the meters' samples."""
    origins = {agent.host: agent.origin for agent in session.fleet.agents}
    ranks = gather_ranks(outcome.reports, origins, subject.work, subject.library)
    _require_obeyed(outcome, ranks)
    document = blank_document(session, subject)
    document |= {"status": "complete", "trace": session.job.trace}
    start, end = outcome.process
    raw = raw_record(session, outcome, ranks, subject.fractions)
    timed = timed_windows(raw) or [(start, end - start)]
    document["iterations"] = [
        {"start": s, "seconds": length, "joules": None} for s, length in timed
    ]
    document["seconds"] = fmean(length for _, length in timed)
    if outcome.idle:
        document["idle"] = {"start": outcome.idle[0], "seconds": outcome.idle[1] - outcome.idle[0]}
    files = _add_ranks(document, subject, ranks) | {RAW_FILE: json.dumps(raw)} if ranks else {}
    if not ranks and session.fleet.local:
        document["cpu_seconds"] = outcome.cpu_seconds
    _add_nodes(document, outcome, ranks)
    recordings = session.recordings((outcome.idle or timed[0])[0], windows(document)[-1][1])
    add_energy(document, session, ranks, raw, recordings)
    document["warnings"] += doubts(document, ranks)
    return document, files, recordings


def _require_obeyed(outcome: Outcome, ranks: Sequence[Rank]) -> None:
    """A runtime that could not act must not stand as a result under its name."""
    faults = [f"{host}: {what}" for host, r in outcome.reports.items() for what in r["changed"]]
    faults += [
        f"rank {r.number}: {r.library['fault']}" for r in ranks if r.library and r.library["fault"]
    ]
    if faults:
        remedy = (
            "Check with 'eemark doctor', and for a daemon that also sets clocks or a full disk."
        )
        raise RunError(faults[0], remedy=remedy)


def _add_ranks(document: Document, subject: Subject, ranks: Sequence[Rank]) -> dict[str, str]:
    summary, details = profile_ranks(ranks, subject.fractions)
    job, runtime = summary["job"], document["runtime"]
    document |= {"ranks": len(ranks), "profiler": summary, "cpu_seconds": job["cpu_seconds"]}
    runtime |= {key: job[key] for key in ("calls", "switches", "low_seconds")}
    document["series"]["requested_mhz"] = requested_clock(ranks)
    document["machine"]["binding"] = [",".join(map(str, rank.entry["cpus"])) for rank in ranks]
    if subject.work:
        document["groups"] = describe_groups(subject.work.plan, ranks)
    files = {RANKS_FILE: json.dumps(details)}
    if document["trace"]:
        files[f"{TRACE_FOLDER}/index.json"] = trace_index([r.number for r in ranks if r.library])
    return files


def _add_nodes(document: Document, outcome: Outcome, ranks: Sequence[Rank]) -> None:
    by_host = grouped(ranks, lambda rank: rank.host)
    count = len(document["iterations"])
    for node in document["machine"]["nodes"]:
        report, local = outcome.reports[node["host"]], by_host.get(node["host"], [])
        node["settings"] = report["settings"]
        own = sum(sum(rank.cpu_seconds()) for rank in local) if ranks else document["cpu_seconds"]
        if ranks:
            node["ranks"] = len(local)
            node["cores_used"] = len({core for rank in local for core in rank.entry["cores"]})
        if own is not None and report["busy_seconds"] is not None:
            foreign = report["busy_seconds"] - own - _JIFFIES_SECONDS * count * node["cores"] ** 0.5
            node["foreign_cores"] = max(0.0, foreign) / (document["seconds"] * count)
        document["warnings"] += [f"{node['host']}: {warning}" for warning in report["warnings"]]
        document["warnings"] += [
            f"{node['host']} is not as it was found: {problem}. Run 'eemark restore' there."
            for problem in report["not_restored"]
        ]
    _add_clock(document, outcome, ranks)


def _add_clock(document: Document, outcome: Outcome, ranks: Sequence[Rank]) -> None:
    report = next(iter(outcome.reports.values()))
    document["series"]["read_mhz"] = report["read_mhz"]
    settings, library = report["settings"], ranks[0].library if ranks else None
    if any(
        other["settings"].get("mhz") != settings.get("mhz") for other in outcome.reports.values()
    ):
        settings = settings | {"mhz": None}  # unlike nodes: one's clock is not the job's
    if document["clock"] == "emulated":
        levels = document["model"]["mhz"]
        used = {spent[0] for w in library["windows"] for spent in w["spent"]} if library else {0}
        steady = not (document["runtime"]["switches"] or len(used) > 1)
        settings = {"mhz": levels[min(used)] if steady else None, "top_mhz": levels[0]}
    document["runtime"] |= {key: settings.get(key) for key in ("mhz", "top_mhz")}
