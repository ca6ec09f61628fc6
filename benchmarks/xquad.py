"""How much of a reader's F1 on XQuAD is left through the gateway, and at half the bytes.

`python -m benchmarks.xquad [MODEL [QUESTIONS]]` takes another reader, and a seeded sample.
"""

import json
import random
import re
import string
import sys
from collections import Counter

import numpy as np
from openai import OpenAI

from benchmarks.common import check, data_path, print_table
from benchmarks.reader import reader
from harness.model_server import answers, model_server
from harness.processes import COMMAND, running
from pwcmoe.bundle.store import Bundle
from pwcmoe.gateway.chat.passages import BLANK
from pwcmoe.gateway.chat.view import ChatMask, prompt

READER = "deepset/tinyroberta-squad2"
ASKING = "\n\nQuestion: "


def questions():
    for article in json.loads(data_path("xquad/en.json").read_text("utf-8"))["data"]:
        for paragraph in article["paragraphs"]:
            for asked in paragraph["qas"]:
                text = paragraph["context"] + ASKING + asked["question"].strip()
                yield text, [answer["text"] for answer in asked["answers"]]


def f1(given, right):
    """SQuAD's: over words, without case, punctuation and articles."""

    def words(text):
        bare = text.lower().translate(str.maketrans("", "", string.punctuation))
        return Counter(re.sub(r"\b(?:a|an|the)\b", " ", bare).split())

    shared = (words(given) & words(right)).total()
    return shared and 2 * shared / (words(given).total() + words(right).total())


def cut_down(text, max_bytes, pieces_of, order):
    """A simple way to the same budget: keep the question, and of the rest what comes first."""
    paragraph, asking, question = text.rpartition(ASKING)
    pieces, kept, room = pieces_of(paragraph), [], max_bytes - len((asking + question).encode())
    for i in order(range(len(pieces))):
        if (room := room - len(pieces[i].encode())) < 0:
            break
        kept.append(i)
    return "".join(pieces[i] for i in sorted(kept)) + asking + question


def kept_share(scores, unmasked):
    """With a bootstrap's 95% interval."""
    draws = np.random.default_rng(0).integers(len(scores), size=(2000, len(scores)))
    low, high = np.percentile(scores[draws].sum(1) / unmasked[draws].sum(1), (2.5, 97.5))
    return 100 * scores.sum() / unmasked.sum(), f"{100 * low:.1f} to {100 * high:.1f}"


def main(model=READER, count=None):
    rng, read, mask = random.Random(0), reader(model), ChatMask(Bundle())
    rows = list(questions())
    rows = rng.sample(rows, int(count or len(rows)))

    def answer(text):
        paragraph, _, question = text.rpartition(ASKING)
        return read(paragraph, question)

    def words(paragraph):
        return re.findall(rf"(?:{BLANK}|\S)+\s*", paragraph)

    def sentences_at_random(text, half):
        sentences = re.split(r"(?<=[.?!] )(?=[A-Z\[])", text.rpartition(ASKING)[0])
        order = rng.sample(range(len(sentences)), len(sentences))
        owners = [order[n] for n, sentence in enumerate(sentences) for _ in words(sentence)]
        return cut_down(text, half, words, lambda places: sorted(places, key=owners.__getitem__))

    scores = {}
    with model_server() as server:
        server.plays(answers(lambda body: {"content": answer(body["messages"][-1]["content"])}))
        flags = ["--listen", "127.0.0.1:0", "--llm-url", server.url, "--language-model", model]
        with running([*COMMAND, "gateway", *flags]) as (_, url):
            client = OpenAI(base_url=f"{url}/v1", api_key="none")
            for text, rights in rows:
                through = client.chat.completions.create(model=model, **prompt(text))
                # A gateway has one budget, and here each prompt has its own. This is its code.
                half = len(text.encode()) // 2
                whole, short = mask.view(prompt(text)), mask.view(prompt(text), half)
                assert len(short.text.encode()) <= half
                given = {
                    "unmasked": answer(text),
                    "through the gateway": through.choices[0].message.content or "",
                    "half the bytes, by importance": short.fill(answer(short.text)),
                    "half the bytes, truncated": whole.fill(
                        answer(cut_down(whole.text, half, words, list))
                    ),
                    "half the bytes, sentences at random": whole.fill(
                        answer(sentences_at_random(whole.text, half))
                    ),
                }
                for way, said in given.items():
                    scores.setdefault(way, []).append(max(f1(said, right) for right in rights))
    table = []
    for way, own in scores.items():
        kept, interval = kept_share(np.array(own), np.array(scores["unmasked"]))
        table.append({"prompt": way, "F1": 100 * np.mean(own), "% kept": kept, "95%": interval})
    print(f"{model}, {len(rows):,} questions")
    print_table(table)
    check(
        [
            ("F1 kept through the gateway", table[1]["% kept"], ">=", 90),
            ("F1 kept at half the bytes", table[2]["% kept"], ">=", 85),
        ]
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
