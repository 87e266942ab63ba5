"""What the reader of a comparison should know before trusting it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from eemark.studies import likeness
from eemark.studies.rows import Sample, control_of
from eemark.studies.runs import Run
from eemark.studies.verdicts import NO_INTERVAL


def cautions(runs: Sequence[Run], cases: Sequence[Sequence[Sample]]) -> list[str]:
    """Return the comparison's own warnings, and then those of its runs, each kind once."""
    complete = [run for run in runs if run.complete]
    notes = [note for run in runs for note in run.notes]
    for case in cases:
        notes += _of_case(case)
    if any(control_of(run) == "observe" for run in complete):
        notes.append("Control observe changes nothing: its figures show noise and its own cost.")
    if 0 < (void := sum(not run.joules for run in complete)) < len(complete):
        notes.append(f"{void} of {len(complete)} runs have no energy, and count for time only.")
    return [*dict.fromkeys(notes), *_of_runs(complete)]


def _of_case(case: Sequence[Sample]) -> Iterator[str]:
    yield from likeness.doubts([run for sample in case for run in sample.runs])
    for sample in case:
        if len({(run.data["iterations"][0]["start"], run.seconds) for run in sample.runs}) < len(
            sample.runs
        ):
            yield "Some runs are copies of each other, so their intervals are too narrow."
        if len(sample.runs) == 1:
            yield f"{NO_INTERVAL} Make 5 of each run, or more."
        elif sample.is_reference or not sample.ratios["overhead"]:
            continue
        elif not sample.pairs:
            yield "Some runs are unpaired, so a drift of the machine can pass for an effect."
        elif sample.pairs < len(sample.runs):
            yield "Runs whose block has no complete reference are left out of the percentages."


def _of_runs(runs: Sequence[Run]) -> Iterator[str]:
    """Warnings that differ only in their numbers are one kind, shown by its first example."""
    counts: Counter[str] = Counter()
    texts: dict[str, list[str]] = {}
    for run in runs:
        kinds = {re.sub(r"\d[\d.,]*", "0", text): text for text in run.warnings}
        counts.update(kinds.keys())
        for kind, text in kinds.items():
            texts.setdefault(kind, []).append(text)
    for kind, count in counts.items():
        first, varies = texts[kind][0], len(set(texts[kind])) > 1
        if count == len(runs) and not varies:
            yield first
        else:
            yield f"In {count} of {len(runs)} runs{', for example' if varies else ''}: {first}"
