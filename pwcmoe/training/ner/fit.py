"""Train the NER and write it as a spaCy pipeline."""

import json
from collections.abc import Sequence
from pathlib import Path

import spacy
from spacy.tokens import Doc
from spacy.training import Example
from thinc.api import fix_random_seed

from pwcmoe.bundle.layout import NER_FILES
from pwcmoe.data.spans import MarkedText
from pwcmoe.outputs import FolderKind, exclusive
from pwcmoe.privacy.ner import NER_TYPES
from pwcmoe.progress import track
from pwcmoe.training.ner.corpus import Corpus

_BATCH = 48
_LEARNING_RATE = 0.004
_MODEL = {
    "@architectures": "spacy.TransitionBasedParser.v2",
    "state_type": "ner",
    "extra_state_tokens": False,
    "hidden_width": 64,
    "maxout_pieces": 2,
    "use_upper": True,
    "tok2vec": {
        "@architectures": "spacy.Tok2Vec.v2",
        "embed": {
            "@architectures": "spacy.MultiHashEmbed.v2",
            "width": 64,
            "attrs": ["LOWER", "SUFFIX", "SHAPE"],
            "rows": [4500, 1200, 200],
            "include_static_vectors": False,
        },
        "encode": {
            "@architectures": "spacy.MaxoutWindowEncoder.v2",
            "width": 64,
            "depth": 3,
            "window_size": 1,
            "maxout_pieces": 2,
        },
    },
}


def _written(folder: Path) -> Sequence[str]:
    """Any spaCy pipeline has these files, so this one is known by what it says of itself."""
    try:
        meta = json.loads((folder / "meta.json").read_bytes())
        said = meta["lang"], meta["name"], meta["labels"]
    except (OSError, ValueError, KeyError, TypeError):
        return ()
    return NER_FILES if said == ("xx", "pipeline", {"ner": sorted(NER_TYPES)}) else ()


def train_ner(
    marked: Sequence[MarkedText],
    plain: Sequence[Sequence[str]],
    out: Path,
    *,
    sentences: int,
    seed: int,
) -> None:
    """`plain` holds sets of ordinary queries; `marked` holds real texts with their names marked."""
    kind = FolderKind(_written, NER_FILES)
    kind.check(out := out.resolve())
    with exclusive(out), kind.replacing(out) as folder:
        fix_random_seed(seed)
        corpus = Corpus(marked, plain, seed)
        nlp = spacy.blank("xx")
        ner = nlp.add_pipe("ner", config={"model": _MODEL})
        for label in NER_TYPES:
            ner.add_label(label)  # type: ignore[attr-defined]
        optimizer = nlp.initialize()
        # Saved before training, so that the pipeline's string table holds no training word.
        nlp.to_disk(folder)
        steps = max(sentences // _BATCH, 1)
        for step in track(range(steps), "NER"):
            batch = [
                Example(Doc(nlp.vocab, words=words), Doc(nlp.vocab, words=words, ents=list(tags)))
                for words, tags in corpus.sentences(_BATCH)
                if words
            ]
            optimizer.learn_rate = _LEARNING_RATE * min((step + 1) / 50, 1 - step / steps)
            nlp.update(batch, sgd=optimizer, drop=0.1)
        ner.to_disk(folder / "ner", exclude=["vocab"])  # type: ignore[attr-defined]
