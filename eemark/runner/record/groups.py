"""Time, and where it can be known energy, for each group and kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import fmean

from eemark.profile.plan import PlacedGroup, Plan
from eemark.runner.record.ranks import Rank
from eemark.runner.wire import Message

Intervals = Sequence[tuple[float, float]]
# The energy of each interval, or None where the scoring meter cannot resolve it.
EnergyIn = Callable[[Intervals], Sequence[float | None]]

ENOUGH_RESOLVED = 0.8  # of a kernel's time, for its mean power to stand for the rest


def describe_groups(plan: Plan, ranks: Sequence[Rank] = ()) -> list[Message]:
    """Return each group's ranks and kernels; without `ranks`, the times are null."""
    return [
        _group(plan, group, [ranks[n] for n in group.ranks] if ranks else [])
        for group in plan.groups
    ]


def add_kernel_energy(group: Message, first: Rank, energy_in: EnergyIn) -> None:
    """Give each kernel the mean power of the times when all ranks were in it."""
    spans = [span for iteration in first.iterations for span in iteration["together"]]
    joules = energy_in([(start, end) for _, start, end in spans]) if spans else []
    for index, kernel in enumerate(group["kernels"]):
        known = [
            (end - start, energy)
            for (which, start, end), energy in zip(spans, joules, strict=True)
            if which == index and energy
        ]
        seconds = sum(length for length, _ in known)
        if known and seconds >= ENOUGH_RESOLVED * kernel["seconds"] * len(first.iterations):
            kernel["watts"] = sum(energy for _, energy in known) / seconds
            kernel["joules"] = kernel["watts"] * kernel["seconds"]


def _group(plan: Plan, group: PlacedGroup, members: Sequence[Rank]) -> Message:
    records = [rank.iterations for rank in members]
    ends = [[each["finished"] - each["start"] for each in record] for record in records]
    calls, kernels = group.calls(), []
    for index, (kernel, operations) in enumerate(plan.kernel_operations(group).items()):
        taking_part = records[:1] if kernel.family.among == "leader" else records
        times = [fmean([each["kernels"][index] for each in record]) for record in taking_part]
        kernels.append(
            {
                "name": kernel.name,
                "calls": calls[kernel] * plan.passes,
                "operations": {key: count for key, count in operations.items() if count},
                "seconds": fmean(times) if times else None,
                "max_seconds": max(times, default=None),
                "watts": None,
                "joules": None,
            }
        )
    seconds = fmean(map(max, zip(*ends, strict=True))) if ends else None
    return {"name": group.name, "ranks": list(group.ranks), "seconds": seconds, "kernels": kernels}
