"""A conversation as the text that a language model reads."""

import re
from collections.abc import Sequence
from itertools import count

from pwcmoe.privacy.codebook import Codebook
from pwcmoe.privacy.view import BLANK
from pwcmoe.wire.references import reference

Exchange = tuple[str, str]
"""What the user said, and the reply."""

# A model that was not fine-tuned learns from these lines how to refer to a blank.
EXAMPLES = """\
A helpful assistant answers in a sentence or two. Private details are hidden, as in [1].
User: please send $[1] to [2].
Assistant: I will send $[number 1] to [name 2]. Is that right?
User: thanks. how do i change my pin?
Assistant: You can change your PIN in the app, under card settings.

A new conversation begins.
"""
_TIGHT = re.compile(r" (?=[.,?!:;%)])|(?<=[$£€(]) ")


def spell(messages: Sequence[Sequence[int]], codebook: Codebook) -> list[str]:
    """Each message's words, with the blanks of all of them numbered in order from 1."""
    numbers = count(1)

    def word(index: int) -> str:
        return reference(next(numbers)) if index == BLANK else codebook.words[index]

    return [_TIGHT.sub("", " ".join(map(word, message))) for message in messages]


def question(text: str) -> str:
    return f"User: {text}\nAssistant:"


def answer(text: str) -> str:
    """A reply is one line, so the line's end also ends it."""
    return f" {' '.join(text.split())}\n"


def prompt(history: Sequence[Exchange], text: str) -> str:
    return "".join(question(said) + answer(reply) for said, reply in history) + question(text)
