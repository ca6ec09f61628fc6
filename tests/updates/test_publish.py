"""`keygen` and `publish`."""

import io
import shutil
import time
import zipfile

import pytest

from pwcmoe import Classifier, Policy, PwcmoeError, export
from pwcmoe.updates.header import HEADER_BYTES
from tests.updates.publisher import CHANNEL, NEW, OLD, POLICY, QUERY

NAME = f"{CHANNEL}.python.update"


def test_a_key_is_its_owners_alone_and_is_never_shown_or_replaced(cli, tmp_path):
    made = cli("keygen", key := tmp_path / "keys/team.pem")
    pem = key.read_text()
    assert (made.status, len(bytes.fromhex(made.out)), key.stat().st_mode & 0o777) == (0, 32, 0o600)
    again = cli("keygen", key)
    assert again.is_one_line_about("never written over")
    assert key.read_text() == pem
    flags = "--channel", CHANNEL, "--target", "python", "--out", tmp_path / "site"
    published, pasted = cli("publish", "--key", key, *flags), cli("publish", f"--key={pem}", *flags)
    assert made.out.strip() in published.out
    assert pasted.is_one_line_about("--key")
    said = "".join(run.out + run.err for run in (made, again, published, pasted))
    assert pem.splitlines()[1] not in said


def test_an_update_holds_what_an_export_does_and_nothing_of_the_station_or_twin(team, tmp_path):
    bundle = shutil.copytree(team.bundle, tmp_path / "bundle")
    for twin in ("held-out", "edge/held-out"):
        (bundle / twin).mkdir()
        (bundle / twin / "part.json").write_text("{}")
    team.publish(site := tmp_path / "site", model=bundle, target="python")
    assert [path.name for path in site.iterdir()] == [NAME]
    archive = zipfile.ZipFile(io.BytesIO((site / NAME).read_bytes()[HEADER_BYTES:]))
    export(out := tmp_path / "export", target="python", model=team.bundle)
    exported = {p.relative_to(out).as_posix(): p.read_bytes() for p in out.rglob("*.*")}
    assert {name: archive.read(name) for name in archive.namelist()} == exported
    assert not [name for name in exported if "station" in name or "held-out" in name]


def test_a_rollback_is_the_old_bundle_published_again_with_todays_policy(team, tmp_path):
    site, started = tmp_path / "site", int(time.time())
    edge = Classifier(offline=True, updates=team.updates(tmp_path))
    first = team.publish(site, policy=POLICY, target="python")
    assert edge.update((site / NAME).read_bytes())
    assert (edge.classify(QUERY).label, edge.serial) == (NEW, first)
    with pytest.raises(PwcmoeError, match=r"would refuse.*drops a private phrase.*--policy"):
        team.publish(site, model=None, target="python")
    with pytest.raises(PwcmoeError, match=f"above {first}"):
        team.publish(site, first, POLICY, target="python")
    assert started <= first < team.publish(site, policy=POLICY, model=None, target="python")
    assert edge.update((site / NAME).read_bytes())
    assert (edge.classify(QUERY).label, edge.mask("the rate").redacted) == (OLD, "the [POLICY]")


def test_a_policy_is_added_to_the_stored_one_and_cannot_loosen_it(team, tmp_path):
    team.publish(tmp_path / "first", policy=POLICY, target="python")
    zipfile.ZipFile(tmp_path / "first" / NAME).extractall(stored := tmp_path / "stored")
    added = {"private": ("card",), "allow": ("london",), "types": {"PERSON": False}}
    team.publish(tmp_path / "site", policy=added, model=stored, target="python")
    edge = Classifier(stored, offline=True, updates=team.updates(tmp_path))
    assert edge.update((tmp_path / "site" / NAME).read_bytes())
    text = "I am Ana Ruiz and the rate of my card is in order"
    both = Classifier(stored, offline=True, policy=Policy(**added)).mask(text).redacted
    assert edge.mask(text).redacted == both
    assert {"Ana", "rate", "card", "order"}.isdisjoint(both.split())
    with pytest.raises(PwcmoeError, match="another ORDER"):
        team.publish(tmp_path / "site", policy={"patterns": {"ORDER": "x"}}, model=stored)


def test_a_mistake_is_named_and_changes_nothing(team, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / NAME).write_text("my notes")
    inside = shutil.copy(team.key, site)
    for given, cause in [
        ({}, "not a pwcmoe update; move it"),
        ({"key": inside}, "private key is inside"),
        ({"key": site / NAME}, "must be an Ed25519 private key"),
        ({"channel": "../shop"}, "channel's name"),
    ]:
        with pytest.raises(PwcmoeError, match=cause):
            team.publish(site, target="python", **given)
    assert sorted(path.name for path in site.iterdir()) == ["key.pem", NAME]
    assert (site / NAME).read_text() == "my notes"
