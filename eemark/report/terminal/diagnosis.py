"""What `eemark doctor` found. Nodes with the same findings are shown once."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from rich.text import Text

from eemark._base.units import format_bytes
from eemark.report.terminal import layout

_STYLES = {"works": "green", "absent": "dim", "failed": "red"}
_Verdict = dict[str, Any]


def show_diagnosis(found: dict[str, Any]) -> None:
    _show("Running", found["tools"])
    alike: dict[tuple[object, ...], list[dict[str, Any]]] = {}
    for node in found["nodes"]:
        statuses = (v["status"] for part in ("meters", "controls", "settings") for v in node[part])
        alike.setdefault((node["cpu"], node["cores"], *statuses), []).append(node)
    for node, *others in alike.values():
        more = f" and {len(others)} more like it" if others else ""
        memory = format_bytes(node["memory_bytes"] or 0)
        layout.heading(f"{node['host']}{more}: {node['cpu']}, {node['cores']} cores, {memory}\n")
        _show("Meters", node["meters"])
        _show("Clock controls", [_with_proof(control) for control in node["controls"]])
        _show("Node settings", node["settings"])
        layout.facts(_conclusions(node), "bold")
        layout.warnings(note for each in (node, *others) for note in each["notes"])


def _show(title: str, verdicts: Iterable[_Verdict]) -> None:
    rows = (
        [
            verdict["name"],
            Text(verdict["status"].replace("_", " "), _STYLES.get(verdict["status"], "yellow")),
            "\n".join(filter(None, (verdict["detail"], verdict["remedy"]))),
        ]
        for verdict in verdicts
    )
    layout.grid([title, "", ""], rows, left=3)


def _with_proof(control: _Verdict) -> _Verdict:
    if not (proof := control["switching"]):
        return control
    verdict = control | {key: proof[key] for key in ("status", "detail", "remedy")}
    if proof["timeout_us"]:
        verdict["remedy"] = (
            f"Suggested: --runtime countdown-slack:timeout={proof['timeout_us']:.0f}us"
        )
    return verdict


def _conclusions(node: dict[str, Any]) -> list[tuple[str, str]]:
    meters = [meter["name"] for meter in node["meters"] if meter["status"] == "works"]
    controls = [c["name"] for c in map(_with_proof, node["controls"]) if c["status"] == "works"]
    return [
        ("Energy", f"measured by {', '.join(meters)}" if meters else
         "estimated only, unless you name an external meter with --meter"),
        ("Saving", f"real clocks through {', '.join(controls)}" if controls else
         "no clock can be set; --runtime countdown-slack --control sleep needs no privileges"),
    ]  # fmt: skip
