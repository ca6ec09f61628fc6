import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from pwcmoe import CellSettings, Classifier, LinkProfile, Options, PwcmoeError, simulate, sweep
from pwcmoe.studies import answers
from tests import toy
from tests.helpers import ROOT, STORED

SMALL = {"tokens": [0, 2], "distance": [500, 9000], "devices": [5, 3000]}


@pytest.fixture
def both(small_bundle, paper_bundle):
    return [small_bundle, paper_bundle]


def test_a_budgets_accuracy_is_that_of_the_real_edge(each_bundle, toy_files):
    report = sweep(
        toy_files[1], models=[each_bundle], over={"bytes": [2, 130]}, select=["random"], seed=3
    )
    edge = Classifier(each_bundle)
    for row in report.tables["bytes"].rows:
        options = Options(send="all", max_bytes=row["max_bytes"], select="random", seed=3)
        hits = [
            edge.classify(text, options).label == label for text, label in toy.rows(120, seed=1)
        ]
        assert row["accuracy"].value == pytest.approx(100 * np.mean(hits))


def test_a_cell_by_default_calls_as_the_real_edge_does(small_bundle, toy_files):
    cell, link = CellSettings(devices=1, queries=120, roaming=False), LinkProfile(distance_m=10)
    edge = Classifier(small_bundle)
    for skip_above in (None, 0.99):
        report = simulate(
            toy_files[1], model=small_bundle, cell=cell, link=link, skip_above=skip_above
        )
        options = Options(skip_above=skip_above)
        skips = [not edge.classify(text, options).uplink for text, _ in toy.rows(120, seed=1)]
        assert report.tables["service"].rows[0]["skipped_percent"] == pytest.approx(
            100 * np.mean(skips)
        )
        assert any(skips)
        assert "with --send needed" in report.about


def test_default_values_span_budgets_from_no_tokens_to_all(both, cli, toy_files, tmp_path):
    axes = ["tokens", "bytes", "snr", "bandwidth", "distance"]
    flags = [f for axis in axes for f in ("--over", axis)] + ["--select", "importance"]
    models = [f for model in both for f in ("--model", model)]
    data = toy_files[1], "--training", toy_files[0], "--workers", 1
    tables = cli("sweep", *data, *models, *flags, "--out", tmp_path, "--json").lines[0]["tables"]
    names = {row["model"] for row in tables["tokens"]}
    assert len(names) == 2
    for name in names:
        sent = {a: [r["tokens"] for r in tables[a] if r["model"] == name] for a in axes}
        for axis in axes:
            assert min(sent[axis]) < 0.1 * max(sent["tokens"]), axis
            assert max(sent[axis]) > 0.85 * max(sent["tokens"]), axis
    assert {f"{a}.{kind}" for a in axes for kind in ("csv", "png")} < {
        p.name for p in tmp_path.iterdir()
    }
    page = (tmp_path / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == len(axes)
    assert "&quot;seed&quot;: 0" in page


def test_one_seed_gives_the_same_results_on_any_workers(both, toy_files):
    from distributed import LocalCluster

    def run(**where):
        return sweep(toy_files[1], models=both, over=SMALL, **where).to_json()

    alone = run(workers=1)
    assert run(workers=2) == alone != run(workers=1, seed=1)
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster:
        assert run(cluster=cluster.scheduler_address) == alone


def test_a_sweep_resumes_and_an_edited_plug_in_is_not_answered_from_the_cache(
    paper_bundle, toy_files, tmp_path, monkeypatch
):
    plugin = shutil.copy(ROOT / "examples/selector.py", tmp_path / "mine.py")
    real, ran = answers._Shard.__call__, []
    monkeypatch.setattr(answers._Shard, "__call__", lambda shard: ran.append(1) or real(shard))

    def run():
        ran.clear()
        select = [f"{plugin}:LastWordsFirst"]
        return sweep(
            toy_files[1], out=tmp_path, models=[paper_bundle], over={"tokens": [1]}, select=select
        )

    first = run()
    cut = next((tmp_path / "cache").iterdir())
    cut.write_text(cut.read_text()[:50])
    assert (run(), len(ran)) == (first, 1)
    plugin.write_text(plugin.read_text().replace("[::-1]", ""))
    assert run() != first


def test_an_edited_package_is_not_answered_from_the_cache(small_bundle, toy_files, tmp_path):
    shutil.copytree(ROOT / "pwcmoe", tmp_path / "pwcmoe")
    flags = ["--model", small_bundle, "--link", "nb-iot", "--queries", "50", "--workers", "1"]

    def cached():
        command = [sys.executable, "-m", "pwcmoe", "simulate", toy_files[1], *flags, "--out", "out"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return len(list((tmp_path / "out/cache").iterdir()))

    first = cached()
    assert cached() == first
    with (tmp_path / "pwcmoe/cores.py").open("a") as file:
        file.write("EDITED = True\n")
    assert cached() == 2 * first > 0


def test_the_example_link_and_scheduler_plug_in(small_bundle, cli, toy_files, tmp_path):
    mine = f"{ROOT}/examples/scheduler.py:EarliestDeadline"
    run = cli(
        *("simulate", toy_files[1], "--model", small_bundle, "--link", "nb-iot", "--json"),
        *("--send", "all"),
        *("--link-model", f"{ROOT}/examples/link.py:SatellitePass", "--workers", 1),
        *("--scheduler", mine, "--queries", 2000, "--out", tmp_path),
    )
    (service,) = run.lines[0]["tables"]["service"]
    assert service["scheduler"] == mine
    assert 14 < service["served_percent"] < 21
    assert (tmp_path / "latency.png").exists()


def test_a_crowded_cell_misses_deadlines_and_falls_back_to_the_edge(paper_bundle, toy_files):
    def run(devices):
        cell = CellSettings(devices=devices, queries=3000, query_interval_s=5)
        tables = simulate(toy_files[1], model=paper_bundle, cell=cell).tables
        return tables["service"].rows[0] | tables["costs"].rows[0]

    quiet, crowded = run(10), run(3000)
    assert crowded["deadline_missed_percent"] > 10 + quiet["deadline_missed_percent"]
    assert crowded["accuracy"].value < quiet["accuracy"].value - 5
    assert crowded["fairness"] < quiet["fairness"] <= 1
    assert crowded["latency_p95_ms"] > quiet["latency_p95_ms"]


def test_a_steady_trace_gives_the_latency_bytes_and_energy_of_arithmetic(
    small_bundle, toy_files, tmp_path
):
    (tmp_path / "flat.csv").write_text("time,snr\n0,0\n1,0\n")
    link = LinkProfile(bandwidth_hz=8000, margin_db=0, framing_bytes=10, power_dbm=20)
    cell = CellSettings(devices=1, queries=120)
    report = simulate(
        toy_files[1],
        model=small_bundle,
        send="all",
        trace=tmp_path / "flat.csv",
        link=link,
        cell=cell,
    )
    costs = json.loads(json.dumps(report.to_json()))["tables"]["costs"][0]
    assert costs["on_air_bytes"] == pytest.approx(costs["uplink_bytes"] + 10)
    assert costs["energy_mj"] == pytest.approx(100 * costs["on_air_bytes"] / 1000)


def test_models_that_held_out_different_rows_are_not_compared_on_them(
    small_bundle, toy_files, tmp_path
):
    # In format 1, the seed alone says which rows were held out.
    manifest = shutil.copytree(STORED / "paper", tmp_path / "m") / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"seed": 0', '"seed": 1'))
    with pytest.raises(PwcmoeError, match="different rows"):
        sweep(toy_files[0], models=[small_bundle, tmp_path / "m"])


def test_a_heavier_balance_loss_evens_out_the_experts(paper_bundle, toy_files):
    over = {"lambda": [0.0, 10.0]}
    free, balanced = sweep(toy_files[0], models=[paper_bundle], over=over).tables["lambda"].rows
    assert free["station_entropy_bits"] < balanced["station_entropy_bits"] <= np.log2(6)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--over", "colour"], "cannot sweep over 'colour'"),
        (["--over", "bandwidth=-5"], "bandwidth_hz"),
        (["--over", "distance=9000", "--link", "nb-iot"], "distance_m = 9000 is outside"),
        (["--over", "devices=1.5"], "devices"),
        (["--over", "tokens=a"], "is not numbers"),
        (["--cluster", "nonsense://x"], "not HOST:PORT"),
        (["--scheduler", "fastest"], "unknown scheduler 'fastest'"),
        (["--select", "missing.py:Mine"], "cannot load the selector"),
    ],
)
def test_a_bad_sweep_is_refused_by_name(paper_bundle, cli, toy_files, tmp_path, flags, cause):
    run = cli("sweep", toy_files[1], "--model", paper_bundle, "--out", tmp_path, *flags)
    assert run.is_one_line_about(cause)


def test_a_simulation_accounts_for_every_query_and_says_so_in_words(
    small_bundle, cli, toy_files, tmp_path
):
    flags = ["--model", small_bundle, "--link", "nb-iot", "--devices", 20, "--queries", 400]
    flags += [
        "--training",
        toy_files[0],
        "--send",
        "all",
        "--skip-above",
        0.9,
        "--workers",
        1,
        "--out",
        tmp_path,
    ]
    printed = " ".join(cli("simulate", toy_files[1], *flags).out.split())
    report = json.loads((tmp_path / "report.json").read_text())
    (row,), (costs,) = report["tables"]["service"], report["tables"]["costs"]
    shares = [row[f"{k}_percent"] for k in ("served", "deadline_missed", "no_budget", "skipped")]
    assert sum(shares) == pytest.approx(100)
    assert min(shares[0], *shares[2:]) > 0
    assert costs["uplink_bytes"] == pytest.approx(
        costs["sent_uplink_bytes"] * costs["sent_percent"] / 100
    )
    gain = row["gain_over_tfidf"]["value"]
    assert row["tfidf_accuracy"] == pytest.approx(row["accuracy"]["value"] - gain, abs=0.01)
    assert printed.startswith(f"With 20 devices, accuracy is {row['accuracy']['value']:.1f}%")
    assert "20 devices, roaming a cell of radius 4,000 m, asked 400 queries" in printed
    assert "the nb-iot link" in printed
    assert f"The station answered {shares[0]:.1f}%" in printed
    assert "Could not send: The share for which the link could not carry one word" in printed
    page = (tmp_path / "report.html").read_text()
    assert ("cell_radius_m" in page, "distance_m" in page) == (True, False)
    assert (tmp_path / "latency.pdf").read_bytes().startswith(b"%PDF")
    assert 'width="252pt"' in (tmp_path / "latency.svg").read_text()
