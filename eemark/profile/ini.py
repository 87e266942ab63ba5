"""The INI form of a profile.

file         = { line }
line         = [ heading | entry | continuation ] [ comment ]
heading      = "[" name "]"
entry        = key ( "=" | ":" ) value
continuation = more of the value before it: any other line under a list or an empty value
comment      = "#" text | ";" text        ";" only at the start of a line or after a space
"""

from __future__ import annotations

import re

from eemark._base.text import Place
from eemark.profile.document import Document, Entry, Section, trimmed

_COMMENT = re.compile(r"#|(?<!\S);")
_SEPARATOR = re.compile("[=:]")
_LIST_KEY = "function"


def parse_ini(text: str, source: str) -> Document:
    """Split `text` into sections and entries."""
    document = Document.empty(source)
    section = document.top
    entry: Entry | None = None
    for number, line in enumerate(text.split("\n"), 1):
        place = Place(source, number, line)
        code = _COMMENT.split(line, maxsplit=1)[0].rstrip().removesuffix("\\")
        if not code.strip():
            continue
        if code.lstrip().startswith("["):
            section, entry = _heading(document, code, place), None
        elif separator := _SEPARATOR.search(code):
            entry = Entry(trimmed(code, place, 0, separator.start()))
            section.add(entry)
            _extend(entry, code, place, separator.end())
        elif entry and (entry.key.text.lower() == _LIST_KEY or not entry.parts):
            _extend(entry, code, place, 0)
        else:
            word = trimmed(code, place, 0, len(code))
            raise word.place.error("cannot read this line", "Write key = value, or a [heading].")
    return document


def _heading(document: Document, code: str, place: Place) -> Section:
    name = trimmed(code, place, 0, len(code))
    if not code.rstrip().endswith("]") or not name.text:
        cause = "a heading must be a name in brackets, alone on its line"
        raise name.place.error(cause, "Write it like [general].")
    return document.add(name)


def _extend(entry: Entry, code: str, place: Place, start: int) -> None:
    if (part := trimmed(code, place, start, len(code))).text:
        entry.parts.append(part)
