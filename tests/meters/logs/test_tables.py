"""Files as people have them. Unless a case says otherwise, the answer is 4000 J."""

import pytest
from pytest import approx

from eemark._base.errors import InputError
from eemark.meters.logs import source
from eemark.meters.logs.reader import read
from tests.meters.logs.support import figures, write

PLAIN = "time,watts|{0},100|{1},200|{2},300|"
CLEAR = {
    "plain": PLAIN,
    "no last line end": PLAIN[:-1],
    "semicolons": "Zeit;Leistung [kW]|{0};0,1|{1};0,2|{2};0,3|",
    "tabs, ms": "ts\tpower_W\tvolts|{0}000\t100\t230|{1}000\t200\t230|{2}000\t300\t230|",
    "blanks, ns": "# time Power (W)|{0}000000000  100|{1}000000000 200|{2}000000000 300|",
    "titles, units": "PDU 7|Rate,10|Date,2024-01-01||Time,P|s,mW|{0},1e5||{1},2e5|{2},3e5|,|",
    "footer": PLAIN + "Total,600|Exported 2024-01-01|",
    "joined logs": "time,watts|{0},100|# restart|time,watts|{1},200|{2},300|",
    "unsorted, repeated": "time,watts|{2},300|{0},100|{1},200|{0},100|",
    "no values": "time,watts|{0},100|{1},N/A|{1},-1|{1},9.91e37|{2},300|{3},|",
    "cut in the time": PLAIN + "17000",
    "cut in the value": "time,watts|{0},100.0|{1},200.0|{2},300.0|{3},3",
    "quotes": 'time,"P (W)",note|{0},"100,0","a|b"|{1},"200,0",|{2},"300,0",|',
    "a cell over two lines": 't,note,W|{0},"a|b",100|{1},c,200|{2},d,300|',
    "staggered meters": "t,rack pdu,W|{0},p1,50|{2},p1,150|{0},p2,50|{1},p2,100|{2},p2,150|",
    "units in cells": "timestamp, power|{0}, 100 W|{1}, 0.2 kW|{2}, 300 W|",
    "counter": "time,energy_uj|{0},5000000|{1},6000000|{2},4005000000|",
    "date and time": "Date;Time;W|31.01.2024;23:59:50;100|01.02.2024;00:00:10;300|",
    "american": "time,W|1/12/2024 11:59:50 PM,100|1/13/2024 12:00:10 AM,300|",
    "offsets": "time,W|2024-01-01T01:00:00+01:00,100|2024-01-01T00:00:20.000Z,300|",
    "month names": "time,W|Mon Jan  1 00:00:00 UTC 2024,100|01-Jan-2024 00:00:20 GMT,300|",
    "midnight": "time,W|23:59:50,100|00:00:10,300|",
    "elapsed": "elapsed (ms),W|0,100|20000,300|",
    "a column per meter": "time,node1_W,node2_W|{0},40,60|{2},200,100|",
    "total": "time,a (W),b (W),Total (W)|{0},40,60,100|{2},200,100,300|",
    "unnamed total": "time,cpu_W,gpu_W,node_W|{0},40,60,100|{2},200,100,300|",
    "a row per meter": "host,time,W|ann,{0},40|bob,{0},60|ann,{2},200|bob,{2},100|",
    "a row per metric": "time,metric,value,unit|{0},p,100,W|{0},u,9,V|{2},p,0.3,kW|{2},u,9,V|",
    "lmg": "# time utrms p1 p2|{0} 230 40 60|{1} 230 9.91e+37 80|{2} 230 200 100|",
}
# The file, the place that the message names, and the flags that settle it.
UNCLEAR = {
    "unit": ("time,power|{0},100|{2},300|", "log:2", "--unit W"),
    "no header": ("{0},100|{2},300|", "log:1", "--unit W"),
    "milli or mega": ("time,p_mw|{0},1e5|{2},3e5|", "log:2", "--unit mW"),
    "dates": ("t,W|01/02/2024 10:00:00,100|01/02/2024 10:00:20,300|", "log:2", "--dates dmy"),
    "thousands": ("time;mW|{0};100.000|{2};300.000|", "log:2", "--decimal comma"),
    "overlap": ("time,wall_W,cpu_W|{0},100,5|{2},300,5|", "wall_W", "--column wall"),
    "odd total": ("t,a_W,b_W,total_W|{0},1,2,100|{2},1,2,300|", "total", "--column total"),
    "both kinds": ("time,W,J|{0},100,0|{2},300,4000|", "log:2", "--column J"),
    "domains": ("t,domain,W|{0},pkg,100|{0},core,9|{2},pkg,300|{2},core,9|", "core", "--only pkg"),
    "conflict": ("time,W|{0},90|{0},110|{2},300|", "log:3", "--repeats mean"),
    "wrap": ("time,J|{0},3000|{1},500|{2},2000|", "log:3", "--wrap 5000"),
    "reset": ("time,J|{0},3000|{1},6000|{2},1000|", "log:4", "--wrap reset"),
    "intervals": ("time,J|{0},9|{1},3000|{2},1000|", "log:4", "--values interval"),
    "frozen": ("time,J|{0},2000|{1},2000|{2},2000|", "still", "--values interval"),
    "spreadsheet": ("time,W|45000,100|45000.000231481,300|", "log:2", "--time-unit excel"),
    "summer": (
        "t,W|2024-03-31 01:59:45,200|2024-03-31 01:59:50,200|2024-03-31 01:59:55,200|"
        "2024-03-31 03:00:00,200|2024-03-31 03:00:05,200|",
        "log:5",
        "--zone Europe/Berlin",
    ),
    "winter": (
        "t,W|2024-10-27 02:59:45,200|2024-10-27 02:59:50,200|2024-10-27 02:59:55,200|"
        "2024-10-27 02:00:00,200|2024-10-27 02:00:05,200|",
        "log:5",
        "--zone Europe/Berlin",
    ),
}
REFUSED = {
    "empty": ("", "", "empty"),
    "one row": ("time,W|{0},1|", "", "one reading"),
    "text for a value": (PLAIN + "{3},oops|", "", "log:5: 'oops'"),
    "text for a time": ("time,W|{0},1|soon,2|{2},3|", "", "log:3: 'soon'"),
    "bare decimal comma": (PLAIN + "{3},1,5|", "", "log:5: 3 cells"),
    "open quote": ('time,W,note|{0},1,|{1},2,"a|{2},3,|', "", "log:3: a quote"),
    "no such day": ("t,W|2024-02-28 10:00,1|2024-02-30 10:00,1|", "", "log:3"),
    "long line": ("x" * 2_000_000, "", "limit"),
    "total and parts": (CLEAR["total"], "--column a+b+total", "sum of the others"),
    "missed window": (PLAIN, "--to 1700000030", "22:13:40.000Z, but.*22:13:50.000Z"),
    "backward window": (PLAIN, "--from 1700000015 --to 1700000005", "empty"),
    "window needs zone": (CLEAR["date and time"], "--from 1706745595", "--zone"),
    "twice": ("t,W|2024-10-27 02:10,1|2024-10-27 02:20,1|", "--zone Europe/Berlin", "twice"),
    "never": ("t,W|2024-03-31 02:10,1|2024-03-31 02:20,1|", "--zone Europe/Berlin", "was no"),
    "zone": (PLAIN, "--zone Mars/Olympus", "valid zone"),
}


@pytest.mark.parametrize("name", CLEAR)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_clear_files_need_no_option(tmp_path, name, encoding):
    got = figures(write(tmp_path, CLEAR[name], encoding))
    assert (got["joules"], got["seconds"], got["mean_watts"]) == approx((4000, 20, 200))


@pytest.mark.parametrize("name", UNCLEAR)
def test_message_names_the_option_that_settles_it(tmp_path, name):
    text, place, flags = UNCLEAR[name]
    with pytest.raises(InputError, match=f"(?s){place}.*{flags.split()[0]}"):
        figures(write(tmp_path, text))
    assert figures(write(tmp_path, text), *flags.split())["joules"] == approx(4000)


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(tmp_path, name):
    text, flags, message = REFUSED[name]
    with pytest.raises(InputError, match=message):
        figures(write(tmp_path, text), *flags.split())


def test_a_run_needs_the_zone_and_zones_agree(tmp_path):
    path = write(tmp_path, "t,W|2023-11-14 23:13:20,1|2023-11-14 23:13:30,1|")
    with pytest.raises(InputError, match="log:FILE,zone="):
        read(path, {})
    for zone in ("Europe/Berlin", "+01:00"):
        assert list(read(path, {"zone": zone}).series[0].times) == [1700000000, 1700000010]


def test_window_between_samples(tmp_path):
    got = figures(write(tmp_path, PLAIN), "--from", "1700000005", "--to", "2023-11-14T22:13:35Z")
    assert (got["joules"], got["samples"], got["source"]) == (2000, 1, "measured")


def test_a_drop_out_lowers_the_coverage(tmp_path):
    got = figures(write(tmp_path, PLAIN + "{3},1|{9},1|"))
    assert (got["coverage"], got["largest_gap_seconds"]) == approx((1 / 3, 60))
    assert "interpolated" in got["notes"][0]


def test_an_interval_with_no_value_is_bridged_and_not_taken_as_no_energy(tmp_path):
    path = write(tmp_path, "time,J|{0},9|{1},1000|{2},|{3},1000|")
    assert figures(path, "--values", "interval")["joules"] == approx(3000)
    rows = "".join(f"{{{row}}},{'' if 2 < row < 8 else 1000}|" for row in range(10))
    got = figures(write(tmp_path, f"time,J|{rows}"), "--values", "interval")
    assert (got["joules"], got["coverage"]) == approx((9000, 1 / 3))


def test_a_gap_that_could_hide_a_wrap_is_refused_where_the_window_holds_it(tmp_path):
    path = write(tmp_path, "time,J|{0},0|{1},1000|{2},2000|{9},4000|")
    with pytest.raises(InputError, match=r"22:13:40.* to .*22:14:50.* could hide a wrap"):
        figures(path, "--wrap", "5000")
    assert figures(path, "--wrap", "5000", "--to", "1700000020")["joules"] == 2000
    assert read(path, {"wrap": "5000"}).series[0].channel.wrap_joules == 5000  # for a run's check


def test_a_late_block_settles_the_dates_and_keeps_its_line_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_SIZE", 64)
    text = "t,W|" + "".join(f"01/{day:02}/2024 00:00,1|" for day in range(1, 21))
    assert figures(write(tmp_path, text))["joules"] == 19 * 86400
    with pytest.raises(InputError, match="log:22: 'x'"):
        figures(write(tmp_path, text + "01/21/2024 00:00,x|"))
