"""Which meters a job reads, and where."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eemark._base.errors import InputError
from eemark._base.spec import Spec
from eemark.machine.model import MachineModel, load_model
from eemark.meters.choice import MeterChoice, is_per_node, parse_meter
from eemark.meters.survey import Survey, auto_candidates, how_to_enable
from eemark.runner.job import Job

ESTIMATED_NOTE = "Energy is estimated by a model, not measured."
_MODEL = MeterChoice("model")


@dataclass(frozen=True)
class Metering:
    """One of the first `contenders` of `choices` scores: several under `auto`, none for `none`."""

    choices: tuple[MeterChoice, ...]
    contenders: int
    note: str = ""

    @property
    def uses_model(self) -> bool:
        return any(choice.label == "model" for choice in self.choices)

    def feeds(self, per_node: bool) -> list[Spec]:
        """Return the feeds that each agent reads, or those that the driver reads."""
        feeds = (feed for choice in self.choices for feed in choice.feeds)
        return [feed for feed in feeds if is_per_node(feed) == per_node]


def asked_meters(job: Job) -> list[MeterChoice]:
    """Read the job's meters, and refuse a real one under a clock that is not."""
    asked = [parse_meter(text) for text in job.meter]
    if job.control == "emulated" and asked[0].feeds:
        cause = f"under an emulated clock, {asked[0].label} would measure the emulation itself"
        raise InputError(cause, remedy="Leave --meter out, or give a real --control.")
    if job.control == "emulated" and asked[0].label == "auto":
        asked[0] = _MODEL
    return asked


def secret_variables(asked: Sequence[MeterChoice]) -> list[str]:
    """Name the variables that the user chose for the passwords of meters on the nodes."""
    feeds = (feed for choice in asked for feed in choice.feeds if is_per_node(feed))
    return [name for f in feeds for key, name in f.parameters.items() if key.endswith("-env")]


def job_model(job: Job, asked: Sequence[MeterChoice]) -> MachineModel:
    """Return the one model behind the job's estimates and its emulated clock."""
    named = (choice.spec.parameters.get("file") for choice in asked if choice.spec)
    return load_model(next(filter(None, named), job.machine_file))


def choose_meters(asked: Sequence[MeterChoice], surveys: Mapping[str, Survey]) -> Metering:
    """Replace `auto` with what the nodes have."""
    found = auto_candidates(dict(surveys)) if any(c.label == "auto" for c in asked) else []
    meant = {"auto": found or [_MODEL], "none": []}
    expanded = [meant.get(choice.label, [choice]) for choice in asked]
    choices = {choice.label: choice for group in expanded for choice in group}
    note = ""
    if asked[0].label == "auto" and not found:
        note = f"{ESTIMATED_NOTE} {how_to_enable(dict(surveys))}"
    return Metering(tuple(choices.values()), len(expanded[0]), note)
