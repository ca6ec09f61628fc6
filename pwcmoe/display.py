"""Make any text safe to show in a terminal or a report."""

import re

# Unicode's Bidi_Control property. The joiners, which some scripts and emoji need, are not in it.
_DIRECTIONS = re.compile(r"[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
# C0 and C1 controls, line and paragraph separators, and surrogates, which UTF-8 cannot hold.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def printable(text: str) -> str:
    """One line that can neither steer a terminal nor reorder the text around it."""
    return _CONTROLS.sub(" ", _DIRECTIONS.sub("", text))
