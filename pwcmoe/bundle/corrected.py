"""What came of a run's corrections. It is given to the trainer, and never stored."""

from dataclasses import dataclass

_SHOWN = 10


@dataclass(frozen=True)
class Miss:
    """A correction that does not come out right. An answer is None where that one is right."""

    text: str
    label: str
    with_station: str | None
    no_link: str | None


@dataclass(frozen=True)
class Changes:
    """Between two bundles' answers to the same queries, with default settings."""

    queries: int
    moves: tuple[tuple[str, str, int], ...]
    """The old answer, the new one and how many queries, the most first."""
    mended: int = 0
    broken: int = 0
    """Of labelled rows, how many were right and are not now."""

    @property
    def changed(self) -> int:
        return sum(count for _, _, count in self.moves)

    def lines(self, what: str) -> list[str]:
        effect = f": {self.mended:,} now right, {self.broken:,} no longer right"
        lines = [f"  {self.changed:,} of {self.queries:,} {what} get another answer"]
        lines[0] += f"{effect if self.mended or self.broken else ''}."
        lines += [f"    {old} -> {new}: {count:,}" for old, new, count in self.moves[:_SHOWN]]
        if rest := sum(count for _, _, count in self.moves[_SHOWN:]):
            lines.append(f"    others: {rest:,}")
        return lines


@dataclass(frozen=True)
class Replaced:
    """What else differs from the bundle that was at `out`."""

    right_before: int
    """How many of the corrections it already got right."""
    rows: Changes
    log: Changes | None
    labels_added: tuple[str, ...]
    labels_gone: tuple[str, ...]
    contract_changed: bool

    def lines(self) -> list[str]:
        lines = [f"The replaced bundle got {self.right_before:,} of them right. Compared with it:"]
        lines += self.rows.lines("labelled rows")
        lines += self.log.lines("queries of the log") if self.log else []
        for labels, what in ((self.labels_added, "added"), (self.labels_gone, "gone")):
            lines += [f"  Labels {what}: {', '.join(labels)}."] if labels else []
        if self.contract_changed:
            return [*lines, "  The contract changed: keep serving the old bundle to old edges."]
        return [*lines, "  The contract is the same, so old edges can call the new station."]


@dataclass(frozen=True)
class Corrected:
    corrections: int
    misses: tuple[Miss, ...]
    replaced: Replaced | None
    """None if `out` held no bundle that could answer."""

    def lines(self) -> list[str]:
        right = f"{self.corrections - len(self.misses):,} of {self.corrections:,} corrections"
        rest = " These do not:" if self.misses else ""
        lines = [f"{right} come out right, with the station and with no link.{rest}"]
        for miss in self.misses:
            answers = ((miss.with_station, "with the station"), (miss.no_link, "with no link"))
            got = " and ".join(f"{answer} {how}" for answer, how in answers if answer)
            lines.append(f'  "{miss.text}" should be {miss.label}, and is {got}')
        if self.replaced is None:
            return [*lines, "No earlier bundle was there to compare with."]
        return [*lines, *self.replaced.lines()]

    def __str__(self) -> str:
        return "\n".join(self.lines())
