"""RAPL counters through the kernel's powercap files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from eemark._base.availability import UnavailableError
from eemark.machine.sysroot import hardware_path, read_number, read_value
from eemark.machine.topology import online_cpus, socket_of
from eemark.meters.node.files import probe_micro, read_micro
from eemark.meters.node.rapl import Rapl, is_amd
from eemark.meters.series import Channel

_IF_DENIED = (
    "Ask the administrator to let you read /sys/class/powercap/intel-rapl:*/energy_uj, "
    "with chgrp and chmod g+r in a udev rule."
)
_IF_ABSENT = "On real hardware, `modprobe intel_rapl_msr` provides it."


class Powercap(Rapl):
    """Zones are known by their names: their numbers only count registrations."""

    summary = "RAPL counters of packages and DRAM, from /sys/class/powercap (also called rapl)"

    def open(self) -> None:
        root = hardware_path("/sys/class/powercap")
        self._files: list[Path] = []
        channels, domains = [], {}
        for domain, name, zone in _zones(root):
            if not self.wants(domain):
                continue
            # Some boards offer a DRAM zone with nothing behind it.
            if probe_micro(zone / "energy_uj", _IF_DENIED) or domain != "dram":
                self._files.append(zone / "energy_uj")
                channels.append(Channel(name, "energy", _wrap_joules(zone)))
                domains[re.sub(r"-die-\d+", "", name)] = domain  # a package's dies count as one
        self.settle_scope(domains.values(), str(root), _IF_ABSENT)
        # A package that read zero when the driver was loaded has no zone.
        packages = len(set(map(socket_of, online_cpus())))
        self.check_complete(list(domains.values()), packages, str(root))
        self.channels = channels
        if "interval" not in self.spec.parameters:
            # Even at 2 kW, no counter gets all the way round between two readings.
            smallest = min(channel.wrap_joules or 0 for channel in channels)
            self.interval = min(self.interval, max(0.005, smallest / 2000))

    def read(self) -> Sequence[float]:
        return [read_micro(file) for file in self._files]


def _zones(root: Path) -> Iterator[tuple[str, str, Path]]:
    """Yield the domain, channel name and folder of each zone that repeats no other."""
    # The memory-mapped interface repeats package 0.
    zones = sorted(root.glob("intel-rapl:*")) or sorted(root.glob("intel-rapl-mmio:*"))
    names = {zone.name: read_value(zone / "name") or "" for zone in zones}
    # Kernels before 6.11.1 repeat an AMD socket's counter for each of its chiplets.
    dies_repeat = any("-die-" in name for name in names.values()) and is_amd()
    seen = set()
    for zone in zones:
        name = names[zone.name]
        if package := re.fullmatch(r"(package-\d+)(-die-\d+)?", name):
            domain, name = "package", package[1] if dies_repeat else name
        elif name == "dram":
            parent = names.get(zone.name.rpartition(":")[0], zone.name)
            domain, name = "dram", f"{parent}/dram"
        elif name.startswith("psys"):
            domain, name = "platform", "psys"
        else:
            continue
        if name not in seen:
            seen.add(name)
            yield domain, name, zone


def _wrap_joules(zone: Path) -> float:
    path = zone / "max_energy_range_uj"
    microjoules = read_number(path) or 0
    if microjoules <= 0:
        cause = "the counter's range is unknown, so a wrap could not be undone"
        raise UnavailableError("failed", cause, place=str(path), remedy="Choose another meter.")
    return microjoules / 1e6
