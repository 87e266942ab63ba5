"""The clock registers of Intel and AMD processors, behind the msr device or msr-safe."""

import errno
import time

from tests.standins.cpufreq_kernel import refusal

MPERF, APERF = 0xE7, 0xE8
_VALID = 1 << 63
_INTEL = {0xCE: 8 << 40 | 24 << 8, 0x199: 1 << 32 | 24 << 8}
_HWP = {0x770: 1, 0x771: 0x0808181E, 0x774: 0x5_80001E08}
_ZEN = {0xC0010061: 0x20, 0xC0010062: 0}
_ZEN_3 = {0xC0010064 + i: _VALID | fid for i, fid in enumerate((0x860, 0xA50, 0x1040))}
_ZEN_5 = {0xC0010064 + i: _VALID | mhz // 5 for i, mhz in enumerate((2400, 1600, 800))}
_CPPC = {0xC00102B0: 0x9678_3C28, 0xC00102B1: 1, 0xC00102B3: 0x8000_2896}

# vendor, family, flags, registers. Each runs from 800 MHz, with a base clock of 2400.
PROCESSORS = {
    "intel": ("GenuineIntel", 6, "", _INTEL),
    "intel-hwp": ("GenuineIntel", 6, "hwp", _INTEL | _HWP),
    "amd": ("AuthenticAMD", 0x19, "", _ZEN | _ZEN_3),
    "amd-zen5": ("AuthenticAMD", 0x1A, "", _ZEN | _ZEN_5),
    "amd-cppc": ("AuthenticAMD", 0x19, "cppc", _ZEN | _ZEN_3 | _CPPC),
}


class Processor:
    """`allowlist` maps registers to write masks, as msr-safe's does; None is the msr device."""

    def __init__(self, kernel, kind, allowlist=None, registers=None):
        self._kernel, self.allowlist = kernel, allowlist
        vendor, family, flags, defaults = PROCESSORS[kind]
        self.cpuinfo = (
            f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\nflags\t\t: fpu {flags}"
        )
        self.registers = {
            (cpu, at): value for cpu in kernel.clocks for at, value in defaults.items()
        }
        for at, values in (registers or {}).items():
            self.registers |= {(cpu, at): value for cpu, value in values.items()}
        self._cycles = dict.fromkeys(kernel.clocks, 0)
        self._ticks = self._last = 0

    def read(self, cpu, register):
        if self.allowlist is not None and register not in self.allowlist:
            raise refusal(errno.EACCES)
        if register == MPERF:  # both counters are latched here, so that their ratio is exact
            now = time.monotonic_ns() // 1000000
            self._ticks += (now - self._last) * 2400000
            for each, khz in self._kernel.clocks.items():
                self._cycles[each] += (now - self._last) * khz
            self._last = now
            return self._ticks
        if register == APERF:
            return self._cycles[cpu]
        if (cpu, register) not in self.registers:
            raise refusal(errno.EIO)
        return self.registers[cpu, register]

    def write(self, cpu, register, value):
        old = self.read(cpu, register)
        mask = -1 if self.allowlist is None else self.allowlist[register]
        if not mask:
            raise refusal(errno.EACCES)
        self.registers[cpu, register] = value = old & ~mask | value & mask
        if khz := self._decode(cpu, register, value):
            self._kernel.ask([cpu], khz)

    def _decode(self, cpu, register, value):
        first, second, desired = value.to_bytes(8, "little")[:3]
        policy = next(p for p in self._kernel.policies.values() if cpu in p.cpus)
        if register == 0x199 and not self.registers.get((cpu, 0x770)):
            return second * 100000
        if register == 0x774:
            highest = self.registers[cpu, 0x771] & 0xFF
            return max(first, min(second, desired or highest)) * policy.peak // highest
        if register == 0xC0010062 and not self.registers.get((cpu, 0xC00102B1)):
            return (2400000, 1600000, 800000)[value]
        if register == 0xC00102B3:
            nominal = self.registers[cpu, 0xC00102B0] >> 16 & 0xFF
            return max(second, min(first, desired or first)) * policy.base // nominal
        return None
