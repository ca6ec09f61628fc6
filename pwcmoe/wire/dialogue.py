"""The earlier turns of a conversation, as a request carries them."""

from collections.abc import Sequence

from google.protobuf.message import DecodeError

from pwcmoe.wire.uplink import WireError
from pwcmoe.wire.v1.station_pb2 import History, Turn

MAX_HISTORY = 8
"""The most earlier turns that one request may hold."""
MAX_REPLY_CHARACTERS = 2000
MAX_PIECES = 4096
MAX_REPLY_S = 600
TOO_LONG = (
    f"a history holds at most {MAX_HISTORY} turns, "
    f"with replies of at most {MAX_REPLY_CHARACTERS:,} characters"
)


def encode_history(turns: Sequence[tuple[bytes, str]]) -> bytes:
    """Each turn is its uplink as it was sent, and its reply with no blank filled."""
    return History(
        turns=[Turn(indices=sent, reply=reply) for sent, reply in turns]
    ).SerializeToString()


def decode_history(data: bytes) -> list[tuple[bytes, str]]:
    try:
        turns = History.FromString(data).turns
    except DecodeError:
        raise WireError("the history cannot be read") from None
    if len(turns) > MAX_HISTORY or any(len(turn.reply) > MAX_REPLY_CHARACTERS for turn in turns):
        raise WireError(TOO_LONG)
    return [(turn.indices, turn.reply) for turn in turns]
