"""What commands print, and where."""

from __future__ import annotations

import json
import sys


def print_json(document: object) -> None:
    """Print the one object that `--json` promises."""
    print(json.dumps(document, indent=2, allow_nan=False))


def note(text: str) -> None:
    """Tell the user something, without disturbing standard output."""
    print(f"eemark: {text}", file=sys.stderr)
