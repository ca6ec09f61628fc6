import json
import random

import pytest

from pwcmoe import Options, PwcmoeError, evaluate
from pwcmoe.data.datasets import Example
from pwcmoe.data.spans import MarkedText
from pwcmoe.mask.languages import codes, load_language
from pwcmoe.mask.masked import Span
from pwcmoe.mask.tokens import MAX_CHARACTERS
from pwcmoe.studies.asides import ALONE, ONE, asides_table, load_asides, with_asides
from pwcmoe.studies.trial import Trial

ASIDE = MarkedText("the xylophonist is my friend", (Span(4, 15, "JOB"), Span(22, 28, "KIN")))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("query", ["", "show my balance", "x" * MAX_CHARACTERS])
def test_the_marks_move_with_their_asides(query, seed):
    message = with_asides(query, [ASIDE] * 3, random.Random(seed))
    assert [message.text[s.start : s.end] for s in message.asides] == [ASIDE.text] * 3
    assert [message.text[s.start : s.end] for s in message.marks] == ["xylophonist", "friend"] * 3
    assert query[:100] in message.text
    assert len(message.text) <= MAX_CHARACTERS


def test_it_counts_the_words_of_the_aside_alone_under_each_send(small_bundle):
    rows = [Example("show my balance", "balance")]
    table = asides_table(Trial(small_bundle), [rows[0].text], rows, [ASIDE], Options(), 0)
    found = {(row["send"], row["message"]): row for row in table.rows}
    whole, needed = found["all", ONE], found["needed", ONE]
    assert (whole["aside_words_sent"].value, whole["marked_words_sent"].value) == (80, 50)
    assert needed["aside_words_sent"].value < 80
    assert found["needed", "as it is"]["accuracy"].value == 100
    assert found["all", ALONE]["accuracy"] is None


@pytest.mark.parametrize("code", codes())
def test_each_language_has_asides_that_training_has_not(code):
    asides = load_asides(None, code)
    talk = " ".join(
        line for lines in load_language(code).talk.values() for line in lines
    ).casefold()
    assert len(asides) > 30
    assert all(aside.spans and "[" not in aside.text for aside in asides)
    assert not [aside.text for aside in asides if aside.text.casefold().strip(".!?") in talk]


def test_a_users_own_asides_are_read_and_a_bad_file_is_named(small_bundle, toy_files, tmp_path):
    (path := tmp_path / "asides.jsonl").write_text(json.dumps({"text": "hi", "spans": []}))
    assert load_asides(path, "en") == [MarkedText("hi")]
    for text, cause in {'{"text": " ", "spans": []}': "needs asides", "hi": "row 1"}.items():
        path.write_text(text)
        with pytest.raises(PwcmoeError, match=cause):
            evaluate(toy_files[1], model=small_bundle, asides=path)
