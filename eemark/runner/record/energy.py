"""Every meter's figures for a finished job. NumPy is loaded only where there are samples."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from eemark.meters.choice import MeterChoice
from eemark.meters.recording import Recording
from eemark.results.energy import Document, meter_warnings, set_energy, windows
from eemark.runner.record.groups import add_kernel_energy
from eemark.runner.record.ranks import Rank
from eemark.runner.record.raw import estimated
from eemark.runner.record.regions import add_regions
from eemark.runner.session import Session


def add_energy(
    document: Document,
    session: Session,
    ranks: Sequence[Rank],
    raw: Document,
    recordings: Sequence[Recording],
) -> None:
    """Account for each meter, and let the chosen one score."""
    metering, hosts = session.metering, list(session.nodes)
    choices = metering.choices
    figures = [
        measured_figures(document, choice, recordings)
        if choice.feeds
        else _estimated_figures(document, session, raw)
        for choice in choices
    ]
    best = 0
    if metering.contenders > 1:
        from eemark.meters.accounting import pick_auto

        best = pick_auto(figures[: metering.contenders]) or 0
    figures = figures[best : best + 1] + figures[:best] + figures[best + 1 :]
    set_energy(document, figures, scored=metering.contenders > 0)
    document["warnings"][:0] = [*filter(None, [metering.note]), *meter_warnings(figures)]
    energy_in = None
    if document["energy"]["source"] == "measured":
        from eemark.meters.accounting import joules_between

        add_power_series(document, choices[best], recordings)
        energy_in = partial(joules_between, choices[best], recordings, hosts)
        if len(document["groups"]) == 1:
            add_kernel_energy(document["groups"][0], ranks[0], energy_in)
    add_regions(document, session, ranks, energy_in)


def measured_figures(
    document: Document, choice: MeterChoice, recordings: Sequence[Recording]
) -> Document:
    """Return one real meter's entry for `meters`."""
    from eemark.meters.accounting import account

    hosts, idle = [node["host"] for node in document["machine"]["nodes"]], document["idle"]
    rest = [(idle["start"], idle["start"] + idle["seconds"])] if idle else None
    idle_watts = account(choice, recordings, hosts, rest)["watts"] if rest else None
    return account(choice, recordings, hosts, windows(document)) | {"idle_watts": idle_watts}


def add_power_series(
    document: Document, choice: MeterChoice, recordings: Sequence[Recording]
) -> None:
    """Keep the scoring meter's power over the timed span, for plots."""
    from eemark.meters.accounting import power_over_time

    timed = windows(document)
    document["series"]["watts"] = power_over_time(choice, recordings, timed[0][0], timed[-1][1])


def _estimated_figures(document: Document, session: Session, raw: Document) -> Document:
    cores = sum(node["cores"] for node in document["machine"]["nodes"])
    idle_watts = session.model.asleep_watts * cores if document["idle"] else None
    return estimated(raw, session.model, document) | {"idle_watts": idle_watts}
