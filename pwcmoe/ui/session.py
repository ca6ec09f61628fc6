"""What the page asks of the edge. It is the real edge, on a link played in real time."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from pwcmoe.bundle.about import about
from pwcmoe.bundle.store import Bundle
from pwcmoe.channel.live import LiveLink
from pwcmoe.channel.profile import named_profiles
from pwcmoe.edge.answer import Answer, TokenFate
from pwcmoe.edge.credentials import without_credentials
from pwcmoe.edge.options import Options, Send
from pwcmoe.edge.pipeline import Edge
from pwcmoe.edge.remote import RemoteStation
from pwcmoe.edge.selection import kept_words
from pwcmoe.edge.sender import fit_budget
from pwcmoe.errors import PwcmoeError
from pwcmoe.gateway.chat.view import ChatMask, as_request, prompt
from pwcmoe.mask.masked import Span
from pwcmoe.mask.policy import Policy
from pwcmoe.mask.tokens import Token
from pwcmoe.mask.view import PublicView
from pwcmoe.replies.edge.conversation import Conversation
from pwcmoe.replies.edge.reply_sender import ReplySender
from pwcmoe.settings import Settings
from pwcmoe.ui.delivery import deliver
from pwcmoe.ui.links import PageLink
from pwcmoe.ui.watch import StationWatch
from pwcmoe.wire.uplink import IndexCodec

_TYPICAL_TOKENS = 12
_REASONS = {
    None: "public, and within the budget",
    "over_budget": "public, but the budget had no room for it",
    "offline": "public, but the link is cut",
}


class LinkChoice(Settings):
    profile: str
    distance_m: float
    cut: bool = False
    fading: bool = False


class Question(LinkChoice):
    text: str
    send: Send = "needed"


class ChatPrompt(Settings):
    text: str
    max_bytes: NonNegativeInt | None = None


class Session:
    def __init__(self, model: Path | None, policy: Policy | None, station: RemoteStation) -> None:
        self._edge, self._station = Edge(Bundle(model), policy), station
        self._policy = policy
        typical_bytes = self._edge.sender.codec.size([1] * _TYPICAL_TOKENS)
        self._links = {name: PageLink(name, typical_bytes) for name in named_profiles()}
        self._live_links = lru_cache(64)(PageLink.live)
        self._watch = StationWatch(station, self._edge.bundle.fingerprint)

    def setup(self) -> dict[str, Any]:
        return {
            "about": about(self._edge.bundle)._asdict(),
            "gated": self._edge.local.gated,
            "profiles": [link.slider for link in self._links.values()],
        }

    def state(self, choice: LinkChoice) -> dict[str, Any]:
        station, replies = self._watch.look()
        return self._measure(choice) | {"station": station, "replies": replies}

    def reply(self, question: Question) -> dict[str, Any]:
        """The link sets the budget, but does not delay the pieces."""
        bundle, station = self._edge.bundle, None if question.cut else self._station
        link = self._measure(question)
        options = Options(send=question.send, max_bytes=link["budget_bytes"])
        chat = Conversation(bundle, self._edge.mask, self._replies, station)
        reply = chat.say(question.text, options)
        sent = IndexCodec(bundle.codebook.code_bits).decode(reply.uplink) if reply.uplink else []
        return {
            "link": link,
            "answer": reply.to_json(),
            "sent": " ".join(bundle.codebook.words[i] or "[ ]" for i in sent),
            "saved_text": without_credentials(self._edge.mask, question.text),
        }

    @cached_property
    def _replies(self) -> ReplySender:
        return ReplySender(self._edge.bundle)

    def chat(self, asked: ChatPrompt) -> dict[str, Any]:
        """Nothing is sent."""
        request = as_request(asked.text)
        view = self._chat_mask.view(request or prompt(asked.text), asked.max_bytes)
        return view.to_json() | {"is_request": request is not None}

    @cached_property
    def _chat_mask(self) -> ChatMask:
        return ChatMask(self._edge.bundle, self._policy)

    def classify(self, question: Question) -> dict[str, Any]:
        edge, text, link = self._edge, question.text, self._measure(question)
        deadline_ms = self._links[question.profile].deadline_ms
        options = Options(
            send=question.send, max_bytes=link["budget_bytes"], deadline_ms=deadline_ms
        )
        planned = edge.prepare(text, options, online=not question.cut)
        live = self._live(question)
        answer, delivery = deliver(planned, self._station, live, options.timeout_s)
        # The rest is for the page alone, and starts only once the call is over.
        words, saved = self._words(text, answer), without_credentials(edge.mask, text)
        return {
            "link": link,
            "words": words,
            "sent": " ".join(word["word"] for word in words if word["fate"] == "sent"),
            "saved_text": saved,
            "answer": answer.to_json(),
            "delivery": delivery,
            "frame_bytes": len(answer.uplink) + live.profile.framing_bytes,
            "requests": [
                each.to_json() | {"text": saved[each.start : each.end]} for each in answer.requests
            ],
            "alone": edge.classify(text, options, None).to_json(),
            "reach": self._reach(planned.query.view, question),
        }

    def _live(self, choice: LinkChoice) -> LiveLink:
        if choice.profile not in self._links:
            raise PwcmoeError("unknown link profile")
        return self._live_links(self._links[choice.profile], choice.distance_m, choice.fading)

    def _measure(self, choice: LinkChoice) -> dict[str, Any]:
        live = self._live(choice)
        if choice.cut:
            return {"snr_db": None, "budget_bytes": 0, "silent_s": 0}
        return {
            "snr_db": round(live.measured_snr_db(), 1),
            "budget_bytes": live.budget_bytes(self._links[choice.profile].deadline_ms),
            "silent_s": math.ceil(live.silent_s()),
        }

    def _reach(self, view: PublicView, question: Question) -> dict[str, Any]:
        """What this query would send at other distances."""
        sender, link = self._edge.sender, self._links[question.profile]
        whole = sender.plan(view, Options(send=question.send))
        if not whole.uplink:
            return {"skipped_because": whole.skipped_because}

        def size(positions: Sequence[int]) -> int:
            return sender.codec.size([view.indices[p] for p in positions]) if positions else 0

        steps = []
        for from_m, to_m, (budget, rate) in link.steps:
            fitting = fit_budget(view, whole.wanted, sender.codec, Options(max_bytes=budget))
            steps.append(
                {
                    "from_m": from_m,
                    "to_m": to_m,
                    "budget_bytes": budget,
                    "words": len(fitting),
                    "airtime_ms": link.airtime_ms(rate, size(fitting)),
                }
            )
        return {
            "words": len(whole.positions),
            "bytes": len(whole.uplink),
            "all_to_m": link.reach_m(len(whole.uplink)),
            "any_to_m": link.reach_m(size(whole.wanted[:1])),
            "steps": steps,
        }

    def _words(self, text: str, answer: Answer) -> list[dict[str, Any]]:
        edge = self._edge
        masked = edge.mask.explain(text)
        shares = edge.sender.importance(view := masked.view(edge.bundle.codebook))
        importance = dict(zip(masked.view_tokens, shares, strict=True))
        tokens = zip(masked.query.tokens, answer.tokens, masked.types, strict=True)
        kept = kept_words(view, edge.sender.importance.relevance(view))
        in_a_request = set(map(masked.view_tokens.__getitem__, kept))

        def reason(i: int, token: Token, fate: TokenFate) -> str:
            if kind := masked.types[i]:
                return Span(token.start, token.end, kind).reason
            if fate.why != "not_needed":
                return _REASONS[fate.why]
            if i not in in_a_request:
                return "an aside: no part of a request"
            if edge.bundle.codebook.index(token.word) not in edge.local.task_words:
                return "not one of the task's words"
            if answer.skipped_because == "no_request":
                return "the request is not on this model's subject"
            return "the device was sure"

        return [
            {
                "text": text[token.start : token.end],
                "word": token.word,
                "fate": fate.why or fate.fate,
                "reason": reason(i, token, fate),
                "importance": None if kind else importance[i],
            }
            for i, (token, fate, kind) in enumerate(tokens)
        ]
