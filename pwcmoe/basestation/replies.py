"""One bundle's replies: check a request, and turn it into the language model's text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pwcmoe.bundle.store import Bundle
from pwcmoe.language.prompt import Exchange, spell
from pwcmoe.wire.dialogue import decode_history
from pwcmoe.wire.station import RequestError, Status
from pwcmoe.wire.uplink import IndexCodec, WireError
from pwcmoe.wire.v1.station_pb2 import ReplyPiece, ReplyRequest

if TYPE_CHECKING:
    from pwcmoe.basestation.writer import Writer


class HostedReplies:
    def __init__(self, bundle: Bundle, writer: "Writer") -> None:
        self.bundle, self.writer = bundle, writer
        self._codec = IndexCodec(bundle.codebook.code_bits)

    def decode(self, request: ReplyRequest) -> tuple[list[Exchange], str]:
        try:
            turns = [*decode_history(request.history), (request.indices, "")]
            messages = [self._codec.decode(indices) for indices, _ in turns]
        except WireError as error:
            raise RequestError(Status.INVALID_ARGUMENT, str(error)) from None
        *earlier, text = spell(messages, self.bundle.codebook)
        return [(said, reply) for said, (_, reply) in zip(earlier, turns, strict=False)], text

    def reply(self, request: ReplyRequest) -> Iterator[ReplyPiece]:
        """A bad request raises at once, and the model runs only as pieces are taken."""
        return self.writer.write(*self.decode(request))
