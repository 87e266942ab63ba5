"""Refuses a plan that cannot fit its nodes, and warns of one that would measure the wrong thing."""

from __future__ import annotations

from collections.abc import Sequence

from eemark._base.errors import InputError
from eemark._base.units import format_bytes
from eemark.machine.storage import IN_MEMORY
from eemark.profile.needs import disk_bytes, node_memory_bytes
from eemark.profile.plan import Plan
from eemark.runner.job import Job
from eemark.runner.layout import Layout
from eemark.runner.wire import Message

DIRECT_ALIGNMENT = 4096


def cache_share(nodes: Sequence[Message], layout: Layout) -> int | None:
    """Return one rank's share of the last-level cache, on the node that has most."""
    cache: int = max(node["last_level_cache_bytes"] or 0 for node in nodes)
    return cache // layout.ranks_per_node or None


def require_memory(plan: Plan, layout: Layout, nodes: Sequence[Message], name: str) -> None:
    needed = max(node_memory_bytes(plan, layout.ranks_per_node))
    for node in nodes:
        if needed > (free := node["available_memory_bytes"] or needed):
            cause = (
                f"needs {format_bytes(needed)} of memory on a node, "
                f"and {node['host']} has {format_bytes(free)} available"
            )
            raise InputError(cause, place=name, remedy="Lower memory or granularity, or the ranks.")


def require_disk(plan: Plan, job: Job, folders: Sequence[Message], name: str) -> None:
    """Nodes that have a disk each add their space up; a shared file system counts once."""
    needed, free = disk_bytes(plan), sum({f["device"]: f["free_bytes"] for f in folders}.values())
    if needed > free:
        cause = f"needs {format_bytes(needed)} in {job.io_dir}, which has {format_bytes(free)} free"
        raise InputError(cause, place=name, remedy="Lower size, or name another --io-dir.")
    if job.io_cache != "direct":
        return
    if any(k.family.kind == "io" and k.family.among for g in plan.groups for k in g.kernels):
        raise InputError(
            "MPI has no portable direct I/O", place=name, remedy="Use --io-cache sync."
        )
    if plan.block_bytes % DIRECT_ALIGNMENT:
        remedy = f"Make granularity a multiple of {DIRECT_ALIGNMENT}, or use --io-cache sync."
        raise InputError("direct I/O moves whole pages", place=name, remedy=remedy)


def io_notes(job: Job, folders: Sequence[Message]) -> list[str]:
    if in_memory := [f["filesystem"] for f in folders if f["filesystem"] in IN_MEMORY]:
        return [
            f"{job.io_dir} is on {in_memory[0]}, so I/O measures memory. Name a disk with --io-dir."
        ]
    if job.io_cache == "cached":
        return ["I/O measures the page cache. For the disk, use --io-cache sync or direct."]
    return []
