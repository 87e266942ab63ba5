"""Meter logs, told apart by content: CSV and TSV, PTDaemon, PowerTracer and LMG.

The way of a file: `source` yields its text in blocks; `delimited`, `ptdaemon` or `powertracer`
turns it into readings in file order; `tidy` makes series of them; `channels` picks those to add.
"""
