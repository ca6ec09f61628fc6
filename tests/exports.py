"""One small assistant for a café, as each platform exports it."""

import json
import re
import zipfile

SIZES = {"large": ["grande", "the big one"], "small": ["piccolo"]}
# A slot is written <words>.
SAMPLES = {
    "order": ["a <grande> latte please", "make me a <small> tea", "one espresso to go"],
    "price": ["how much is <the big one>", "what does a <large> mocha cost", "is tea cheaper"],
    "hours": ["when do you open", "are you open on sundays", "what time do you close"],
}
_MARK = re.compile("<(.*?)>")
ROWS = [(_MARK.sub(r"\1", text), label) for label, texts in SAMPLES.items() for text in texts]
_ENTRIES = [{"value": value, "synonyms": ways} for value, ways in SIZES.items()]


def _each(label, form):
    return [_MARK.sub(form, text) for text in SAMPLES[label]]


def _chunks(text, **slot):
    return [{"text": s, **(slot if i % 2 else {})} for i, s in enumerate(_MARK.split(text)) if s]


def _block(lines):
    return "  examples: |\n" + "".join(f"    - {line}\n" for line in lines)


def rasa():
    files = {
        f"data/nlu/{k}.yml": f"nlu:\n- intent: {k}\n" + _block(_each(k, r"[\1](size)"))
        for k in SAMPLES
    }
    synonyms = "".join(f"- synonym: {value}\n{_block(ways)}" for value, ways in SIZES.items())
    return files | {
        "data/sizes.yml": f"nlu:\n{synonyms}",
        "data/rules.yml": "rules:\n- rule: hours\n  steps:\n  - intent: hours\n",
        "domain.yml": "intents: [order, price, hours]\nentities: [size]\n",
        "config.yml": "language: en\npipeline: null\n",
        "tests/test_nlu.yml": "nlu:\n- intent: order\n" + _block(["a held-out row"]),
        "docker-compose.yml": "not: [read",
    }


def luis():
    def marks(text):
        found = _MARK.search(text)
        span = found and {"startPos": found.start(), "endPos": found.end() - 3}
        return [{"entity": "size", "children": [], **span}] if span else []

    listed = [{"canonicalForm": value, "list": ways} for value, ways in SIZES.items()]
    app = {
        "luis_schema_version": "7.0.0",
        "culture": "en-us",
        "intents": [{"name": name} for name in (*SAMPLES, "None")],
        "entities": [{"name": "size", "children": [], "roles": []}],
        "closedLists": [{"name": "Sizes", "subLists": listed}],
        "utterances": [
            {"text": _MARK.sub(r"\1", text), "intent": label, "entities": marks(text)}
            for label, texts in SAMPLES.items()
            for text in texts
        ],
    }
    return {"app.json": app}


def alexa():
    slots = [{"name": "size", "type": "Sizes"}]
    intents = [{"name": k, "slots": slots, "samples": _each(k, "{size}")} for k in SAMPLES]
    model = {
        "intents": [*intents, {"name": "AMAZON.HelpIntent", "samples": []}],
        "types": [{"name": "Sizes", "values": [{"name": entry} for entry in _ENTRIES]}],
    }
    return {"en-GB.json": {"interactionModel": {"languageModel": model}}}


def dialogflow():
    files = {
        "agent.json": {"language": "en"},
        "entities/sizes.json": {"name": "sizes", "isRegexp": False},
        "entities/sizes_entries_en.json": _ENTRIES,
    }
    for label, texts in SAMPLES.items():
        files[f"intents/{label}.json"] = {"name": label, "priority": 500000}
        files[f"intents/{label}_usersays_en.json"] = [
            {"data": _chunks(text, alias="size", meta="@sizes"), "isTemplate": False}
            for text in texts
        ]
    return files


def dialogflow_cx():
    files = {
        "agent.json": {"defaultLanguageCode": "en"},
        "entityTypes/sizes/sizes.json": {"displayName": "sizes", "kind": "KIND_MAP"},
        "entityTypes/sizes/entities/en.json": {"entities": _ENTRIES},
    }
    for label, texts in SAMPLES.items():
        parameters = [{"id": "size", "entityType": "@sizes"}]
        files[f"intents/{label}/{label}.json"] = {"displayName": label, "parameters": parameters}
        phrases = [{"parts": _chunks(text, parameterId="size")} for text in texts]
        files[f"intents/{label}/trainingPhrases/en.json"] = {"trainingPhrases": phrases}
    return files


def lex_v1():
    slots = [{"name": "size", "slotType": "Sizes"}]
    bot = {
        "name": "Cafe",
        "locale": "en-GB",
        "intents": [
            {"name": k, "slots": slots, "sampleUtterances": _each(k, "{size}")} for k in SAMPLES
        ],
        "slotTypes": [{"name": "Sizes", "enumerationValues": _ENTRIES}],
    }
    return {"Cafe_Export.json": {"metadata": {"importType": "LEX"}, "resource": bot}}


def lex_v2(locale="en_GB"):
    values = [
        {"sampleValue": {"value": value}, "synonyms": [{"value": way} for way in ways]}
        for value, ways in SIZES.items()
    ]
    files = {"SlotTypes/Sizes/SlotType.json": {"name": "Sizes", "slotTypeValues": values}}
    files["Intents/FallbackIntent/Intent.json"] = {"name": "Fallback", "sampleUtterances": None}
    for label in SAMPLES:
        samples = [{"utterance": text} for text in _each(label, "{size}")]
        files[f"Intents/{label}/Intent.json"] = {"name": label, "sampleUtterances": samples}
        files[f"Intents/{label}/Slots/size/Slot.json"] = {"name": "size", "slotTypeName": "Sizes"}
    inner = {f"Cafe/BotLocales/{locale}/{name}": value for name, value in files.items()}
    return {"Manifest.json": {"metaData": {"fileFormat": "LexJson"}}, **inner}


def snips():
    def utterances(texts):
        return [{"data": _chunks(text, entity="sizes", slot_name="size")} for text in texts]

    intents = {label: {"utterances": utterances(texts)} for label, texts in SAMPLES.items()}
    return {"dataset.json": {"intents": intents, "entities": {"sizes": {"data": _ENTRIES}}}}


def snips_yaml():
    slots = "slots:\n- {name: size, entity: sizes}\n"
    parts = [
        f"type: intent\nname: {k}\n{slots}utterances: {json.dumps(_each(k, _SNIPS_MARK))}\n"
        for k in SAMPLES
    ]
    values = json.dumps([[value, *ways] for value, ways in SIZES.items()])
    return {
        "dataset.yaml": "---\n".join([*parts, f"type: entity\nname: sizes\nvalues: {values}\n"])
    }


_SNIPS_MARK = r"[size](\1)"
KINDS = (rasa, luis, alexa, dialogflow, dialogflow_cx, lex_v1, lex_v2, snips, snips_yaml)


def _bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content, indent=1)).encode()


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(_bytes(content))
    return folder


def write_zip(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, _bytes(content))
    return path
