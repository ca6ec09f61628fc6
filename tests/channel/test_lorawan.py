import math
import random
import time
from collections import Counter, defaultdict
from itertools import accumulate, pairwise

import numpy as np
import pytest

from pwcmoe import CellSettings, Classifier, LinkProfile, LiveLink, Options, PwcmoeError
from pwcmoe.channel.cell import Offer
from pwcmoe.channel.energy import battery_years, drawn_mj
from pwcmoe.channel.lorawan import Device, Frame, Gateway
from pwcmoe.channel.lorawan_cell import simulate_lorawan
from pwcmoe.channel.regions import REGIONS, DataRate
from pwcmoe.wire.downlink import encode_scores
from pwcmoe.wire.frame import REQUEST_HEADER_BYTES, answer_bytes

EU, US = LinkProfile.load("lorawan-eu868"), LinkProfile.load("lorawan-us915")
LONG = "why was I charged an extra fee when I took cash out of the machine with my new card abroad"


def steady(snr_db):
    class Steady:
        def __init__(self, *_):
            self.snr_db = lambda time_s: snr_db

    return Steady


def run(profile, size=12, link=None, **cell):
    """An edge with `size` bytes to send, cut to its budget, and six scores to hear."""
    settings, link = CellSettings(**cell), {"make_link": link} if link else {}
    return simulate_lorawan(
        profile, settings, lambda _, budget: Offer(min(size, budget), 15, 1), seed=0, **link
    )


def semtech_ms(factor, khz, size, crc=True):
    """Section 6.1.4 of the SX1261/2 data sheet, which arranges the formula in another way."""
    bits = max(8 * size + 16 * crc - 4 * factor + 8 + 20, 0)
    optimised = factor >= 11 and khz == 125
    symbols = 8 + 4.25 + 8 + -(-bits // (4 * (factor - 2 if optimised else factor))) * 5
    return 2**factor / khz * symbols


@pytest.mark.parametrize(
    ("factor", "khz", "size", "microseconds"),
    [
        # From the tests of The Things Stack's pkg/toa.
        *zip(
            range(7, 13),
            [125] * 6,
            [10] * 6,
            (41216, 72192, 144384, 288768, 577536, 991232),
            strict=True,
        ),
        (7, 500, 10, 10304),
        (7, 125, 15, 46336),
        (7, 125, 16, 51456),
        # The largest frame of US915's slowest rate, and one of 7 bytes more.
        (10, 125, 24, 370688),
        (10, 125, 31, 452608),
    ],
)
def test_airtime_agrees_with_published_values(factor, khz, size, microseconds):
    assert 1e6 * DataRate(factor, 0, 1000 * khz).airtime_s(size) == pytest.approx(microseconds)


@pytest.mark.parametrize("region", REGIONS.values(), ids=REGIONS)
def test_airtime_is_semtechs_at_every_rate_and_size(region):
    for rate in (*region.rates, *region.rx1_rates.values(), region.rx2.rate):
        for size in range(13, 14 + rate.max_payload_bytes):
            for crc in (True, False):
                expected = semtech_ms(rate.spreading_factor, rate.bandwidth_hz / 1000, size, crc)
                assert 1000 * rate.airtime_s(size, downlink=not crc) == pytest.approx(expected)


def test_the_rate_follows_the_snr_and_a_whole_request_fits_its_frame():
    def frames(profile, *snrs_db):
        rates = [profile.data_rate(snr_db) for snr_db in snrs_db]
        sizes = [profile.budget_bytes(snr_db) + REQUEST_HEADER_BYTES for snr_db in snrs_db]
        return [(rate.spreading_factor, size) for rate, size in zip(rates, sizes, strict=True)]

    assert frames(EU, 2.5, 2.4, -2.5, -5, -7.5, -7.6, -20) == [
        *((7, 242), (8, 242), (9, 115), (10, 51), (11, 51), (12, 51), (12, 51))
    ]
    assert frames(US, 30, 0, -2.5, -2.6, -15) == [(7, 242), (8, 125), (9, 53), (10, 11), (10, 11)]
    assert frames(LinkProfile.load("lora"), 30, -15) == [(10, 11), (10, 11)]
    assert EU.budget_bytes(-20.1) == US.budget_bytes(-15.1) == 0


def test_a_budget_leaves_time_for_the_answer_and_the_default_deadline_is_the_links():
    answer = answer_bytes(encode_scores(np.log(np.full(77, 1 / 77))))
    trip_ms = semtech_ms(12, 125, 14 + 11) + 1000 + semtech_ms(12, 125, 13 + answer, crc=False)
    assert (EU.budget_bytes(-15, trip_ms + 1), EU.budget_bytes(-15, trip_ms - 1)) == (11, 6)
    assert Options(link=EU, snr_db=-15).budget_bytes == 50
    assert Options(link=EU, snr_db=-15, deadline_ms=2000).budget_bytes == 0
    assert (Options(link=EU).deadline_ms, Options(link=LinkProfile()).deadline_ms) == (10_000, 2000)


@pytest.mark.parametrize("load", [0.1, 0.5, 1, 2])
def test_one_channel_with_no_capture_follows_pure_aloha(load):
    profile, airtime_s = US.replace(channels=1, capture=False), semtech_ms(7, 125, 26) / 1000
    # The station is too slow to answer, so the gateway never stops listening.
    cell = {"devices": 2000, "queries": 5000, "station_ms": 3000, "station_workers": 1000}
    exchanges = run(profile, link=steady(20), query_interval_s=2000 * airtime_s / load, **cell)
    heard = sum(not frame.loss for exchange in exchanges for frame in exchange.frames)
    throughput = heard * airtime_s / exchanges[-1].asked_s
    assert throughput == pytest.approx(load * math.exp(-2 * load), rel=0.06, abs=0.004)


def losses(*frames, profile=EU):
    """Each frame is its spreading factor, its SNR and its channel. All of them overlap."""
    gateway, channels = Gateway(profile), profile.lorawan.channels
    made = [Frame(channels[n], DataRate(sf, 51), 20, 0, 1, snr_db=db) for sf, db, n in frames]
    for tell in (gateway.begin, gateway.end):
        for frame in made:
            tell(frame)
    return [frame.loss for frame in made]


def test_a_frame_survives_those_that_are_6_db_weaker_or_of_another_rate_or_channel():
    lost = "collision"
    assert losses((7, 6.1, 0), (7, 0, 0)) == [None, lost]
    assert losses((7, 5.9, 0), (7, 0, 0)) == [lost, lost]
    assert losses((7, 8, 0), (7, 0, 0), (7, 0, 0)) == [lost] * 3
    assert losses((7, 0, 0), (9, 15, 0), (7, 0, 1)) == [None] * 3
    assert losses((7, 0, 0), (9, 17, 0)) == [lost, None]
    assert losses((7, 30, 0), (9, 30, 0), profile=EU.replace(capture=False)) == [lost, lost]
    nine = [(7, 0, channel) for channel in range(9)]
    assert losses(*nine, profile=US) == [None] * 8 + ["gateway_busy"]


def test_the_gateway_falls_back_to_the_second_window_and_is_deaf_while_it_sends():
    gateway, rate = Gateway(EU), EU.data_rates[-1]
    device = Device(EU, steady(10)(), random.Random(0))

    def uplink(start_s):
        frame = Frame(EU.lorawan.channels[0], rate, 26, start_s, start_s + 0.06)
        gateway.begin(frame)
        gateway.end(frame)
        return frame

    def answer(frame, size=15):
        return gateway.answer(device, frame, size, frame.end_s, math.inf)

    first = answer(uplink(0))
    assert (first.start_s, first.rate.spreading_factor) == (pytest.approx(1.06), 7)
    assert uplink(1.05).loss == "gateway_sending"
    assert answer(uplink(1.5), size=52) == "gateway_duty_cycle"
    second = answer(uplink(2))
    assert (second.start_s, second.rate.spreading_factor) == (pytest.approx(4.06), 12)
    assert second.channel.frequency_khz == 869_525
    assert answer(uplink(6)) == "gateway_duty_cycle"
    assert answer(uplink(8)).rate.spreading_factor == 7


# Written out again from the regional parameters, so that a slip in the product's tables shows.
PAYLOADS = {
    "eu868": {(sf, 125): n for sf, n in {12: 51, 11: 51, 10: 51, 9: 115, 8: 242, 7: 242}.items()},
    "us915": {(10, 125): 11, (9, 125): 53, (8, 125): 125, (7, 125): 242, (12, 500): 53}
    | {(sf, 500): 242 for sf in range(7, 11)},
}
BANDS = {(865_000, 868_000): 0.01, (868_000, 868_600): 0.01, (869_400, 869_650): 0.1}


def on_air(frame):
    factor, khz = frame.rate.spreading_factor, frame.rate.bandwidth_hz // 1000
    return factor, khz, semtech_ms(factor, khz, frame.frame_bytes, not frame.downlink) / 1000


def check_frames(region, exchange):
    for frame in exchange.frames:
        factor, khz, airtime_s = on_air(frame)
        assert frame.end_s - frame.start_s == pytest.approx(airtime_s)
        assert 0 < frame.frame_bytes - 13 <= PAYLOADS[region][factor, khz]
        if region == "us915" and not frame.downlink:
            assert (airtime_s <= 0.4, khz) == (True, 125)
            assert frame.channel.frequency_khz in range(902_300, 915_000, 200)
    for up, down in pairwise(exchange.frames):
        if down.downlink:
            up_khz, factor = up.channel.frequency_khz, up.rate.spreading_factor
            us_khz = 923_300 + (up_khz - 902_300) // 200 % 8 * 600
            windows = {
                "eu868": [(1, up_khz, factor, 125), (2, 869_525, 12, 125)],
                "us915": [(1, us_khz, factor, 500), (2, 923_300, 12, 500)],
            }
            delay_s = round(down.start_s - up.end_s, 6)
            assert (delay_s, down.channel.frequency_khz, *on_air(down)[:2]) in windows[region]


def check_duty_cycle(frames):
    """Gives the most that any hour used of a band's allowance."""
    bands, fullest = defaultdict(list), 0
    for frame in frames:
        (band,) = [band for band in BANDS if band[0] < frame.channel.frequency_khz < band[1]]
        bands[band].append(frame)
    for band, sent in bands.items():
        for one, following in pairwise(sent):
            assert following.start_s - one.start_s >= on_air(one)[2] / BANDS[band] - 1e-6
        starts, ends = np.array([(frame.start_s, frame.end_s) for frame in sent]).T
        used_s = max((ends.clip(t, t + 3600) - starts.clip(t, t + 3600)).sum() for t in starts)
        fullest = max(fullest, used_s / (3600 * BANDS[band]))
    assert fullest <= 1 + 1e-9
    return fullest


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("profile", [EU, US], ids=["eu868", "us915"])
def test_no_frame_breaks_its_regions_limits(profile, split):
    def offer(query, budget):
        size = 1 + query * 37 % 300
        return Offer(size if split else min(size, budget), 1 + query % 70, 1)

    cell = CellSettings(devices=20, queries=2000, query_interval_s=45, deadline_ms=30_000)
    exchanges = simulate_lorawan(profile.replace(cell_radius_m=3000), cell, offer, seed=0)
    senders = defaultdict(list)
    for exchange in exchanges:
        check_frames(profile.region, exchange)
        assert exchange.latency_s <= 30 + 1e-6
        for frame in exchange.frames:
            senders["gateway" if frame.downlink else exchange.device].append(frame)
    for frames in senders.values():
        frames.sort(key=lambda frame: frame.start_s)
        assert all(one.end_s <= following.start_s for one, following in pairwise(frames))
    answers = np.array([(frame.start_s, frame.end_s) for frame in senders["gateway"]]).T
    heard = [f for e in exchanges for f in e.frames if not (f.downlink or f.loss)]
    assert not any(((answers[0] < f.end_s) & (f.start_s < answers[1])).any() for f in heard)
    # The run reached every rate and both windows, and pressed on the limits.
    assert {frame.rate for frame in heard} == set(profile.data_rates)
    assert {1, 2} == {
        round(e.frames[-1].start_s - e.frames[-2].end_s) for e in exchanges if e.downlink_bytes
    }
    if profile is EU:
        assert max(map(check_duty_cycle, senders.values())) > 0.8
    else:
        assert Counter(exchange.loss for exchange in exchanges)["dwell_time"]


def test_a_device_that_never_stops_asking_fills_its_hour_and_no_more():
    cell = {"devices": 1, "queries": 4000, "query_interval_s": 2}
    exchanges = run(EU, 50, steady(-15), **cell)
    assert check_duty_cycle([f for e in exchanges for f in e.frames if not f.downlink]) > 0.9
    assert Counter(exchange.loss for exchange in exchanges)["device_duty_cycle"] > 3800


def test_a_split_message_waits_out_each_frames_windows():
    def offer(query, budget):
        return Offer(25, 1, 1)

    profile, cell = US.replace(framing_bytes=13), CellSettings(devices=1, queries=1)
    (exchange,) = simulate_lorawan(profile, cell, offer, seed=0, make_link=steady(-10))
    assert [frame.frame_bytes - 13 for frame in exchange.frames] == [11, 11, 3, 1]
    full_ms = semtech_ms(10, 125, 24) + 2000 + 8 * 4096 / 500
    steps_ms = full_ms, full_ms, semtech_ms(10, 125, 16) + 1000, semtech_ms(10, 500, 14, False)
    starts_ms = [1000 * (frame.start_s - exchange.asked_s) for frame in exchange.frames]
    assert [*starts_ms, 1000 * exchange.latency_s] == pytest.approx([0, *accumulate(steps_ms)])


def test_energy_and_battery_life_are_those_of_arithmetic():
    (answered,) = run(EU, link=steady(10), devices=1, queries=1)
    (unanswered,) = run(EU, link=steady(10), devices=1, queries=1, station_ms=5000)
    up_ms, down_ms = semtech_ms(7, 125, 26), semtech_ms(7, 125, 28, crc=False)
    for exchange, listening_ms in ((answered, down_ms), (unanswered, 8 * (1.024 + 32.768))):
        expected_mj = 3.3 * (25.5 * up_ms + 4.6 * listening_ms) / 1000
        assert drawn_mj(EU, exchange.airtime_s, exchange.listening_s) == pytest.approx(expected_mj)
    # 33 mJ each 100 s is 0.1 mA, and sleep is 0.016.
    assert battery_years(EU, 33, 100) == pytest.approx(2400 / 0.116 / 24 / 365.25)


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("power_dbm = 20", "power_dbm = 20, but LoRaWAN's eu868 takes -100 to 16"),
        ("channels = 9", "channels = 9"),
        ("bandwidth_hz = 250e3", "takes only 125000"),
        ("max_data_rate = 6", "max_data_rate = 6"),
        ("framing_bytes = 7", "framing_bytes = 7"),
        ("window_ms = 400", "window_ms applies only without a region"),
        ('region = "as923"', "region"),
    ],
)
def test_a_profile_that_the_region_forbids_is_refused(tmp_path, toml, cause):
    (tmp_path / "link.toml").write_text(f'base = "lorawan-eu868"\n{toml}')
    with pytest.raises(PwcmoeError, match=cause):
        LinkProfile.load(tmp_path / "link.toml")


def test_a_stored_profile_that_builds_on_lora_means_what_it_meant(tmp_path, caplog):
    (path := tmp_path / "link.toml").write_text('version = 1\nbase = "lora"\nchannels = 3')
    assert (LinkProfile.load(path).budget_bytes(20), LinkProfile.load(path).region) == (11, None)
    path.write_text('base = "lora"\nmax_rate_bps = 5000\nmax_frame_bytes = 400')
    assert LinkProfile.load(path).budget_bytes(20) == 5000 * 0.4 / 8 - 20
    assert "lorawan-us915" in caplog.text


def test_a_live_answer_waits_for_its_window_and_the_duty_cycle_then_empties_the_budget():
    live = LiveLink(EU.replace(channels=3), make_link=steady(-1))
    with Classifier(live=live) as edge:
        started_s = time.monotonic()
        answer = edge.classify("i lost my card", Options(send="all"))
        assert (answer.answered_by, answer.downlink_bytes) == ("station", 15)
        assert time.monotonic() - started_s > 1.3
        silenced = edge.classify("i lost my card", Options(send="all"))
    assert (silenced.edge_reason, silenced.uplink) == ("budget", b"")
    assert 10 < live.silent_s() < 100 * semtech_ms(9, 125, 26) / 1000


@pytest.mark.parametrize(
    ("link", "snr_db", "most"),
    [("lora", 20, 10), ("lorawan-us915", -10, 10), ("lorawan-eu868", -19, 50)],
)
def test_classify_takes_its_budget_from_the_regions_rate(cli, built_in, link, snr_db, most):
    flags = "--send", "all", "--link", link, "--snr-db", snr_db, "--json"
    expected = built_in.classify(LONG, Options(send="all", max_bytes=most))
    sizes = {"request_bytes": 1 + len(expected.uplink), "downlink_bytes": 15}
    assert cli("classify", LONG, *flags).lines[0] == expected.to_json() | sizes
    assert expected.uplink


def test_a_request_for_lora_fits_its_11_bytes_in_either_form(built_in):
    options = Options(send="all", link=LinkProfile.load("lora"))
    message, frame = built_in.prepare(LONG, options), built_in.prepare_frame(LONG, options)
    assert message.request == built_in.prepare(LONG, Options(send="all", max_bytes=4)).request
    assert message.finish(None).request_bytes == len(message.request) <= 11
    assert 9 <= len(frame.request) <= 11
