"""What the page asks of the edge. It is the real edge, on a link played in real time."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from pwcmoe.bundle.store import Bundle
from pwcmoe.channel.live import LiveLink
from pwcmoe.channel.profile import LinkProfile, named_profiles
from pwcmoe.edge.answer import TokenFate
from pwcmoe.edge.credentials import without_credentials
from pwcmoe.edge.options import Options, Send
from pwcmoe.edge.over_link import OverLink
from pwcmoe.edge.pipeline import Edge
from pwcmoe.edge.remote import RemoteStation
from pwcmoe.edge.selection import kept_words
from pwcmoe.errors import PwcmoeError
from pwcmoe.gateway.chat.view import ChatMask, as_request, prompt
from pwcmoe.mask.masked import Span
from pwcmoe.mask.policy import Policy
from pwcmoe.mask.tokens import Token
from pwcmoe.replies.edge.conversation import Conversation
from pwcmoe.replies.edge.reply_sender import ReplySender
from pwcmoe.settings import Settings
from pwcmoe.ui.watch import StationWatch
from pwcmoe.wire.uplink import IndexCodec

_DEADLINE_MS = 3000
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
        self._live = lru_cache(64)(_live_link)
        self._watch = StationWatch(station, self._edge.bundle.fingerprint)

    def profiles(self) -> list[dict[str, Any]]:
        """Each spans the distances over which a steady link goes from a whole query to no word."""
        typical = self._edge.sender.codec.size([1] * _TYPICAL_TOKENS)
        described = []
        for name in named_profiles():
            profile = LinkProfile.load(name)
            rim_m = profile.where_it_carries(1).distance_m
            near_m = profile.where_it_carries(min(typical, profile.budget_bytes(60))).distance_m
            low_m = max(0.98 * near_m, profile.scenario.min_m)
            high_m = min(1.02 * rim_m, profile.max_distance_m)
            described.append({"name": name, "min_m": low_m, "max_m": high_m, "start_m": near_m})
        return described

    def state(self, choice: LinkChoice) -> dict[str, Any]:
        station, replies = self._watch.look()
        return self.link(choice) | {"station": station, "replies": replies}

    def reply(self, question: Question) -> dict[str, Any]:
        """The link sets the budget, but does not delay the pieces."""
        bundle, station = self._edge.bundle, None if question.cut else self._station
        options = Options(send=question.send, max_bytes=self.link(question)["budget_bytes"])
        chat = Conversation(bundle, self._edge.mask, self._replies, station)
        reply = chat.say(question.text, options)
        sent = IndexCodec(bundle.codebook.code_bits).decode(reply.uplink) if reply.uplink else []
        return reply.to_json() | {"sent": " ".join(bundle.codebook.words[i] or "[ ]" for i in sent)}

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

    def link(self, choice: LinkChoice) -> dict[str, Any]:
        live = self._live(choice.profile, choice.distance_m, choice.fading)
        if choice.cut:
            return {"snr_db": None, "budget_bytes": 0}
        snr_db = live.measured_snr_db()
        return {"snr_db": snr_db, "budget_bytes": live.profile.budget_bytes(snr_db, _DEADLINE_MS)}

    def classify(self, question: Question) -> dict[str, Any]:
        edge, text, link = self._edge, question.text, self.link(question)
        options = Options(
            send=question.send, max_bytes=link["budget_bytes"], deadline_ms=_DEADLINE_MS
        )
        live = self._live(question.profile, question.distance_m, question.fading)
        radio = OverLink(self._station, live)
        answer = edge.classify(text, options, None if question.cut else radio)
        # The rest is for the page alone, and starts only once the call is over.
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
            return "the device was sure"

        words = [
            {
                "text": text[token.start : token.end],
                "word": token.word,
                "fate": fate.why or fate.fate,
                "reason": reason(i, token, fate),
                "importance": None if kind else importance[i],
            }
            for i, (token, fate, kind) in enumerate(tokens)
        ]
        saved = without_credentials(edge.mask, text)
        return {
            "link": link,
            "words": words,
            "saved_text": saved,
            "answer": answer.to_json(),
            "gated": edge.local.gated,
            "requests": [
                each.to_json() | {"text": saved[each.start : each.end]} for each in answer.requests
            ],
            "alone": edge.classify(text, options, None).to_json(),
        }


def _live_link(profile: str, distance_m: float, fading: bool) -> LiveLink:
    # A name that is not a profile's must not be opened as a file.
    if profile not in named_profiles():
        raise PwcmoeError("unknown link profile")
    steady = {} if fading else {"fading": "none", "shadowing": False, "line_of_sight": False}
    return LiveLink(LinkProfile.load(profile).replace(distance_m=distance_m, **steady))
