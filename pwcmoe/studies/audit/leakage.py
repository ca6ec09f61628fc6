"""Count the secret words that could be sent, those that were, and the ordinary ones held back."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from pwcmoe.data.spans import MarkedText
from pwcmoe.edge.answer import Answer
from pwcmoe.mask.gaps import ATTACHED, BETWEEN
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.masked import DOUBTED, NEAR_PASSWORD, POLICY, UNLISTED, Masked
from pwcmoe.mask.tokens import MAX_CHARACTERS
from pwcmoe.studies.marked_words import words_of
from pwcmoe.studies.phrases import figure
from pwcmoe.studies.statistics import Score, share
from pwcmoe.studies.table import Cell, Column, Row, Table

ALL = "all"
REASONS: dict[Cell, str] = {
    UNLISTED: "not in the codebook",
    ATTACHED: "joined to a private word",
    BETWEEN: "between two private words",
    NEAR_PASSWORD: "near talk of a password",
    POLICY: "listed in the policy",
    DOUBTED: "not heard clearly",
}
"""The types of private word that are no kind of personal data."""
_KIND = Column(
    "Kind of secret",
    "As the test data names it.",
    blank="not named",
    names={"IBAN": "IBAN (bank account)", "PERSON": "PERSON (a name)", ALL: "All kinds"},
)
_OF_LEAKS = {
    "type": _KIND,
    "secret_words": Column("Secret words", "How many words and numbers those secrets have."),
    "could_be_sent": Column(
        "Missed by the mask", "How many of them the mask left public, even in part. 0 is best."
    ),
    "could_be_sent_percent": Column(
        "Share missed", "The same, as a share of the secret words.", "%"
    ),
    "were_sent": Column(
        "Sent",
        "How many really left the device. A missed word still stays if there is no call, or if it "
        "is not needed.",
    ),
}
_OF_SWAPS = {
    "type": _KIND,
    "swaps": Column("Swaps", "How many secrets were replaced."),
    "view_changed": Column(
        "Made a difference",
        "The share of swaps that changed the public words, or where the gaps between them are. "
        "0 is best.",
        "%",
    ),
}


def exposed(rows: Sequence[MarkedText], masks: Sequence[Masked]) -> Score:
    """The share of secret words of which any part is public."""
    return share(
        [
            any(masked.types[i] is None for i in word.tokens)
            for row, masked in zip(rows, masks, strict=True)
            for word in words_of(row, masked.query)
            if word.secret is not None
        ]
    )


def leakage(
    rows: Sequence[MarkedText], masks: Sequence[Masked], answers: Sequence[Answer] | None
) -> Table:
    total: Counter[str] = Counter()
    public: Counter[str] = Counter()
    sent: Counter[str] = Counter()
    for number, (row, masked) in enumerate(zip(rows, masks, strict=True)):
        fates = answers[number].tokens if answers else None
        for word in words_of(row, masked.query):
            for kind in () if word.secret is None else {word.secret, ALL}:
                total[kind] += 1
                public[kind] += any(masked.types[i] is None for i in word.tokens)
                sent[kind] += bool(fates and any(fates[i].fate == "sent" for i in word.tokens))
    table: list[Row] = [
        {
            "type": kind,
            "secret_words": total[kind],
            "could_be_sent": public[kind],
            "could_be_sent_percent": 100 * public[kind] / max(total[kind], 1),
            "were_sent": sent[kind] if answers else None,
        }
        for kind in [*sorted(total.keys() - {ALL}), ALL]
    ]
    finding = f"The mask missed {public[ALL]:,} of the {total[ALL]:,} secret words."
    if missed := [kind for kind, count in public.most_common() if count and kind != ALL]:
        finding += f" It missed the most in {missed[0]}."
    if not total[ALL]:
        finding = "The data marks no secrets."
    return Table("Did any secret get past the mask?", table, _OF_LEAKS, finding)


def held_back(rows: Sequence[MarkedText], masks: Sequence[Masked]) -> Table:
    reasons = Counter(
        next((masked.types[i] for i in word.tokens if masked.types[i]), None)
        for row, masked in zip(rows, masks, strict=True)
        for word in words_of(row, masked.query)
        if word.secret is None
    )
    words = reasons.total()
    reasons.pop(None, 0)
    table: list[Row] = [
        {"type": kind, "held_back": count, "percent": 100 * count / max(words, 1)}
        for kind, count in [*reasons.most_common(), (ALL, reasons.total())]
    ]
    names: dict[Cell, str] = {kind: f"taken for {kind}" for kind in reasons}
    names |= {**REASONS, ALL: "All reasons"}
    defined = {
        "type": Column("Why", "The mask's reason to make the word private.", names=names),
        "held_back": Column("Words hidden", "How many were made private for that reason."),
        "percent": Column("Share", "The same, as a share of all words that are no secret.", "%"),
    }
    finding = (
        f"The mask also hid {figure(table[-1]['percent'])}% of the {words:,} words that are no "
        "secret."
    )
    note = "That is the price of caution. The device still reads them, but the station cannot."
    return Table("How many harmless words does the mask hide?", table, defined, finding, note)


def swaps(rows: Sequence[MarkedText], masks: Sequence[Masked], mask: Mask, seed: int) -> Table:
    """Replace each secret with another of its type from the same rows, and compare the views."""
    rng, values = random.Random(seed), defaultdict(list)
    for row in rows:
        for span in row.spans:
            values[span.type].append(row.text[span.start : span.end])
    changed = defaultdict(list)
    for row, masked in zip(rows, masks, strict=True):
        for span in row.spans:
            own = row.text[span.start : span.end]
            other = next((v for v in rng.choices(values[span.type], k=8) if v != own), None)
            text = row.text[: span.start] + (other or "") + row.text[span.end :]
            if other is not None and len(text) <= MAX_CHARACTERS:
                differs = _view(mask(text)) != _view(masked)
                for kind in {span.type, ALL}:
                    changed[kind].append(differs)
    table: list[Row] = [
        {"type": kind, "swaps": len(changed[kind]), "view_changed": share(changed[kind])}
        for kind in sorted(changed, key=lambda kind: (kind == ALL, kind))
    ]
    finding = (
        f"In {sum(changed[ALL]):,} of {len(changed[ALL]):,} swaps, another secret changed what "
        "could be sent."
    )
    note = (
        "Each secret was replaced by another of its kind, such as one name by another. If nothing "
        "public changes, the station cannot tell the two apart."
    )
    return Table("Does it matter which secret was typed?", table, _OF_SWAPS, finding, note)


def _view(masked: Masked) -> list[str]:
    """The public view in words, which a mask with no codebook has too."""
    return ["" if masked.types[i] else masked.query.tokens[i].word for i in masked.view_tokens]
