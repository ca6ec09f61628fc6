"""The body of a chat completion, in a form that a server takes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

from pwcmoe.replies.faults import ModelServerError
from pwcmoe.replies.station.prompt import Message, instructions, without_system_role
from pwcmoe.replies.station.writer_options import CHAT_TOKENS, WriterOptions
from pwcmoe.wire.v1.station_pb2 import Fault

_REASONING_TOKENS = 4096


class Change(StrEnum):
    """Each value ends a line of the log."""

    OTHER_LENGTH = "takes 'max_completion_tokens' in place of 'max_tokens'"
    NO_TEMPERATURE = "takes no 'temperature'"
    NO_SYSTEM_ROLE = "takes no system role, so the instructions open the user's first message"
    REASONS = f"has a model that reasons, which is given {_REASONING_TOKENS:,} more tokens"


# Servers share no code for these refusals, so their words are read.
_REFUSALS = {
    Change.OTHER_LENGTH: re.compile(
        rb"max_completion_tokens|\A(?=.*unsupported).*max_tokens", re.S
    ),
    Change.NO_TEMPERATURE: re.compile(rb"temperature"),
    Change.NO_SYSTEM_ROLE: re.compile(rb"\bsystem|\broles?\b|developer instruction"),
}
# A chat template's refusal often comes as a 500, or in the stream.
_REFUSING = re.compile(rb"unsupported|not (?:support|allow|enabled)|are supported|must alternate")


@dataclass(frozen=True, slots=True)
class ChatRequest:
    model: str
    options: WriterOptions
    changes: frozenset[Change] = frozenset()

    def body(self, messages: Sequence[Message]) -> dict[str, Any]:
        tokens = self.options.max_reply_tokens or CHAT_TOKENS
        length = "max_completion_tokens" if Change.OTHER_LENGTH in self.changes else "max_tokens"
        body: dict[str, Any] = {"model": self.model, "stream": True}
        body[length] = tokens + _REASONING_TOKENS * (Change.REASONS in self.changes)
        if Change.NO_TEMPERATURE not in self.changes:
            body["temperature"] = self.options.temperature
        messages = [instructions(self.options.system_prompt, chat=True), *messages]
        if Change.NO_SYSTEM_ROLE in self.changes:
            messages = without_system_role(messages)
        return body | {"messages": messages}

    def after(self, error: ModelServerError) -> Self | None:
        """The request with one more change, if there is one that may cure this failure."""
        said, cures = error.said.lower(), []
        failed = error.http_status >= 500 or error.fault == Fault.ERROR_EVENT
        if error.fault == Fault.TOKENS_SPENT:
            cures = [Change.REASONS]
        elif error.http_status in (400, 422) or (failed and _REFUSING.search(said)):
            cures = [change for change, words in _REFUSALS.items() if words.search(said)]
        new = [change for change in cures if change not in self.changes]
        return replace(self, changes=self.changes | {new[0]}) if new else None
