"""What a bundle's edge knows, for someone who is about to type a query."""

from typing import NamedTuple

from pwcmoe.bundle.store import Bundle
from pwcmoe.mask.languages import ENGLISH, codes, load_language

_SUBJECTS = {"banking77": "online banking", "clinc150": "everyday requests to an assistant"}
_EXAMPLES = {
    "banking77": "I'm Maria Okafor and my husband has left us. "
    "Is there a problem with my payment or my card?",
    "clinc150": "I'm Maria Okafor and my husband has left us. Book me a table for tonight.",
}
_NAMED_LABELS = 3


class About(NamedTuple):
    summary: str
    language: str
    labels: list[str]
    example: str
    """A query on its subject, or empty. A bundle holds none of its owner's rows."""


def about(bundle: Bundle) -> About:
    """Only a named data set has a known subject. Any other is shown by some of its labels."""
    code, data = bundle.contract.language, bundle.edge.record.data.name
    language = load_language(code).name if code in codes() else f"the language '{code}'"
    labels = [label for label in bundle.labels if label != bundle.edge.out_of_scope]
    some = labels[:: max(len(labels) // _NAMED_LABELS, 1)][:_NAMED_LABELS]
    subject = _SUBJECTS.get(data, "the subject of its labels")
    summary = (
        f"This model knows only {subject}, in {language}. "
        f"It sorts a query under one of {len(labels):,} labels"
        f"{', such as' if some != labels else ':'} {', '.join(some)}."
    )
    return About(summary, code, labels, _EXAMPLES.get(data, "") if code == ENGLISH else "")
