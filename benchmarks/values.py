"""How many of MASSIVE's dates and times resolve, and how the time grows on hostile queries."""

import csv
import os
import time
from pathlib import Path

from benchmarks.common import check
from pwcmoe import Classifier
from pwcmoe.edge.values.finding import find_values
from pwcmoe.edge.values.grammar import load_grammar
from pwcmoe.edge.values.resolving import Resolver
from pwcmoe.mask.masked import Masked
from pwcmoe.mask.tokens import MAX_CHARACTERS, Query

HOSTILE = ("1 ", "1,", "1\n", "01\n", "£1 ", "two hundred and ", "1 May to ", "Ana-")


def resolved_share(language):
    """MASSIVE marks where a date or a time stands, and not what it means."""
    grammar, hits = load_grammar(language), []
    path = Path(os.environ["PWCMOE_DATA"], "massive", language, "test.csv")
    for row in csv.DictReader(path.read_text("utf-8").splitlines()):
        query = Query(row["text"])
        count = len(query.tokens)
        values = find_values(grammar, Masked(query, (None,) * count), [range(count)])
        resolve = Resolver(grammar, query, values, None)
        timed = (value for value in values if value.type in ("date", "time", "duration"))
        found = {i for value in timed if resolve(value).resolved is not None for i in value.tokens}
        for start, end, name in (slot.split(":") for slot in row["slots"].split()):
            if name in ("date", "time"):
                hits.append(not found.isdisjoint(query.tokens_in_text(int(start), int(end))))
    return 100 * sum(hits) / len(hits), len(hits)


def seconds(edge, unit, characters):
    started = time.process_time()
    edge.classify((unit * characters)[:characters])
    return time.process_time() - started


def main():
    for language in ("en", "de", "es"):
        share, count = resolved_share(language)
        print(f"{language}: {share:.1f}% of {count:,} dates and times resolve")
    edge = Classifier(offline=True)
    times = [[seconds(edge, u, n) for n in (MAX_CHARACTERS // 4, MAX_CHARACTERS)] for u in HOSTILE]
    print(f"The slowest hostile query takes {max(long for _, long in times):.1f} s.")
    check([("time for 4 times the characters", max(b / a for a, b in times), "<=", 6)])


if __name__ == "__main__":
    main()
