"""The synonyms, lookup tables and patterns of the assistant that a bundle was trained from."""

from pwcmoe.bundle.schema import EDGE
from pwcmoe.bundle.store import Bundle
from pwcmoe.errors import BundleError
from pwcmoe.mask.slot_terms import TERMS_FILE, SlotTerms

TERMS = f"{EDGE}/{TERMS_FILE}"


def terms_file(terms: SlotTerms) -> dict[str, bytes]:
    """No file, if there are none."""
    return {} if terms == SlotTerms() else {TERMS: terms.sealed().model_dump_json().encode()}


def stored_terms(bundle: Bundle) -> SlotTerms:
    if TERMS not in bundle.edge.checksums:
        return SlotTerms()
    try:
        return SlotTerms.model_validate_json(bundle.read(TERMS))
    except ValueError:
        # It matches its checksum, so it is new and not damaged.
        raise BundleError(
            f"{bundle.path / TERMS} is of a kind that this version lacks; upgrade pwcmoe"
        ) from None
