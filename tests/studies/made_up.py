"""Runs with chosen figures, made from the document of one real run."""

import json
from itertools import count
from pathlib import Path

from eemark.results.energy import set_energy
from eemark.studies.runs import Run

_STARTS = count(1_800_000_000, 100)


class Maker:
    def __init__(self, real):
        self._real = real

    def document(self, runtime="baseline", seconds=1.0, joules=100.0, workload="app", **changes):
        """`changes` replace keys, or with `work__size=...` the keys of a table."""
        data = self._real | {"seconds": seconds, "clock": "real", "model": None, "warnings": []}
        data["iterations"] = [{"start": next(_STARTS), "seconds": seconds, "joules": joules}]
        data["work"] = data["work"] | {"name": workload}
        data["runtime"] = data["runtime"] | {"name": runtime, "control": "cpufreq"}
        meter = {"source": "measured", "joules": joules, "iteration_joules": [joules]}
        set_energy(data, [data["meters"][0] | meter | {"watts": joules and joules / seconds}])
        for key, value in changes.items():
            table, _, inner = key.partition("__")
            data[table] = data[table] | {inner: value} if inner else value
        return data

    def run(self, runtime="baseline", seconds=1.0, joules=100.0, block=None, **changes):
        """A run with a `block` belongs to a study."""
        data = self.document(runtime, seconds, joules, **changes)
        return Run(
            Path(f"{runtime}-{block}"),
            data,
            workload=data["work"]["name"],
            runtime=runtime,
            repetition=block,
            study="study" if block else None,
        )

    def repeated(self, runtime, seconds, joules, **changes):
        """Five blocks with a little noise, which differs from one runtime to the next."""
        noise = [1 + 0.001 * ((len(runtime) * block**2) % 7 - 3) for block in range(5)]
        return [
            self.run(runtime, seconds * each, joules and joules * each, block, **changes)
            for block, each in enumerate(noise, 1)
        ]

    def stored(self, folder, *arguments, **changes):
        folder.mkdir(parents=True)
        (folder / "result.json").write_text(json.dumps(self.document(*arguments, **changes)))
        return folder
