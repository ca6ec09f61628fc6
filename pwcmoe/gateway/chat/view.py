"""A chat request as the model sees it. The gateway, `mask --chat` and the page all get it here."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.masking import device_mask
from pwcmoe.gateway.chat.budget import within_budget
from pwcmoe.gateway.chat.numbering import Numbering
from pwcmoe.mask.policy import Policy
from pwcmoe.mask.prose import ProseMask
from pwcmoe.replies.edge.typed_blanks import ChatFiller, Label, Secrets
from pwcmoe.wire.chat_fields import Kind, allowed


@dataclass(frozen=True, slots=True)
class ChatView:
    request: dict[str, Any]
    """All that is sent, but for the model's name."""
    blanks: dict[str, str] = field(repr=False)
    """What each stands for."""
    secrets: Secrets = field(repr=False)

    def fill(self, answer: str) -> str:
        return ChatFiller(self.secrets).add(answer, last=True)

    @property
    def text(self) -> str:
        """The content of the messages, one after another."""
        texts = []
        for content in (message["content"] or [] for message in self.request["messages"]):
            texts += [content] if isinstance(content, str) else [p[p["type"]] for p in content]
        return "\n".join(texts)

    def to_json(self) -> dict[str, Any]:
        return {"redacted": self.text, "request": self.request, "blanks": self.blanks}


class ChatMask:
    """Safe to share between threads. It keeps nothing of a request."""

    def __init__(
        self, bundle: Bundle, policy: Policy | None = None, max_bytes: int | None = None
    ) -> None:
        self._mask = ProseMask(device_mask(bundle, policy), bundle.contract.language)
        self._max_bytes = max_bytes

    def view(self, request: Any, max_bytes: int | None = None) -> ChatView:
        """Raises `QueryError` for a request that cannot be sent."""
        texts: list[tuple[str, Kind]] = []

        def note(text: str, kind: Kind) -> str:
            texts.append((text, kind))
            return text

        allowed(request, note)
        numbering = Numbering(self._mask)
        blanked = iter(sent := numbering.blanked(texts))
        masked = allowed(request, lambda *_: next(blanked))
        if (budget := self._max_bytes if max_bytes is None else max_bytes) is not None:
            sent += within_budget(masked, budget)
        blanks = {str(blank): value for value, blank in numbering.blanks.items()}
        values = {Label.of(blank): value for blank, value in blanks.items()}
        return ChatView(masked, blanks, Secrets(values, sent, numbering.names))


def prompt(text: str) -> dict[str, Any]:
    """The request for one message of a user's."""
    return {"messages": [{"role": "user", "content": text}]}


def as_request(text: str) -> dict[str, Any] | None:
    """Where a prompt is asked for, a request's JSON may be given."""
    with suppress(ValueError, RecursionError):
        if isinstance(request := json.loads(text), dict) and "messages" in request:
            return request
    return None
