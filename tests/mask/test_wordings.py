"""Many wordings of each kind of secret, from the files in `wordings/`."""

from functools import cache

import pytest

from pwcmoe import Classifier, Options
from pwcmoe.bundle.config import load_config
from pwcmoe.bundle.store import Bundle
from pwcmoe.mask.built_in import BuiltIn, built_in
from pwcmoe.mask.languages import codes, load_language
from pwcmoe.mask.mask import Mask
from pwcmoe.training.vocabulary import build_codebook
from tests.helpers import ALL, STORED
from tests.mask.wordings import wordings


@cache
def codebook(code):
    return (
        Bundle().codebook if code == "en" else build_codebook([], load_config(language=code), None)
    )


def leaks(mask, marked):
    """A secret stands between « and »."""
    parts = marked.replace("»", "«").split("«")
    masked = mask("".join(parts))
    starts = [len("".join(parts[:n])) for n in range(len(parts) + 1)]
    spans = zip(starts[1::2], starts[2::2], strict=False)
    places = (i for span in spans for i in masked.query.tokens_in_text(*span))
    return any(masked.query.tokens[i].is_word and not masked.types[i] for i in places)


@pytest.mark.parametrize("code", codes())
def test_no_word_of_a_secret_can_be_sent(code):
    mask = Mask(codebook(code), language=code)
    assert [marked for marked in wordings(code, "secret") if leaks(mask, marked)] == []


@pytest.mark.parametrize("code", codes())
def test_a_secret_at_the_end_of_a_sentence_or_line_does_not_change_the_view(code):
    mask = Mask(codebook(code), language=code)
    for frame, *secrets in (line.split("||") for line in wordings(code, "same view")):
        views = {mask(frame.replace("{}", secret)).view(codebook(code)) for secret in secrets}
        assert len(views) == 1, frame


@pytest.mark.parametrize("code", codes())
def test_an_ordinary_query_with_a_cue_word_is_all_public(code):
    mask = Mask(codebook(code), language=code)
    assert [text for text in wordings(code, "ordinary") if mask(text).spans] == []


@pytest.mark.parametrize("options", [ALL, Options(skip_above=1)], ids=["all", "needed"])
@pytest.mark.parametrize("ending", [". ", "\n", "!\r\n"])
def test_the_request_after_a_password_is_sent_whole(ending, options):
    request, edge = "Somebody stole my card", Classifier()
    texts = [f"My password is {secret}{ending}{request}" for secret in ("Tr0ub4dor", "red wine")]
    answers = [edge.classify(text, options) for text in texts]
    assert answers[0].uplink == answers[1].uplink
    assert [token.fate for token in answers[0].tokens[-4:]] == ["sent"] * 4


def test_a_stored_copy_of_the_packages_old_rules_gives_way_to_todays():
    old = (STORED.with_name("cues-1") / "en.toml").read_bytes()
    assert BuiltIn(lambda _: old).cues is built_in("en").cues
    own = BuiltIn(lambda _: old.replace(b"united states", b"middle earth")).cues
    assert ("middle", "earth") in own.sets["place"]


def test_the_built_in_bundle_holds_todays_rules():
    assert (
        Bundle().read("edge/cues.toml") == (load_language("en").folder / "cues.toml").read_bytes()
    )
