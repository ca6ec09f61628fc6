import json

import pytest

from pwcmoe.bundle.schema import SlotKind
from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.credentials import names_credential, without_credentials
from pwcmoe.edge.masking import device_mask
from pwcmoe.edge.slots import Slot, mark_credentials

CREDENTIALS = {
    "my pin is 7305": "7305",
    "the cvv is 730": "730",
    "the code 730518 was refused": "730518",
    "my password is Quokka7": "Quokka7",
    "my password is 3 april 1988": "3 april 1988",
    "my password is quokka@example.org": "quokka@example.org",
}


@pytest.fixture(scope="module")
def mask():
    return device_mask(Bundle(), None)


@pytest.mark.parametrize(("text", "secret"), CREDENTIALS.items())
def test_json_gives_a_credentials_offsets_alone_and_a_program_its_value(built_in, text, secret):
    answer = built_in.classify(text)
    (slot,), (printed,) = answer.slots, answer.to_json()["slots"]
    assert (slot.value, slot.credential) == (secret, True)
    start = text.index(secret)
    assert printed == {"name": slot.name, "start": start, "end": start + len(secret)}


def test_other_values_are_still_printed(cli):
    text = "my pin is 7305, so send $40 to zip code 60614"
    run = cli("classify", text, "--offline", "--json")
    assert [slot.get("value") for slot in run.lines[0]["slots"]] == [None, "$40", "60614"]
    assert "7305" not in json.dumps(run.lines[0]["slots"])


@pytest.mark.parametrize(
    ("text", "kind", "hidden"),
    [
        ("my cvv is 730", SlotKind(name="amount"), True),
        ("the password reset link and then Quokka7", SlotKind(name="payee"), True),
        ("change it to 7305", SlotKind(name="newPin"), True),
        ("change it to 7305", SlotKind(name="number", role="old_passcode"), True),
        ("change it to 7305", SlotKind(name="shipping_cost"), False),
    ],
)
def test_a_learned_slot_is_one_by_its_words_or_by_its_name(mask, text, kind, hidden):
    masked = mask(text)
    last = masked.query.tokens[-1]
    slots = [Slot(kind.name, last.start, last.end, last.cased, kind.role)]
    (slot,) = mark_credentials(slots, mask, masked)
    assert slot.to_json().get("value") == (None if hidden else text.split()[-1])


def test_a_name_counts_by_its_whole_words():
    names = "PIN_code cardCVV2 OTPCode 2fa-code API_KEY Kennwort contraseña ONE_TIME_CODE".split()
    others = "spinach passport keyword SORT_CODE promo_code secretary distance".split()
    assert list(filter(names_credential, names + others)) == names


def test_a_text_keeps_its_offsets_and_all_but_its_credentials(mask):
    assert without_credentials(mask, "Zoë's pin is 73 05, for $40") == "Zoë's pin is ** **, for $40"
