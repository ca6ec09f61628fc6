"""Write the English prose_words.txt: `python -m tools.build_prose_words /usr/share/dict/scowl`.

It needs Debian's `scowl` and `pip install spacy-lookups-data==1.0.5`. SCOWL says which words are
spelled correctly. spaCy's tables say how often each has a capital, and which words it is used like.
"""

import gzip
import json
import math
import sys
from collections import Counter, defaultdict
from importlib.resources import files
from pathlib import Path

import wordfreq

from pwcmoe.mask.languages import ENGLISH, LISTED, PROPER, load_language
from pwcmoe.mask.prose.vocabulary import WORDS_FILE, Kind
from tools.draft_words import generated

CREDIT = """\
# Adapted from SCOWL, by Kevin Atkinson and others, whose notices are in SCOWL.txt; from the word
# counts and clusters of spacy-lookups-data, copyright 2019 ExplosionAI GmbH, and Faker's names,
# both under the MIT licence; and from wordfreq 3.1 by Robyn Speer, as words.tsv is.
# This file is under CC BY-SA 4.0, https://creativecommons.org/licenses/by-sa/4.0/
"""
# The share of a word's uses that have a capital, from which it is of each kind.
NAMESAKE, BRAND, NAME, NAME_IF_UNCHECKED = 0.12, 0.25, 0.58, 0.3
# Zipf frequencies, and the letters from which a rare word is too long to be taken for a name.
RARE, UNUSED, LONG = 3.2, 1.3, 8


def table(name):
    packed = files("spacy_lookups_data") / "data" / f"en_lexeme_{name}.json.gz"
    return json.loads(gzip.decompress(packed.read_bytes()))


def scowl(folder, lists, up_to):
    paths = (path for name in lists for path in Path(folder).glob(f"*-{name}.*"))
    chosen = (path for path in paths if int(path.suffix[1:]) <= up_to)
    return {w for path in chosen for w in path.read_text("utf-8").split() if not w.endswith("'s")}


def like(language, clusters, kind):
    """The capitalised words that are used like the word list's people, or like its places."""
    members = defaultdict(list)
    for word, cluster in clusters.items():
        if cluster and word.istitle() and word.isalpha() and word.isascii():
            members[cluster].append(word.lower())
    found = set()
    for words in members.values():
        kinds = Counter(language.kind(word) for word in words)
        if kinds[kind] >= 8 and kinds[kind] > 0.6 * (kinds.total() - kinds[None] - kinds["rare"]):
            found.update(words)
    return found


def main(folder):
    language, chances, clusters = load_language(ENGLISH), table("prob"), table("cluster")

    def per_billion(word):
        return 1e9 * math.exp(chances.get(word, -math.inf))

    def capitals(word, *others):
        upper = per_billion(word.title()) + sum(map(per_billion, others))
        return upper / (upper + per_billion(word) + 2)

    locales = [*language.settings["locales"], *language.settings["other_locales"]]
    listed = defaultdict(set)
    for word, entry in language.words.items():
        listed[entry.kind].add(word)
    given = generated(locales, "first_name")
    named = given | generated(locales, "last_name") | listed["first"] | listed["last"]
    people = named | listed["person"] | like(language, clusters, "person")
    countries = generated(["en_US"], "country", "state")
    places = listed["place"] | like(language, clusters, "place") | countries
    proper = {w.lower() for w in scowl(folder, ["upper", "proper-names"], 80)} | people | places
    everyday, spelled, learned = (scowl(folder, ["words", "contractions"], n) for n in (35, 70, 80))

    def kind_of(word):
        known, share = language.kind(word), capitals(word)
        zipf = wordfreq.zipf_frequency(word, ENGLISH)
        if zipf < RARE and word in named and word not in everyday:
            return None
        if known in PROPER and (share > BRAND or word not in everyday):
            return None
        if word not in spelled and word in proper and share > NAME_IF_UNCHECKED:
            return None
        # Long words of science and medicine, which few dictionaries have.
        if len(word) > LONG and word not in proper and word not in everyday:
            is_seen = word in learned or (per_billion(word) > 4 and share < NAME_IF_UNCHECKED + 0.1)
            if is_seen and zipf > 1 and share < NAME:
                return Kind.ORDINARY if word in spelled else Kind.RARE
        if word not in spelled and known not in LISTED:
            is_used = per_billion(word) >= 25 and zipf >= UNUSED
            is_lower = capitals(word, word.upper()) < NAME_IF_UNCHECKED and word not in proper
            return Kind.RARE if is_used and is_lower and len(word) > 2 else None
        if word not in everyday and known not in (*LISTED, "topic"):
            if word in proper and (share > BRAND or per_billion(word) < 25):
                return None
            if per_billion(word) < 4 and zipf < UNUSED:
                return None
        if share > NAME and (word in given or (word in proper and known not in (*LISTED, "topic"))):
            return None
        if known in ("first", "last", "person") or (word in people and share > NAMESAKE):
            is_given = word in given and share > NAMESAKE
            return Kind.NAMESAKE if is_given or known == "first" or share > BRAND else Kind.SURNAME
        # An adverb has its capitals from opening sentences.
        opens = word.endswith("ly") or (known == "word" and word not in proper)
        is_brand = share > (NAMESAKE if word in proper else BRAND) and not opens
        is_rare = zipf < RARE and len(word) < LONG and not word.endswith(("ed", "ing", "ly"))
        return Kind.BRAND if is_brand else Kind.RARE if is_rare else Kind.ORDINARY

    sections = defaultdict(list)
    for word in sorted({*learned, *language.words, *chances}):
        is_word = word.islower() and (word.isalpha() or word in spelled)
        if is_word and (word.isascii() or word in spelled) and (kind := kind_of(word)):
            sections[kind.name.lower()].append(word)
    public = {word for words in sections.values() for word in words}
    places -= public | (named - listed["place"] - countries)
    people = (people - places - public) | (given & {*sections["namesake"]}) | listed["first"]
    for name, words in (("people", people), ("places", places)):
        common = (w for w in words if w.isalpha() and per_billion(w.title()) >= 20)
        sections[name] = sorted(common)
    parts = (f"[{name}]\n" + "\n".join(words) + "\n" for name, words in sorted(sections.items()))
    (language.folder / WORDS_FILE).write_text(CREDIT + "".join(parts), "utf-8")
    print({name: len(words) for name, words in sections.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
