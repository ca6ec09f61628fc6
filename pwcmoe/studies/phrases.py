"""Figures in sentences, worded so that a bad result reads as truly as a good one."""

from collections.abc import Iterable

from pwcmoe.studies.statistics import Score
from pwcmoe.studies.table import Cell


def value(cell: object) -> float:
    if not isinstance(cell, Score | int | float):
        raise TypeError(f"{cell!r} is no figure")
    return cell.value if isinstance(cell, Score) else cell


def figure(cell: Cell) -> str:
    """One decimal, and no interval."""
    return f"{value(cell):z,.1f}"


def count(number: object, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def listed(items: Iterable[str], word: str = "and") -> str:
    *most, last = items
    return f"{', '.join(most)} {word} {last}" if most else last


def changed(first: str, last: str) -> str:
    return f"is {first} at both ends" if first == last else f"goes from {first} to {last}"


def is_above(cell: Cell, level: float = 0) -> bool:
    """By more than chance would explain."""
    return isinstance(cell, Score) and cell.low > level


def compared(gain: Cell, other: str) -> str:
    """Follows "it is": "0.8 points better than `other`"."""
    if not round(points := value(gain), 1):
        return f"level with {other}"
    is_clear = isinstance(gain, Score) and (gain.low > 0 or gain.high < 0)
    doubt = "" if is_clear else " (which could be chance)"
    return f"{abs(points):.1f} points {'better' if points > 0 else 'worse'} than {other}{doubt}"
