"""`mask --chat`: what the gateway would send to a chat model."""

import json
from pathlib import Path

from pwcmoe.cli import output
from pwcmoe.data.files import open_text
from pwcmoe.display import printable
from pwcmoe.errors import PwcmoeError
from pwcmoe.gateway.chat.view import ChatMask, as_request, prompt
from pwcmoe.wire.chat_fields import MAX_BODY_BYTES


def request_in(file: Path | None, encoding: str | None) -> str | None:
    """The text of a JSON file that holds one request. Any other file has a prompt in each row."""
    if file is None or file.suffix.lower() != ".json":
        return None
    with open_text(file, encoding) as opened:
        text = opened.read(MAX_BODY_BYTES + 1).removeprefix("\ufeff")
    if len(text) > MAX_BODY_BYTES and '"messages"' in text:
        raise PwcmoeError(f"{file} is over the {MAX_BODY_BYTES:,} bytes that a request may have")
    return text if as_request(text) else None


def show(mask: ChatMask, as_json: bool, more: dict[str, str], text: str) -> None:
    request = as_request(text)
    view = mask.view(request or prompt(text))
    if as_json:
        return output.print_json(view.to_json() | more)
    seen = json.dumps(view.request, ensure_ascii=False, indent=2) if request else view.text
    lines = [*seen.splitlines(), *(f"  {blank}: {value}" for blank, value in view.blanks.items())]
    print(*map(printable, lines), sep="\n", flush=True)
