"""Energy-efficiency benchmark suite for HPC systems.

The names in `__all__` are the whole public API; every module below this one is private.

    profile = eemark.load_profile("quick", {"general.iterations": 5})
    result = eemark.run(profile, eemark.Job(ranks=2))
    print(result.scores.efficiency, result.energy_source)

`phase`, `region` and `inputs` mark an MPI program of your own for `eemark tune`.
"""

from __future__ import annotations

from eemark._base.version import VERSION

TYPE_CHECKING = False  # importing typing would slow every command, agent and rank
if TYPE_CHECKING:
    from eemark._api import run
    from eemark._base.errors import EemarkError
    from eemark._regions import inputs, phase, region
    from eemark.profile.load import load_profile
    from eemark.profile.model import Profile
    from eemark.results.result import Result, load_result
    from eemark.results.scores import Scores
    from eemark.runner.job import Job

__all__ = [
    "EemarkError",
    "Job",
    "Profile",
    "Result",
    "Scores",
    "inputs",
    "load_profile",
    "load_result",
    "phase",
    "region",
    "run",
]
__version__ = VERSION

_HOMES = {
    "EemarkError": "_base.errors",
    "Job": "runner.job",
    "Profile": "profile.model",
    "Result": "results.result",
    "Scores": "results.scores",
    "inputs": "_regions",
    "load_profile": "profile.load",
    "load_result": "results.result",
    "phase": "_regions",
    "region": "_regions",
    "run": "_api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'eemark' has no attribute '{name}'")
    from importlib import import_module

    found = globals()[name] = getattr(import_module(f"eemark.{_HOMES[name]}"), name)
    return found
