"""A Python device, against a static host and a station."""

import json
import os
import shutil
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.model_server import echoes, model_server
from harness.processes import COMMAND, running
from pwcmoe import (
    Classifier,
    Policy,
    PwcmoeError,
    Security,
    Server,
    ServerOptions,
    Station,
    UpdateError,
    Updates,
)
from pwcmoe.bundle.store import BUILT_IN
from pwcmoe.updates.header import HEADER_BYTES
from tests.helpers import ALL, ROOT, eventually
from tests.updates.publisher import CHANNEL, FAULTS, LOOSER, NEW, OLD, POLICY, QUERY, STRICTER

NAME = f"{CHANNEL}.python.update"


def settings_file(team, folder, url, more=""):
    text = f'url = "{url}"\nchannel = "{CHANNEL}"\nkeys = ["{team.public}"]\nfolder = "kept"\n'
    (path := folder / "updates.toml").write_text(text + more)
    return path


def test_a_running_edge_gives_a_new_label_with_no_station_and_refuses_each_bad_update(
    team, host, tmp_path
):
    site, url, _ = host
    edge = Classifier(offline=True, updates=team.updates(tmp_path, url))
    with pytest.raises(UpdateError, match="nothing is published"):
        edge.update()
    assert (edge.classify(QUERY).label, edge.serial, NEW in edge.labels) == (OLD, 0, False)
    team.publish(site, 20, target="python")
    assert (edge.update(), edge.update()) == (True, False)
    restarted = Classifier(offline=True, updates=team.updates(tmp_path, url))
    for fault, cause in FAULTS.items():
        (site / NAME).write_bytes(team.faulty(fault, "python"))
        for device in (edge, restarted):
            with pytest.raises(UpdateError, match=cause):
                device.update()
            assert (device.classify(QUERY).label, device.serial) == (NEW, 20)
    (site / NAME).write_bytes(team.sign("python", 30))
    assert (edge.update(), edge.serial, len(list(tmp_path.glob("kept/*")))) == (True, 30, 1)
    # The other process learns of it from the folder, and so does not go back to 25.
    with pytest.raises(UpdateError, match="older"):
        restarted.update(team.sign("python", 25))
    assert restarted.serial == 30


def test_a_query_in_hand_finishes_on_the_edge_that_began_it(team, tmp_path):
    edge = Classifier(offline=True, updates=team.updates(tmp_path))
    prepared = edge.prepare(QUERY, ALL)
    with ThreadPoolExecutor(1) as pool:
        taking, labels = pool.submit(edge.update, team.update("python")), []
        while NEW not in labels and not (taking.done() and taking.exception()):
            labels.append(edge.classify(QUERY).label)
    assert (set(labels[:-1]), labels[-1]) == ({OLD}, NEW)
    answer = prepared.finish(Station().handle(prepared.request))
    assert (answer.label, answer.answered_by) == (OLD, "station")


def test_no_update_loosens_the_stored_policy_or_the_devices_own(team, tmp_path):
    def published(serial, policy, **more):
        team.publish(tmp_path / str(serial), serial, policy, target="python", **more)
        return (tmp_path / str(serial) / NAME).read_bytes()

    edge = Classifier(offline=True, policy=Policy(private=["card"]), updates=team.updates(tmp_path))
    assert edge.update(published(1, POLICY))
    for serial, (cause, policy) in enumerate(LOOSER.items(), 2):
        with pytest.raises(
            UpdateError, match=f"would loosen this device's policy, since it {cause}$"
        ):
            edge.update(published(serial, policy))
    with pytest.raises(UpdateError, match="since it has no relevance gate"):
        edge.update(published(8, POLICY, model=ROOT / "tests/fixtures/format-2/default"))
    assert edge.update(published(9, STRICTER))
    assert edge.mask("my card and the rate").redacted == "my [POLICY] and the [POLICY]"


def test_fetches_follow_the_timer_and_hold_nothing_of_any_query(team, host, tmp_path):
    site, url, seen = host
    shutil.copy(team.site / NAME, site)
    fetches = []
    for n, texts in enumerate([[], [QUERY, "I am Ana Ruiz", "what is the rate", "zzz"] * 5]):
        edge = Classifier(offline=True, updates=team.updates(tmp_path / str(n), url, every_s=3600))
        with edge:
            for text in texts:
                edge.classify(text), edge.prepare(text, ALL), edge.mask(text)
            assert seen == []
            edge.update(), edge.update()
        fetches.append(seen[:])
        seen.clear()
    assert fetches[0] == fetches[1]
    # With the update or without, it asks for the header in the same words.
    assert (len(fetches[0]), fetches[0][0]) == (3, fetches[0][2])
    with Classifier(offline=True, updates=team.updates(tmp_path, url, every_s=0.1)) as idle:
        eventually(lambda: idle.serial == 20, 30)
    assert set(seen) == set(fetches[0])


def test_keys_rotate_and_a_retired_ones_update_and_serial_are_forgotten(team, tmp_path):
    edge = Classifier(
        offline=True, updates=team.updates(tmp_path, keys=[team.public, team.stranger])
    )
    assert edge.update(team.update("python"))
    assert edge.update(team.sign("python", 2**32 - 1, key="stranger.pem"))
    edge = Classifier(offline=True, updates=team.updates(tmp_path))
    assert (edge.serial, edge.classify(QUERY).label) == (0, OLD)
    assert edge.update(team.sign("python", 21))


def test_a_damaged_copy_still_bars_older_updates_and_is_fetched_again(team, tmp_path, caplog):
    Classifier(offline=True, updates=team.updates(tmp_path)).update(team.update("python"))
    (kept,) = tmp_path.glob("kept/*")
    kept.write_bytes(kept.read_bytes()[:1000])
    edge = Classifier(offline=True, updates=team.updates(tmp_path))
    assert (edge.classify(QUERY).label, "cut short" in caplog.text) == (OLD, True)
    with pytest.raises(UpdateError, match="older"):
        edge.update(team.sign("python", 10))
    assert edge.update(team.update("python"))


def test_an_app_that_ships_a_newer_edge_takes_no_update_from_before_it(team, tmp_path):
    Classifier(offline=True, updates=team.updates(tmp_path)).update(team.update("python"))
    edge = Classifier(offline=True, updates=team.updates(tmp_path, shipped_serial=25))
    with pytest.raises(UpdateError, match="older"):
        edge.update(team.update("python"))
    assert (edge.serial, edge.classify(QUERY).label) == (25, OLD)


def test_an_update_that_cannot_be_kept_is_not_taken(team, tmp_path):
    (tmp_path / "kept").touch()
    edge = Classifier(offline=True, updates=team.updates(tmp_path))
    with pytest.raises(UpdateError, match="kept"):
        edge.update(team.update("python"))
    assert (edge.serial, edge.classify(QUERY).label) == (0, OLD)


def test_bad_settings_are_refused_before_any_fetch(team, tmp_path):
    far = team.updates(tmp_path, "http://updates.invalid")
    with pytest.raises(PwcmoeError, match="not loopback, so it needs TLS"):
        Classifier(offline=True, updates=far)
    assert Classifier(offline=True, updates=far, allow_plaintext=True).serial == 0
    with pytest.raises(PwcmoeError, match="need a station or offline"):
        Classifier(updates=team.updates(tmp_path))
    good = {"channel": CHANNEL, "keys": [team.public]}
    for bad in ({"keys": []}, {"keys": ["0" * 64]}, {"url": "site"}, {"channel": "A/b"}):
        with pytest.raises(PwcmoeError, match=f"file: {next(iter(bad))}: "):
            Updates.parse(good | bad, "file")


def test_a_station_serves_old_and_new_devices_and_no_update_that_it_cannot_answer(
    team, tmp_path, pki
):
    (token := tmp_path / "token").write_text("sesame\n")
    security = Security(token="sesame", **pki["station"])
    ports = {"listen": "127.0.0.1:0", "http": "127.0.0.1:0"}
    options = ServerOptions(**ports, security=security, published=team.site)

    def device(server, station, **more):
        url, ca = f"{server.http_url}/v1/updates", pki["ca"]["tls_cert"]
        return Classifier(station=station, updates=team.updates(tmp_path, url, tls_ca=ca, **more))

    with Server(old := Station(), options) as server, pytest.raises(UpdateError, match="not host"):
        device(server, old, token_file=token).update()
    with Server(both := Station(BUILT_IN, team.bundle), options) as server:
        behind, ahead = device(server, both), device(server, both, token_file=token)
        with pytest.raises(UpdateError, match="token"):
            behind.update()
        assert ahead.update()
    answers = [edge.classify(QUERY, ALL) for edge in (behind, ahead)]
    assert [(a.label, a.answered_by) for a in answers] == [(OLD, "station"), (NEW, "station")]


def test_a_station_gives_a_slow_link_time_and_no_other_file(team, tmp_path):
    # More than the sockets' buffers hold.
    update = team.update("python")[:HEADER_BYTES] + bytes(24 << 20)
    (tmp_path / NAME).write_bytes(update)
    (tmp_path / "notes.txt").write_bytes(update[:HEADER_BYTES])
    ports = {"listen": "127.0.0.1:0", "http": "127.0.0.1:0", "max_connection_age_s": 0.1}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with Server(Station(team.bundle), ServerOptions(**ports, published=tmp_path)) as server:
        with direct.open(f"{server.http_url}/v1/updates/{NAME}") as response:
            time.sleep(1.2)
            assert response.read() == update
        with pytest.raises(urllib.error.HTTPError, match="404"):
            direct.open(f"{server.http_url}/v1/updates/notes.txt")


def test_classify_never_fetches_and_uses_what_the_update_command_kept(team, host, tmp_path, cli):
    site, url, seen = host
    shutil.copy(team.site / NAME, site)
    flags = "--updates", settings_file(team, tmp_path, url, "every_s = 60")
    assert cli("classify", QUERY, "--offline", "--json", *flags).lines[0]["label"] == OLD
    assert seen == []
    assert [cli("update", *flags).out for _ in "12"] == [
        "Took update 20.\n",
        "Already at update 20.\n",
    ]
    (site / NAME).write_bytes(team.faulty("stranger", "python"))
    assert cli("update", *flags, "--input", site / NAME).is_one_line_about("pinned key")
    assert cli("classify", QUERY, "--offline", "--json", *flags).lines[0]["label"] == NEW


def test_a_running_gateway_takes_an_update_for_parses_and_for_chats(team, host, tmp_path):
    site, url, _ = host
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    flags = (
        "--updates",
        settings_file(team, tmp_path, url, "every_s = 0.2"),
        "--language-model",
        "m",
    )
    with model_server() as mock:
        mock.plays(echoes())
        command = [*COMMAND, "gateway", "--listen", "127.0.0.1:0", "--llm-url", mock.url, *flags]
        with running(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as (_, gateway):

            def post(path, **body):
                return json.load(direct.open(f"{gateway}{path}", json.dumps(body).encode()))

            assert post("/model/parse", text=QUERY)["intent"]["name"] == OLD
            team.publish(site, policy=POLICY, target="python")
            eventually(lambda: post("/model/parse", text=QUERY)["intent"]["name"] == NEW, 30)
            post("/v1/chat/completions", messages=[{"role": "user", "content": "a fine blue moon"}])
    assert (b"fine" in mock.calls[0].data, b"moon" in mock.calls[0].data) == (True, False)


def test_an_update_of_format_1_still_opens(tmp_path):
    folder = ROOT / "tests/fixtures/update-1"
    updates = Updates.load(folder / "updates.toml").model_copy(update={"folder": tmp_path})
    edge = Classifier(ROOT / "tests/fixtures/format-2/upgraded", offline=True, updates=updates)
    assert "fees" not in edge.labels
    assert edge.update((folder / NAME).read_bytes())
    assert (edge.serial, edge.classify("what are the fees").label) == (7, "fees")
