"""What is secret in one place of a text is secret wherever it recurs, with its cue or without."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from pwcmoe.mask.prose.page import MODALS, NAME, NAMES, Page
from pwcmoe.mask.prose.spans import Secret
from pwcmoe.mask.prose.vocabulary import Kind

_LONGEST = 32
"""In tokens. A longer secret is looked for in pieces, which keeps the search linear."""
_LONGEST_NAME = 6


class _Node(dict[str, "_Node"]):
    """A tree of the secrets' words."""

    type: str | None = None
    needs_capital = True


def hide_echoes(page: Page, secrets: Sequence[Secret]) -> bool:
    """Whether there was more to hide."""
    words, root, found = page.words, _Node(), False
    for tokens, kind in secrets:
        for first in tokens[::_LONGEST]:
            start = max(min(first, tokens.stop - _LONGEST), tokens.start)
            _add(root, page, range(start, min(start + _LONGEST, tokens.stop)), kind)
        for i in tokens if kind == "PERSON" else ():
            if page.kinds[i] == Kind.NAMESAKE:
                _add(root, page, range(i, i + 1), kind)
    covered = {i for secret in secrets for i in secret.tokens}
    for start in [i for i, word in enumerate(words) if word in root and i not in covered]:
        node, stop, longest = root, start, None
        while (child := node.get(words[stop])) is not None:
            node, stop = child, stop + 1
            if node.type and (page.is_capital(start) or not node.needs_capital):
                longest = stop, node.type
        if longest:
            page.hide(start, *longest)
            found = True
    return found


def _add(node: _Node, page: Page, tokens: range, kind: str) -> None:
    first, words = tokens.start, page.words[tokens.start : tokens.stop]
    if len(words) < 3 and all(len(word) < 2 or word in page.sets["grammar"] for word in words):
        return
    for word in words:
        node = node.setdefault(word, _Node())
    node.type = node.type or kind
    # To hide each "will" beside a Will would only give the name away.
    is_everyday = page.kinds[first] <= Kind.SURNAME or words[0] in MODALS
    if not (len(words) == 1 and kind in NAMES and is_everyday):
        node.needs_capital = False


def parted(page: Page, secrets: Sequence[Secret]) -> list[Secret]:
    """Cut "Ana Ruiz" in two if "Ana" also stands alone, so that equal blanks show the link."""
    whole = {tuple(page.words[at.start : at.stop]) for at, kind in secrets if kind in NAMES}
    return [part for secret in secrets for part in _parts(page, secret, whole)]


def _parts(page: Page, secret: Secret, whole: set[tuple[str, ...]]) -> Iterator[Secret]:
    tokens, cuts = secret.tokens, []
    words = tuple(page.words[tokens.start : tokens.stop])
    if secret.type in ("PERSON", NAME) and len(words) <= _LONGEST_NAME:
        for n, i in enumerate(tokens[1:], 1):
            is_free = page.kinds[i - 1] != Kind.MARK and page.is_capital(i) and not page.glued(i)
            is_free = is_free and page.is_capital(i - 1) and words[n - 1] not in page.sets["titles"]
            if is_free and (words[:n] in whole or words[n:] in whole):
                cuts.append(i)
    for start, stop in pairwise([tokens.start, *cuts, tokens.stop]):
        yield Secret(range(start, stop), secret.type)
