import http.server
import json
import os
import shutil
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pwcmoe import Classifier, DetectorError, Finding, Policy, PwcmoeError, QueryError
from pwcmoe.bundle.store import Bundle
from pwcmoe.data.fakes import Fakes
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.tokens import MAX_CHARACTERS
from tests import toy
from tests.helpers import ALL, hub_model


@pytest.fixture(scope="module")
def codebook():
    return Bundle().codebook


def public(masked):
    return [t.word for t, kind in zip(masked.query.tokens, masked.types, strict=True) if not kind]


def hidden(masked):
    return [masked.query.text[span.start : span.end] for span in masked.spans]


@pytest.mark.parametrize(
    ("frame", "secret", "kind"),
    [
        ("pay with {} please", "4111 1111 1111 1112", "CARD"),
        ("send it to {} today", "DE89 3704 0044 0532 0130 00", "IBAN"),
        ("my account is {}", "31926819", "ACCOUNT_NUMBER"),
        ("sort code {} is wrong", "60-16-13", "SORT_CODE"),
        ("ring {} later", "+44 (20) 7946-0958", "PHONE"),
        ("write to {} please", "first.last+bank@example.org", "EMAIL"),
        ("write to {} please", "top dot up at money dot com", "EMAIL"),
        ("write to {} please", "lost_card at bank dot co dot uk", "EMAIL"),
        ("see {} for it", "https://example.com/a?b=c", "URL"),
        ("from {} again", "192.0.2.17", "IP_ADDRESS"),
        ("it is {} here", "078-05-1120", "NATIONAL_ID"),
        ("my pin is {}", "one two three four", "PIN"),
        ("the cvv is {}", "737", "CVV"),
        ("the code was {}", "493 221", "ONE_TIME_CODE"),
        ("my password is {}, help", "money card top up", "PASSWORD"),
        ("the password was {}.", "money", "PASSWORD"),
        ("I changed my passcode to {}? no", "top card", "PASSWORD"),
        ("the password I use is {}", "cash machine", "PASSWORD"),
        ("hello. {} is my password", "blue money", "PASSWORD"),
        ("I use {} as my passcode", "cash machine", "PASSWORD"),
        ("the answer to my security question is {}", "cash", "PASSWORD"),
        ("Dr. {} charged me", "Cash", "PERSON"),
        ("my email is {}", "will at mail", "EMAIL"),
        ("my address is {}, can you check", "The Old Post Office, New Town", "ADDRESS"),
        ("the last digit of my pin is {}", "five", "NUMBER"),
        ("date of birth {}", "first of may nineteen ninety", "BIRTH_DATE"),
        ("post it to {} please", "SW1A 1AA", "POSTCODE"),
        ("deliver to {} please", "twenty two new bank street", "ADDRESS"),
        ("it ends {} i think", "double five oh nine", "NUMBER"),
        ("it is {} i think", "４１１１１１１１１１１１１１１１", "CARD"),
        ("it is {} i think", "٤١١١ ١١١١ ١١١١ ١١١١", "CARD"),
        ("it is {} i think", "4111\u200b1111\u00ad1111\u200d1111", "CARD"),
    ],
)
def test_the_rules_alone_find_and_name_a_secret(frame, secret, kind):
    masked = Mask(None, Policy(ner="none"))(frame.format(secret))
    start = frame.index("{}")
    assert any(
        span.type == kind and span.start <= start and span.end >= start + len(secret)
        for span in masked.spans
    )


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
@pytest.mark.parametrize("name", ["Oluwaseun Adeyemi", "May Price", "Will Long", "Zoë d'Arc"])
def test_a_name_is_private_in_any_case_even_if_it_is_made_of_ordinary_words(codebook, name, case):
    masked = Mask(codebook)(case(f"Hello, my name is {name} and my card has not arrived"))
    assert public(masked) == "hello , my name is and my card has not arrived".split()


@pytest.mark.parametrize(
    "text",
    [
        "Will my new card arrive this week? I may need it soon.",
        "What is my passcode? Why is my password not working?",
        "I don't know what my password is, can you help?",
        "The passcode I entered was wrong, and my address is incorrect.",
    ],
)
def test_an_ordinary_query_is_all_public(codebook, text):
    assert not Mask(codebook)(text).spans


def test_a_word_outside_the_codebook_is_private_with_no_detector_at_all(codebook):
    masked = Mask(codebook, Policy(ner="none"))("why is my card xylophonic")
    assert [(span.type, span.reason) for span in masked.spans] == [
        ("UNLISTED", "not in the codebook")
    ]


def test_a_lone_word_between_two_private_ones_is_private(codebook):
    mask = Mask(codebook, Policy(ner="none"))
    assert public(mask("pay qqq of zzz now")) == ["pay", "now"]
    assert public(mask("pay qqq of the zzz now")) == ["pay", "of", "the", "now"]


def test_words_joined_by_a_private_mark_are_private(codebook):
    assert public(Mask(codebook, Policy(ner="none"))("it is card§money ok")) == ["it", "is", "ok"]


def test_an_initial_or_a_bracket_of_a_secret_is_not_left_behind(codebook):
    mask = Mask(codebook, Policy(ner="none"))
    assert public(mask("can u pay U. Qqq (Zzz) (for me)")) == "can u pay ( for me )".split()
    assert public(mask("pay a Qqq")) == ["pay", "a"]


def test_offsets_are_code_points_of_the_text_as_typed(built_in):
    assert (
        hidden(built_in.mask("ﬁne 😀 ß, is my  card number\n4929 1234 blocked"))[-1] == "4929 1234"
    )


@given(st.text(max_size=80))
def test_whatever_is_public_is_a_codebook_word_without_digits(codebook, text):
    masked = Mask(codebook)(text)
    assert all(w in codebook.words[1:] and not any(map(str.isnumeric, w)) for w in public(masked))
    assert Mask(codebook).explain(text).private == masked.private


@pytest.mark.parametrize(
    "unit", ["a ", "!", "1 ", "a.", "a@", "one ", "e\u0301", "pin ", "is dot "]
)
def test_the_longest_query_is_masked_to_its_end(codebook, unit):
    ending = " and my name is will baker"
    text = (unit * MAX_CHARACTERS)[: MAX_CHARACTERS - len(ending)] + ending
    assert Mask(codebook)(text).private[-2:] == [True, True]


def test_a_batch_is_masked_as_its_queries_are_alone(codebook):
    fakes, mask = Fakes(0), Mask(codebook)
    texts = ["", *(fakes.insert(text).text for text, _ in toy.rows(150)), "pay will long " * 300]
    assert [masked.types for masked in mask.many(texts)] == [mask(text).types for text in texts]


def test_a_longer_query_is_refused(built_in):
    with pytest.raises(QueryError, match="limit is 10,000"):
        built_in.classify("a" * (MAX_CHARACTERS + 1))


def test_a_policy_adds_patterns_and_words(codebook, tmp_path):
    path = tmp_path / "policy.toml"
    path.write_text('private = ["Top Up"]\n[patterns]\nPLAN = "(?i)(virtual|disposable) card"\n')
    masked = Mask(codebook, Policy.load(path))("can I top up with my new Virtual card")
    assert hidden(masked) == ["top up", "Virtual card"]
    assert [span.type for span in masked.spans] == ["POLICY", "PLAN"]


def test_a_policy_can_spare_a_word_or_a_type_but_never_an_unlisted_word(codebook):
    text = "i am will long and it is one two three"
    assert hidden(Mask(codebook)(text)) == ["will long", "one two three"]
    relaxed = Policy(allow=("will", "long", "zanzibar"), types={"NUMBER": False})
    assert hidden(Mask(codebook, relaxed)(f"{text} for my zanzibar")) == ["zanzibar"]


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("privat = []", "unknown key 'privat'"),
        ('[patterns]\nX = "("', "X is not a regular expression"),
        ('[patterns]\nX = ""', "X is empty"),
        ("[types]\nPERSONS = false", "unknown type 'PERSONS'"),
        ("version = 2", "version"),
        ("private = [", "not valid TOML"),
        ("", "an empty policy"),
        ("\ufeff# private = ['rent']\n", "an empty policy"),
        ("[patterns]\nX = '((a{1000}){1000}){1000}'", "X has repeats that multiply"),
        ("[patterns]\nX = '(?x) (?: \\d {999} | b ) {999,}'", "X has repeats that multiply"),
        ("[patterns]\nX = '[)]{100000000}'", "X has repeats that multiply"),
        (f"[patterns]\nX = '{'(' * 22}a{')+' * 22}'", "X has repeats that multiply"),
        ("private_digests = ['rent']", "private_digests"),
    ],
)
def test_a_bad_policy_is_refused_by_name(tmp_path, toml, cause):
    (tmp_path / "policy.toml").write_text(toml, "utf-8")
    with pytest.raises(PwcmoeError, match=cause):
        Policy.load(tmp_path / "policy.toml")


@pytest.mark.parametrize(
    "pattern", [r"(?:(?:\d{4}[ -]?){3}\d{4},? ?)+", r".{0,999999}", r"\{999999}"]
)
def test_a_pattern_whose_repeats_stay_small_is_taken(pattern):
    assert Policy(patterns={"X": pattern}).patterns == {"X": pattern}


def test_a_sealed_policy_masks_the_same_and_holds_no_phrase(codebook):
    policy, text = Policy(private=("Top Up", "refund")), "is my top up or my refund's money late"
    stored = policy.sealed().model_dump_json()
    assert "top" not in stored.lower()
    assert "refund" not in stored
    for each in (policy, Policy.model_validate_json(stored)):
        assert hidden(Mask(codebook, each)(text)) == ["top up", "refund's"]


def test_a_users_detector_plugs_in():
    class SecondWord:
        def find(self, query, hidden):
            yield Finding(range(1, 2), "MINE")

    edge = Classifier(offline=True, detectors=[SecondWord()])
    assert edge.mask("where is my card").redacted == "where [MINE] my card"


def test_a_failing_detector_stops_the_query_and_its_error_is_not_passed_on():
    class Broken:
        def find(self, query, hidden):
            raise ValueError(query.text)

    class Unreachable:
        def call(self, request, timeout_s):
            pytest.fail("something was sent")

    edge = Classifier(station=Unreachable(), detectors=[Broken()])
    with pytest.raises(DetectorError) as raised:
        edge.classify("my card, Quennell", ALL)
    assert "Quennell" not in str(raised.value)
    assert raised.value.__context__ is None


def test_a_runaway_pattern_stops_the_query(codebook):
    with pytest.raises(DetectorError, match="SLOW"):
        Mask(codebook, Policy(patterns={"SLOW": r"(a|aa|\w)+\1\d"}))("a" * 5000 + "!")


@pytest.mark.parametrize("ner", ["spacy:no_such_pipeline", "builtin:no/such/folder"])
def test_a_missing_ner_is_an_error_and_not_a_weaker_mask(ner):
    with pytest.raises(DetectorError, match="cannot load the NER"):
        Classifier(policy=Policy(ner=ner))


def test_any_spacy_pipeline_can_take_the_ners_place(tmp_path):
    import spacy

    nlp = spacy.blank("en")
    patterns = [{"label": "GPE", "pattern": "card"}, {"label": "ORG", "pattern": "bank"}]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.to_disk(tmp_path)
    assert Mask(None, Policy(ner=f"spacy:{tmp_path}"))("my bank card").redacted == "my bank [PLACE]"


@pytest.mark.slow
def test_a_token_classifier_can_too_and_reads_past_its_window():
    from huggingface_hub import snapshot_download

    name = hub_model("dslim/bert-base-NER")
    snapshot_download(name, allow_patterns=["*.json", "vocab.txt", "model.safetensors"])
    mask = Mask(None, Policy(ner=f"transformers:{name}"))
    assert hidden(mask("the card is late and " * 110 + "I am Angela Peters"))[-1] == "Angela Peters"


MASKING = """
import json, sys
from pwcmoe import DetectorError, Policy
from pwcmoe.mask.mask import Mask
for name in sys.argv[1:]:
    try:
        print(json.dumps(Mask(None, Policy(ner=f"transformers:{name}"))("my card").redacted))
    except DetectorError as error:
        print(json.dumps(str(error)))
"""


def test_a_token_classifier_is_loaded_with_no_call_to_the_hub(backbone, tmp_path):
    from transformers import AutoModelForTokenClassification

    folder = shutil.copytree(backbone, tmp_path / "names")
    model = AutoModelForTokenClassification.from_pretrained(folder, id2label={0: "O", 1: "I-PER"})
    model.classifier.bias.data[1] = 100
    model.save_pretrained(folder)
    lacking = {"whole": (), "no-weights": ("*.safetensors",), "no-words": ("tok*", "vocab*")}
    for name, patterns in lacking.items():
        cached, ignore = tmp_path / f"models--toy--{name}", shutil.ignore_patterns(*patterns)
        shutil.copytree(folder, cached / "snapshots" / ("0" * 40), ignore=ignore)
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text("0" * 40)
    calls, absent = [], ["toy/no-weights", "toy/no-words", "toy/absent"]

    class Hub(http.server.BaseHTTPRequestHandler):
        """It answers 501 to everything."""

        def log_request(self, *_):
            calls.append(self.requestline)

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.05], daemon=True).start()
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_address[1]}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": "0",
            "no_proxy": "127.0.0.1",
        }
        command = [sys.executable, "-c", MASKING, folder, "toy/whole", *absent]
        printed = subprocess.check_output(command, env=environment, text=True, timeout=240)
        hub.shutdown()
    results = list(map(json.loads, printed.splitlines()))
    assert (results[:2], calls) == (["[PERSON]"] * 2, [])
    for name, error in zip(absent, results[2:], strict=True):
        assert error.endswith(f"download it once with `hf download {name}`")
        assert "\n" not in error
