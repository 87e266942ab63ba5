"""Warnings about a finished run. Each names the next step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from eemark._base.units import format_seconds
from eemark.results.energy import Document
from eemark.runner.record.ranks import Rank

FOREIGN_CORES = 0.25
_SPREAD_PERCENT = 5.0
_SHORT_SECONDS = 0.1
_LATE = 1.05


def doubts(document: Document, ranks: Sequence[Rank]) -> list[str]:
    """Return all that makes this result's figures less than they seem."""
    return [*_labels(document), *_timing(document), *_nodes(document), *_binding(ranks)]


def _labels(document: Document) -> Iterator[str]:
    runtime, nodes = document["runtime"], document["machine"]["nodes"]
    if document["clock"] == "emulated":
        yield "The clock is emulated: it shows what a policy does, but proves no saving."
    if runtime["control"] == "observe" and runtime["name"] != "baseline":
        yield f"{runtime['name']} only observed: no clock changed. Another --control would act."
    if (root := nodes[0]["sysroot"]) is not None:
        yield f"Hardware files were read under {root}. Unset EEMARK_SYSROOT to use this machine's."
    if document["build"] and document["build"]["streaming_stores"]:
        yield "Streaming stores are on: compare only with runs that also have them."


def _timing(document: Document) -> Iterator[str]:
    work, seconds = document["work"], document["seconds"]
    if (spread := document["spread"]["seconds"] or 0) > _SPREAD_PERCENT:
        yield f"Iterations vary by {spread:.1f}%. Use --seconds, or quiet the node."
    if document["kind"] == "run" and seconds < _SHORT_SECONDS:
        yield f"An iteration took only {format_seconds(seconds)}. Steady it with --seconds 10."
    if work.get("load", 100) < 100:
        due = work["size"] // work["granularity"] * work["pass_seconds"] * 100 / work["load"]
        if seconds > _LATE * due:
            yield (
                f"The ranks kept only {due / seconds:.0%} of the pace for {work['load']:g}% load. "
                "Lower load, or raise the clock."
            )


def _nodes(document: Document) -> Iterator[str]:
    nodes = document["machine"]["nodes"]
    if loaded := [node for node in nodes if (node["foreign_cores"] or 0) > FOREIGN_CORES]:
        worst = max(loaded, key=lambda node: node["foreign_cores"])
        yield (
            f"Other processes kept {worst['foreign_cores']:.1f} cores busy on {worst['host']}"
            f"{_more(loaded)}. Run on a node of your own."
        )
    partly = [n for n in nodes if n["cores_used"] is not None and n["cores_used"] < n["cores"]]
    if partly and document["joules"]:
        yield (
            f"The ranks used {partly[0]['cores_used']} of {partly[0]['cores']} cores on "
            f"{partly[0]['host']}{_more(partly)}, and the energy is the whole node's. "
            "Fill it to rate its efficiency."
        )


def _binding(ranks: Sequence[Rank]) -> Iterator[str]:
    users = Counter((rank.host, core) for rank in ranks for core in rank.entry["cores"])
    if max(users.values(), default=0) > 1:
        yield "Ranks share cores or are not bound, so they may slow each other. Use fewer ranks."
    if sum(1 for _ in groupby(rank.host for rank in ranks)) > len({rank.host for rank in ranks}):
        yield "Ranks are not numbered node by node. Make the launcher fill each node in turn."


def _more(nodes: Sequence[object]) -> str:
    return f" ({len(nodes)} nodes are like this)" if len(nodes) > 1 else ""
