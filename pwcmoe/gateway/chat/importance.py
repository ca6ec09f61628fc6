"""Which passages are a prompt's question and instructions, and what the others are worth."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from pwcmoe.gateway.chat.passages import BLANK
from pwcmoe.mask.languages import ENGLISH, load_language

_TERM = re.compile(rf"{BLANK}|\w+")
_ENDING = re.compile(r"(?<=...)(?:ations?|ions?|ing|ed|es|e|s|ly|ers?|ment|al|y|ies|ied)\Z")
_STEM = 6
_ALIKE, _VAGUE = 0.5, 0.3
_COMMONEST, _RARE = 6.4, 3.5
"""Zipf frequencies: at the first a word says nothing, and from the second no more than a name."""
_VERBS = (
    "respond write rewrite summari[sz]e translate explain describe give tell find fix make create"
    " compose compare extract classify suggest improve proofread paraphrase rephrase analy[sz]e"
    " convert generate provide keep don't avoid include ignore assume imagine pretend read shorten"
    " simplify identify calculate solve continue say cite follow refuse add remove refactor debug"
    " implement speak answer reply be schreibe? erkläre übersetze fasse antworte beantworte escribe"
    " explica traduce responde"
).replace(" ", "|")
_NOUNS_TOO = (
    "list correct check draft show help use edit review return output do act format complete quote"
    " mention name sort rank rate turn state"
).replace(" ", "|")
_OBJECTS = r"the|an?|this|these|it|me|my|all|each|every|only|not|no|as|for|just|\w+ly|\d+"
_VERB = (
    rf"(?:(?:only|always) (?:{_VERBS}|{_NOUNS_TOO})|never|{_VERBS}"
    rf"|(?:{_NOUNS_TOO})(?= (?:{_OBJECTS})\b|:| \w+[.:]| \[))"
    r"\b(?!-| (?:of|is|was|are|were|has|had|have)\b)"
)
_ORDER = re.compile(
    r"\W*+(?:\d\W++)?(?:(?:now|then|also|and|so|kindly|just|briefly)\W++){0,2}"
    rf"(?:{_VERB}|(?:question|q|task|instructions?) ?:"
    r"|(?:you|your (?:task|job|answer|reply|role)|i (?:want|need)|i(?:'d| would) like)\b)"
    r"|.{0,200}\b(?:please|pls|bitte|por favor|you (?:must|should)|(?:can|could) (?:you|u))\b"
    rf"|(?:if|when|unless|based on|using|given|from|in|for)\b[^,]{{0,150}}, {_VERB}",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    r"\W*+(?:what|who|whom|whose|which|where|why|how|when)\b[^.]*+\Z|.*[?\uff1f]\W{0,9}\Z",
    re.IGNORECASE | re.DOTALL,
)
_RULE = re.compile(r"\b(?:must|never|always|should|do not|don't)\b", re.IGNORECASE)
_COUNTS = "two|three|four|five|six|seven|eight|nine|ten|half"
_ASKED_FOR = (
    (r"\bwhen\b|\b(?:what|which) (?:year|date|century|decade)", r"\b\d{4}|\[DATE|century"),
    (r"\bhow (?:many|much|long|old)|percent", rf"(?<![A-Z] )\b\d|\[NUMBER|\b(?:{_COUNTS})\b"),
    (r"\bwho(?:m|se)?\b", r"\[(?:PERSON|NAME|ORGANIZATION)"),
    (r"\bwhere\b|\b(?:what|which) (?:city|country)", r"\[(?:PLACE|NAME|ADDRESS)"),
)  # fmt: skip
"""A kind of question, and the look of its answer."""


def is_request(sentence: str) -> bool:
    return bool(_ORDER.match(sentence) or _QUESTION.match(sentence))


def is_rule(sentence: str) -> bool:
    """In a system message, which may also hold material to answer from."""
    return bool(_ORDER.match(sentence) or _RULE.search(sentence))


class Relevance:
    """Scores from 0 to about 1, by the words and blanks that a text shares with the question."""

    def __init__(self, question: str, sentences: Sequence[str]) -> None:
        self._frequencies = load_language(ENGLISH).words
        self._known: dict[str, tuple[str, float]] = {}
        self._meanings: dict[str, int] = {}
        self._spread = Counter(term for sentence in sentences for term in self._terms(sentence))
        self._count = len(sentences)
        # A word that is all over the prompt does not tell its passages apart.
        self._asked = {
            term: weight * math.log(1 + self._count / self._spread[term])
            for term, weight in self._terms(question).items()
            if term in self._spread
        }
        self._groups = {
            self._meanings[term]: _ALIKE * weight
            for term, weight in self._terms(question).items()
            if term in self._meanings and term not in self._spread and weight > _VAGUE
        }
        self._total = sum(self._asked.values()) or 1
        self._answers = [
            re.compile(look)
            for kind, look in _ASKED_FOR
            if re.search(kind, question, re.IGNORECASE)
        ]

    def overlap(self, text: str) -> float:
        terms = self._terms(text)
        shared = sum(self._asked.get(term, 0) for term in terms)
        # The question may put another word for one of the text's.
        alike = {self._meanings.get(term, -1) for term, weight in terms.items() if weight > _VAGUE}
        return (shared + sum(self._groups.get(group, 0) for group in sorted(alike))) / self._total

    def could_answer(self, text: str) -> bool:
        return any(look.search(text) for look in self._answers)

    def substance(self, text: str) -> float:
        """For a request that shares no word with its material, such as one for a summary."""
        terms = self._terms(text)
        says = sum(weight / math.sqrt(self._spread[term] or 1) for term, weight in terms.items())
        return says / (len(terms) + 3)

    def _terms(self, text: str) -> dict[str, float]:
        """Each stem, and how much it says."""
        return dict(self._known.get(word) or self._term(word) for word in _TERM.findall(text))

    def _term(self, word: str) -> tuple[str, float]:
        lower = word.casefold()
        zipf = entry.zipf if (entry := self._frequencies.get(lower)) else _RARE
        weight = min(max((_COMMONEST - zipf) / (_COMMONEST - _RARE), 0.03), 1)
        self._known[word] = _ENDING.sub("", lower)[:_STEM] if word.isalpha() else word, weight
        if entry:
            self._meanings.setdefault(self._known[word][0], entry.group)
        return self._known[word]
