"""The policies with a real control, against a stand-in node and stand-in counters."""

import json

import pytest

from tests.standins.cpufreq import CpufreqNode
from tests.support import needs_cpus_0_and_1

pytestmark = needs_cpus_0_and_1


@pytest.mark.parametrize(
    "runtime", ["adagio", "pe-governor", "adaptive:slowdown=10%", "node-agent"]
)
def test_a_foreign_program_switches_and_the_node_is_put_back(eemark, compiled, tmp_path, runtime):
    counters = {"LD_PRELOAD": str(compiled("missing_cache.c", "-shared", "-fPIC"))}
    late = (compiled("late.c"), "recv", 8, 4, 20000)
    command = (compiled("piped.c"),) if runtime == "node-agent" else late
    with CpufreqNode(tmp_path / "root") as node:
        before = node.snapshot()
        options = ("-n", 2, "--runtime", runtime, "-o", "o")
        eemark("exec", *options, "--", *command, env=node.environment | counters)
        assert node.snapshot() == before
    result = json.loads((eemark.folder / "o/result.json").read_text())
    assert result["runtime"]["control"] == "cpufreq"
    assert result["runtime"]["switches"] >= 2
    assert result["runtime"]["low_seconds"] > 0
