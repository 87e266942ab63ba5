"""What `eemark list` found."""

from __future__ import annotations

from typing import Any

from eemark.report.terminal import layout


def show_listing(found: dict[str, list[dict[str, Any]]]) -> None:
    for topic, rows in found.items():
        columns = [topic, *list(rows[0])[1:]]
        layout.grid(
            columns, ([_cell(value) for value in row.values()] for row in rows), len(columns)
        )


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {text or 'required'}" for key, text in value.items())
    return " ".join(value) if isinstance(value, list) else str(value)
