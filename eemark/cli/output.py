"""What commands print, and where."""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from eemark.results.result import Result


def print_json(document: object) -> None:
    """Print the one object that `--json` promises."""
    print(json.dumps(document, indent=2, allow_nan=False))


def note(text: str) -> None:
    """Tell the user something, without disturbing standard output."""
    print(f"eemark: {text}", file=sys.stderr)


def print_result(result: Result, as_json: bool) -> None:
    """Print result.json, or its one-screen summary."""
    if as_json:
        print_json(result.data)
        return
    from eemark.report.terminal.summary import show_summary

    show_summary(result)
