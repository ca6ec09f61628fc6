"""C and WebAssembly do what the Python edge does."""

import json
import random
import re
import subprocess
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from pydantic.alias_generators import to_camel

from harness.native import Native
from pwcmoe import Ledger, Options, Policy, Station, export
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.pipeline import Edge, PlannedQuery
from pwcmoe.mask.slot_terms import SlotTerms, Terms
from pwcmoe.native.model_file import model_file
from pwcmoe.wire.v1.station_pb2 import ClassifyResponse, NewLabel
from tests import toy
from tests.dp.bundles import pac_bundle, private_bundle
from tests.helpers import ROOT, STORED
from tests.mask.wordings import wordings
from tests.native.texts import OPTIONS, drawn, messages, of_files, of_values

ALL = {"send": "all"}
PII = [f"pii/{name}.jsonl" for name in ("hard_cases", "presidio_synth", "restaurants8k_train")]


def worded(code):
    pairs = (line.split("||") for line in wordings(code, "same view"))
    framed = (frame.replace("{}", secret) for frame, *secrets in pairs for secret in secrets)
    return *framed, *(re.sub("[«»]", "", text) for text in wordings(code, "secret"))


def valued(code):
    lines = (ROOT / f"tests/edge/wordings/{code}.txt").read_text("utf-8").splitlines()[1:]
    said = [line.partition(" =>")[0].replace("\\n", "\n") for line in lines]
    return *said, *of_values(code, 300)


def by_python(bundle, policy, texts, ledger=None):
    """Each text under every setting. Under one of them, by turns, the station answers."""
    edge, (hosted,) = Edge(bundle, policy), Station(bundle.path, ledger=ledger).models
    plans, asked = [], {}
    for n, query in enumerate(edge.read_all(texts)):
        for k, options in enumerate(OPTIONS):
            planned = PlannedQuery(query, Options(**options))
            uplink = planned.plan.uplink if n % len(OPTIONS) == k else None
            plans.append((planned, options, uplink))
            if uplink:
                asked[uplink] = hosted.decode(planned.request)
    # In one batch, and each payload once, which is far quicker than a call for each.
    results = zip(asked, hosted.run(list(asked.values())), strict=True)
    responses = {uplink: result.response for uplink, result in results}
    return [case(planned, options, responses.get(uplink)) for planned, options, uplink in plans]


def case(planned, options, response):
    answer = planned.answer(response)
    late = planned.request is not None and response is None
    return SimpleNamespace(
        text=planned.query.masked.query.text,
        options=options,
        response=response and response.SerializeToString(),
        request=planned.request and planned.request.SerializeToString(),
        label=answer.label,
        confidence=answer.confidence,
        unsure=answer.unsure,
        edge_reason="deadline" if late else answer.edge_reason,
        tokens=[(token.start, token.end, token.fate) for token in answer.tokens],
        whys=[token.why for token in answer.tokens],
        skipped_because=answer.skipped_because,
        ranking=[(each.label, each.confidence) for each in answer.ranking],
        requests=[(r.label, r.start, r.end, r.confidence) for r in answer.requests],
        slots=[(s.start, s.end, s.name, s.role, s.credential) for s in answer.slots],
    )


def by_c(request, model, cases):
    native = Native(request.getfixturevalue("library"), model)
    for given in cases:
        sent = native.prepare(given.text, **given.options)
        yield SimpleNamespace(
            request=sent, **vars(native.finish(given.response)), reply=native.reply()
        )


def by_web(request, model, cases):
    (path := request.getfixturevalue("tmp_path") / "model.bin").write_bytes(model)
    driver, folder = Path(__file__).with_name("driver.mjs"), request.getfixturevalue("web_folder")
    given = [
        [c.text, {to_camel(k): v for k, v in c.options.items()}, c.response and c.response.hex()]
        for c in cases
    ]
    printed = subprocess.check_output(
        ["node", driver, folder, path], input=json.dumps(given).encode()
    )
    for found in json.loads(printed):
        found["request"] = found["request"] and bytes.fromhex(found["request"])
        spans = {key: list(map(tuple, found[key])) for key in ("tokens", "slots")}
        found["reply"] = found["reply"] and tuple(found["reply"])
        reasons = {"edge_reason": found["edgeReason"], "skipped_because": found["skippedBecause"]}
        yield SimpleNamespace(**found | spans | reasons)


def labels_of(answer):
    """Rounding may swap two that are as likely."""
    ranked = [label for label, confidence in answer.ranking if confidence > 1e-6]
    return answer.label, answer.unsure, ranked, [tuple(r[:-1]) for r in answer.requests]


@pytest.fixture(params=[by_c, by_web], ids=["c", "web"])
def agrees(request):
    def check(model, cases):
        other_labels = 0
        for wanted, found in zip(cases, request.param(request, model, cases), strict=True):
            for key in ("request", "tokens", "whys", "slots", "edge_reason", "skipped_because"):
                assert getattr(found, key) == getattr(wanted, key), (key, wanted)
            assert abs(found.confidence - wanted.confidence) < 1e-3, wanted
            for (_, own), (_, other) in zip(found.ranking, wanted.ranking, strict=True):
                assert abs(own - other) < 1e-3, wanted
            if labels_of(found) != labels_of(wanted):
                other_labels += 1
                continue
            for own, other in zip(found.requests, wanted.requests, strict=True):
                assert abs(own[-1] - other[-1]) < 1e-3, wanted
        assert other_labels <= len(cases) // 1000

    return check


@cache
def reference(path, files=(), more=(), policy_json="{}"):
    bundle, policy = Bundle(path), Policy.model_validate_json(policy_json)
    cases = by_python(bundle, policy, [*of_files(*files), *more])
    assert {"skipped", "deadline", None} <= {case.edge_reason for case in cases}
    return model_file(bundle, policy), cases


def test_on_banking77s_test_set(agrees):
    agrees(*reference(None, ("banking77/test.csv",)))


def test_on_the_pii_files(agrees):
    agrees(*reference(None, tuple(PII), worded("en")))


def test_on_amounts_dates_and_names(agrees):
    model, cases = reference(None, more=valued("en"))
    assert {"NUMBER", "DATE", "TIME", "DURATION", "PERSON"} <= {
        s[2] for c in cases for s in c.slots
    }
    agrees(model, cases)


@pytest.mark.parametrize(
    "bundle", [None, STORED.with_name("format-2") / "default"], ids=["gate", "no gate"]
)
def test_on_messages_with_asides_and_several_requests(agrees, bundle):
    model, cases = reference(bundle, more=messages(240))
    if bundle is None:
        assert {"sure", "no_request", None} <= {case.skipped_because for case in cases}
        assert {"not_needed", "over_budget"} <= {why for case in cases for why in case.whys}
        assert {0, 1, 2, 3} <= {len(case.requests) for case in cases}
    agrees(model, cases)


def test_on_text_in_any_script(agrees):
    agrees(*reference(None, more=tuple(drawn(1500))))


@pytest.mark.parametrize("code", ["de", "es"])
def test_in_german_and_spanish(agrees, spoken, code):
    more = *drawn(1500)[::3], *worded(code), *valued(code)
    agrees(*reference(spoken(code), (f"massive/{code}/test.csv",), more))


def test_at_the_longest_queries(agrees):
    long = ["a b," * 2500, "\ufdfa" * 10_000, "4929 " * 2000, "my crad " * 1250, "card " * 2000]
    agrees(*reference(None, more=(*long, "x" * 10_000, "a" + "\u0323\u0301" * 4999, "")))


def test_with_learned_slots_and_a_label_that_is_out_of_scope(agrees, slotted):
    sends = [f"send ${n} from {a} to {toy.PAYEES[0]}" for n, a in enumerate(toy.PAYEES)]
    texts = *sends, " ".join(sends * 20)[:9000], "sing a song", *drawn(1500)[::5]
    model, cases = reference(slotted, more=texts)
    assert {"to", "from", None} <= {slot[3] for case in cases for slot in case.slots}
    assert any(c.label == "other" and c.confidence > 0.5 and c.unsure for c in cases)
    agrees(model, cases)


def test_with_a_teams_terms(agrees, slotted, monkeypatch):
    terms = {
        "account": Terms(synonyms={"savings": ("nest egg", "rainy day fund"), "current": ()}),
        "person": Terms(lookup=("Ingrid Berg", "the landlord", "nest"), type="name"),
        "payer": Terms(lookup=("the landlord",)),
        "order": Terms(patterns=(r"\d{5}", r"ord-\d+", r"ref (?P<value>\w+)")),
        "newPin": Terms(lookup=("blue sky",)),
        "when": Terms(type="date"),
    }
    monkeypatch.setattr("pwcmoe.edge.slots.stored_terms", lambda _: SlotTerms(slots=terms))
    pieces = ["send $40", "to Ingrid", "Berg", "from Priya", "and Leila", "-Marie", "the landlord"]
    pieces += ["nest", "egg", "Rainy Day Fund's", "10000", "euros", "ORD-12", "123456", "ref", "\n"]
    pieces += ["blue sky", "on Friday", "for two weeks", "to", "$50", "and 5 cents"]
    draw = random.Random(0)
    texts = [" ".join(draw.choices(pieces, k=draw.randint(1, 8))) for _ in range(400)]
    cases = by_python(Bundle(slotted), None, texts)
    names = {slot[2] for case in cases for slot in case.slots}
    assert {"account", "person", "order", "newPin", "when", "amount", "DURATION"} <= names
    agrees(model_file(Bundle(slotted)), cases)


@pytest.mark.parametrize("pac", [False, True], ids=["private", "pac"])
def test_with_a_bundle_that_has_a_guarantee(agrees, once, backbone, tmp_path, pac):
    path = pac_bundle(once, backbone) if pac else private_bundle(once, backbone)[0]
    export(tmp_path / "edge", target="c", model=path)
    texts = [text for text, _ in toy.rows(60, seed=1)] + ["Ingrid lost my crad 4111", "zq", ""]
    cases = by_python(Bundle(path), None, texts, Ledger(tmp_path / "ledger") if pac else None)
    assert {"skipped", "deadline", None} <= {case.edge_reason for case in cases}
    agrees((tmp_path / "edge/model.bin").read_bytes(), cases)


@pytest.mark.parametrize(
    "policy",
    [
        {"private": ["top up", "Straße", "my card has"], "allow": ["Okafor", "Berlin"]},
        {"ner": "none", "types": {"NUMBER": False, "PASSWORD": False}},
        {"types": dict.fromkeys(["PERSON", "PHONE", "CARD", "DATE", "SPELLED"], False)},
    ],
    ids=["phrases", "no tagger", "types"],
)
def test_under_a_policy(agrees, policy):
    texts = (*drawn(1500)[::3], "I am Anna, and my card has no top up", "my password is blue sky")
    model, cases = reference(None, tuple(PII[:1]), texts, json.dumps(policy))
    assert [c.tokens for c in cases] != [
        c.tokens for c in reference(None, tuple(PII[:1]), texts)[1]
    ]
    agrees(model, cases)


def test_under_the_guides_policy(agrees):
    policy = Policy.load(ROOT / "examples/policy.toml")
    orders = [
        "ORDER 48213 is late",
        "my sister's order\n４８２１３",
        "reorder 48213",
        "order 482130",
    ]
    model, cases = reference(None, (), (*orders, *drawn(1500)[::9]), policy.model_dump_json())
    assert [any("ORDER_NUMBER" in s for s in c.slots) for c in cases[: 4 * len(OPTIONS)]] == [
        found for found in (True, True, False, False) for _ in OPTIONS
    ]
    agrees(model, cases)


def test_a_stored_pattern_names_a_token_before_an_added_phrase_does(agrees, guarded):
    added = Policy(private=("balance",), patterns={"PERSON": "^i lost", "": r"\d\d"})
    texts = ("this balance", "my balance 12", "i lost my card, my card is lost", "my money card")
    cases = by_python(Bundle(guarded), added, texts)
    assert {"QUUXCODE", "POLICY", "PERSON"} <= {slot[2] for c in cases for slot in c.slots}
    agrees(model_file(Bundle(guarded), added), cases)


def test_on_every_kind_of_response(agrees, model):
    scores = bytes([3, 0, 1, 16, 2, 32, 0, 48, 4, 64, 5, 80])

    def new(*pairs):
        return {"scores": scores, "new_labels": [NewLabel(name=n, percent=p) for n, p in pairs]}

    good = [{"scores": scores}, {"label": 0}, {"label": 76}, new(("crédit", 90), ("b", 5))]
    good += [new(*((f"n{n}", n) for n in range(14)))]
    good += [new(("rare", 1)), new(("é" * 200, 99)), {"label": 3, "public_model": True}]
    bad = [{"label": 77}, {"scores": scores[2:]}, {"scores": scores[2:] + scores[:2]}]
    bad += [{"scores": b"\x4d" + scores[1:]}, {"scores": b"\x01" + scores[1:]}, {"pooled": {}}]
    bad += [new(("a", 60), ("b", 60)), new(("a", 6), ("a", 6)), new(("card_arrival", 90))]
    bad += [new(("", 90)), new(("é" * 201, 99)), {"error": 8}, {"error": 14}, {"error": 99}]
    planned = Edge(Bundle(None)).prepare("where is my card", Options(**ALL))
    cases = [case(planned, ALL, ClassifyResponse(**given)) for given in [*good, *bad, {"error": 4}]]
    reasons = [None] * len(good) + ["unavailable"] * len(bad) + ["deadline"]
    assert [c.edge_reason for c in cases] == reasons
    agrees(model, cases)
