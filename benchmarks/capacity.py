"""The devices that one LoRaWAN gateway serves with default settings, beside plain text."""

import sys
import tempfile

from benchmarks.common import check
from pwcmoe import LinkProfile, capacity

GOAL, LOWER_GOAL, ROWS = 90, 80, 3080


def main(out):
    """The reports go under `out`, by link. docs/capacity.png is that of lorawan-eu868."""
    targets = []
    for name in ("lorawan-eu868", "lorawan-us915"):
        for goal in (GOAL, LOWER_GOAL):
            link = LinkProfile.load(name)
            report = capacity(out=out, link=link, answered_percent=goal, rows=ROWS, workers=None)
            print(f"{name}: {report.summary}", flush=True)
            if goal == GOAL:
                report.write(f"{out}/{name}")
                needed = report.tables["capacity"].rows[-1]
                apart = abs(needed["gain_over_text"].value)
                targets += [
                    (f"{name}: devices over plain text's", needed["times_text"] or 0, ">=", 5),
                    (f"{name}: points of accuracy from plain text's", apart, "<=", 0.5),
                ]
    check(targets)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1] if len(sys.argv) > 1 else folder)
