"""The `function` key.

sequence = call { "," call }
call     = kernel [ "*" times ]
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from eemark._base.errors import InputError, suggest
from eemark._base.text import Place
from eemark._base.units import parse_count
from eemark.kernels.catalogue import Catalogue
from eemark.kernels.names import parse_kernel
from eemark.profile.document import Entry, Word
from eemark.profile.model import Repeat

MAX_CALLS = 10_000


class Call(NamedTuple):
    """One item of a sequence, and where it was written."""

    repeat: Repeat
    place: Place


def parse_sequence(entry: Entry, groups: Sequence[str], catalogue: Catalogue) -> list[Call]:
    """Return a group's calls, with each partner spelt as its own heading spells it."""
    calls: list[Call] = []
    length = 0
    for word in entry.items():
        calls.append(Call(_parse_call(word, groups, catalogue), word.place))
        length += calls[-1].repeat.times
        if length > MAX_CALLS:
            cause = f"a sequence may have at most {MAX_CALLS} calls"
            raise word.place.error(cause, "Shorten it, and raise size to make more passes.")
    if not calls:
        remedy = "List at least one kernel; 'eemark list kernels' shows them."
        raise entry.key.place.error("the sequence is empty", remedy)
    return calls


def _parse_call(word: Word, groups: Sequence[str], catalogue: Catalogue) -> Repeat:
    name, star, times = word.text.partition("*")
    try:
        kernel = parse_kernel(name, catalogue)
        repeats = parse_count(times) if star else 1
    except InputError as error:
        remedy = "Put a comma between kernels." if _run_together(name) else error.remedy
        raise word.place.within(0, len(name)).error(error.cause, remedy) from None
    except ValueError as error:
        place = word.place.within(len(name) + 1, len(times))
        raise place.error("not a number of repeats", str(error)) from None
    if kernel.group:
        partner = next((g for g in groups if g.lower() == kernel.group.lower()), None)
        if partner is None:
            place = word.place.within(name.rindex(kernel.group), len(kernel.group))
            raise place.error(f"there is no group '{kernel.group}'", suggest(kernel.group, groups))
        kernel = replace(kernel, group=partner)
    return Repeat(kernel, repeats)


def _run_together(name: str) -> bool:
    return sum("_" in word for word in name.replace(";", " ").split()) > 1
