from pwcmoe.privacy.policy import Policy
from pwcmoe.training.public.text import public_codebook
from tests import toy


def test_a_public_codebook_has_forms_of_the_labels_words_unless_they_are_names():
    labels, policy = ["activate_card", "bankFee"], Policy()
    words = set(public_codebook(toy.public_sentences(), labels, "", 3, policy).words)
    assert {"activate", "reactivated", "deactivating", "bank", "banking"} <= words
    assert "banks" not in words
