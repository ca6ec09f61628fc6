import random

import pytest

from pwcmoe import LinkProfile, PwcmoeError
from pwcmoe.channel.traces import read_trace
from tests.helpers import data_file


def test_an_snr_trace_averages_repeated_times_and_passes_over_gaps(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Timestamp,SNR,UL_bitrate\n2021.03.04_10.00.00,4,9\n2021.03.04_10.00.00,6,9\n"
        "2021.03.04_10.00.01,-,9\n2021.03.04_10.00.02,-3.5,9\n"
    )
    trace = read_trace(tmp_path / "t.csv")
    assert (trace.times_s, trace.values) == ([0, 2], [5, -3.5])


@pytest.mark.parametrize("units", [1, 10**3, 10**6, 10**9])
def test_times_since_1970_are_read_in_their_own_unit(tmp_path, units):
    rows = "".join(f"{(1_650_000_000 + 2 * n) * units},{n}\n" for n in range(3))
    (tmp_path / "t.csv").write_text(f"timestamp,snr\n{rows}")
    trace = read_trace(tmp_path / "t.csv")
    assert [*trace.times_s, trace.duration_s] == pytest.approx([0, 2, 4, 6])


@pytest.mark.parametrize(
    "rows",
    [
        "0,875;1\n1,000;2\n1,125;3",
        "1,750;1\n1,875;2\n2;3",
        "1,000;1,5\n1,125;2\n1,250;3",
        "1.000;1\n1.125;2\n1.250;3",
    ],
)
def test_three_decimals_are_decimals_where_the_file_shows_it(tmp_path, rows):
    (tmp_path / "t.csv").write_text(f"time;snr\n{rows}")
    assert read_trace(tmp_path / "t.csv").times_s == [0, 0.125, 0.25]


def test_a_capacity_trace_is_replayed_at_its_rate_with_its_outages(tmp_path):
    (tmp_path / "t.up").write_text("0\n20\n20\n350\n")
    trace = read_trace(tmp_path / "t.up")
    profile = trace.fit(LinkProfile.load("cell-10mhz"))
    link = trace(profile, None, random.Random(0))
    rates = sorted(round(profile.rate_bps(link.snr_db(step / 10))) for step in range(4))
    assert rates == [0, 0, 120_000, 360_000]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("time,snr\n0,good\n", "row 2"),
        ("time,rsrp\n0,1\n", "no SNR column"),
        ("1\nx\n", "row 2"),
        ("time,snr\n43846.31022,1\n43846.31023,2\n", "spreadsheet"),
        ('time,snr\n998,1\n"1,000",2\n', "row 3: the ',' in '1,000' may mark thousands"),
        ('time,snr\n"1,000",1\n"2,000",2\n', "row 2.*thousands"),
        ("time;snr\n998;1,5\n999;1\n1.000;2\n", "row 4.*thousands"),
        ("time,snr\n20210304100000,1\n20210304100001,2\n", "too large for seconds"),
        ("time,snr\n1600000000,1\n1600000001000,2\n", "row 3.*not all milliseconds"),
    ],
)
def test_a_bad_trace_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(PwcmoeError, match=cause):
        read_trace(tmp_path / "t.csv")


@pytest.mark.parametrize("name", ["ucc5g_driving.csv", "ucc5g_static.csv", "att_lte_driving.up"])
def test_published_traces_are_read_as_they_are(name):
    trace = read_trace(data_file(f"traces/{name}"))
    assert trace.duration_s > 100
    assert len(set(trace.values)) > 10
