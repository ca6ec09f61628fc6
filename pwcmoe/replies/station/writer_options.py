"""How a station writes its replies."""

from dataclasses import dataclass, field

from pwcmoe.errors import PwcmoeError
from pwcmoe.replies.endpoint import Endpoint, check_access

MAX_TOKENS = 1024
MAX_PROMPT_CHARACTERS = 32_000
CHAT_TOKENS = 256
"""The default length of a reply that can have several lines."""


@dataclass(frozen=True, kw_only=True)
class WriterOptions:
    """The flags of `pwcmoe serve` with the same names. docs/replies.md describes each."""

    system_prompt: str = ""
    """The text itself."""
    max_reply_tokens: int | None = None
    temperature: float = 0.0
    llm_url: str | None = None
    llm_key: str | None = field(default=None, repr=False)
    llm_timeout_s: float = 30.0
    allow_plaintext: bool = field(default=False, compare=False)
    """Lets `llm_url` be plain http beyond loopback."""

    def __post_init__(self) -> None:
        if len(self.system_prompt) > MAX_PROMPT_CHARACTERS:
            raise PwcmoeError(f"the system prompt is over {MAX_PROMPT_CHARACTERS:,} characters")
        if self.max_reply_tokens is not None and not 1 <= self.max_reply_tokens <= MAX_TOKENS:
            raise PwcmoeError(f"max_reply_tokens must be from 1 to {MAX_TOKENS:,}")
        if not 0 <= self.temperature <= 2:
            raise PwcmoeError("temperature must be from 0 to 2")
        check_access(self.llm_key, self.llm_timeout_s)
        _ = self.endpoint

    @property
    def endpoint(self) -> Endpoint | None:
        if self.llm_url is None:
            return None
        return Endpoint.parse(self.llm_url, self.llm_key, self.llm_timeout_s, self.allow_plaintext)
