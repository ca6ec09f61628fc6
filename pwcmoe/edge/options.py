"""The settings of one query."""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from pwcmoe.channel.profile import LinkProfile
from pwcmoe.edge.selection import AtRandom, ByImportance, Selector
from pwcmoe.errors import PwcmoeError

_MAX_DEADLINE_MS = 3_600_000
_RESERVE_MS = 20
REPLY_DEADLINE_MS = 10_000
Send = Literal["needed", "all"]


class _Default(float):
    """A deadline that the caller did not choose, so a link or a reply may change it."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """Of several limits the tightest holds."""

    send: Send = "needed"
    """Call only in doubt, with the task's words that the gate keeps; or always, with every public
    token. A bundle with no gate sends all."""
    max_tokens: int | None = None
    max_bytes: int | None = None
    """Limits the uplink payload, without framing."""
    snr_db: float | None = None
    """The SNR that the edge last measured. It sets a budget on `link`, or on the paper's link."""
    link: LinkProfile | None = None
    """With no `snr_db`, the budget comes from the profile's median SNR."""
    select: Literal["importance", "random"] | Selector = "importance"
    seed: int = 0
    """For random selection."""
    skip_above: float | None = None
    """Send nothing if the public words alone give at least this confidence. When only what is
    needed is sent, it takes the place of the bundle's own threshold."""
    unsure_below: float | None = None
    """Takes the place of the bundle's threshold."""
    deadline_ms: float = _Default(2000)
    """When the answer is due, counted from the end of masking. For a reply it is the wait for
    each piece. By default it is the link's own, and 10,000 for a reply."""
    now: datetime | None = None
    """What "tomorrow" is counted from, in its own time zone. By default it is the clock."""
    expect: str | None = None
    """A slot, a type or `confirmation` that the text answers. The edge reads it with no call."""

    def __post_init__(self) -> None:
        if not isinstance(self.now, datetime | None):
            raise PwcmoeError("now must be a datetime")
        if not isinstance(self.expect, str | None):
            raise PwcmoeError("expect must be the name of a slot or a type, or 'confirmation'")
        if self.send not in ("needed", "all"):
            raise PwcmoeError("send must be 'needed' or 'all'")
        for name in ("max_tokens", "max_bytes"):
            value = getattr(self, name)
            if value is not None and not (hasattr(value, "__index__") and value >= 0):
                raise PwcmoeError(f"{name} must be a whole number, 0 or more")
        for name in ("skip_above", "unsure_below"):
            if (value := getattr(self, name)) is not None and not 0 <= value <= 1:
                raise PwcmoeError(f"{name} must be between 0 and 1")
        if not (math.isfinite(self.deadline_ms) and 0 < self.deadline_ms <= _MAX_DEADLINE_MS):
            raise PwcmoeError(f"deadline_ms must be above 0 and at most {_MAX_DEADLINE_MS:,}")
        if self.snr_db is not None and math.isnan(self.snr_db):
            raise PwcmoeError("snr_db must be a number")
        if not isinstance(self.link, LinkProfile | None):
            raise PwcmoeError("link must be a LinkProfile; LinkProfile.load takes a name or a file")
        if self.select not in ("importance", "random") and not hasattr(self.select, "rank"):
            raise PwcmoeError("select must be 'importance', 'random' or an object with rank()")
        if self.link is not None:
            object.__setattr__(self, "deadline_ms", self.deadline_on(self.link))

    def deadline_on(self, link: LinkProfile) -> float:
        chosen = not isinstance(self.deadline_ms, _Default)
        return self.deadline_ms if chosen else _Default(link.deadline_ms)

    @property
    def is_lorawan(self) -> bool:
        return self.link is not None and self.link.region is not None

    @property
    def budget_bytes(self) -> int | None:
        if self.snr_db is None and self.link is None:
            return self.max_bytes
        link = self.link or LinkProfile()
        snr_db = link.median_snr_db() if self.snr_db is None else self.snr_db
        budget = link.budget_bytes(snr_db, self.deadline_ms)
        return budget if self.max_bytes is None else min(budget, self.max_bytes)

    @property
    def timeout_s(self) -> float:
        """The wait for the station, which leaves the edge a fixed time to answer alone."""
        return (self.deadline_ms - min(_RESERVE_MS, self.deadline_ms / 5)) / 1000

    @property
    def selector(self) -> Selector:
        if self.select == "importance":
            return ByImportance()
        return AtRandom(self.seed) if self.select == "random" else self.select


def for_a_reply(options: Options | None) -> Options:
    options = options or Options()
    chosen = not isinstance(options.deadline_ms, _Default)
    return options if chosen else replace(options, deadline_ms=REPLY_DEADLINE_MS)
