"""A mask as tables. What the C runtime cannot enforce is refused, and never left out."""

import struct
from itertools import groupby

import numpy as np

from pwcmoe.bundle import integers
from pwcmoe.edge import stretches
from pwcmoe.errors import PwcmoeError
from pwcmoe.mask import tagger
from pwcmoe.mask.cues import BUILT_IN_NAMES, Cues
from pwcmoe.mask.languages import KINDS
from pwcmoe.mask.mask import Mask
from pwcmoe.mask.masked import NEAR_PASSWORD, POLICY
from pwcmoe.mask.rules import PhraseList, Rule
from pwcmoe.native import tables
from pwcmoe.native.pattern_syntax import UnsupportedError
from pwcmoe.native.patterns import Patterns

# Those that `c/src/model.h` names, in its order.
_FIXED_TYPES = (
    *(kind or "" for kind in integers.KINDS[:-1]),
    *(POLICY, NEAR_PASSWORD, "SPELLED", "IP_ADDRESS", "IBAN", "NATIONAL_ID", "SORT_CODE"),
    *("CARD", "PHONE", "POSTCODE"),
)
_MAX_TYPES, _MAX_STEPS = 254, 1024


def type_names(mask: Mask) -> list[str]:
    own = (rule.type for rule in _policy_rules(mask) if isinstance(rule, Rule))
    cued = (rule.type for rule in mask.cues.rules)
    names = list(dict.fromkeys([*_FIXED_TYPES, *cued, *own, *stretches.NAMES.values()]))
    if len(names) > _MAX_TYPES:
        raise PwcmoeError(f"the mask has more types than the C runtime's {_MAX_TYPES}")
    return names


def mask_tables(mask: Mask, patterns: Patterns) -> bytes:
    cues, types = mask.cues, type_names(mask)
    # In the order of their flags in `c/src/edge.h`.
    sets = (
        *(cues.known, mask.allowed, mask.one_letter_words, mask.never_repeated),
        *(cues.runs_on, cues.shortened, cues.clause_ends),
    )
    words = tables.Words(set[str]().union(*sets), "the policy")
    flags = [sum((w in members) << bit for bit, members in enumerate(sets)) for w in words.words]
    return b"".join(
        (
            bytes(words),
            tables.array(flags, "u1"),
            tables.array([kind in mask.off for kind in types], "u1"),
            _policies(mask, patterns, types),
            _cues(mask, words, types),
            _tagger(mask),
        )
    )


def _policies(mask: Mask, patterns: Patterns, types: list[str]) -> bytes:
    """Two, each of phrases and then patterns. The first rule to hide a token gives its type."""
    rules = _policy_rules(mask)
    second = next((n for n, r in enumerate(rules) if n and isinstance(r, PhraseList)), len(rules))
    return _policy(rules[:second], patterns, types) + _policy(rules[second:], patterns, types)


def _policy_rules(mask: Mask) -> list[Rule | PhraseList]:
    return [
        rule
        for rule, off in mask.rules
        if (isinstance(rule, Rule) and rule.type not in off)
        or (isinstance(rule, PhraseList) and POLICY not in off)
    ]


def _policy(rules: list[Rule | PhraseList], patterns: Patterns, types: list[str]) -> bytes:
    lists = [rule for rule in rules if isinstance(rule, PhraseList)]
    own = [rule for rule in rules if isinstance(rule, Rule)]
    halves = sorted({struct.unpack("<II", digest) for rule in lists for digest in rule.digests})
    return b"".join(
        (
            tables.array(sorted({length for rule in lists for length in rule.lengths}), "u2"),
            *(tables.array([pair[n] for pair in halves], "u4") for n in range(2)),
            tables.number(len(own)),
            tables.array([_compiled(rule, patterns) for rule in own], "u2"),
            tables.array([types.index(rule.type or POLICY) for rule in own], "u2"),
        )
    )


def _compiled(rule: Rule, patterns: Patterns) -> int:
    try:
        return patterns.add(rule.pattern)
    except UnsupportedError as error:
        raise PwcmoeError(
            f"the C runtime cannot enforce the policy's pattern {rule.type}, which has {error}; "
            "write it without that, and if the bundle stores it, give the new policy with "
            "--policy and --replace-policy"
        ) from None


def _cues(mask: Mask, words: tables.Words, types: list[str]) -> bytes:
    cues, numbers = mask.cues, _numbers(mask.cues)
    classes = (
        [
            numbers[name] << 2 | (i == len(alternative)) << 1 | wanted
            for alternative in alternatives
            for i, (name, wanted) in enumerate(alternative, 1)
        ]
        for alternatives in cues.classes.values()
    )
    first = [rule for rule in cues.rules if rule.type not in mask.off]
    rules = first + cues.last_rules
    for rule in rules:
        if len(rule.steps) > _MAX_STEPS:
            raise PwcmoeError(f"a {rule.type} cue rule is over the C runtime's {_MAX_STEPS} steps")
    steps = (
        [
            (numbers[step.name] << 2 | step.hides << 1 | step.optional, len(list(times)))
            for step, times in groupby(rule.steps)
        ]
        for rule in rules
    )
    return b"".join(
        (
            tables.number(len(numbers) - len(cues.classes) - len(BUILT_IN_NAMES)),
            words.phrases(
                (numbers[name] - len(BUILT_IN_NAMES), phrase)
                for name, phrases in cues.sets.items()
                for phrase in phrases
            ),
            tables.lists(classes, "u2"),
            tables.lists(steps, "u2"),
            tables.array([types.index(rule.type) for rule in rules], "u2"),
            tables.number(len(first)),
            tables.number(cues.knows_sentences),
        )
    )


def _numbers(cues: Cues) -> dict[str, int]:
    names = [*cues.built_in_names, *cues.sets, *cues.classes]
    for name in names:
        if names.count(name) > 1:
            raise PwcmoeError(f"the cue rules define '{name}' twice")
        if not all(any(wanted for _, wanted in parts) for parts in cues.classes.get(name, ())):
            raise PwcmoeError(f"the cue class '{name}' must say what a token is, as in any-word")
    return {name: n for n, name in enumerate(names)}


def _tagger(mask: Mask) -> bytes:
    if not mask.ners:
        return tables.number(0)
    found, *others = mask.ners.values()
    if others or not isinstance(found, tagger.Tagger):
        raise PwcmoeError(
            f"the C runtime cannot run the detector {' with '.join(mask.ners)}; it runs one "
            "tagger, the built-in one or one from `train-ner`"
        )
    arrays = found.arrays
    # Of two entries with one key, the later holds.
    known = {e >> 8: (kind, e) for kind in KINDS for e in arrays[f"kind.{kind}"].tolist()}
    parts = [
        tables.number(arrays["table"].shape[1]),
        tables.array(arrays["table"], "i1"),
        tables.lists((sorted(e for k, e in known.values() if k == kind) for kind in KINDS), "u4"),
        tables.keyed(found.lexicon.own),
    ]
    for n, divisor in enumerate([tagger.WEIGHT_SCALE] * len(tagger.DILATIONS) + [1]):
        bias = arrays[f"bias.{n}"]
        scale = np.full(len(bias), 2**integers.SHIFT // divisor)
        parts.append(tables.layer(arrays[f"weight.{n}"], bias, scale))
    return b"".join(parts)
