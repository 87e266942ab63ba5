"""Time and peak memory of `eemark energy` on a long log, beside numpy.loadtxt on the same file.

Ten million rows must take under 20 s and 1 GB, with Unix times and with ISO times.
"""

from __future__ import annotations

import argparse
import math
import sys
import tempfile
from datetime import datetime, timezone
from pathlib import Path

from benchmarks.common import fresh_python

MAX_SECONDS, MAX_BYTES = 20.0, 1e9
START, ROWS_PER_SECOND = 1_700_000_000, 10

_EEMARK = """
import argparse
from eemark.cli import energy
parser = argparse.ArgumentParser()
energy.add_arguments(parser)
energy.main(parser.parse_args(namespace=argparse.Namespace(json=True)))
"""
_PEER = """
import json, sys, numpy as np
kind = "M8[ms]" if "iso" in sys.argv[1].rpartition("/")[2] else "f8"
times, watts = np.loadtxt(sys.argv[1], f"{kind},f8", delimiter=",", skiprows=1, unpack=True)
gaps = np.diff(times) / (1 if kind == "f8" else np.timedelta64(1, "s"))
print(json.dumps({"joules": float(((watts[1:] + watts[:-1]) / 2 * gaps).sum())}))
"""


def write_log(path: Path, rows: int, iso: bool) -> None:
    with path.open("w") as file:
        file.write("time,power (W)\n")
        for second in range(rows // ROWS_PER_SECOND):
            moment = datetime.fromtimestamp(START + second, timezone.utc)
            stamp = f"{moment:%Y-%m-%dT%H:%M:%S}" if iso else START + second
            file.writelines(
                f"{stamp}.{tenth}00,{200 + (second * 7919 + tenth * 613) % 30011 / 100:.2f}\n"
                for tenth in range(ROWS_PER_SECOND)
            )


def measure(program: str, *arguments: str) -> tuple[float, int, float]:
    """Return the seconds, peak bytes and joules of a fresh interpreter."""
    seconds, peak, found = fresh_python(program, *arguments)
    return seconds, peak, found["joules"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows, failed = parser.parse_args().rows, False
    for kind in ("unix", "iso"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{kind}.csv")
            write_log(path, rows, iso=kind == "iso")
            seconds, peak, joules = measure(_EEMARK, str(path), "--zone", "Europe/Berlin")
            peer_seconds, peer_peak, peer_joules = measure(_PEER, str(path))
        agrees = math.isclose(joules, peer_joules, rel_tol=1e-6)
        met = agrees and seconds < MAX_SECONDS and peak < MAX_BYTES
        failed |= not met
        print(
            f"{kind:<5}{rows:,} rows: eemark {seconds:.1f} s, {peak / 1e6:.0f} MB; "
            f"numpy.loadtxt {peer_seconds:.1f} s, {peer_peak / 1e6:.0f} MB; "
            f"time ratio {seconds / peer_seconds:.1f}; joules {'agree' if agrees else 'DIFFER'}; "
            f"target {'met' if met else 'MISSED'}"
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
