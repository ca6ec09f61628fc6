import logging
import os
import re
import struct
import zipfile

import pytest

from pwcmoe import FileFormat, PwcmoeError, file_limits
from pwcmoe.bundle.config import load_config
from pwcmoe.data.assistants.terms import slot_terms
from pwcmoe.data.datasets import load_examples
from pwcmoe.data.importing import Importer
from pwcmoe.mask.slot_terms import SlotTerms
from pwcmoe.training import choice
from pwcmoe.training.job import Job
from tests import exports
from tests.exports import ROWS, SIZES, write_folder, write_zip

PHRASES = {phrase for value, ways in SIZES.items() for phrase in (value, *ways)}
FILLED = (exports.alexa, exports.lex_v1, exports.lex_v2)


@pytest.fixture
def read(tmp_path):
    """Each row as its label and its text with the slots marked; the terms; what was left out."""

    def marked(example):
        text = example.text
        for e in sorted(example.entities, key=lambda e: -e.start):
            name = ":".join(filter(None, (e.type, e.role)))
            text = f"{text[: e.start]}[{text[e.start : e.end]}]({name}){text[e.end :]}"
        return example.label, text

    def run(source, language=None):
        if isinstance(source, dict):
            source = write_folder(tmp_path / str(len(os.listdir(tmp_path))), source)
        examples = load_examples(source, "train", None, importer := Importer(language))
        terms = slot_terms(importer.assistant)
        left_out = {kind: list(names) for kind, names in importer.assistant.left_out.items()}
        return list(map(marked, examples)), terms, left_out

    return run


@pytest.mark.parametrize("kind", exports.KINDS)
def test_an_export_gives_its_rows_slots_and_synonyms_however_it_is_packed(kind, read, tmp_path):
    files = kind()
    folder = write_folder(tmp_path / "folder", files)
    rows, terms, _ = whole = read(folder)
    expected = [
        (label, re.sub("<(.*?)>", r"[\1](size)", text))
        for label, texts in exports.SAMPLES.items()
        for text in texts
    ]
    if kind in FILLED:
        assert {value for _, text in rows for value in re.findall(r"\[(.*)\]", text)} <= PHRASES
        rows, expected = ([(k, re.sub(r"\[.*\]", "", t)) for k, t in r] for r in (rows, expected))
    assert sorted(rows) == sorted(expected)
    assert {slot: own.synonyms for slot, own in terms.slots.items()} == {
        "size": {value: tuple(ways) for value, ways in SIZES.items()}
    }
    on_a_mac = {f"cafe/{name}": value for name, value in files.items()}
    on_a_mac |= {f"__MACOSX/cafe/._{name}": b"\0\5\26\7" for name in files}
    on_windows = {name.replace("/", "\\"): value for name, value in files.items()}
    for number, packed in enumerate((files, on_a_mac, on_windows)):
        assert read(write_zip(tmp_path / f"{number}.zip", packed)) == whole
    assert read(write_zip(tmp_path / "download", files)) == whole
    if len(files) == 1:
        assert read(folder / next(iter(files))) == whole


def test_any_command_reads_an_assistants_texts(tmp_path, queries):
    path = write_zip(tmp_path / "a.zip", exports.dialogflow())
    assert sorted(queries(path)) == sorted(text for text, _ in ROWS)


def test_a_rasa_projects_tables_and_regexes_are_those_of_its_entities(read):
    more = r"""
nlu:
- intent: order
  examples: |
    - a [venti]{"entity": "size", "value": "large"} for [Bo](guest)
- lookup: guest
  examples: |
    - Ida Lund
- regex: voucher
  examples: |
    - \bV\d{4}\b
    - (unclosed
- regex: hours
  examples: |
    - open\w*
"""
    domain = "intents: [order, price, hours, {thank: {use_entities: []}}]\n"
    domain += "entities: [voucher, amount-of-money, {size: {roles: [a]}}]"
    files = exports.rasa() | {"data/more.yaml": more, "domain.yml": domain, "data/a.txt": "x"}
    rows, terms, left_out = read(files)
    assert len(rows) == len(ROWS) + 1
    assert terms.slots["size"].synonyms["large"] == ("grande", "the big one", "venti")
    assert terms.slots["guest"].lookup == ("Ida Lund",)
    assert terms.slots["voucher"].patterns == (r"\bV\d{4}\b",)
    assert terms.slots["amount-of-money"].type == "amount"
    assert "'voucher' is not a regular expression" in left_out.pop("regular expressions")[0]
    assert left_out == {
        "rules": [],
        "intents with no examples": ["thank"],
        "regexes and lookup tables that name no entity": ["hours"],
        "other files": ["data/a.txt"],
    }


def test_a_project_with_no_data_folder_is_read_without_its_tests(read):
    files = {name.rpartition("data/")[2]: value for name, value in exports.rasa().items()}
    files["docker-compose.yml"], files["endpoints.yml"] = "services: {}", "nlu: {url: a}"
    rows, terms, left_out = read(files)
    assert (len(rows), list(terms.slots["size"].synonyms)) == (len(ROWS), list(SIZES))
    assert {"endpoints.yml", "tests/test_nlu.yml"} <= set(left_out["other files"])


def test_rasas_old_json_keeps_its_synonyms_and_tables(read):
    entity = {"start": 2, "end": 5, "entity": "size", "value": "large"}
    data = {
        "common_examples": [{"text": "a big tea", "intent": "order", "entities": [entity]}],
        "entity_synonyms": [{"value": "large", "synonyms": ["grande"]}],
        "lookup_tables": [{"name": "tea", "elements": ["sencha"]}, {"name": "a", "elements": "f"}],
    }
    rows, terms, left_out = read({"nlu.json": {"rasa_nlu_data": data}})
    assert rows == [("order", "a [big](size) tea")]
    assert terms.slots["size"].synonyms == {"large": ("grande", "big")}
    assert terms.slots["tea"].lookup == ("sencha",)
    assert left_out == {"lookup tables in files of their own": ["a"]}


def test_luis_gives_parts_roles_patterns_regexes_and_prebuilt_types(read):
    parts = [
        {"entity": "count", "startPos": 3, "endPos": 5},
        {"entity": "guest", "startPos": 16, "endPos": 18, "role": "for"},
    ]
    whole = {"entity": "basket", "startPos": 3, "endPos": 18, "children": parts}
    count = {"name": "count", "features": [{"modelName": "number", "isRequired": True}]}
    app = exports.luis()["app.json"] | {
        "utterances": [{"text": "🍵 two teas for Ida", "intent": "order", "entities": [whole]}],
        "entities": [{"name": "basket", "children": [count, {"name": "guest"}]}],
        "prebuiltEntities": [{"name": "number"}, {"name": "money"}],
        "regex_entities": [{"name": "voucher", "regexPattern": "v[0-9]{4}"}],
        "patterns": [{"pattern": "(price|cost) of [a [very]] {Sizes}[?]", "intent": "price"}],
        "phraselists": [{"name": "drinks", "words": "tea,coffee"}],
    }
    (first, (label, second)), terms, left_out = read({"app.json": app})
    assert first == ("order", "🍵 [two](count) teas for [Ida](guest:for)")
    assert label == "price"
    assert second in {f"price of [{phrase}](Sizes)" for phrase in PHRASES}
    types = {slot: own.type for slot, own in terms.slots.items()}
    assert types == dict.fromkeys(["Sizes", "guest", "voucher"]) | {
        "count": "number",
        "money": "amount",
    }
    assert terms.slots["voucher"].patterns == ("v[0-9]{4}",)
    assert left_out["phrase lists and other features"] == ["drinks"]


def test_the_successor_of_luis_is_read_without_its_test_set(read):
    ways = [{"language": "en-us", "values": ["grande"]}, {"language": "de", "values": ["groß"]}]
    size = {"category": "size", "list": {"sublists": [{"listKey": "large", "synonyms": ways}]}}
    mark = {"category": "size", "offset": 2, "length": 6}
    utterances = [
        {"text": "a grande tea", "intent": "order", "entities": [mark], "dataset": "Train"},
        {"text": "tea please", "intent": "order", "dataset": "Test"},
    ]
    assets = {"projectKind": "Conversation", "entities": [size], "utterances": utterances}
    rows, terms, left_out = read({"a.json": {"metadata": {"language": "en-us"}, "assets": assets}})
    assert rows == [("order", "a [grande](size) tea")]
    assert terms.slots["size"].synonyms == {"large": ("grande",)}
    assert left_out == {"the test set": []}


def test_a_platforms_own_type_gets_a_value_in_the_skills_language(read):
    slots = [{"name": "day", "type": "AMAZON.DATE"}, {"name": "dish", "type": "AMAZON.Food"}]
    intent = {"name": "book", "slots": slots, "samples": ["{day} bitte", "{Suppe|dish} bitte"]}
    model = {"interactionModel": {"languageModel": {"intents": [intent]}}}
    folder = "skill-package/interactionModels/custom"
    files = {f"{folder}/de-DE.json": model, f"{folder}/en-GB.json": exports.alexa()["en-GB.json"]}
    rows, terms, left_out = read(files | {"tsconfig.json": "// not JSON"}, "de")
    assert re.fullmatch(r"\[.*(morgen|tag|heute|Mai|Juni)\]\(day\) bitte", rows[0][1])
    assert rows[1:] == [("book", "[Suppe](dish) bitte")]
    assert (terms.slots["day"].type, terms.slots["dish"].type) == ("date", None)
    assert left_out == {"other languages, which --language chooses": ["en"]}
    assert len(read(files)[0]) == len(ROWS)


def test_a_sample_gets_its_value_whatever_the_other_samples_are(read):
    files = exports.lex_v1()
    rows = read(files)[0]
    del files["Cafe_Export.json"]["resource"]["intents"][0]["sampleUtterances"][0]
    assert read(files)[0] == rows[1:]


def test_the_locales_of_one_language_are_joined_and_a_lex_regex_is_kept(read):
    files = exports.lex_v2("en_GB") | exports.lex_v2("en_US") | exports.lex_v2("de_DE")
    us = "Cafe/BotLocales/en_US"
    files[f"{us}/Intents/hours/Intent.json"]["sampleUtterances"] += [{"utterance": "use {code}"}]
    files[f"{us}/Intents/hours/Slots/code/Slot.json"] = {"name": "code", "slotTypeName": "Code"}
    setting = {"regexFilter": {"pattern": "[A-Z]{2}[0-9]{4}"}}
    files[f"{us}/SlotTypes/Code/SlotType.json"] = {"name": "Code", "valueSelectionSetting": setting}
    rows, terms, _ = read(files)
    assert len(rows) == len(ROWS) + 1
    assert terms.slots["code"].patterns == ("[A-Z]{2}[0-9]{4}",)


def test_dialogflows_templates_regexes_and_ignored_parts(read):
    def entries(*values):
        return [{"value": value, "synonyms": [value]} for value in values]

    ignored = [{"text": "table for "}, {"text": "one", "meta": "@sys.ignore"}]
    rows, terms, left_out = read(
        {
            "agent.json": {"language": "en"},
            "entities/code.json": {"name": "code", "isRegexp": True},
            "entities/code_entries_en.json": entries(r"V\d{4}"),
            "entities/meal.json": {"name": "meal", "isEnum": True},
            "entities/meal_entries_en.json": entries("soup", "@drink:drink and @cake:cake"),
            "intents/old.json": {"name": "old", "priority": -1},
            "intents/old_usersays_en.json": [{"data": [{"text": "never used"}]}],
            "intents/book_it.json": {
                "name": "book/it",
                "responses": [{"parameters": [{"name": "voucher", "dataType": "@code"}]}],
            },
            "intents/book_it_usersays_es.json": [{"data": [{"text": "una mesa"}]}],
            "intents/book_it_usersays_en.json": [
                {"data": ignored},
                {"data": [{"text": "at"}, {"text": " 5 pm", "meta": "@sys.time", "alias": "at"}]},
                {"data": [{"text": "just @meal:dish today"}], "isTemplate": True},
                {"data": [{"text": " "}]},
            ],
        }
    )
    texts = ["table for one", "at [5 pm](at)", "just [soup](dish) today"]
    assert rows == [("book/it", text) for text in texts]
    assert (terms.slots["voucher"].patterns, terms.slots["at"].type) == ((r"V\d{4}",), "time")
    assert sorted(filter(None, left_out.values())) == [["book/it"], ["es"], ["meal"], ["old"]]


def test_snips_yaml_may_be_spread_over_files_and_leave_a_slot_empty(read):
    intent = "type: intent\nname: order\nutterances:\n- a [size:cup] at [at:snips/time](noon)\n"
    entity = "type: entity\nname: cup\nuse_synonyms: no\nvalues:\n- [large, grande]\n"
    rows, terms, _ = read({"order.yaml": intent, "cup.yaml": entity})
    assert rows == [("order", "a [large](size) at [noon](at)")]
    assert (terms.slots["size"].synonyms, terms.slots["at"].type) == ({"large": ()}, "time")


def _changed(kind, name, change):
    files = kind()
    return files | {name: change(files[name])}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.txt": "text,label"}, "holds no project or export of Rasa"),
        (exports.luis() | exports.snips(), r"several assistants \(app.json, dataset.json\)"),
        (exports.rasa() | exports.lex_v2(), "several assistants"),
        ({"domain.yml": "intents: [a]", "data/nlu.md": "## intent:a"}, "old Markdown format"),
        (exports.rasa() | {"data/a.yml": "nlu:\n- intent: a\n  examples: hi"}, "data/a.yml, row 3"),
        (exports.rasa() | {"data/a.yml": "nlu: [a"}, "data/a.yml, line .: not valid YAML"),
        (exports.dialogflow() | {"intents/order_usersays_en.json": ""}, "_en.json is empty"),
        ({"a.json": {"intents": {"a": {"utterances": [{"data": [{}]}]}}}}, "'a' has no 'text'"),
        (exports.dialogflow() | {"intents/x_usersays_en.json": []}, "has no x.json beside it"),
        ({"a.json": {"luis_schema_version": "7", "utterances": [{"text": "a"}]}}, "1, 'intent' is"),
        (
            _changed(exports.lex_v2, "Cafe/BotLocales/en_GB/Intents/order/Slots/size/Slot.json",
                     lambda slot: slot | {"name": "other"}),
            "a sample of 'order' has a slot that it lacks",
        ),
    ],
)  # fmt: skip
def test_a_refusal_names_the_file_and_the_cause(read, files, cause):
    with pytest.raises(PwcmoeError, match=cause):
        read(files)


def test_a_missing_type_and_a_slot_in_two_spellings_are_named(read, caplog):
    files = {name: value for name, value in exports.lex_v2().items() if "SlotTypes" not in name}
    assert read(files)[2]["the values of types that the export lacks"] == ["Sizes"]
    read(exports.rasa() | {"data/z.yml": "nlu:\n- intent: order\n  examples: ['[big](Size)']"})
    assert "the slots differ only in case" in caplog.text


def test_one_file_of_an_agent_is_not_read_as_a_list_of_texts(tmp_path, queries):
    with pytest.raises(PwcmoeError, match="one file of a Dialogflow agent"):
        queries(write_folder(tmp_path, exports.dialogflow()) / "intents/order_usersays_en.json")


def test_a_link_back_into_a_folder_repeats_no_row(read, tmp_path):
    folder = write_folder(tmp_path / "a", exports.rasa())
    (folder / "data/nlu/again").symlink_to(folder / "data")
    assert len(read(folder)[0]) == len(ROWS)


@pytest.mark.parametrize("name", ["../a.json", "/a.json", "b/../../a.json", "..\\a", "C:\\a.json"])
def test_a_zip_may_name_no_file_outside_itself(read, tmp_path, name):
    with pytest.raises(PwcmoeError, match="names a file outside itself"):
        read(write_zip(tmp_path / "a.zip", exports.luis() | {name: "{}"}))


def test_a_zip_that_is_too_large_or_damaged_is_refused(read, tmp_path, monkeypatch):
    def refused(path, cause):
        with pytest.raises(PwcmoeError, match=cause):
            read(path)

    refused(bomb := write_zip(tmp_path / "a.zip", {"a.json": b" " * 25_000_000}), "100 times")
    lying = bomb.read_bytes().replace(struct.pack("<I", 25_000_000), struct.pack("<I", 1000))
    bomb.write_bytes(lying)
    refused(bomb, "damaged zip")
    bomb.write_bytes(lying[:100])
    refused(bomb, "damaged zip")
    refused(write_zip(bomb, exports.luis(), zipfile.ZIP_BZIP2), "not packed with deflate")
    with zipfile.ZipFile(bomb, "w") as archive:
        (link := zipfile.ZipInfo("a.json")).external_attr = 0o120777 << 16
        archive.writestr(link, "b.json")
    refused(bomb, "is a link")
    monkeypatch.setattr(file_limits, "MAX_FILES", 3)
    refused(write_zip(bomb, exports.lex_v2()), "holds over 3 files")
    refused(exports.lex_v2(), "holds over 3 files")


def test_an_export_settles_the_language_and_the_label_that_fits_no_other(tmp_path):
    app = exports.luis()["app.json"] | {"culture": "de-de"}
    app["utterances"].append({"text": "sing was", "intent": "None"})
    path = write_folder(tmp_path, {"app.json": app}) / "app.json"
    config = choice.choose(choice.Request(data=path))[1]
    assert (config.language, config.out_of_scope) == ("de", "None")
    assert config.backbone == load_config(language="de").backbone
    keys = {"language": "es", "out_of_scope": "hours"}
    config = choice.choose(choice.Request(data=path, keys=keys))[1]
    assert (config.language, config.out_of_scope) == ("es", "hours")


@pytest.mark.parametrize("kept", [True, False])
def test_training_says_what_it_read_and_what_it_left_out(tmp_path, caplog, kept):
    path = write_zip(tmp_path / "a.zip", exports.alexa())
    settings = {"form": FileFormat(), "out": tmp_path, "preset": "default"}
    job = Job(config=load_config(), data=path, keeps_terms=kept, **settings)
    with caplog.at_level(logging.INFO, "pwcmoe"):
        job.examples()
    first, second, *more = caplog.messages
    counts = "9 rows, 3 labels, 1 slot (size), 2 listed values, 3 synonyms" if kept else "3 labels"
    assert first == f"Read an Alexa skill: {counts}"
    assert second == "Left out intents with no examples: AMAZON.HelpIntent"
    assert (job.terms == SlotTerms(), len(more)) == (not kept, not kept)


@pytest.mark.parametrize(
    ("recipe", "kept"),
    [("classifier.Classifier", True), ("pac.Pac", False), ("private.Private", False)],
)
def test_no_private_run_keeps_terms(tmp_path, monkeypatch, recipe, kept):
    from pwcmoe import PrivateTraining

    monkeypatch.setattr(f"pwcmoe.training.recipes.{recipe}.train", lambda self: self.job.terms)
    path, name = write_folder(tmp_path, exports.rasa()), recipe.partition(".")[0]
    job = Job(config=load_config(), data=path, form=FileFormat(), out=tmp_path, preset="default")
    private = PrivateTraining(epsilon=4) if name == "private" else None
    terms = choice.train(name, choice.Request(data=path, private=private), None, job)
    assert list(terms.slots) == ["size"] * kept
