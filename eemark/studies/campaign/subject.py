"""What a campaign runs, in the form that its folder keeps and holds a resumed campaign to."""

from __future__ import annotations

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from eemark._base.errors import InputError
from eemark._base.files import checksum
from eemark.kernels.catalogue import KERNEL_REVISION
from eemark.profile.model import Profile
from eemark.runner.job import Job
from eemark.runner.metering import asked_meters, job_model
from eemark.studies.campaign.file import Campaign, Command, Steps
from eemark.studies.campaign.matrix import profile_of
from eemark.studies.folder import fingerprint

# A resumed campaign may be on other hosts, with other paths, and with more time for each run.
_FREE = ("runtime", "hosts", "time_limit", "build_dir", "io_dir", "kernels", "machine_file")


def subject_of(campaign: Campaign, site: Job) -> dict[str, Any]:
    """How often things are run is left out, so that a campaign can be extended."""
    job = site.updated(campaign.options)
    profiles = [profile_of(campaign, name, job, {}) for name in campaign.profiles]
    return {
        "runtimes": campaign.runtimes,
        "seconds": campaign.seconds,
        "seed": campaign.seed,
        **({"striping": True} if campaign.striping else {}),
        "sweep": {k: asdict(v) if isinstance(v, Steps) else v for k, v in campaign.sweep.items()},
        "profile": {profile.name: profile_subject(profile) for profile in profiles},
        "command": {command.name: command_subject(command) for command in campaign.commands},
        **job_subject(job),
    }


def job_subject(job: Job) -> dict[str, Any]:
    options = {key: value for key, value in asdict(job).items() if key not in _FREE}
    # A meter's parameters can hold an address or a password, and results keep what matters.
    options["meter"] = [choice.label.partition(":")[0] for choice in asked_meters(job)]
    return {"option": options, "model": fingerprint(asdict(job_model(job, asked_meters(job))))}


def profile_subject(profile: Profile) -> dict[str, Any]:
    general = ("iterations", "size", "granularity", "load", "period", "distribution")
    return {
        **{key: getattr(profile, key) for key in general},
        "memory": str(profile.memory),
        "group": {
            group.name: {
                "fixed": group.fixed,
                "num_ranks": group.num_ranks,
                "function": ", ".join(map(str, group.sequence)),
            }
            for group in profile.groups
        },
        "fingerprint": profile.fingerprint,
        "kernel revision": KERNEL_REVISION,
        "kernel options": asdict(profile.catalogue.source),
    }


def command_subject(command: Command) -> dict[str, Any]:
    files = {name: name for name in command.inputs}
    if program := shutil.which(command.run[0]):
        files[command.run[0]] = program
    return {
        "run": command.run,
        "ranks": command.ranks,
        "compute_fraction": command.compute_fraction,
        "checksum of": {name: _checksum(Path(path)) for name, path in files.items()},
    }


def _checksum(path: Path) -> str:
    if not path.is_file():
        remedy = "A command's files are found from the folder that eemark is started in."
        raise InputError("no such file", place=str(path), remedy=remedy)
    return checksum(path)[:16]
