"""A small made-up data set and an untrained encoder for it, so that training needs no download."""

import csv
import json
import random

INTENTS = {
    "lost_card": [
        "i lost my card",
        "my card was stolen",
        "my card is missing",
        "block my lost card",
    ],
    "balance": ["what is my balance", "show my balance", "how much money do i have"],
    "transfer": ["send money to my friend", "make a transfer", "i want to pay the rent"],
    "fees": ["why was i charged a fee", "what is this extra fee", "how much are the charges"],
}
OPENINGS = ["", "hello ,", "please help ,", "hi there ,", "sorry but", "good morning ,"]
ENDINGS = ["", "today", "right now", "again", "thanks", "please", "this week ?"]
SMALL = {
    "word_list": "",
    "width": 16,
    "expert_width": 8,
    "epochs": 6,
    "station_epochs": 6,
    "budget_epochs": 1,
    "min_steps": 60,
    "learning_rate": 0.01,
    "station_learning_rate": 0.01,
}


def rows(count=240, seed=0):
    rng = random.Random(seed)
    labels = [list(INTENTS)[i % len(INTENTS)] for i in range(count)]
    parts = [(rng.choice(OPENINGS), rng.choice(INTENTS[k]), rng.choice(ENDINGS)) for k in labels]
    return [(" ".join(p).strip(), label) for p, label in zip(parts, labels, strict=True)]


def write_csv(path, examples):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *examples])
    return path


def write_backbone(folder, layers=1):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    words = {word for text, _ in rows(2000) for word in text.split()} | set(letters)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(words)]
    pieces += [f"##{letter}" for letter in letters]
    BertTokenizer(vocab={piece: i for i, piece in enumerate(pieces)}).save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(pieces),
        hidden_size=32,
        num_hidden_layers=layers,
        num_attention_heads=2,
        # Wide enough for these two products to be stored in int8.
        intermediate_size=1024,
        max_position_embeddings=64,
    )
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
    return folder


def config(preset, backbone):
    narrow = {"projection_width": 16} if preset == "default" else {}
    return SMALL | narrow | {"backbone": str(backbone)}


def public_sentences(count=300):
    """The toy words, in no order that says anything of the labels."""
    rng = random.Random(0)
    words = sorted({word for text, _ in rows(2000) for word in text.split()})
    words += "dollars yes done has the you are welcome have will".split()
    return [" ".join(rng.choices(words, k=rng.randint(3, 8))) for _ in range(count)]


def write_public_recipe(folder, backbone, **more):
    """The flags that make a private or PAC run small, and free of downloads."""
    (folder / "public.txt").write_text("\n".join(public_sentences()))
    values = {"backbone": str(backbone), "word_list": "", "expert_width": 4, "min_steps": 10}
    lines = [f"{key} = {json.dumps(value)}" for key, value in (values | more).items()]
    (folder / "small.toml").write_text("\n".join(lines))
    return ["--config", folder / "small.toml", "--public", folder / "public.txt"]


PAYEES = ["Ingrid", "Tomasz", "Priya", "Kwame", "Beatriz", "Hiroshi", "Oksana", "Dmitri", "Leila"]


def write_dialogues(path, count=60, seed=0):
    rng, lines = random.Random(seed), []
    for number in range(count):
        name, amount = rng.choice(PAYEES), rng.randint(11, 999)
        balance = [("what is my balance", f"You have {rng.randint(1000, 9999)} dollars.")]
        transfer = [
            (
                f"{rng.choice(OPENINGS)} send {amount} dollars to {name}",
                f"Send {amount} to {name}?",
            ),
            (f"yes {rng.choice(ENDINGS)}", f"Done, {name} has the money."),
        ]
        turns = rng.choice([balance + transfer, transfer + balance, transfer])
        lines += [{"dialogue": number, "text": text, "reply": reply} for text, reply in turns]
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


def write_language_model(folder, seq2seq=False):
    """An untrained model with a tokenizer for the toy conversations."""
    import torch
    import transformers
    from tokenizers import ByteLevelBPETokenizer

    from pwcmoe.replies.station.prompt import EXAMPLES

    replies = "Send [number 1] to [name 2]? Done, has the money. You have [?] dollars."
    bpe = ByteLevelBPETokenizer()
    bpe.train_from_iterator(
        [*public_sentences(), *[EXAMPLES, replies] * 5], 600, 2, False, ["</s>"]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer, eos_token="</s>"
    )
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    ids = {"vocab_size": len(tokenizer), "eos_token_id": 0, "bos_token_id": 0, "pad_token_id": 0}
    if seq2seq:
        sizes = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 2}
        config = transformers.T5Config(**ids, **sizes, decoder_start_token_id=0)
        model = transformers.T5ForConditionalGeneration(config)
    else:
        config = transformers.GPT2Config(**ids, n_embd=32, n_layer=2, n_head=2, n_positions=256)
        model = transformers.GPT2LMHeadModel(config)
        # An adapter cannot reach the table, which must be wide enough to make a token certain.
        torch.nn.init.normal_(model.transformer.wte.weight, std=0.3)
        torch.nn.init.normal_(model.transformer.wpe.weight, std=0.1)
    model.half().save_pretrained(folder)
    return folder


SPOKEN = {
    "de": {
        "card": ["ich habe meine karte verloren", "meine karte ist weg"],
        "weather": ["wie wird das wetter", "regnet es morgen"],
    },
    "es": {
        "card": ["he perdido mi tarjeta", "no encuentro la tarjeta"],
        "weather": ["qué tiempo hace", "va a llover mañana"],
    },
}
SPOKEN_ENDINGS = {"de": "bitte danke heute jetzt hier", "es": "hoy ahora gracias aquí ya"}


def spoken_rows(code):
    if code == "en":
        return rows(40)
    endings, texts = SPOKEN_ENDINGS[code].split(), SPOKEN[code]
    return [(f"{text} {end}", k) for k in texts for text in texts[k] for end in endings]


def write_rasa(path):
    """With slots, and the label `other`."""
    rng, made = random.Random(0), rows()
    for _ in range(90):
        one, other = rng.sample(PAYEES, 2)
        amount = f"[${rng.randint(5, 999)}](amount)"
        payee, payer = (
            f'[{name}]{{"entity": "person", "role": "{role}"}}'
            for name, role in ((one, "to"), (other, "from"))
        )
        ending = rng.choice([f"to {payee}", f"from {payer} to {payee}", f"from {payer}"])
        made.append(
            (
                f"{rng.choice(OPENINGS)} send {amount} {ending} {rng.choice(ENDINGS)}",
                "transfer",
            )
        )
        made.append((f"{rng.choice(OPENINGS)} sing a song {rng.choice(ENDINGS)}", "other"))
    items = [{"intent": label, "examples": f"- {text}"} for text, label in made]
    path.write_text(json.dumps({"version": "3.1", "nlu": items}))
    return path


def write_speech_model(folder, family="whisper"):
    """An untrained model with a tokenizer for the toy rows."""
    import torch
    import transformers as t
    from tokenizers import ByteLevelBPETokenizer

    bpe = ByteLevelBPETokenizer()
    bpe.train_from_iterator(public_sentences(), 500, 2, False, ["</s>", "<s>", "<pad>"])
    tokenizer = t.PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer, eos_token="</s>", bos_token="<s>"
    )
    ids = {"vocab_size": len(tokenizer), "eos_token_id": 0, "pad_token_id": 2, "bos_token_id": 1}
    ids |= {"decoder_start_token_id": 1}
    torch.manual_seed(0)
    if family == "whisper":
        sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
        sizes = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sizes.items()}
        config = t.WhisperConfig(
            **ids, **sizes, d_model=32, init_std=0.2, begin_suppress_tokens=None
        )
        model = t.WhisperForConditionalGeneration(config)
        processor = t.WhisperProcessor(t.WhisperFeatureExtractor(), tokenizer)
    else:
        sizes = {"num_hidden_layers": 1, "num_attention_heads": 2}
        sizes = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sizes.items()}
        config = t.MoonshineConfig(
            **ids, **sizes, hidden_size=32, intermediate_size=32, initializer_range=0.2
        )
        model = t.MoonshineForConditionalGeneration(config)
        extractor = t.Wav2Vec2FeatureExtractor(return_attention_mask=True)
        processor = t.Wav2Vec2Processor(extractor, tokenizer)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def beeps(hz, seconds=0.8, rate=16_000):
    """A tone that comes and goes, as a voice does."""
    import numpy as np

    time = np.arange(int(seconds * rate)) / rate
    return 0.4 * np.sin(2 * np.pi * hz * time) * np.sin(2 * np.pi * 2 * time).clip(0) ** 2


SOUNDS = {300: "i lost my card", 3000: "what is my balance"}


def write_clips(folder, speakers=4):
    """Each speaker has a clip of each of the `SOUNDS`."""
    import soundfile

    (folder / "audio").mkdir()
    for hz in SOUNDS:
        soundfile.write(folder / f"audio/{hz}.wav", beeps(hz), 16_000)
    lines = [f"audio/{hz}.wav,{text},0{n}" for n in range(speakers) for hz, text in SOUNDS.items()]
    (folder / "clips.csv").write_text("\n".join(["audio,text,speaker", *lines]))
    return folder / "clips.csv"
