"""What a profile would do and need, worked out without MPI or a compiler."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from eemark.kernels.counts import heaviness
from eemark.machine.description import describe_node
from eemark.machine.storage import describe_folder
from eemark.profile import needs
from eemark.profile.model import Profile
from eemark.profile.placement import fewest_ranks
from eemark.profile.plan import make_plan, plan_notes
from eemark.runner import fit
from eemark.runner.job import Job
from eemark.runner.layout import Layout, count_nodes, make_layout


def forecast(profile: Profile, job: Job) -> dict[str, Any]:
    """A job that this machine could hold must fit it. A larger one is for nodes unknown."""
    node = describe_node()
    layout = _layout(profile, job, node["usable_cores"])
    plan = make_plan(profile, layout.ranks, fit.cache_share([node], layout))
    notes = [*profile.notes, *plan_notes(plan)]
    if layout.nodes == 1:
        fit.require_memory(plan, layout, [node], profile.name)
        if needs.disk_bytes(plan):
            folders = [describe_folder(Path(job.io_dir))]
            fit.require_disk(plan, job, folders, profile.name)
            notes += fit.io_notes(job, folders)
    elif not (job.nodes or job.ranks_per_node):
        notes.append("Nodes are taken to be like this one. Give --ranks-per-node for others.")
    operations = plan.operations()
    return {
        "work": {"name": profile.name, "fingerprint": profile.fingerprint},
        "nodes": layout.nodes,
        "ranks": layout.ranks,
        "ranks_per_node": layout.ranks_per_node,
        "iterations": profile.iterations,
        "size": profile.size,
        "granularity": profile.granularity,
        "memory": plan.blocks * plan.block_bytes,
        "passes": plan.passes,
        "load": profile.load,
        "groups": [
            {
                "name": placed.name,
                "ranks": list(placed.ranks),
                "sequence": [str(repeat) for repeat in group.sequence],
                "buffer_bytes": needs.buffer_bytes(plan, placed),
                "file_bytes": needs.file_bytes(plan, placed),
            }
            for group, placed in zip(profile.groups, plan.groups, strict=True)
        ],
        "operations": operations,
        "heaviness": heaviness(operations),
        "node_memory_bytes": max(needs.node_memory_bytes(plan, layout.ranks_per_node)),
        "disk_bytes": needs.disk_bytes(plan),
        "off_node_bytes": needs.off_node_bytes(plan, layout.ranks_per_node),
        "warnings": notes,
    }


def _layout(profile: Profile, job: Job, cores: int) -> Layout:
    usual = make_layout(job, count_nodes(job), cores)
    if job.nodes or job.ranks_per_node or job.hosts or job.oversubscribe or usual.nodes > 1:
        return usual
    ranks = job.ranks or max(usual.ranks, fewest_ranks(profile))
    job = replace(job, ranks=ranks, ranks_per_node=max(1, cores // job.cpus_per_rank))
    return make_layout(job, count_nodes(job), cores)
