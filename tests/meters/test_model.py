import csv

import numpy as np
import pytest

from eemark import EemarkError
from eemark.machine.model import DEFAULT_MODEL, load_model
from eemark.meters.model import RankActivity, Stretch, node_joules
from tests.support import shared_data

MODEL = load_model()


@pytest.mark.parametrize(
    ("state", "kernels"),
    [("computing", "compute"), ("streaming", "memory_"), ("spinning", "busywait")],
)
def test_the_coefficients_are_the_least_squares_fit_to_the_epyc_summary(state, kernels):
    with shared_data("dvfs/rome_epyc7502_full_load_summary.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["kernel"].startswith(kernels)]
    cubes = [(int(row["mhz"]) / 2500) ** 3 for row in rows]
    dynamic, base = np.polyfit(cubes, [float(row["rapl_pkg_w"]) / 64 for row in rows], 1)
    curve = getattr(MODEL, state)
    assert (curve.base, curve.dynamic) == pytest.approx((base, dynamic), abs=0.001)


def test_each_state_and_clock_has_its_own_power():
    rank = RankActivity([Stretch(1.0, 1, 2, 0, 0), Stretch(0.6, 0, 0, 3, 0)], cpu_seconds=6)
    busy = (2.313 + 1.731) + 2 * (2.896 + 0.540) + 3 * (2.149 + 1.250 * 0.6**3)
    assert node_joules(MODEL, 2, [rank], 10) == pytest.approx(busy + 14 * 1.775)


def test_time_off_the_processor_is_asleep_and_comes_out_of_io_first():
    rank = RankActivity([Stretch(1.0, 1, 0, 1, 8)], cpu_seconds=2)
    assert node_joules(MODEL, 1, [rank], 10) == pytest.approx(4.044 + 3.399 + 8 * 1.775)


def test_two_threads_of_one_core_draw_its_power_once():
    rank = RankActivity([Stretch(1.0, 1, 0, 0, 0)], cpu_seconds=1)
    assert node_joules(MODEL, 1, [rank, rank], 1) == pytest.approx(4.044)


@pytest.mark.parametrize(
    ("old", "new"), [("[2500, 2400", "[2400, 2500"), ("= 1.775", "= 0"), ("= 0.7", "= 7")]
)
def test_an_unusable_model_is_refused(tmp_path, old, new):
    (tmp_path / "m.toml").write_text(DEFAULT_MODEL.read_text().replace(old, new))
    with pytest.raises(EemarkError, match="not a usable model"):
        load_model(tmp_path / "m.toml")
