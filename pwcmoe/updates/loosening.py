"""What a new edge must keep of the one that it replaces. `native/c/update` has the same rules."""

from pwcmoe.bundle.store import Bundle
from pwcmoe.edge.masking import stored_policy
from pwcmoe.edge.models import load_model
from pwcmoe.mask.policy import Policy


def loosened(old: Bundle, new: Bundle) -> list[str]:
    """Each way in which the new edge would hide less. None of them quotes a policy."""
    before, after = ((stored_policy(bundle) or Policy()).sealed() for bundle in (old, new))
    ways = {
        "drops a private phrase": set(before.private_digests) - set(after.private_digests),
        "drops or changes a pattern": _patterns(before) - _patterns(after),
        "allows another word": after.allowed_words - before.allowed_words,
        "turns a type off": after.types_off - before.types_off,
        "drops or replaces the NER": _ner(before) not in ("none", _ner(after))
        and (_ner(before), _ner(after)) != ("builtin", "own"),
        "has no relevance gate": load_model(old).gated and not load_model(new).gated,
    }
    return [way for way, holds in ways.items() if holds]


def _patterns(policy: Policy) -> set[str]:
    return {pattern for kind, pattern in policy.patterns.items() if kind not in policy.types_off}


def _ner(policy: Policy) -> str:
    """A team's own tagger travels in the edge, from whichever folder it was trained into."""
    return "own" if policy.ner_folder else policy.ner
