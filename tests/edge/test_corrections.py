import pytest

from pwcmoe import Options, Policy
from pwcmoe.bundle import evidence
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.pipeline import Edge, LocalQuery
from tests.helpers import ALL


@pytest.fixture(scope="module")
def edge():
    return Edge(Bundle(), Policy(private=("transfr",)))


def read(edge, text):
    """What the edge's experts are given, with the private tokens in brackets."""
    pairs = zip(*LocalQuery(edge, edge.mask(text)).reading.meant, strict=True)
    return " ".join(f"[{word}]" if private else word for word, private in pairs)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("my card was stoeln", "my card was stolen"),
        ("my card was stlen", "my card was stolen"),
        ("my card was sttolen", "my card was stolen"),
        ("my card was stolqn", "my card was stolen"),
        ("Paymnet was declnied!", "payment was declined !"),
        ("it shouldnt be declined", "it shouldn't be declined"),
        ("paymnet for zqxvk", "payment [for] [zqxvk]"),
    ],
)
def test_a_word_that_is_one_slip_from_a_listed_one_is_read_as_that(edge, typed, meant):
    assert read(edge, typed) == meant


@pytest.mark.parametrize(
    ("typed", "word"),
    [
        ("where is my carl", "carl"),
        ("where is my c4rd", "c4rd"),
        ("my password is stoeln", "stoeln"),
        ("where is my transfr", "transfr"),
        ("my card was sotlne", "sotlne"),
    ],
)
def test_a_real_word_a_secret_and_a_far_word_stay_as_typed(edge, typed, word):
    assert read(edge, typed).endswith(f"[{word}]")


def test_the_paper_preset_reads_what_was_typed(paper_bundle):
    assert read(Edge(Bundle(paper_bundle)), "what is my balnace") == "what is my [balnace]"


@pytest.mark.parametrize("options", [Options(), ALL, Options(max_tokens=0)])
def test_typos_in_the_words_that_matter_keep_the_label(built_in, options):
    answer = built_in.classify("why was my transfre declnied", options)
    assert (answer.label, answer.unsure) == ("declined_transfer", False)
    assert [token.fate for token in answer.tokens[-2:]] == ["private", "private"]


def test_the_merge_is_told_how_much_the_station_missed(built_in, monkeypatch):
    def coverage(text):
        told = []
        with monkeypatch.context() as patch:
            real = evidence.exchange
            patch.setattr(evidence, "exchange", lambda *a: told.append(a[-1]) or real(*a))
            built_in.classify(text, ALL)
        return told[0]

    assert coverage("please tell me why my transfer was declined") == pytest.approx(1)
    assert coverage("plaese tell me why my transfer was declined") > 0.8
    assert coverage("please tell me why my transfre was declnied") < 0.5
