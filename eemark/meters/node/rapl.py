"""What the several ways to the RAPL registers have in common."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from eemark._base.availability import UnavailableError
from eemark._base.spec import Spec
from eemark.machine.topology import cpu_identity
from eemark.meters.base import INTERVAL_HELP, PolledMeter
from eemark.meters.scope import join_scopes

_DOMAINS = ("package+dram", "package", "dram", "platform")


class Rapl(PolledMeter):
    """Packages and DRAM, which never overlap; or the platform, which holds both."""

    parameters: ClassVar[Mapping[str, str]] = {
        "domains": "package, package+dram, dram or psys; by default packages and any DRAM",
        "interval": INTERVAL_HELP,
    }
    registers = "rapl"
    per_node = True
    scope = "package+dram"
    resolution = 0.001
    interval = 0.25
    instant = True

    def configure(self, spec: Spec) -> None:
        self.scope = spec.get("domains", _parse_domains, self.scope)

    def wants(self, domain: str) -> bool:
        """Tell whether `package`, `dram` or `platform` is to be read."""
        return domain in self.scope.split("+")

    def settle_scope(self, found: Iterable[str], place: str, remedy: str) -> None:
        """Narrow the scope to the domains that the node has. Only DRAM may be missing unasked."""
        domains = set(found)
        needed = self.scope.split("+") if "domains" in self.spec.parameters else ["package"]
        for domain in needed:
            if domain not in domains:
                remedy = "Leave out domains=." if domains or domain != "package" else remedy
                raise UnavailableError("absent", f"no {domain} counter", place=place, remedy=remedy)
        self.scope = join_scopes(domains)

    def check_complete(self, domains: Sequence[str], packages: int, place: str) -> None:
        """Refuse to pass some of a node's packages off as all. One may well have no memory."""
        found, memories = domains.count("package"), domains.count("dram")
        if self.wants("package") and found < packages:
            cause = f"only {found} of the node's {packages} packages have a counter"
            raise UnavailableError("failed", cause, place=place, remedy="Choose another meter.")
        if 0 < memories < packages:
            self.warnings.append(
                f"only {memories} of {packages} packages count their DRAM. "
                "If the others have memory too, give domains=package."
            )


def is_amd() -> bool:
    """Tell whether the processors have AMD's registers, with one counter for each socket."""
    return cpu_identity().get("vendor_id") in ("AuthenticAMD", "HygonGenuine")


def _parse_domains(text: str) -> str:
    domains = text.lower().replace(" ", "").replace("psys", "platform")
    if domains not in _DOMAINS:
        raise ValueError("Choose from: package, package+dram, dram, psys.")
    return domains
