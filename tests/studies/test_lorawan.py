import json
import math

import pytest

from pwcmoe import (
    CellSettings,
    Classifier,
    LinkProfile,
    Options,
    PwcmoeError,
    Station,
    capacity,
    simulate,
    sweep,
)
from pwcmoe.data.datasets import Example
from pwcmoe.studies.answers import Ladder, answer_ladders
from pwcmoe.studies.capacity import plain_text
from pwcmoe.studies.cell_run import CellRun
from pwcmoe.studies.workers import Workers
from tests.studies.reading import read, sentences

EU, US = LinkProfile.load("lorawan-eu868"), LinkProfile.load("lorawan-us915")
STILL = {"shadowing": False, "fading": "none", "line_of_sight": False}
ROWS = {
    "how do I change my pin": "change_pin",
    "my card has not arrived yet": "card_arrival",
    "I would like to close my account": "terminate_account",
    "there is a problem with my payment or my card": "declined_card_payment",
    "why was I charged an extra fee when I took cash out of the machine with my new card abroad": (
        "cash_withdrawal_charge"
    ),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("lorawan") / "queries.csv"
    path.write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in ROWS.items()))
    return path


@pytest.mark.parametrize(
    ("link", "limit", "fates"),
    [
        ("lorawan-eu868", "the duty cycle stopped", ("device_duty_cycle", "gateway_duty_cycle")),
        ("lorawan-us915", "the dwell time cut", ("cut_by_dwell_time",)),
    ],
)
def test_a_cell_reports_its_collisions_and_what_the_limits_cost(
    cli, data, tmp_path, link, limit, fates
):
    flags = "--devices", 200, "--queries", 1500, "--send", "all", "--workers", 1, "--out", tmp_path
    printed = " ".join(cli("simulate", data, "--link", link, *flags).out.split())
    tables = json.loads((tmp_path / "report.json").read_text())["tables"]
    shares = {row["fate"]: row["calls_percent"] for row in tables["fates"]}
    (service,), (costs,) = tables["service"], tables["costs"]
    assert sum(shares.values()) == pytest.approx(100)
    assert min(shares[fate] for fate in ("collision", *fates)) > 0
    assert f"collisions lost {shares['collision']:.1f}%" in printed
    assert f"{limit} {sum(shares[fate] for fate in fates):.1f}%" in printed
    answered = sum(shares.get(fate, 0) for fate in ("whole", "cut", "cut_by_dwell_time"))
    assert service["served_percent"] == pytest.approx(answered)
    assert service["latency_p50_ms"] > 1000
    assert costs["drawn_mj"] > costs["energy_mj"]
    assert f"a battery lasts {costs['battery_years']:.1f} years" in printed
    page = (tmp_path / "report.html").read_text().split("<footer>")[0].lower()
    is_eu = link == "lorawan-eu868"
    assert ("duty cycle" in page, "dwell time" in page) == (is_eu, not is_eu)
    assert "scheduler" not in page


def test_the_reports_own_figures_follow_pure_aloha(data):
    link = US.replace(channels=1, capture=False, distance_m=300, **STILL)
    cell = CellSettings(devices=250, queries=3000, roaming=False, station_ms=3000)
    cell = cell.model_copy(update={"station_workers": 100})
    (air,) = simulate(data, link=link, cell=cell, send="all").tables["air"].rows
    load = air["load_percent"] / 100
    assert 0.4 < load < 0.6
    assert air["throughput_percent"] / 100 == pytest.approx(load * math.exp(-2 * load), rel=0.08)


def test_a_cell_sends_and_hears_the_real_compact_frames():
    examples = [Example(text, label) for text, label in ROWS.items()]
    choice = {"policy": None, "select": "importance", "send": "all", "skip_above": None, "seed": 0}
    with Workers(None, 1, None, False) as pool:
        ladders = answer_ladders(pool, None, examples, **choice)
    link = LinkProfile.load("lora").replace(**STILL)
    cell = CellSettings(devices=1, queries=len(ROWS), query_interval_s=1e6, roaming=False)
    result = CellRun(ladders=ladders, profile=link, settings=cell, seed=0)()
    station = Station()
    with Classifier(offline=True) as edge:
        prepared = [edge.prepare_frame(text, Options(send="all")) for text in ROWS]
        answers = [station.handle_frame(each.request) for each in prepared]
    sent, heard = sum(13 + len(each.request) for each in prepared), sum(map(len, answers))
    assert result["summary"]["on_air_bytes"] == pytest.approx(sent / len(ROWS))
    assert result["summary"]["downlink_bytes"] == pytest.approx(heard / len(ROWS))
    assert result["accuracy_by_row"] == [
        each.finish(answer).label == label
        for each, answer, label in zip(prepared, answers, ROWS.values(), strict=True)
    ]


def test_plain_text_goes_whole_in_as_many_frames_as_it_needs():
    whole = Ladder([0, 1, 2], [0, 14, 14], [False, False, True], 0.5, [0, 15, 15])
    link = LinkProfile.load("lora").replace(framing_bytes=13, **STILL)
    cell = CellSettings(devices=1, queries=1, roaming=False)
    ladders = plain_text(["é" * 12], [whole], 77)
    result = CellRun(ladders=ladders, profile=link, settings=cell, seed=0, split=True)()
    assert (result["air"]["frames"], result["summary"]["on_air_bytes"]) == (3, 24 + 3 * 13)
    assert (result["accuracy_by_row"], result["summary"]["downlink_bytes"]) == ([1], 1)
    assert plain_text(["a"], [whole], 257)[0].answer_frame_bytes == [0, 2]


def test_the_capacity_is_where_a_cell_falls_below_the_goal(cli, data, tmp_path):
    flags = "--calls", 600, "--answered-percent", 80, "--workers", 1, "--out", tmp_path, "--json"
    (report,) = cli("capacity", data, *flags).lines
    text, every, needed = report["tables"]["capacity"]
    assert [row["way"] for row in (text, every, needed)] == ["text", "all", "needed"]
    assert needed["times_text"] == pytest.approx(needed["devices"] / text["devices"])
    assert needed["devices"] > 2 * every["devices"]
    assert f"{needed['devices']:,} devices that send only what is needed" in report["summary"]
    assert (tmp_path / "load.png").exists()

    def served_percent(devices):
        cell = CellSettings(devices=devices, queries=2000, query_interval_s=3600)
        run = simulate(data, link=EU, cell=cell, send="all", seed=7, out=tmp_path)
        return run.tables["service"].rows[0]["served_percent"]

    assert served_percent(every["devices"] // 2) > 80 > served_percent(2 * every["devices"])


def test_a_goal_that_no_cell_meets_gives_no_ratio(data, tmp_path, browser):
    report = capacity(data, query_interval_s=1, calls=100)
    rows = report.tables["capacity"].rows
    assert [(row["devices"], row["times_text"]) for row in rows[:2]] == [(0, None)] * 2
    assert "under 10 devices that send plain text" in report.summary
    assert "Beside plain text" not in read(browser, report.write(tmp_path)).inner_text("table")


@pytest.mark.parametrize(
    "settings",
    [
        {"link": EU, "send": "all"},
        {"link": US, "send": "all"},
        {"link": US.replace(power_dbm=-100), "send": "all"},
        {"link": EU, "skip_above": 0},
        {"link": LinkProfile.load("nb-iot"), "schedulers": ["round-robin", "importance"]},
    ],
    ids=["eu868", "us915", "out of reach", "no call", "two schedulers"],
)
def test_a_cells_page_opens_with_its_finding_and_can_be_read(data, tmp_path, browser, settings):
    report = simulate(data, cell=CellSettings(queries=200), **settings)
    page = read(browser, report.write(tmp_path))
    finding, accuracy = page.inner_text("h1 + p"), report.tables["service"].rows[0]["accuracy"]
    assert f"accuracy is {accuracy.value:.1f}%" in finding
    assert sentences(finding) <= 2
    assert ("battery" in page.inner_text("body")) == bool(settings["link"].region)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--link", "nb-iot"], "needs a LoRaWAN link"),
        (["--answered-percent", 100], "answered_percent"),
        (["--query-interval-s", 0], "query_interval_s"),
    ],
)
def test_a_bad_capacity_study_is_refused_by_name(cli, data, tmp_path, flags, cause):
    assert cli("capacity", data, "--out", tmp_path, *flags).is_one_line_about(cause)


def test_a_sweep_on_lorawan_waits_for_the_windows_and_ends_out_of_reach(data):
    over = {"distance": [2500, 5000], "snr": [-19, -21]}
    tables = sweep(data, link=EU.replace(**STILL), over=over, select=["importance"]).tables
    assert [row["served_percent"] for row in tables["distance"].rows] == [100, 0]
    assert [row["tokens"] > 0 for row in tables["snr"].rows] == [False, True]
    with pytest.raises(PwcmoeError, match="takes only 125000"):
        sweep(data, link=EU, over={"bandwidth": [1e6]})
