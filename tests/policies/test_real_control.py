"""The policies with a real control, against a stand-in node and stand-in counters."""

import json
import os

import pytest

from tests.standins.cpufreq import CpufreqNode
from tests.support import ROOT

pytestmark = pytest.mark.skipif(
    not os.sched_getaffinity(0) >= {0, 1}, reason="the stand-in node has CPUs 0 and 1"
)


@pytest.mark.parametrize(
    "runtime", ["adagio", "pe-governor", "adaptive:slowdown=10%", "node-agent"]
)
def test_a_foreign_program_switches_and_the_node_is_put_back(eemark, built, tmp_path, runtime):
    counters = {"LD_PRELOAD": str(built("missing_cache.c", "-shared", "-fPIC"))}
    late = (built(ROOT / "tests/runtime/programs/late.c"), "recv", 8, 4, 20000)
    command = (built("piped.c"),) if runtime == "node-agent" else late
    with CpufreqNode(tmp_path / "root") as node:
        before = node.snapshot()
        options = ("-n", 2, "--runtime", runtime, "-o", "o")
        eemark("exec", *options, "--", *command, env=node.environment | counters)
        assert node.snapshot() == before
    result = json.loads((eemark.folder / "o/result.json").read_text())
    assert result["runtime"]["control"] == "cpufreq"
    assert result["runtime"]["switches"] >= 2
    assert result["runtime"]["low_seconds"] > 0
