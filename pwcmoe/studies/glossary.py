"""The terms of the reports. Each is defined where a report first uses it."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Term(NamedTuple):
    name: str
    pattern: str
    meaning: str

    def search(self, text: str) -> re.Match[str] | None:
        # A flag or a user's label, such as --public or lost_token, is no use of a term.
        return re.search(rf"(?<![\w-])(?:{self.pattern})(?!\w)", text, re.IGNORECASE)


TERMS = (
    Term("Query", "query|queries", "One message that a person types."),
    Term("Label", "labels?", "The name of what a query asks for, such as “lost card”; its intent."),
    Term(
        "Device",
        "devices?",
        "The person's own phone or sensor. It has a small part of the model, and can answer alone.",
    ),
    Term(
        "Station",
        "station",
        "The server that has the large part of the model. A device may call it for help.",
    ),
    Term("Token", "tokens?", "A word or a punctuation mark."),
    Term(
        "Mask",
        "(?:un)?mask(?:ed)?",
        "The step on the device that marks names, numbers and unknown words as private. A private "
        "word is never sent.",
    ),
    Term(
        "Private and public words",
        "(?:private|public) (?:words?|tokens?)",
        "Names, numbers and unknown words are private, and never leave the device. The others are "
        "public, and may be sent.",
    ),
    Term(
        "Secret",
        "secrets?",
        "A piece of personal data whose place in a test query is known, such as a name or a card "
        "number, so that the audit can follow it.",
    ),
    Term("Codebook", "codebook", "The fixed list of words that may be sent. No other word can be."),
    Term("Policy", "policy", "Your own list of further words and patterns to keep private."),
    Term("Budget", "budgets?", "The most that a query may send, in tokens or in bytes."),
    Term(
        "Aside",
        "asides?",
        "A remark beside the request, such as a sentence about one's health. The task does not "
        "need it, so it should not be sent.",
    ),
    Term(
        "Confidence",
        "confidence|confident",
        "The model's own estimate of the chance that a label is right.",
    ),
    Term(
        "Unsure",
        "unsure",
        "The mark on an answer whose confidence is too low to act on without asking the person.",
    ),
    Term("Out of scope", "out.of.scope", "Of a query: none of the labels fits it."),
    Term("Slot", "slots?", "A value to pick out of a query, such as an amount or a payee."),
    Term(
        "Importance",
        "importance",
        "The device's estimate of how much each word would help the station. When not all fit, it "
        "sends the most important first.",
    ),
    Term(
        "Expert",
        "experts?",
        "One of several small networks in the model; each token is passed to one of them. The "
        "privacy experts are on the device and read the private words. The station has the rest.",
    ),
    Term(
        "Balance weight",
        "balance weights?",
        "How hard training pushes the model to use all its experts evenly (lambda_lb).",
    ),
    Term(
        "TF-IDF",
        "TF-IDF",
        "A simple classifier that counts words and runs of letters. It reads the whole query on "
        "the device and sends nothing, so it is the one to beat.",
    ),
    Term(
        "Frozen encoder",
        "frozen encoder",
        "The pretrained language model that the station starts from, untuned, with a simple "
        "classifier on top. It reads the whole query, personal data too.",
    ),
    Term(
        "Held-out rows",
        "held.out",
        "Rows of the training file that were kept from the model under test, to measure it fairly.",
    ),
    Term("Seed", "seeds?", "The number that fixes a run's random choices. Each gives another run."),
    Term(
        "Control",
        "control",
        "A system that is made to leak on purpose, and is never used. If an attack fails against "
        "it too, the attack is too weak to prove anything.",
    ),
    Term(
        "ε",
        "ε",
        "Epsilon, the bound of differential privacy on how much one row, or one person's rows, can "
        "change a model. Smaller is more private.",
    ),
    Term(
        "Canary",
        "canary|canaries",
        "A made-up row of random words under a random label. A coin decides whether it is trained "
        "on, and the attack must tell which.",
    ),
    Term("Turn", "turns?", "One message of a conversation, with its reply."),
    Term(
        "History", "history", "The earlier turns of a conversation, which are sent with a new one."
    ),
    Term(
        "ROUGE-L",
        "ROUGE-L",
        "How much of the true reply's wording a reply has, in the same order: 0 is none and 100 "
        "is all. A good reply in other words scores low.",
    ),
    Term("Link", "link", "The radio connection from a device to the station."),
    Term("Cell", "cell", "The area around one station, whose devices share its radio channels."),
    Term("SNR", "SNR", "Signal-to-noise ratio, in decibels (dB). A higher one carries more."),
    Term("Bandwidth", "bandwidth", "The width of the radio channel, in hertz. More carries more."),
    Term("Scheduler", "schedulers?", "The rule for which waiting device may send next."),
    Term(
        "Deadline", "deadline", "How long a device waits for the station before it answers alone."
    ),
    Term("LoRaWAN", "LoRaWAN", "A long-range, low-power radio network for very small messages."),
    Term("Gateway", "gateways?", "The radio that hears the devices, on the station's behalf."),
    Term(
        "Data rate",
        r"data rates?|SF\d+",
        "How fast a LoRaWAN device sends, named by its spreading factor (SF). A slower rate is "
        "heard from further away.",
    ),
    Term("Airtime", "airtime", "How long a message keeps the radio channel busy."),
    Term(
        "Collision",
        "collisions?|collided?",
        "Two messages overlap on one channel, and may be lost.",
    ),
    Term("Duty cycle", "duty.cycle", "The legal limit on the share of time that a radio may send."),
    Term("Dwell time", "dwell.time", "The legal limit on how long one message may be on the air."),
    Term(
        "Clearly better",
        "clearly better",
        "Better by more than chance would explain, for this many queries.",
    ),
    Term(
        "Stops helping",
        "stops? helping",
        "The first value tried at which calling the station is no longer clearly better. The "
        "device still answers there, but any gain is too small to tell from chance.",
    ),
    Term("Points", r"(?<=\d )points?|in points", "Percentage points: from 90% to 92% is 2 points."),
    Term(
        "95% interval, [low, high]",
        "95% intervals?",
        "Where the true figure very likely lies, since only a sample was "
        "measured. A difference whose interval includes 0 could be chance.",
    ),
)


class Glossary:
    """The terms of one report, as it is read from the top."""

    def __init__(self) -> None:
        self.defined = list[Term]()

    def new_in(self, texts: Iterable[str]) -> list[Term]:
        """Those that the texts use for the first time, and those that their meanings use."""
        text = "\n".join(texts)
        found = [term for term in TERMS if term not in self.defined and term.search(text)]
        self.defined += found
        return found and found + self.new_in(term.meaning for term in found)
