import pytest

from pwcmoe import Options, Policy, audit
from tests.studies.reading import marked


@pytest.fixture(autouse=True)
def fewer_queries(monkeypatch):
    monkeypatch.setattr("pwcmoe.studies.audit.inference._QUERIES", 320)


def test_it_counts_what_could_be_sent_what_was_and_what_was_held_back(small_bundle, tmp_path):
    path = marked(
        tmp_path,
        ("my card 4111 1111 was stolen by the xylophonist", {"CARD": "4111 1111"}),
        ("i want to pay the rent", {"PLAN": "pay the rent"}),
    )
    tables = audit(path, model=small_bundle, options=Options(max_tokens=0)).tables
    counted = [(r["type"], r["secret_words"], r["could_be_sent"]) for r in tables["leakage"].rows]
    assert counted == [("CARD", 2, 0), ("PLAN", 3, 3), ("all", 5, 3)]
    assert tables["leakage"].rows[-1]["were_sent"] == 0
    # The toy codebook lacks three of the words after the number, and two stand between those.
    assert tables["held_back"].rows[-1]["held_back"] == 5


def test_it_says_what_became_of_each_word_and_why_there_was_no_call(small_bundle, tmp_path):
    rows = [("what is my balance 4111", {"CARD": "4111"}), ("xylophonist", {})]

    def run(**options):
        tables = audit(
            marked(tmp_path, *rows), model=small_bundle, options=Options(**options)
        ).tables
        fates = [
            tables["fates"].rows[1][k] for k in ("private", "not_needed", "over_budget", "sent")
        ]
        calls = {row["call"] for row in tables["calls"].rows if row["queries"]}
        return fates, calls - {"no call: every word was private"}, tables["examples"].rows[0]

    fates, calls, example = run()
    assert (fates, calls) == ([20, 80, 0, 0], {"no call: the device was sure"})
    assert (example["private"], example["not_needed"]) == ("[CARD]", "what is my balance")
    assert run(send="all", max_tokens=1)[:2] == ([20, 0, 60, 20], {"called"})


def test_the_detectors_alone_leak_what_the_codebook_stops(tmp_path):
    path = marked(tmp_path, ("my pet is a quokka", {"PET": "quokka"}))
    report = audit(path, policy=Policy(ner="none"), detectors_only=True)
    assert report.tables["leakage"].rows[-1]["could_be_sent"] == 1


@pytest.mark.parametrize("uplink", ["indices", "embeddings"])
def test_the_attacks_catch_the_leaky_control_and_not_the_uplink(tmp_path, paper_bundle, uplink):
    model = paper_bundle if uplink == "embeddings" else None
    people = ["Ann Lee", "Tobias Vance", "Imogen Kowalczyk", "Raj Mehta"]
    rows = [(f"send money to {name} today please", {"PERSON": name}) for name in people]
    tables = audit(marked(tmp_path, *rows), model=model).tables
    real, control = tables["inversion"].rows
    assert (real["sent_words"].value, real["secret_words"].value) == (100, 0)
    assert control["secret_words"].value > 30
    real, control = [row["guessed"] for row in tables["inference"].rows if row["send"] == "all"][:2]
    assert real.value < 20 < 40 < control.value
    errors = {(r["mask"], r["rate_percent"]): r for r in tables["mask_errors"].rows}
    no_mask = errors["misses private tokens", 100]
    assert (no_mask["exposed"].value, no_mask["exposed_with_no_codebook"].value) == (0, 100)
