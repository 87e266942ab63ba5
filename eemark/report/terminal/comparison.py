"""A comparison on the terminal: the conclusion, the tables, and then what to beware of."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from eemark._base.units import format_seconds
from eemark.report.terminal import layout
from eemark.report.words import MISSING, number, plural
from eemark.studies.statistics import Figure, half_width
from eemark.studies.verdicts import case_name

_Row = Mapping[str, Any]
_CHANGES = ("overhead", "energy_saving", "power_saving", "edp_saving")
_MOST_FAILURES = 10


def show_comparison(comparison: _Row, scores: bool = False) -> None:
    """With `scores`, or with only one runtime, each runtime's own means are shown as well."""
    rows, summary = comparison["rows"], comparison["summary"]
    layout.console().print(layout.plain(comparison["verdicts"][0] + "\n", "bold"))
    machines = list(dict.fromkeys(row["machine"] for row in rows))
    for machine in machines:
        if len(machines) > 1:
            layout.heading(f"{machine}\n")
        own = [row for row in rows if row["machine"] == machine]
        if summary:
            _show_changes(comparison, own)
        _show_summary(comparison, [e for e in summary if e["machine"] == machine])
        if scores or not summary:
            _show_means(comparison, own)
    if summary:
        print("\N{PLUS-MINUS SIGN} half of a 95% interval   * no runtime beats it on both counts\n")
    _show_failures(comparison["failed"])
    layout.warnings(comparison["warnings"])


def _source(comparison: _Row) -> str:
    if comparison["source"] == "none":
        words = "no energy"
    else:
        words = f"{comparison['source']} energy, {comparison['scope']}"
    return words + (", emulated clock" if comparison["clock"] == "emulated" else "")


def _columns(comparison: _Row) -> list[str]:
    """Under an emulated clock, or where nothing acted, there is nothing to call a saving."""
    observed = any(row["control"] == "observe" for row in comparison["rows"])
    word = "lower" if comparison["clock"] == "emulated" or observed else "saving"
    return ["time\noverhead", *(f"{what}\n{word}" for what in ("energy", "power", "EDP"))]


def _show_changes(comparison: _Row, rows: Sequence[_Row]) -> None:
    layout.heading(f"Per cent against {comparison['reference']} ({_source(comparison)})")
    lines, last = [], None
    for row in rows:
        if (name := case_name(row["workload"], row["case"])) != last:
            lines.append([layout.plain(name, "bold")])
        last = name
        cells = [""] * 4 if row["reference"] else [_change(row[key]) for key in _CHANGES]
        line = [f"  {_marked(row)}", str(row["n"]), *cells, _verdict(row)]
        lines.append([layout.plain(cell, "green" if row["best"] else "") for cell in line])
    _table(["", "n", *_columns(comparison), "verdict"], lines)


def _show_summary(comparison: _Row, entries: Sequence[_Row]) -> None:
    if (count := max((entry["workloads"] for entry in entries), default=0)) < 2:
        return
    layout.heading(f"Over {count} workloads ({_source(comparison)})")
    lines = []
    for entry in entries:
        mean, worst = ([_change(entry[part][k]) for k in _CHANGES] for part in ("mean", "worst"))
        style = "green" if entry["best"] else ""
        first = [_marked(entry), "mean", *mean, _verdict(entry)]
        lines += [[layout.plain(cell, style) for cell in first]]
        lines += [[layout.plain(cell) for cell in ("", "worst", *worst)]]
    _table(["", "", *_columns(comparison), "verdict"], lines)


def _show_means(comparison: _Row, rows: Sequence[_Row]) -> None:
    layout.heading(f"Means for one iteration ({_source(comparison)})")
    scored = any(row["scores"]["performance"]["value"] for row in rows)
    names = ("performance", "efficiency", "combined") if scored else ()
    lines = [
        [
            case_name(row["workload"], row["case"]),
            row["runtime"],
            str(row["n"]),
            format_seconds(row["seconds"]["value"]) + _spread(row["seconds"]),
            *(_mean(row[key]) for key in ("joules", "watts")),
            *(_mean(row["scores"][name]) for name in names),
        ]
        for row in rows
    ]
    cells = [[layout.plain(cell) for cell in line] for line in lines]
    _table(["workload", "runtime", "n", "time", "J", "W", *names], cells, left=2)


def _show_failures(failed: Sequence[_Row]) -> None:
    lines = [
        f"{each['workload']} under {each['runtime']}: {each['cause']}\n{each['folder']}"
        for each in failed[:_MOST_FAILURES]
    ]
    if len(failed) > _MOST_FAILURES:
        lines.append(f"{plural(len(failed) - _MOST_FAILURES, 'more run')}; --json lists them all")
    layout.facts((("Failed", line) for line in lines), "red")


def _table(columns: Sequence[str], lines: Sequence[Sequence[Text]], left: int = 1) -> None:
    """Names and verdicts may wrap. Figures never do."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    for index, name in enumerate(columns):
        text = index < left or name == "verdict"
        table.add_column(
            name, justify="left" if text else "right", overflow="fold", no_wrap=not text
        )
    for line in lines:
        table.add_row(*line)
    layout.show(table)


def _marked(row: _Row) -> str:
    return str(row["runtime"]) + (" *" if row["pareto"] else "")


def _verdict(row: _Row) -> str:
    """The table's heading already says where the figures come from."""
    return str(row["verdict"]).partition(" (e")[0]


def _change(figure: Figure) -> str:
    if figure["value"] is None:
        return MISSING
    margin = "" if figure["low"] is None else f" \N{PLUS-MINUS SIGN}{half_width(figure):.1f}"
    return f"{round(figure['value'], 1) + 0.0:.1f}{margin}"


def _mean(figure: Figure) -> str:
    return number(figure["value"]) + _spread(figure)


def _spread(figure: Figure) -> str:
    if not figure["value"] or figure["low"] is None:
        return ""
    return f" \N{PLUS-MINUS SIGN}{100 * half_width(figure) / figure['value']:.1f}%"
