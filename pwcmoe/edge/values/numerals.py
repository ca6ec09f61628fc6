"""The number that a row of digits and number words stands for, in any language."""

from fractions import Fraction

Meaning = tuple[tuple[str, str | Fraction], ...]
"""The fields of a match, in the order of the text."""
OPEN, CLOSE = "(", ")"
_STEPS = frozenset(("digits", "add", "times", "point", "over", "minus"))


def with_numbers(meaning: Meaning) -> Meaning:
    """The steps between `OPEN` and `CLOSE` become one number, under the label that closes them."""
    fields, steps = list[tuple[str, str | Fraction]](), [list[tuple[str, str | Fraction]]()]
    for name, value in meaning:
        if name == OPEN:
            steps.append([])
        elif name == CLOSE:
            own = tuple(steps.pop())
            fields += (("scale", scale) for kind, scale in own[-1:] if kind == "times")
            fields.append((str(value), _number(own)))
        else:
            (steps[-1] if name in _STEPS else fields).append((name, value))
    return tuple(fields)


def _number(steps: Meaning) -> Fraction:
    # Each term, and whether a scale made it. "Two hundred" is one term, until "thousand" takes it.
    terms: list[tuple[Fraction, bool]] = []
    previous, written, scale, sign = "", "", Fraction(1), 1
    for kind, value in steps:
        if kind == "minus":
            sign = -1
        elif kind == "times":
            scale, taken, written = Fraction(value), [], ""
            while terms and (terms[-1][0] < scale or not terms[-1][1]):
                taken.append(terms.pop()[0])
            terms.append(((sum(taken) if taken else 1) * scale, True))
        elif kind == "point":
            written = "."
        elif written.startswith("."):
            decimals = Fraction(int(value), 10 ** (len(written) - 1 + len(str(value))))
            terms.append((decimals, False))
            written += str(value)
        elif previous == "over":
            terms.append((terms.pop()[0] / Fraction(value), False))
        elif kind == "digits":
            whole = terms.pop()[0] * 10 ** len(str(value)) if previous == "digits" else 0
            terms.append((whole + Fraction(value), False))
        elif kind == "add":
            # As in "a million and a half".
            of_scale = previous == "times" and Fraction(value) < 1
            terms.append((Fraction(value) * (scale if of_scale else 1), False))
        previous = kind
    return sign * sum((term for term, _ in terms), Fraction())
