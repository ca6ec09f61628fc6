"""Public sentences, and a codebook made from them."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import transformers

from pwcmoe.data import named
from pwcmoe.data.datasets import load_examples
from pwcmoe.data.records import FileFormat, read_records
from pwcmoe.errors import PwcmoeError
from pwcmoe.privacy.codebook import Codebook
from pwcmoe.privacy.mask import Mask
from pwcmoe.privacy.policy import Policy
from pwcmoe.privacy.tokens import Query
from pwcmoe.training.vocabulary import NAMES, build_codebook, is_listable
from pwcmoe.wire.uplink import huffman_bits

_MIN_SENTENCES, _MAX_SENTENCES = 100, 5000
_MAX_SENTENCE_CHARACTERS = 300
_MARKS = ".,?!':;-\"()/&%$£€"
_CONTRACTIONS = [
    *(f"{verb}n't" for verb in "is are was were has have had do does did ca wo".split()),
    *(f"{verb}n't" for verb in ("could", "should", "would")),
    *(f"{who}'{verb}" for who in ("i", "you", "we", "they") for verb in ("ve", "ll", "d")),
    *"i'm you're we're they're it's that's there's what's where's let's".split(),
]


def public_sentences(source: str | Path, seed: int) -> list[str]:
    """A sample from a named data set, a file of queries or plain prose."""
    if source in named.NAMES:
        texts = [example.text for example in load_examples(source, "train")]
    elif Path(source).is_file():
        records = read_records(Path(source), FileFormat(), labelled=False)
        texts = [record.fields[0] for record in records if not record.problem]
    else:
        raise PwcmoeError(f"{source} is neither a file nor a data set ({', '.join(named.NAMES)})")
    split = {part.strip() for text in texts for part in re.split(r"(?<=[.?!])\s", text)}
    sentences = sorted(s for s in split if " " in s and len(s) <= _MAX_SENTENCE_CHARACTERS)
    if len(sentences) < _MIN_SENTENCES:
        raise PwcmoeError(f"{source} has under {_MIN_SENTENCES} different sentences")
    rng = random.Random(seed)
    sample = rng.sample(sentences, min(len(sentences), _MAX_SENTENCES))
    # Some corpora have lost their punctuation, and the private rows will not have.
    return [s + rng.choice(("?", "?", ".", ".", "")) if s[-1].isalnum() else s for s in sample]


def label_text(label: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", label).strip().lower()


def public_codebook(
    sentences: Sequence[str],
    labels: Sequence[str],
    word_list: str,
    min_queries: int,
    policy: Policy,
) -> Codebook:
    """The common words of the sentences and the word list, and forms of the labels' words."""
    detected = list(Mask(None, policy).many(sentences))
    listed = build_codebook(detected, min_queries, policy).words[1:]
    seen = Counter(token.word for masked in detected for token in masked.query.tokens)
    total = seen.total()
    counts = Counter({word: seen[word] + 1 for word in listed})
    # Nothing says how often the private rows use a word, so Zipf's law stands in.
    for words in (_ordinary_words(word_list), list(_MARKS), ["", *_CONTRACTIONS]):
        counts.update({word: total // (10 * rank + 100) + 1 for rank, word in enumerate(words)})
    for label in labels:
        tokens = Query(label_text(label)).tokens
        counts.update({token.word: total // (20 * len(labels)) + 1 for token in tokens})
        counts.update({form for token in tokens for form in _forms(token.word)} - NAMES)
    # Only a run of format 1 comes here with private words.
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


def _ordinary_words(name: str) -> list[str]:
    """The lower-case words of a cased BPE tokenizer, commonest first.

    Such a tokenizer learned names with their capital. A known name that it has both ways stays
    only if it met the lower-case one more often, as it did "bill" and "will".
    """
    if not name:
        return []
    try:
        ranks = transformers.AutoTokenizer.from_pretrained(name).get_vocab()
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise PwcmoeError(f"cannot load the word list '{name}': {cause}") from None
    starts = {
        piece[1:]: rank for piece, rank in ranks.items() if re.fullmatch("[Ġ▁][A-Za-z]+", piece)
    }
    if not any(word.istitle() for word in starts):
        raise PwcmoeError(f"the word list '{name}' is not a cased BPE tokenizer, such as GPT-2's")
    return [
        word
        for word in sorted(filter(str.islower, starts), key=starts.__getitem__)
        if word not in NAMES or starts[word] < starts.get(word.title(), len(ranks))
    ]
