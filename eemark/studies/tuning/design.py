"""The tuning model that the search's runs call for, and what it is predicted to gain."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from eemark.power.tuning_model import Context, EnergySource, Situation, TuningModel
from eemark.studies.tuning.formalism import Analysis, Observed, analyse
from eemark.studies.tuning.goal import Effort, Goal
from eemark.studies.tuning.situations import (
    REST,
    Region,
    Searched,
    energy_sources,
    find_regions,
    tabulate,
)
from eemark.studies.tuning.space import Space


@dataclass(frozen=True)
class Design:
    """`findings` are the keys of tuning.json that follow from the search alone."""

    model: TuningModel
    analysis: Analysis
    dynamic: bool
    findings: dict[str, Any]


def design(searched: Searched, space: Space, goal: Goal, shortest: float) -> Design:
    first = searched[space.reference][0]
    regions = find_regions(searched[space.reference], shortest)
    significant = [region for region in regions if not region.insignificant]
    owners = dict.fromkeys([*(region.context for region in significant), REST])
    situations = [Observed(*each) for each in tabulate(searched, owners, space).items()]
    analysis = analyse(situations, space.reference, goal, first.data["nodes"])
    sources = energy_sources(searched, owners)
    used = {sources[region.context] for region in significant}
    model = TuningModel(
        tuple(
            Situation(r.context, analysis.selected[r.context], r.seconds / r.instances)
            for r in significant
            if r.context != REST and r.instances
        ),
        default=analysis.selected[REST],
        energy="estimated" if "estimated" in used else next(iter(used), None),
        clock=first.clock,
        objective=goal.objective,
    )
    dynamic = len({analysis.selected[region.context] for region in significant}) > 1
    findings = {
        "regions": [_region(region, analysis, sources) for region in regions],
        "scenarios": _scenarios(model),
        "dynamic": dynamic,
        "static": analysis.static_configuration._asdict(),
        "default": model.default._asdict(),
        "predicted": {"source": model.energy or "none"}
        | _predictions(analysis, goal, first.data["nodes"]),
    }
    return Design(model, analysis, dynamic, findings)


def _region(
    region: Region, analysis: Analysis, sources: dict[Context, EnergySource | None]
) -> dict[str, Any]:
    tuned = None if region.insignificant else analysis.selected[region.context]._asdict()
    return {
        "name": str(region.context),
        "instances": region.instances or None,
        "seconds": region.seconds,
        "share": 100 * region.share,
        "insignificant": region.insignificant,
        "configuration": tuned,
        "source": (sources[region.context] or "none") if tuned else None,
    }


def _scenarios(model: TuningModel) -> list[dict[str, Any]]:
    return [
        {
            "selector": selector._asdict(),
            "contexts": [str(s.context) for s in model.situations if s.configuration == selector],
        }
        for selector in model.scenarios
    ]


def _predictions(analysis: Analysis, goal: Goal, nodes: int) -> dict[str, float]:
    """Return gains in the objective, and slowdowns, in per cent."""

    def gain(effort: Effort, against: Effort) -> float:
        return 100 * (1 - goal.value(effort, nodes) / goal.value(against, nodes))

    reference, static, tuned = analysis.reference, analysis.static, analysis.tuned
    return {
        "static_gain": gain(static, reference),
        "static_slowdown": 100 * (static.seconds / reference.seconds - 1),
        "tuned_gain": gain(tuned, reference),
        "tuned_slowdown": 100 * (tuned.seconds / reference.seconds - 1),
        "potential": gain(tuned, static),
        "potential_without_identifiers": gain(analysis.unidentified, static),
    }
