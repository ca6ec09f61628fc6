"""Character patterns, the codebook, and then a spaCy pipeline."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pwcmoe.privacy import gaps
from pwcmoe.privacy.codebook import Codebook
from pwcmoe.privacy.mask import flag, own_rules
from pwcmoe.privacy.masked import UNLISTED, Masked
from pwcmoe.privacy.ner import load_ner
from pwcmoe.privacy.policy import Policy
from pwcmoe.privacy.tokens import Query
from pwcmoe.privacy.view import BLANK
from pwcmoe.training.public.format1.patterns import RULES

NER_FOLDER = Path(__file__).parent / "ner"
_BATCH = 128
_Types = list[str | None]


def mask_as_released(
    texts: Sequence[str], codebook: Codebook | None, policy: Policy
) -> Iterator[Masked]:
    choice = f"builtin:{NER_FOLDER}" if policy.ner == "builtin" else policy.ner
    for start in range(0, len(texts), _BATCH):
        queries = map(Query, texts[start : start + _BATCH])
        drafts = [(query, _by_rules(query, codebook, policy)) for query in queries]
        cases = [(q, [bool(kind and codebook) for kind in types]) for q, types in drafts]
        found = [[]] * len(cases) if choice == "none" else load_ner(choice).find_all(cases)
        for (query, types), findings in zip(drafts, found, strict=True):
            flag(findings, policy.types_off, query, types, policy.allowed_words)
            _close_gaps(query, types)
            yield Masked(query, tuple(types))


def _by_rules(query: Query, codebook: Codebook | None, policy: Policy) -> _Types:
    types: _Types = [None] * len(query.tokens)
    for rule in (*own_rules(policy), *RULES):
        flag(rule.find(query, ()), policy.types_off, query, types, frozenset())
    if codebook is not None:
        for i, token in enumerate(query.tokens):
            types[i] = types[i] or (UNLISTED if codebook.index(token.word) == BLANK else None)
        _close_gaps(query, types)
    return types


def _close_gaps(query: Query, types: _Types) -> None:
    tokens = query.tokens
    for chunk in gaps.chunks(tokens):
        words = [i for i in chunk if tokens[i].is_word]
        if len(words) > 1 and any(types[words[0] : words[-1] + 1]):
            for i in range(words[0], words[-1] + 1):
                types[i] = types[i] or gaps.ATTACHED
    gaps.initials(tokens, types, {"a", "i"})
    gaps.lone_words(tokens, types)
    gaps.closing_brackets(tokens, types)
