"""The public sentences' words, a tokenizer's, and forms of the labels' words."""

from collections import Counter
from collections.abc import Sequence

from pwcmoe.bundle.config import Config
from pwcmoe.privacy.codebook import Codebook
from pwcmoe.privacy.policy import Policy
from pwcmoe.privacy.tokens import Query
from pwcmoe.training.public.format1.mask import mask_as_released
from pwcmoe.training.vocabulary import is_listable, label_text, own_words
from pwcmoe.training.word_lists import MARKS, NAMES, tokenizer_words
from pwcmoe.wire.uplink import huffman_bits

_CONTRACTIONS = [
    *(f"{verb}n't" for verb in "is are was were has have had do does did ca wo".split()),
    *(f"{verb}n't" for verb in ("could", "should", "would")),
    *(f"{who}'{verb}" for who in ("i", "you", "we", "they") for verb in ("ve", "ll", "d")),
    *"i'm you're we're they're it's that's there's what's where's let's".split(),
]


def codebook_as_released(
    sentences: Sequence[str], labels: Sequence[str], config: Config, policy: Policy
) -> Codebook:
    detected = list(mask_as_released(sentences, None, policy))
    listed = own_words(detected, config.codebook_min_queries, policy)
    seen = Counter(token.word for masked in detected for token in masked.query.tokens)
    total = seen.total()
    counts = Counter({word: seen[word] + 1 for word in listed})
    for words in (tokenizer_words(config.word_list), list(MARKS), ["", *_CONTRACTIONS]):
        counts.update({word: total // (10 * rank + 100) + 1 for rank, word in enumerate(words)})
    for label in labels:
        tokens = Query(label_text(label)).tokens
        counts.update({token.word: total // (20 * len(labels)) + 1 for token in tokens})
        counts.update({form for token in tokens for form in _forms(token.word)} - NAMES)
    private = {tokens[0].word for p in policy.private if len(tokens := Query(p).tokens) == 1}
    words = sorted(word for word in counts if is_listable(word) and word not in private)
    return Codebook(words, huffman_bits([counts[word] for word in words]))


def _forms(word: str) -> list[str]:
    """Regular forms of a label's word, such as "atms" and "reactivated", which word lists lack."""
    if len(word) < 3 or not word.isalpha():
        return []
    stem = word.removesuffix("e")
    endings = (word, f"{word}s", f"{stem}ed", f"{stem}ing")
    return [prefix + form for prefix in ("", "un", "re", "de") for form in endings]
