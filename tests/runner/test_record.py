"""What a result states of nodes that differ."""

from types import SimpleNamespace

import pytest

from eemark.runner.record.finish import _add_clock


@pytest.mark.parametrize(("pins", "stated"), [((800, 800), 800), ((800, 1500), None)])
def test_a_job_has_a_clock_only_if_all_its_nodes_have_it(pins, stated):
    reports = {f"n{n}": {"settings": {"mhz": mhz}, "read_mhz": []} for n, mhz in enumerate(pins)}
    document = {"clock": "real", "series": {}, "runtime": {}}
    _add_clock(document, SimpleNamespace(reports=reports), [])
    assert document["runtime"]["mhz"] == stated
