"""Generated personal data, and ways to put it into queries."""

import random
import re
import string
from collections.abc import Callable

from faker import Faker
from faker.providers.address import Provider as Addresses

from pwcmoe.data.spans import MarkedText
from pwcmoe.privacy.mask import Span
from pwcmoe.privacy.tokens import MAX_CHARACTERS

_ENGLISH = ("en_US", "en_GB", "en_AU", "en_CA", "en_IE", "en_IN", "en_NZ")
_OTHERS = tuple(
    "de_DE fr_FR es_ES es_MX it_IT nl_NL pt_BR pl_PL cs_CZ sv_SE da_DK no_NO fi_FI hu_HU hr_HR"
    " tr_TR ro_RO id_ID".split()
)
# Evaluation inserts these. Training uses other frames, so that the test is not a rehearsal.
_TEST_ASIDES = (
    "My name is {PERSON}.",
    "{PERSON} here.",
    "Regards, {PERSON}",
    "The account holder is {PERSON}.",
    "My card number is {CARD}.",
    "My IBAN is {IBAN}.",
    "Call me on {PHONE}.",
    "My email is {EMAIL}.",
    "I live at {ADDRESS}.",
)
_TRAINING_ASIDES = (
    "(Hi,|Hello,|Hey|) (this is|I'm|I am|it's|the name is|name:) {PERSON}(.|,)",
    "(Thanks|Thank you|Cheers|Best|From|Signed|Kind regards)(,|) {PERSON}",
    "(It is|It's|This is|My account is|The account is|The card is) (for|under|held by) {PERSON}.",
    "{PERSON}( speaking| again| here again|)(.|,|:)",
    "(My full name|My surname|The holder|The customer|The cardholder|The payee) is {PERSON}.",
    "(Card|Card number|Card no.|My card is|The card is|The number on my card is) {CARD}(.|)",
    "(IBAN|The IBAN is|Account|Account number|My account is|My account no is) {IBAN}(.|)",
    "(Phone|My number is|My phone number is|Reach me on|Please call|Text me at) {PHONE}(.|)",
    "(Email|Email me at|My email address is|Write to|Contact me at|My login is) {EMAIL}(.|)",
    "(Address:|My address is|I'm at|I live on|We live at|My home is) {ADDRESS}(.|)",
    "(I'm in|I am from|I'm writing from) {PLACE}(.|,)",
    "({PERSON}|{CARD}|{PHONE}|{EMAIL})",
)
_ASIDE_CHARACTERS = 500
_COUNTRIES = {name.casefold() for name in Addresses.countries}
_CHOICE = re.compile(r"\(([^()]*)\)")
_SLOT = re.compile(r"\{([A-Z_]+)\}")


class Fakes:
    """A seeded source of made-up names, places and numbers."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self._fakers = {locale: Faker(locale, use_weighting=False) for locale in _ENGLISH + _OTHERS}
        for faker in self._fakers.values():
            faker.seed_instance(self.rng.getrandbits(32))

    def faker(self) -> Faker:
        return self._fakers[self.rng.choice(_ENGLISH if self.rng.random() < 0.6 else _OTHERS)]

    def value(self, kind: str) -> str:
        faker, english = self.faker(), self._fakers["en_GB"]

        def full_name() -> str:
            return f"{faker.first_name()} {faker.last_name()}"

        makers: dict[str, list[Callable[[], str]]] = {
            "PERSON": [full_name, full_name, faker.first_name, faker.last_name],
            "PLACE": [faker.city, faker.city, english.country],
            "COUNTRY": [english.country],
            "ADDRESS": [faker.street_address, lambda: faker.address().replace("\n", ", ")],
            "CARD": [english.credit_card_number, lambda: self.scramble("4000 0000 0000 0000")],
            "IBAN": [english.iban],
            "PHONE": [english.phone_number, self._fakers["en_US"].phone_number],
            "EMAIL": [faker.safe_email],
            "URL": [lambda: f"https://{faker.safe_domain_name()}/{english.uri_page()}"],
        }
        return " ".join(self.rng.choice(makers[kind])().split())

    def scramble(self, text: str) -> str:
        """Random digits and letters in the same shape."""

        def swap(character: str) -> str:
            if character.isnumeric():
                return self.rng.choice(string.digits)
            return self.rng.choice(string.ascii_lowercase) if character.isalpha() else character

        return "".join(map(swap, text))

    def fill(self, template: str, value: Callable[[str], str] | None = None) -> MarkedText:
        """Put a value in each `{TYPE}` slot."""
        text, spans = "", []
        for i, part in enumerate(_SLOT.split(template)):
            piece = (value or self.value)(part) if i % 2 else part
            if i % 2:
                spans.append(Span(len(text), len(text) + len(piece), part))
            text += piece
        return MarkedText(text, tuple(spans))

    def choose(self, frame: str) -> str:
        """Pick one alternative of each `(a|b)` in a frame."""
        return _CHOICE.sub(lambda match: self.rng.choice(match[1].split("|")), frame)

    def training_aside(self) -> str:
        return self.fill(self.choose(self.rng.choice(_TRAINING_ASIDES))).text

    def insert(self, text: str) -> MarkedText:
        """The query with personal data before or after it. A long query is cut to leave room."""
        query = _SLOT.sub(r"\1", text[: MAX_CHARACTERS - _ASIDE_CHARACTERS])
        parts = [self.rng.choice(_TEST_ASIDES), query]
        self.rng.shuffle(parts)
        return self.fill(" ".join(parts))

    @staticmethod
    def is_country(name: str) -> bool:
        return name.casefold() in _COUNTRIES
