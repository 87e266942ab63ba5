"""Each policy alone, on sequences of events that are worked out from its paper."""

import pytest

NEVER = (None, None, None)


def test_fermata_sets_a_timer_after_a_call_of_twice_the_threshold(rank):
    one = rank("fermata")
    assert one.call(site=1, slack=150_000, copy=50_000) == NEVER  # nothing is known yet
    assert one.call(site=2, slack=199_000) == NEVER  # nor of this place
    assert one.call(site=1, slack=10) == (100_000, 100_000, None)
    assert one.call(site=2, slack=900_000) == NEVER  # 199 ms were too few
    assert one.call(site=1, slack=900_000) == NEVER  # only the last time counts


def steps(one, count, until=10_000, us=6000, follows=100, nothing_slows=False):
    """Return the clocks of a task whose partner always arrives after `until`."""
    one.call()
    clocks = []
    for _ in range(count):
        clocks.append(one.work(us, follows))
        took = us * (1 + (0 if nothing_slows else follows / 100 * (2400 / clocks[-1] - 1)))
        one.call(slack=max(0, round(until - took)))
    return clocks


@pytest.mark.parametrize("control", ["real", "emulated"])
def test_andante_fills_the_slack(rank, control):
    # 6 ms take 7.2 at 2000 MHz, 9 at 1600 and 12 at 1200.
    assert steps(rank("andante", control), 3) == [2400, 1600, 1600]
    # Bound by memory, it takes 6.3 ms at 1600, so at most 8.4 at 1200.
    assert steps(rank("andante", control), 3, follows=10) == [2400, 1600, 1200]


def test_andante_learns_no_rates_where_nothing_slows(rank):
    assert steps(rank("andante", "observe"), 4, nothing_slows=True) == [2400, 1600, 1600, 1600]


def test_andante_keeps_a_margin_and_spares_short_tasks(rank):
    assert steps(rank("andante:margin=15%"), 2) == [2400, 2000]  # 9 ms and 15% are 10.35
    assert steps(rank("andante:shortest=7ms"), 2) == [2400, 2400]


def test_andante_speeds_up_a_task_that_has_become_critical(rank):
    one = rank("andante")
    assert steps(one, 2) == [2400, 1600]
    assert one.work(6000) == 1600
    one.call(slack=3)
    assert one.work(6000) == 2400


def test_andante_tells_tasks_apart(rank):
    one, clocks = rank("andante"), []
    one.call(site=1)
    for _ in range(2):
        clocks.append(one.work(1000))
        one.call(site=2, slack=5000)
        clocks.append(one.work(1000))
        one.call(site=1, slack=0)
    assert clocks == [2400, 2400, 1200, 2400]


def test_adagio_slows_the_task_and_times_only_the_slack_that_is_left(rank):
    one = rank("adagio")
    assert one.call(slack=0, copy=50_000) == NEVER
    assert one.work(2000) == 2400
    assert one.call(slack=8000) == NEVER  # a long copy is no slack
    assert one.work(2000) == 1200
    assert one.call(slack=900) == (500, None, None)
    one.work(2000)
    assert one.call() == NEVER


def test_pe_governor_follows_the_misses_with_hysteresis(rank):
    one = rank("pe-governor", hosted=True)
    clocks = [one.kernel(0, 2000, 50, misses=misses) for misses in (25, 30, 20, 19, 25, 25)]
    assert clocks == [2400, 2400, 1200, 1200, 2400, 2400]


def test_pe_governor_treats_phases_apart_and_keeps_mpi_fast(rank):
    one, clocks = rank("pe-governor"), []
    for _ in range(2):
        for site, us, misses in ((1, 2000, 100), (2, 2000, 1), (3, 10, 100)):
            one.call(site)
            assert one.call_mhz == 2400
            clocks.append(one.work(us, misses=misses))
    assert clocks == [2400, 2400, 2400, 1200, 2400, 2400]


def test_pe_governor_takes_the_kernels_counts_under_an_emulated_clock(rank):
    one = rank("pe-governor", "emulated", hosted=True)
    clocks = [one.kernel(place, 500, follows) for place, follows in ((0, 3), (1, 94)) * 2]
    assert clocks == [2400, 2400, 1200, 2400]


def test_the_node_slows_only_while_no_rank_works(rank, tmp_path):
    (tmp_path / "page").write_bytes(bytes(4096))
    master, worker = (rank("node-agent", shared=tmp_path / "page") for _ in range(2))
    assert worker.enter() == (500, None, 500)
    assert not worker.c.may_lower()  # the master computes on this node
    master.enter(io=True)
    assert not worker.c.may_lower()  # until the master's own timeout
    assert master.c.may_lower()
    assert worker.c.may_lower()
    master.c.leave(0, 5000)
    assert not worker.c.may_lower()


@pytest.mark.parametrize(
    ("load", "margin", "mhz"),
    [(100, 0, 2400), (84, 0, 2400), (83, 0, 2000), (65, 0, 1600), (65, 5, 2000), (10, 5, 1200)],
)
def test_green_queue_takes_the_lowest_clock_that_keeps_up(rank, load, margin, mhz):
    assert rank(f"green-queue:loads=100/{load},margin={margin}", number=1).first_mhz == mhz


@pytest.mark.parametrize("control", ["emulated", "observe"])
@pytest.mark.parametrize(("follows", "mhz"), [(94, {2400}), (3, {2000, 1600}), (0, {1200})])
def test_adaptive_slows_work_as_far_as_the_budget_goes(rank, control, follows, mhz):
    # Where 3% follow the clock, 2000 MHz cost 0.6% and 1600 MHz cost 1.5%.
    one = rank("adaptive:latency=0s", control, hosted=True)
    assert {one.kernel(0, 1000, follows) for _ in range(100)} == mhz
    one.call()
    assert one.c.booked_us() <= 1000
    if control == "emulated":
        assert one.c.booked_us() == pytest.approx(one.c.stretched_us(), abs=1)


def test_adaptive_backs_off_where_a_real_clock_hurts_more_than_foreseen(rank):
    one = rank("adaptive", hosted=True)
    clocks = [one.kernel(0, 10_000, follows=100, modelled=3) for _ in range(200)]
    one.call()
    delay = sum(10_000 * (2400 / mhz - 1) for mhz in clocks)
    assert 0 < delay <= one.c.booked_us() <= 20_000


def test_adaptive_gives_up_waits_whose_switches_cost_too_much(rank):
    # A switch costs 50 us, which 5 ms have to earn.
    one, lowered = rank("adaptive"), 0
    for _ in range(100):
        one.work(400)
        lowered += one.call(slack=600)[0] < 600
    assert 10 <= lowered <= 20
    assert one.c.booked_us() == 50 * lowered
    one.work(100_000)
    assert one.enter(io=True) == (500, None, 500)
    assert rank("adaptive:slowdown=0%").call() == NEVER
