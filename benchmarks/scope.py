"""How often the built-in bundle is `unsure`: in scope, on other subjects, and on refusals."""

from benchmarks.common import check, print_table
from pwcmoe.data.datasets import load_examples, load_out_of_scope
from pwcmoe.studies.statistics import share
from pwcmoe.studies.trial import DEFAULT, OFFLINE, UNLIMITED, Trial

INSIDE, OUTSIDE = "Banking77's test queries", "CLINC150's out-of-scope test queries"
SETTINGS = {"default": DEFAULT, "--send all": UNLIMITED, "no link": OFFLINE}
# Model-written.
REQUESTS = """close my account, cancel my transfer, change my PIN, order a new card, top up by card,
exchange my money, activate my card, get a refund, verify my identity, get a virtual card""".split(
    ","
)
REFUSALS = {
    "plain refusals": ["I do not want to {}", "Please don't {}"],
    "other refusals": ["I'd rather not {}", "{}? No, thanks", "I have decided not to {}"],
}


def main():
    trial, rows = Trial(None, threads=2), {}
    sets = {
        INSIDE: [e.text for e in load_examples("banking77", "test")],
        OUTSIDE: load_out_of_scope("clinc150"),
    }
    sets |= {
        k: [f.format(r.strip()) for f in frames for r in REQUESTS] for k, frames in REFUSALS.items()
    }
    for name, texts in sets.items():
        queries, rows[name] = trial.read(texts), {"queries": name, "count": len(texts)}
        for column, options in SETTINGS.items():
            rows[name][column] = share([a.unsure for a in trial.answers(queries, options)]).value
    print_table(list(rows.values()))
    inside, outside = (rows[name]["default"] for name in (INSIDE, OUTSIDE))
    check([("% unsure in scope", inside, "<=", 6), ("% unsure out of scope", outside, ">=", 90)])


if __name__ == "__main__":
    main()
