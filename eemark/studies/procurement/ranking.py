"""The order of offers by each criterion, with its ties and what would overturn it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from eemark._base.errors import InputError, RunError, suggest
from eemark.studies.procurement import cost, figures
from eemark.studies.procurement.cost import Cost, Terms
from eemark.studies.procurement.figures import Criterion, Estimate
from eemark.studies.procurement.suite import IDLE, Suite
from eemark.studies.procurement.verify import Verdict, verify

FORMAT = 1


@dataclass(frozen=True)
class Standing:
    """`place` is one more than the number of offers that are clearly better."""

    name: str
    place: int
    ratio: Estimate
    absolute: float
    tied_with: tuple[str, ...]


@dataclass(frozen=True)
class Crossing:
    """`behind` draws level where the tariff, or a case's share in per cent, is `at`."""

    criterion: str
    ahead: str
    behind: str
    case: str | None  # None for the tariff
    now: float
    at: float


@dataclass(frozen=True)
class Ranking:
    """`orders` are by criterion, best first. `omitted` says why a criterion has none."""

    offers: tuple[Verdict, ...]
    excluded: tuple[Verdict, ...]
    reference: Verdict
    terms: Terms
    orders: dict[str, list[Standing]]
    omitted: dict[str, str]
    costs: dict[str, Cost]
    crossings: tuple[Crossing, ...]

    def to_json(self) -> dict[str, Any]:
        suite, run = self.reference.suite, self.reference.runs[0]
        return {
            "format": FORMAT,
            "suite": {"name": suite.name, "fingerprint": suite.fingerprint},
            "energy": {"source": run.source, "scope": run.scope},
            "fit_for_award": not unfit(self.offers),
            "unfit": unfit(self.offers),
            "reference": self.reference.name,
            "orders": {
                criterion: [asdict(each) | {"ratio": each.ratio._asdict()} for each in order]
                for criterion, order in self.orders.items()
            },
            "omitted": self.omitted,
            "terms": asdict(self.terms),
            "costs": {
                name: asdict(each)
                | {"work_per_cost": each.work_per_cost._asdict(), "projected": True}
                for name, each in self.costs.items()
            },
            "crossings": [asdict(crossing) for crossing in self.crossings],
            "excluded": [{"name": v.name, "failures": v.failures} for v in self.excluded],
            "submissions": [verdict.to_json() for verdict in (*self.offers, *self.excluded)],
        }


def verify_all(paths: Sequence[str | Path], issued: Suite | None) -> list[Verdict]:
    """Verify each, under a name of its own, and refuse what cannot stand side by side."""
    verdicts: list[Verdict] = []
    for path in paths:
        verdict = verify(path, issued)
        name = verdict.name
        while name in (earlier.name for earlier in verdicts):
            name += f" ({len(verdicts) + 1})"
        verdicts.append(replace(verdict, name=name))
    if issued is None:  # else those of another suite have failed, and the rest can be ranked
        _require_alike(verdicts, "suites", lambda verdict: verdict.suite.fingerprint)
    passed = [verdict for verdict in verdicts if verdict.passed]
    _require_alike(passed, "energy sources or scopes", lambda verdict: verdict.label)
    _require_alike(passed, "kernel revisions", lambda verdict: verdict.runs[0].build.revision)
    _refuse_copies(passed)
    return verdicts


def unfit(verdicts: Sequence[Verdict]) -> list[str]:
    """Return why these figures cannot support an award."""
    reasons = dict.fromkeys(reason for verdict in verdicts for reason in verdict.unfit)
    return [f"{r} ({', '.join(v.name for v in verdicts if r in v.unfit)})" for r in reasons]


def rank(verdicts: Sequence[Verdict], terms: Terms, reference: str | None = None) -> Ranking:
    """Order those of `verdicts` that passed. `reference` is the name of one, else the first."""
    offers = tuple(verdict for verdict in verdicts if verdict.passed)
    excluded = tuple(verdict for verdict in verdicts if not verdict.passed)
    if not offers:
        cause = f"no submission passes verification. {excluded[0].name}: {excluded[0].failures[0]}"
        raise RunError(cause, remedy="See each verdict with 'eemark verify'.")
    by_name = {offer.name: offer for offer in offers}
    if reference is not None and reference not in by_name:
        cause = f"'{reference}' is not a submission that passes"
        raise InputError(cause, place="--reference", remedy=suggest(reference, by_name))
    base = by_name[reference] if reference else offers[0]
    omitted = dict(_omissions(offers, terms))
    criteria: tuple[Criterion, ...] = ("efficiency", "performance", "combined")
    orders: dict[str, list[Standing]] = {}
    crossings: list[Crossing] = []
    for criterion in (each for each in criteria if each not in omitted):
        estimates = {name: figures.overall(offer, criterion) for name, offer in by_name.items()}
        orders[criterion] = _order(estimates, base.name)
        crossings += _weight_crossings([by_name[s.name] for s in orders[criterion]], criterion)
    costs = {} if "cost" in omitted else {o.name: cost.total_cost(o, terms) for o in offers}
    if costs:
        orders["cost"] = _order({name: c.work_per_cost for name, c in costs.items()}, base.name)
        crossings += _tariff_crossings([s.name for s in orders["cost"]], costs, terms)
    return Ranking(offers, excluded, base, terms, orders, omitted, costs, tuple(crossings))


def _require_alike(verdicts: Sequence[Verdict], what: str, of: Callable[[Verdict], object]) -> None:
    if other := next((each for each in verdicts if of(each) != of(verdicts[0])), None):
        first = verdicts[0]
        cause = f"different {what}: {first.name} ({of(first)}) and {other.name} ({of(other)})"
        raise InputError(
            cause, remedy="Unlike submissions are never ranked together: leave one out."
        )


def _refuse_copies(verdicts: Sequence[Verdict]) -> None:
    """A copy would tie with its original, or pass as its own delivery."""
    owners: dict[tuple[float, float, int], str] = {}
    for verdict in verdicts:
        for run in (run for run in verdict.runs if run.case != IDLE):
            owner = owners.setdefault((run.start, run.seconds, run.nodes), verdict.name)
            if owner != verdict.name:
                remedy = "Give each submission once, and run the suite anew on each machine."
                raise InputError(f"it holds a run of {owner}", place=verdict.name, remedy=remedy)


def _omissions(offers: Sequence[Verdict], terms: Terms) -> Iterator[tuple[str, str]]:
    if len(counts := sorted({offer.runs[0].nodes for offer in offers})) > 1:
        listed = ", ".join(map(str, counts))
        yield "combined", f"it grows with the node count, and these ran on {listed} nodes"
    reasons = [f"{o.name} lacks {', '.join(keys)}" for o in offers if (keys := cost.lacking(o))]
    currencies = {(offer.declaration.currency or "none").strip().upper() for offer in offers}
    if len(currencies) > 1:
        reasons.append(f"the currencies differ ({', '.join(sorted(currencies))})")
    if terms.tariff is None:
        reasons.insert(0, "give --tariff")
    if reasons:
        yield "cost", "; ".join(reasons)


def _order(estimates: Mapping[str, Estimate], reference: str) -> list[Standing]:
    names = sorted(estimates, key=lambda name: (-estimates[name].value, name))

    def standing(name: str) -> Standing:
        own = estimates[name]
        better = [other for other in names if estimates[other].beats(own)]
        tied = (n for n in names if n != name and n not in better and not own.beats(estimates[n]))
        ratio = own.over(estimates[reference].value)
        return Standing(name, len(better) + 1, ratio, own.value, tuple(tied))

    return [standing(name) for name in names]


def _weight_crossings(ordered: Sequence[Verdict], criterion: Criterion) -> Iterator[Crossing]:
    """One case's share moves, and the others keep their proportions. The lead is linear in it."""
    shares = figures.shares(ordered[0])
    for ahead, behind in combinations(ordered, 2) if len(shares) > 1 else ():
        leads = {
            case: math.log(figures.case_score(ahead, case, criterion))
            - math.log(figures.case_score(behind, case, criterion))
            for case in shares
        }
        for case, share in shares.items():
            rest = sum(shares[c] * leads[c] for c in shares if c != case) / (1 - share)
            if rest * leads[case] < 0:
                at = 100 * rest / (rest - leads[case])
                yield Crossing(criterion, ahead.name, behind.name, case, 100 * share, at)


def _tariff_crossings(
    ordered: Sequence[str], costs: Mapping[str, Cost], terms: Terms
) -> Iterator[Crossing]:
    for ahead, behind in combinations(ordered, 2):
        if (tariff := cost.break_even_tariff(costs[ahead], costs[behind])) is not None:
            yield Crossing("cost", ahead, behind, None, terms.tariff or 0.0, tariff)
