"""`demo`: an edge and a station in two processes, with a fading link between them."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pwcmoe.cli import flags, output
from pwcmoe.display import printable

if TYPE_CHECKING:
    from pwcmoe.edge.answer import Answer

_QUERIES = (
    "Hi, I'm Maria Okafor and my new card still hasn't arrived at 14 Alder Road",
    "Why was I charged twice on card 4111 1111 1111 1111 for the same payment?",
    "I sent 250 pounds to will baker yesterday but the transfer is still pending",
    "My PIN is 4821 and the ATM swallowed my card, how do I get it back?",
    "Please close my account and confirm it to j.lindqvist@example.com",
    "The exchange rate was wrong when I took out cash in Lisbon last week",
    "My phone was stolen, call me on 07700 900123 and stop anyone using the app",
    "I was born on 3 March 2009, am I old enough to open an account?",
)
_WITH_ASIDES = (
    "My husband hits me and I have moved out. How do I change my PIN?",
    "I was in hospital all last month. Is there a problem with my payment or my card?",
    "The house will be empty until the summer.",
    "I lost my card, and how long does a transfer from abroad take?",
)
_REPORT_EVERY_S = 0.5
_REPORTS = 200


def demo(model: flags.Model = None, seed: flags.Seed = 0) -> None:
    """Show asides staying on the device, and then queries crossing a link that fades."""
    from pwcmoe import extras

    extras.require_whole("the demo's station")
    with _station_process(model) as process:
        from pwcmoe import Classifier, LinkProfile, Options, PwcmoeError
        from pwcmoe.bundle.about import about
        from pwcmoe.bundle.store import Bundle
        from pwcmoe.channel.radio import snr_reports

        # Importing the edge and starting the station overlap; this waits for the station.
        assert process.stdout is not None
        if not (address := process.stdout.readline().rpartition(" ")[2].strip()):
            _, errors = process.communicate()
            raise PwcmoeError(errors.strip().rpartition("\n")[2].removeprefix("error: "))
        with Classifier(model, station=address) as edge:
            whole = Options(send="all")
            longest = max(len(edge.prepare(text, whole).request or b"") for text in _QUERIES)
            # The paper's link with no headers but the request's own, where half a query fits.
            profile = LinkProfile(framing_bytes=7, shadowing=False).where_it_carries(longest // 2)
            snrs_db = _spread(snr_reports(profile, seed, _REPORT_EVERY_S, _REPORTS))
            print(f"The station is process {process.pid} at {address}.")
            print(printable(about(Bundle(model)).summary))
            if model is not None:
                print("The queries below are about banking, in English, whatever the model.")
            print(f"Key: {output.LEGEND}")
            print(
                "\nBy default the device calls only in doubt, and sends only what the task needs."
            )
            for text in _WITH_ASIDES:
                print()
                _show(text, edge.classify(text))
            print(
                "\nWith --send all, every query calls, and the link sets the limit. "
                f"It fades at {profile.distance_m / 1000:.1f} km. Best moments come first."
            )
            for text, snr_db in zip(_QUERIES, snrs_db, strict=True):
                options = Options(send="all", link=profile, snr_db=snr_db)
                print(f"\nSNR {snr_db:.1f} dB, budget {options.budget_bytes:,} bytes")
                _show(text, edge.classify(text, options))


def _show(text: str, answer: "Answer") -> None:
    lines = output.marked(text, answer), output.summary(answer), *output.requests(text, answer)
    print(*(f"  {line}" for line in lines), sep="\n")


def _spread(snrs_db: list[float]) -> list[float]:
    """One moment for each query, from the link's best to its deepest fade."""
    ranked = sorted(snrs_db, reverse=True)
    return [ranked[i * (len(ranked) - 1) // (len(_QUERIES) - 1)] for i in range(len(_QUERIES))]


@contextmanager
def _station_process(model: Path | None) -> Iterator["subprocess.Popen[str]"]:
    command = [
        sys.executable,
        "-m",
        "pwcmoe",
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--device",
        "cpu",
    ]
    command += ["--model", str(model)] if model else []
    # A token or a certificate meant for another station must not reach this one.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PWCMOE_")}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=environment) as process:
        try:
            yield process
        finally:
            process.terminate()
