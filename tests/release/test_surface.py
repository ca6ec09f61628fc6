"""Programs written against release 0.1 keep working. Never record its fixtures again."""

import json
import shlex

import pytest

from pwcmoe import Classifier, LinkProfile, Options, Replier, Server, ServerOptions, Station, train
from pwcmoe.bundle.config import load_config
from tests import toy
from tests.helpers import RELEASE
from tests.release import surface

SURFACE = json.loads((RELEASE / "surface.json").read_text())
OUTPUTS = json.loads((RELEASE / "outputs.json").read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    surface.set_out(folder := tmp_path_factory.mktemp("release"))
    return folder


@pytest.mark.parametrize("part", surface.PARTS)
def test_every_name_argument_flag_and_field_is_still_there_with_its_default(part):
    assert surface.lost(SURFACE[part], surface.PARTS[part]()) == []


@pytest.mark.parametrize("part", ["python", "commands"])
def test_nothing_new_is_required(part):
    now = surface.PARTS[part]()
    for name, then in SURFACE[part].items():
        added = {key: facts for key, facts in now[name].items() if key not in then}
        assert [key for key in added if added[key]["default"] == "(required)"] == [], name


def test_every_config_key_and_link_profile_is_still_taken():
    config = SURFACE["settings"]["config"]
    assert load_config(overrides=config).model_dump().items() >= config.items()
    for name in SURFACE["settings"]["links"]:
        assert LinkProfile.load(name).budget_bytes(60) > 0


@pytest.mark.parametrize("name", surface.OUTPUTS)
def test_every_json_key_is_still_printed_with_its_type(name, folder, cli, monkeypatch):
    monkeypatch.chdir(folder)
    (printed,) = cli(*shlex.split(surface.OUTPUTS[name]), "--json").lines
    assert surface.lost(OUTPUTS[name], surface.keys(printed)) == []


def test_a_new_bundle_gives_the_manifest_that_programs_expect(folder, cli, monkeypatch):
    monkeypatch.chdir(folder)
    manifest = train("train.csv", "new", config=toy.config("default", "toy-backbone"))
    assert surface.lost(OUTPUTS["train"], surface.keys(manifest)) == []
    (printed,) = cli("inspect", "new", "--json").lines
    # The keys of `checksums` are the names of this bundle's own files.
    then = {path: kind for path, kind in OUTPUTS["inspect"].items() if ".checksums." not in path}
    assert surface.lost(then, surface.keys(printed)) == []
    assert printed["checksums"] == manifest.checksums != {}
    # A client in another language reads these, as examples/bare_client.py does.
    stored = json.loads((folder / "new/manifest.json").read_text())
    assert (stored["fingerprint"], stored["labels"]) == (manifest.fingerprint, sorted(toy.INTENTS))
    assert json.loads((folder / "new/codebook.json").read_text()).keys() >= {"words", "code_bits"}


def test_the_documented_attributes_hold_what_they_did(folder, monkeypatch):
    monkeypatch.chdir(folder)
    text, station = "I am Ann Lee and I lost my card", Station("default")
    with (
        Server(station, ServerOptions(listen="127.0.0.1:0")) as server,
        Classifier("default", station=server.address) as edge,
    ):
        answer, masked = edge.classify(text, Options(deadline_ms=60_000)), edge.mask(text)
        prepared = edge.prepare(text)
    assert edge.labels == tuple(sorted(toy.INTENTS))
    assert prepared.finish(station.handle(prepared.request)) == answer
    assert all(hasattr(answer, key) for key in answer.to_json())
    assert (answer.label, answer.uplink.hex()) == ("lost_card", answer.to_json()["uplink"])
    assert "Ann" not in masked.redacted
    assert all(span.type and span.reason and span.start < span.end for span in masked.spans)
    reply = Replier("reply").conversation().say("send 4,321 dollars to Zainab")
    assert all(hasattr(reply, key) for key in reply.to_json())
    assert reply.reply == "Send 4,321 to Zainab?"
