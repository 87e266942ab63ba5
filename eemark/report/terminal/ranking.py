"""A ranking or an acceptance test on a terminal, in the words of its report."""

from __future__ import annotations

from eemark.report.document import Block, Bullets, Table, Text
from eemark.report.formats.cells import heading, numeric_columns, plain_rows, printable
from eemark.report.procurement import outcome_sections
from eemark.report.procurement.ranking import DETAILS
from eemark.report.terminal import layout
from eemark.studies.procurement.acceptance import Acceptance
from eemark.studies.procurement.ranking import Ranking

_STYLES = {"plain": "", "lead": "bold", "note": "dim", "warning": "yellow"}


def show_outcome(outcome: Ranking | Acceptance) -> None:
    """The conclusion comes last, where it stays on the screen."""
    conclusion, *rest = outcome_sections(outcome)
    for section in (*rest, conclusion):
        for block in section.blocks if section.title != DETAILS else ():
            _show(block)


def _show(block: Block) -> None:
    if isinstance(block, Table):
        layout.heading(printable(f"{block.caption} ({block.label})"))
        numeric = numeric_columns(block)
        left = next((index for index in range(1, len(numeric)) if numeric[index]), len(numeric))
        layout.grid([printable(heading(c)) for c in block.columns], plain_rows(block), left)
        if block.note:
            _show(Text(block.note, "note"))
    elif isinstance(block, Text | Bullets):
        for line in [block.text] if isinstance(block, Text) else block.items:
            layout.console().print(
                layout.plain(printable(line), _STYLES[block.tone]), soft_wrap=True
            )
        print()
