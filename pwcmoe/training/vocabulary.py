"""Choose the codebook, so that nothing personal gets into it."""

from collections import Counter
from collections.abc import Sequence

from faker.providers.person.en import Provider as EnglishNames

from pwcmoe.errors import PwcmoeError
from pwcmoe.privacy.codebook import Codebook
from pwcmoe.privacy.gaps import ATTACHED, BETWEEN
from pwcmoe.privacy.mask import Masked
from pwcmoe.privacy.policy import Policy
from pwcmoe.progress import log
from pwcmoe.wire.uplink import huffman_bits

_MAX_WORDS = 16_384
_MAX_WORD_CHARACTERS = 32
_FLAGGED_SHARE = 1 / 3
NAMES = {name.casefold() for name in (*EnglishNames.first_names, *EnglishNames.last_names)}


def is_listable(word: str) -> bool:
    return len(word) <= _MAX_WORD_CHARACTERS and not any(c.isnumeric() for c in word)


def build_codebook(
    rows: Sequence[Masked], min_queries: int, policy: Policy | None, *, replies: bool = False
) -> Codebook:
    """`rows` are the training queries as a detector-only mask sees them.

    For `replies`, blanks are sent and so get a short code. And since a reply can refer to a
    blank, little is lost by leaving out every proper noun that a detector ever flags.
    """
    clear: Counter[str] = Counter()
    flagged: Counter[str] = Counter()
    inside: Counter[str] = Counter()
    capitalised: Counter[str] = Counter()
    # Copies of a query count once: a signature pasted ten times is still one person's.
    for row in {tuple(t.word for t in row.query.tokens): row for row in rows}.values():
        tokens = list(zip(row.query.tokens, row.types, strict=True))
        clear.update({token.word for token, kind in tokens if kind is None})
        flagged.update({t.word for t, kind in tokens if kind not in (None, BETWEEN, ATTACHED)})
        for before, token in zip(row.query.tokens, row.query.tokens[1:], strict=False):
            if before.is_word:
                inside[token.word] += 1
                capitalised[token.word] += token.cased.istitle()

    def may_be_name(word: str) -> bool:
        is_pronoun = word.partition("'")[0] == "i"
        return word.removesuffix("'s") in NAMES or (
            replies and flagged[word] > 0 and not is_pronoun
        )

    def is_personal(word: str) -> bool:
        stem = word.removesuffix("'s")
        return any(
            flagged[form] > _FLAGGED_SHARE * (flagged[form] + clear[form])
            or (may_be_name(form) and capitalised[form] > inside[form] / 2)
            for form in (word, stem)
        )

    allowed = (policy or Policy()).allowed_words
    frequent = [
        w for w, n in (clear + flagged).most_common() if n >= min_queries and is_listable(w)
    ]
    personal = [word for word in frequent if word[0].isalpha() and is_personal(word)]
    chosen = {word for word in frequent[:_MAX_WORDS] if clear[word] >= min_queries}
    chosen = chosen.difference(personal) | set(filter(is_listable, allowed))
    if not chosen:
        raise PwcmoeError(f"no word is in {min_queries} or more training queries; add more rows")
    if personal:
        log.info(
            "%d frequent words look personal and stay out of the codebook; `pwcmoe mask --input` "
            "shows them, and a policy's `allow` list lets one in",
            len(personal),
        )
    words = ["", *sorted(chosen)]
    clear[""] = sum(any(row.private) for row in rows) if replies else 0
    return Codebook(words, huffman_bits([max(clear[word], 1) for word in words]))
