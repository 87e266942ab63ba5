"""Power-management runtimes, by name. Private."""

from __future__ import annotations

from eemark._base.registry import Registry
from eemark._base.spec import parse_spec
from eemark.power.runtimes.base import Runtime

RUNTIMES: Registry[type[Runtime]] = Registry(
    "runtime",
    (
        (name, f"{__name__}.{target}")
        for name, target in (
            ("baseline", "static:Baseline"),
            ("min-freq", "static:MinFreq"),
            ("max-freq", "static:MaxFreq"),
            ("fixed", "static:Fixed"),
            ("governor", "static:Governor"),
            ("countdown", "countdown:Countdown"),
            ("countdown-slack", "countdown:CountdownSlack"),
            ("fermata", "adagio:Fermata"),
            ("andante", "adagio:Andante"),
            ("adagio", "adagio:Adagio"),
            ("pe-governor", "pe_governor:PeGovernor"),
            ("node-agent", "node_agent:NodeAgent"),
            ("green-queue", "green_queue:GreenQueue"),
            ("adaptive", "adaptive:Adaptive"),
            ("readex", "readex:Readex"),
        )
    ),
)


def parse_runtime(text: str) -> Runtime:
    """Return the runtime that `NAME[:key=value,...]` describes, with its parameters checked."""
    spec = parse_spec(text)
    return RUNTIMES.load(spec.name.replace("_", "-"))(spec)
