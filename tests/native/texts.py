"""Text that is meant to find where two edges differ."""

import json
import random
import re
from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st

from pwcmoe.data.datasets import load_examples
from pwcmoe.edge.values.grammar import load_grammar
from pwcmoe.mask.built_in import built_in
from pwcmoe.mask.languages import FOLDER
from tests.helpers import data_file

_CUE_WORDS = sorted({word for code in ("en", "de", "es") for word in built_in(code).cues.known})
_WORDS = """my card has not arrived top up transfer the to and is I a send from please crad trasnfer
paymnt cardd cärd Anna anna's Annas Mark mark's marks Will Okafor Berlin Alder Road McDonald ÉCOLE
Straße İstanbul ǅ ﬁne ﷺ ㈎ 한국 각 一 ½ ² ٣ １２３ ⁈ ¿ █ ʼs it's it’s it`s o´clock x\u00ady
a\u0323\u0301 \u0345 ß ᾳ \u200b \u200d \ufeff \u3164 ¨ 👍🏽 karte tarjeta mañana""".split()
_MARKS = [*" " * 12, *".,:;!?-+()[]'\"@#$%€/_\\\t\r\n\0\x85\xa0−–±", "USD ", "US$", ". ", ", "]
_NUMBERS = [st.from_regex(r"[0-9]{1,5}([.,:/ -][0-9]{1,4}){0,5}-?", fullmatch=True)] + [
    # Without what stands around them, which the other pieces supply.
    st.from_regex(form, fullmatch=True)
    for form in (
        r"([0-9a-fA-F]{0,4}:){2,8}[0-9a-f]{1,5}",
        r"[a-zA-Zİ]{2}[0-9]{2}([ -]?[0-9A-Z]{1,4}){2,9}",
        r"[A-Z]{1,2} ?[0-9][0-9A-Z]? ?[0-9][A-Z0-9]{2}( ?[0-9]{0,2} ?[A-E])?",
        r"(\+ ?)?\(?[0-9]{1,4}([ ().-]{0,4}[0-9]{1,4}){1,12}( ?(x|ext\.?) ?[0-9]{0,7})?",
        r"[0-9]{1,4}[./-][0-9]{1,2}[./-][0-9]{1,4}([ T][0-9]{1,2}(:[0-9]{2}){1,2})?",
        r"[0-9]{1,3}([.,][0-9]{3}){1,3}([.,][0-9]{2})?|[0-9]{3}-[0-9]{2}-[0-9]{4}",
    )
]

_PIECES = st.one_of(
    st.sampled_from(_WORDS),
    st.sampled_from(_CUE_WORDS),
    st.sampled_from(_CUE_WORDS).map(str.title),
    st.one_of(_NUMBERS),
    st.text(max_size=6),
    st.text(st.characters(categories=["L", "M", "N", "Sc", "Cf"]), min_size=1, max_size=4),
)
_JOINED = st.tuples(_PIECES, st.sampled_from(_MARKS)).map("".join)
TEXTS = st.lists(_JOINED, min_size=1, max_size=12).map("".join) | st.text()
OPTIONS = [
    {},
    {"max_bytes": 11, "send": "all"},
    {"max_bytes": 2, "skip_above": 0.99},
    {"max_tokens": 3, "skip_above": 0.4, "send": "all"},
]


@cache
def drawn(count):
    """The same texts in every run."""
    found = []
    settings(max_examples=count)(given(TEXTS)(lambda text: found.append(text)))()
    return found


def of_values(code, count):
    """Words of a language's grammar of values, in any order."""
    draw, usual = (
        random.Random(0),
        "1 12 40 2026 05 1,200 3.50 Ana Okafor Zqx £ - . , \n".split(" "),
    )
    words = [*sorted(load_grammar(code).words), *usual * 15]
    rows = (draw.choices(words, k=draw.randint(1, 12)) for _ in range(count))
    return ["".join(word + draw.choice(["", " ", " ", " "]) for word in row) for row in rows]


def messages(count):
    """Requests among asides and names. Some are past the gate's reach, or 256 tokens."""
    draw, requests = random.Random(0), of_files("banking77/train.csv")
    frames = (FOLDER / "en/talk/life.txt").read_text("utf-8").splitlines()[1:100]
    asides = [re.sub(r"\(([^|)]*)[^)]*\)", r"\1", frame) for frame in frames]
    asides += ["I'm Zoë Okafor", "this is Lino", "at 14 Alder Road"] * 9

    def part():
        text = draw.choice(draw.choice([requests, asides]))
        return text.replace("ar", "ra") if draw.random() < 0.1 else text

    rows = ([part() for _ in range(draw.choice([1, 2, 2, 3, 3, 4, 6, 30]))] for _ in range(count))
    return tuple(draw.choice([" ", " ", "\n", ", and also "]).join(row) for row in rows)


def of_files(*names):
    found = []
    for path in map(data_file, names):
        if path.suffix == ".jsonl":
            found += [json.loads(line)["text"] for line in path.read_bytes().splitlines()]
        else:
            found += [example.text for example in load_examples(path, "test")]
    return found


def one_line_each(texts):
    """For the examples, which read lines."""
    return [re.sub(r"[\r\n]|^\ufeff", " ", text) for text in texts]
