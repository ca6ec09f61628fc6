import pytest

from pwcmoe import Policy
from pwcmoe.bundle.config import load_config
from pwcmoe.data.fakes import Fakes
from pwcmoe.privacy.built_in import built_in
from pwcmoe.privacy.mask import Mask
from pwcmoe.privacy.masked import Masked
from pwcmoe.privacy.tokens import Query
from pwcmoe.training.public.text import public_codebook
from pwcmoe.training.scrub import scrub
from pwcmoe.training.vocabulary import build_codebook
from tests import toy

ENDINGS = ["today", "again", "please", "now"]


def codebook(texts, policy=None, **keys):
    rows = list(Mask(None, policy).many([f"{text} {end}" for text in texts for end in ENDINGS]))
    return build_codebook(rows, load_config(overrides=keys), policy)


def test_the_rows_add_their_own_words_and_topics_to_the_list_but_no_name():
    texts = ["refill my insulin", "see the doctor", "ask Zorana about it", "is it for steve"]
    words = set(codebook(texts).words)
    assert {"refill", "insulin", "doctor", "holiday", "?"} <= words
    assert words.isdisjoint({"zorana", "steve", "hospital"})
    assert "hospital" in codebook(texts, Policy(allow=("hospital",))).words


def test_with_no_word_list_only_the_rows_words_are_listed():
    assert codebook(["see the doctor"], word_list="").words == ("", "doctor", "see", "the")


def test_the_rows_words_get_the_short_codes():
    book = codebook(["book my holiday"] * 3 + [text for text, _ in toy.rows()])
    assert book.code_bits[book.index("holiday")] + 5 < book.code_bits[book.index("vacation")]


def test_a_policys_private_word_looks_like_one_that_no_row_has():
    policy = Policy(private=("holiday", "salary"))
    one, other = (codebook([f"about my {word}"], policy) for word in ("holiday", "salary"))
    assert "holiday" in one.words
    assert one.to_json() == other.to_json()


def test_a_public_codebook_has_the_list_and_the_labels_words_and_no_made_up_forms():
    sentences = [*toy.public_sentences(), *(f"see the doctor {end}" for end in ENDINGS)]
    words = public_codebook(
        sentences, ["unblocked_pin", "stolenCard"], load_config(), Policy()
    ).words
    assert {"unblocked", "stolen", "holiday"} <= set(words)
    assert {"unblockeded", "restolen", "doctor"}.isdisjoint(words)


def test_a_labels_words_bring_their_real_forms_and_no_name_or_topic():
    def words(labels, **keys):
        config = load_config().model_copy(update=keys)
        return set(public_codebook(toy.public_sentences(), labels, config, Policy()).words)

    labels = ["atm_withdrawal", "activate_card", "change_not_shown"]
    added = words(labels) - words(["hello"])
    assert {"atms", "withdrawing", "activating", "reactivate"} <= added
    assert {"atmed", "refunded", "notting", "chang", "activism"}.isdisjoint(added)
    assert "atms" not in words(labels, word_list="")


@pytest.mark.parametrize("kind", ["PERSON", "PLACE", "NEAR_PASSWORD", "ATTACHED"])
def test_an_ordinary_word_survives_a_detectors_mistake(kind):
    masked = Masked(Query("start the vacuum"), (None, None, kind))
    assert scrub(masked, Fakes(0))[0] == "start the vacuum"


def test_personal_data_is_replaced_and_number_words_stay_number_words():
    fakes, text = Fakes(0), "Zorana Okonkwo says my pin is four four four four"
    scrubbed, _ = scrub(Mask(None)(text), fakes)
    name, _, digits = scrubbed.partition(" says my pin is ")
    assert {"Zorana", "Okonkwo"}.isdisjoint(name.split())
    assert {"four"} != set(digits.split()) <= set(built_in("en").cues.words("number"))
    assert "blue" not in scrub(Mask(None)("my password is blue money"), fakes)[0]
