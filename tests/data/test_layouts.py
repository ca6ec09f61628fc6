import json

import pytest

from pwcmoe import PwcmoeError
from pwcmoe.data.columns import Entity
from pwcmoe.data.datasets import load_examples
from pwcmoe.data.responses import load_responses

ROWS = [("hello there", "greet"), ("good morning", "greet"), ("where is it", "card")]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
OBJECTS = [{"text": text, "intent": label} for text, label in ROWS]
BY_LABEL = {"greet": TEXTS[:2], "card": TEXTS[2:]}
INTENTS = [{"tag": k, "patterns": v, "responses": [f"on {k}"]} for k, v in BY_LABEL.items()]
RASA = """\
version: "3.1"
nlu:
- intent: yes
  examples: |
    - fly to [Rome](city) or [NYC](city:New York)
    # not an example
    - from [Oslo]{"entity": "city", "role": "from"} [sic]
- synonym: New York
  examples: |
    - NYC
- regex: pin
  examples: |
    - \\d{4}
- lookup: city
  examples: |
    - Rome
- intent: 007
  examples:
  - text: |
      in [May][{"entity": "month"}, {"entity": "name"}]
    metadata: {mood: calm}
- intent: faq/no
  examples:
  - no
responses:
  utter_faq/no: &polite
  - text: As you wish.
  - text: Yes, gold member.
    condition: [{type: slot, name: gold, value: true}]
  - image: a.png
  utter_yes: *polite
"""


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "document",
    [
        OBJECTS,
        ROWS,
        BY_LABEL,
        [("Utterance", "Intent"), *ROWS],
        {"message": "ok", "meta": {"authors": ["Ann"]}, "result": {"rows": OBJECTS}},
        {"labels": ["greet", "card"], "data": OBJECTS},
        {"intents": [*INTENTS, {"tag": "silence", "patterns": [""]}]},
        {"intents": BY_LABEL},
        {
            "intents": [
                {"name": k, "examples": [{"text": t} for t in v]} for k, v in BY_LABEL.items()
            ]
        },
        {k: {"examples": v} for k, v in BY_LABEL.items()},
        {"rasa_nlu_data": {"common_examples": OBJECTS, "regex_features": [{"pattern": "a"}]}},
        {"text": TEXTS, "label": LABELS},
        {"text": dict(enumerate(TEXTS)), "label": dict(enumerate(LABELS))},
        dict(enumerate(OBJECTS)),
        [{"text": text, "labels": [label]} for text, label in ROWS],
    ],
)
def test_the_rows_of_a_document_are_found(saved, pairs, queries, document, indent):
    for name in ("a.json", "a.yaml"):
        path = saved(name, json.dumps(document, indent=indent))
        assert pairs(path) == ROWS
        assert queries(path) == TEXTS


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_json_is_known_by_its_content(saved, pairs, queries, name):
    for content in (
        json.dumps(OBJECTS),
        json.dumps({"data": OBJECTS}, indent=2),
        "\n".join(json.dumps(row, indent=2) for row in OBJECTS),
        "\n".join(map(json.dumps, ROWS)),
    ):
        assert pairs(saved(name, content)) == ROWS
    assert queries(saved(name, json.dumps(TEXTS))) == TEXTS


def test_a_bad_first_line_does_not_stop_json_lines(saved, queries):
    path = saved("a.jsonl", '{"text": "cut\n{"text": "fine"}\n')
    assert queries(path) == ["not a JSON object", "fine"]
    for first in ("[urgent] my card", '["urgent"]'):
        assert queries(saved("a.txt", f"{first}\nhello")) == [first, "hello"]


@pytest.mark.parametrize(
    "document",
    [
        {"train": OBJECTS, "test": OBJECTS},
        {"train": OBJECTS, "test": [{"text": "hi"}]},
        {"train": ROWS, "test": ROWS},
        {"train": TEXTS, "test": TEXTS},
        {"train": BY_LABEL, "test": BY_LABEL},
    ],
)
def test_two_lists_are_not_chosen_between(saved, pairs, queries, document):
    for read in (pairs, queries):
        with pytest.raises(PwcmoeError, match=r"2 lists of queries \('train', 'test'\)"):
            read(saved("a.json", json.dumps(document)))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"text": "hi", "label": ["a", "b"]}', "row 1: the row has several labels"),
        ("a.csv", "text,label\nhi,\"['a', 'b']\"", "row 2: the row has several labels"),
        ("a.txt", "__label__a hi\n__label__a __label__b ho", "row 2: the row has several labels"),
        ("a.txt", "__label__a hi\nho", "row 2: a text with no label"),
        ("a.jsonl", '{"text": "hi", "label": NaN}', "row 1: a text with no label"),
        ("a.json", json.dumps(TEXTS), "row 1: a text with no label"),
        ("a.json", json.dumps([row[::-1] for row in ROWS]), "label first"),
        ("a.json", '{"a": ["hi"],\n"a": ["ho"]}', "same key twice"),
        ("a.json", '[\n{"text": "hi"},\n]', "line 3, column 1: not valid JSON"),
        ("a.json", '[{"said": "hi"}]', "no list of queries.*--text-column"),
        ("a.yml", "version: '3.1'\nresponses: {}\n", "Rasa file with no examples"),
        ("a.yml", "nlu:\n- intent: a\n  examples: |\n    - hi\n    ho\n", "row 5: not an example"),
        ("a.yml", "nlu:\n- intent: a\n  examples: |\n    - [hi]{city}\n", "row 4: an entity"),
        ("a.yml", "nlu:\n- intnet: a\n", "item 1 of 'nlu' is not an intent"),
        ("a.yml", "a: [hi]\nb: [ho]\na: [he]\n", "line 3: a mapping has this key twice"),
        ("a.yml", "nlu:\n\t- intent: a\n", "line 2: not valid YAML"),
    ],
)
def test_a_refusal_names_the_cause(saved, pairs, name, content, cause):
    with pytest.raises(PwcmoeError, match=cause):
        pairs(saved(name, content))


def test_fasttext_labels_stand_before_or_after_the_text(saved, pairs, queries):
    content = (
        "__label__greet hello there\n__label__greet , good morning\n\nwhere is it __label__card"
    )
    assert pairs(saved("a.train", content)) == ROWS
    assert queries(saved("a.txt", "__label__a __label__b hi, you")) == ["hi, you"]


def test_rasa_examples_lose_their_markup_and_keep_their_entities(saved):
    examples = load_examples(saved("nlu.yml", RASA), "train")
    assert [(e.text, e.label, *e.entities) for e in examples] == [
        ("fly to Rome or NYC", "yes", Entity(7, 11, "city"), Entity(15, 18, "city", "New York")),
        ("from Oslo [sic]", "yes", Entity(5, 9, "city", role="from")),
        ("in May", "007", Entity(3, 6, "month"), Entity(3, 6, "name")),
        ("no", "faq/no"),
    ]


def test_an_entity_follows_its_text_when_that_is_trimmed(saved):
    row = {"text": "  to Rome", "intent": "a", "entities": [{"start": 5, "end": 9, "entity": "c"}]}
    (example,) = load_examples(saved("a.json", json.dumps([row])), "train")
    assert example.entities == (Entity(3, 7, "c"),)


def test_responses_are_read_by_label(saved):
    assert load_responses(saved("nlu.yml", RASA)) == dict.fromkeys(
        ["faq/no", "yes"], ("As you wish.",)
    )
    path = saved("intents.json", json.dumps({"intents": INTENTS}))
    assert load_responses(path) == {"greet": ("on greet",), "card": ("on card",)}
    rows = [{"intent": "utter_greet", "answer": "Hi."}, {"intent": "card", "answer": ""}]
    assert load_responses(saved("a.json", json.dumps(rows))) == {"greet": ("Hi.",)}


def test_a_yaml_tag_runs_nothing(saved, pairs, tmp_path):
    path = saved("a.yml", f"a: !!python/object/apply:os.mkdir ['{tmp_path}/made']")
    assert pairs(path) == [(f"{tmp_path}/made", "a")]
    assert not (tmp_path / "made").exists()
