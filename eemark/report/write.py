"""Chooses a report's format, and writes its files."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from eemark._base.errors import InputError
from eemark._base.files import write_atomically
from eemark.report.document import Document, Figure

FORMATS = ("html", "csv", "json", "md", "tex", "svg", "pdf")
_SUFFIXES = {name: name for name in FORMATS} | {"htm": "html", "markdown": "md", "latex": "tex"}
_NEVER_DATA = (".html", ".htm", ".md", ".tex", ".svg", ".pdf")
# How a report in CSV or JSON begins.
_OWN_DATA = re.compile(rb'machine,workload,|table,row,|\{\s*"format".*\s*"eemark".*\s*"title"')


def format_of(path: Path) -> str:
    """Return the format that a file's suffix asks for."""
    if found := _SUFFIXES.get(path.suffix[1:].lower()):
        return found
    remedy = f"End the name in one of .{', .'.join(FORMATS)}, or give --format."
    raise InputError("cannot tell the format from this name", place=str(path), remedy=remedy)


def require_harmless(path: Path, inputs: Sequence[Path]) -> None:
    """A report replaces an older report, and never the data that it is made from."""
    if not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return
    place = path.resolve()
    among_data = (place.parent / "result.json").exists() or any(
        place.is_relative_to(each.resolve()) for each in inputs
    )
    with place.open("rb") as file:
        head = file.read(200)
    if among_data and place.suffix not in _NEVER_DATA and not _OWN_DATA.match(head):
        cause = "this file lies among the results, and is not a report"
        raise InputError(cause, place=str(path), remedy="Name another file with -o.")


def render(document: Document, form: str) -> bytes:
    """Return `document` as one file in one of FORMATS."""
    from eemark.report.formats import data, html, latex, markdown

    if form in ("svg", "pdf"):
        return _figure_file(_figures(document), form)
    writers = {
        "html": html.html,
        "csv": data.tidy_csv,
        "json": data.json_text,
        "md": markdown.markdown,
        "tex": latex.latex,
    }
    return writers[form](document).encode()


def write_report(document: Document, path: Path, form: str) -> list[Path]:
    """Write `document`, and return the files. For figures, a `path` with no suffix is a folder."""
    if form in ("svg", "pdf") and (path.is_dir() or not path.suffix):
        files = {path / f"{f.name}.{form}": _figure_file([f], form) for f in _figures(document)}
    else:
        files = {path: render(document, form)}
    for file, content in files.items():
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            if file.exists() and not file.is_file():  # a pipe or a device is not to be replaced
                file.write_bytes(content)
            else:
                write_atomically(file.resolve(), content)
        except OSError as error:
            cause, remedy = f"cannot write here: {error.strerror}", "Name another file with -o."
            raise InputError(cause, place=str(file), remedy=remedy) from None
    return list(files)


def _figures(document: Document) -> list[Figure]:
    if figures := list(document.blocks(Figure)):
        return figures
    raise InputError("this report has no figures", remedy="Write it as HTML to see what it holds.")


def _figure_file(figures: list[Figure], form: str) -> bytes:
    from eemark.report.drawing import pdf
    from eemark.report.formats.figures import svg_sheet

    return pdf(figures) if form == "pdf" else svg_sheet(figures).encode()
