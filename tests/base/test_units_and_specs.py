import pytest
from hypothesis import given
from hypothesis import strategies as st

from eemark._base.errors import EemarkError
from eemark._base.registry import Registry
from eemark._base.spec import Spec, parse_spec
from eemark._base.units import parse_bytes, parse_mhz, parse_seconds


@pytest.mark.parametrize("text", ["64M", "64m", "64 MiB", "64MB", "65536k", "67108864", "0.0625G"])
def test_sizes_are_powers_of_1024(text):
    assert parse_bytes(text) == 64 << 20


@pytest.mark.parametrize("text", ["", "M", "-1", "1,5G", "1e6", "64 Mbit", "nan", "9" * 5000])
def test_other_text_is_no_size(text):
    with pytest.raises(ValueError, match="such as"):
        parse_bytes(text)


def test_times_and_clocks():
    assert [parse_seconds(text) for text in ("500us", "500 \u00b5s", "0.5ms")] == [0.0005] * 3
    assert [parse_mhz(text) for text in ("2400", "2.4 GHz", "2400000kHz")] == [2400] * 3
    with pytest.raises(ValueError, match="unit"):
        parse_seconds("500")
    with pytest.raises(ValueError, match="MHz"):
        parse_mhz("2.4")


def test_commas_inside_a_value_stay_there():
    spec = parse_spec('Log:a,b.csv, query=p{x="1",y="2"},name="c,d=e"')
    assert spec == Spec("log", {"query": 'p{x="1",y="2"}', "name": "c,d=e"}, "a,b.csv")


@given(st.text('ab=,{} "', min_size=1), st.text("ab=,{} '"))
def test_a_spec_survives_being_written(argument, value):
    spec = Spec("name", {"key": value, "last": "1"}, argument)
    assert parse_spec(str(spec)) == spec


def test_a_duplicate_plug_in_is_an_error():
    with pytest.raises(EemarkError, match="both"):
        Registry("meter", [("a", "x:A"), ("a", "y:A")])
