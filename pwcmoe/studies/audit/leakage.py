"""Count the secret words that could be sent, those that were, and the ordinary ones held back."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from pwcmoe.data.spans import MarkedText
from pwcmoe.edge.answer import Answer
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.masked import Masked
from pwcmoe.mask.tokens import MAX_CHARACTERS
from pwcmoe.studies.marked_words import words_of
from pwcmoe.studies.report import Row, Table
from pwcmoe.studies.statistics import Score, share

ALL = "all"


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
    return Table("Secret words", table, "A word counts if any part of it is public.")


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
    return Table(f"Ordinary words held back, of {words:,}", table)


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
    return Table("How often swapping a secret changes the public view, in %", table)


def _view(masked: Masked) -> list[str]:
    """The public view in words, which a mask with no codebook has too."""
    return ["" if masked.types[i] else masked.query.tokens[i].word for i in masked.view_tokens]
