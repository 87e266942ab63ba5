"""The TOML form of a profile. tomli keeps no positions, so they are found again in the text."""

from __future__ import annotations

from typing import Any

from eemark._base.text import Place, parse_toml
from eemark.profile.document import Document, Entry, Section, Word

_FURTHEST_LINES = 200


class _Finder:
    """Finds words one after another, in the order in which tomli returns them."""

    def __init__(self, text: str, source: str) -> None:
        self._source = source
        self._lines = text.split("\n")
        self._row = self._column = 0

    def next(self, text: str) -> Word:
        for row in range(self._row, min(self._row + _FURTHEST_LINES, len(self._lines))):
            line = self._lines[row]
            start = self._column if row == self._row else 0
            column = line.find(text, start, start + 10_000)
            if column >= 0 and "#" not in line[start:column]:
                self._row, self._column = row, column + len(text)
                return Word(text, Place(self._source, row + 1, line, column, len(text)))
        return Word(text, Place(self._source))


def parse_toml_profile(text: str, source: str) -> Document:
    """Split `text` into sections and entries."""
    document = Document.empty(source)
    finder = _Finder(text, source)
    for name, value in parse_toml(text, source).items():
        if isinstance(value, dict):
            section = document.add(finder.next(name))
            for key, item in value.items():
                _add(section, finder, key, item)
        else:
            _add(document.top, finder, name, value)
    return document


def _add(section: Section, finder: _Finder, key: str, value: Any) -> None:
    entry = Entry(finder.next(key))
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict | list):
            raise entry.key.place.error(
                f"'{key}' is nested", "Write text, a number or a flat list."
            )
        lines = (line.strip() for line in str(item).splitlines())
        entry.parts += [finder.next(line) for line in lines if line]
    section.add(entry)
