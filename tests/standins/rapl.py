"""A powercap tree whose counters advance and wrap as the kernel's do.

Other processes find it through EEMARK_SYSROOT=root.
"""

import os
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

INTEL_RANGE_UJ = 262143328850
DRAM_RANGE_UJ = 65712999613


def write_zone(root, zone, name, energy_uj=1, range_uj=INTEL_RANGE_UJ):
    """Create one zone, such as intel-rapl:0:1, and return its folder."""
    folder = Path(root) / "sys/class/powercap" / zone
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "name").write_text(f"{name}\n")
    (folder / "max_energy_range_uj").write_text(f"{range_uj}\n")
    (folder / "energy_uj").write_text(f"{energy_uj}\n")
    (folder / "enabled").write_text("1\n")
    return folder


@dataclass
class Counter:
    file: Path
    domain: str
    range_uj: int
    microjoules: float

    def publish(self):
        # Readers see the old file or the new. Allocating the block first spares the flush that
        # ext4 adds when one file is renamed over another.
        text = f"{int(self.microjoules) % self.range_uj}\n".encode()
        fresh = self.file.with_suffix(".fresh")
        with fresh.open("wb", buffering=0) as file:
            os.posix_fallocate(file.fileno(), 0, len(text))
            file.write(text)
        fresh.replace(self.file)


class RaplNode:
    """A node that draws `package_watts` + `dram_watts` in all, shared among its sockets.

    `dram_watts=None` leaves the DRAM zones out. Each package also has a `core` zone, which
    must not be added. `watts` may be changed while it runs; 0 freezes a counter.

    A busy disk holds a write up for a quarter of a second, so running counters live `in_memory`,
    unless their readers have another /dev/shm.
    """

    def __init__(
        self,
        root,
        package_watts=100.0,
        dram_watts=10.0,
        *,
        sockets=1,
        package_range_uj=INTEL_RANGE_UJ,
        period=0.003,
        in_memory=True,
    ):
        self.root = Path(root)
        self.environment = {"EEMARK_SYSROOT": str(self.root)}
        self.watts = {"package": package_watts, "core": 0.7 * package_watts, "dram": dram_watts}
        self._sockets = sockets
        self._period = period
        self._in_memory = in_memory
        self._cleanup = ExitStack()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._counters = []
        for socket in range(sockets):
            zone = f"intel-rapl:{socket:x}"
            self._add(zone, f"package-{socket}", package_range_uj)
            self._add(f"{zone}:0", "core", package_range_uj)
            if dram_watts is not None:
                self._add(f"{zone}:1", "dram", DRAM_RANGE_UJ)
        (self.root / "sys/class/powercap/intel-rapl").mkdir(exist_ok=True)

    def __enter__(self):
        if self._in_memory:
            self._move_to(Path(self._cleanup.enter_context(TemporaryDirectory(dir="/dev/shm"))))
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.freeze()
        self._cleanup.close()

    def freeze(self):
        """Stop every counter where it is."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def vanish(self):
        """Take the whole tree away, as unloading the driver does."""
        self.freeze()
        shutil.rmtree(self.root / "sys/class/powercap")

    def _add(self, zone, name, range_uj):
        # Start 20 J short of the top, so that even a short run meets a wrap.
        start = max(range_uj - 20_000_000, range_uj // 2)
        folder = write_zone(self.root, zone, name, start, range_uj)
        self._counters.append(
            Counter(folder / "energy_uj", name.partition("-")[0], range_uj, start)
        )

    def _move_to(self, folder):
        for number, counter in enumerate(self._counters):
            link, counter.file = counter.file, folder / str(number)
            shutil.move(link, counter.file)
            link.symlink_to(counter.file)

    def _run(self):
        with suppress(PermissionError):  # hardware does not wait for its turn on a core
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), -20)
        last = time.monotonic()
        while not self._stopping.wait(self._period):
            now = time.monotonic()
            for counter in self._counters:
                watts = self.watts[counter.domain] / self._sockets
                counter.microjoules += watts * (now - last) * 1e6
                counter.publish()
            last = now
