"""Whether a value, put at the end of a text, would be part of an address.

A chat window fetches an image unasked, and a link on a click, so whoever chose the address would
get the value. Renderers differ, and a reply may be written to exploit that. So whatever might open
an address is taken to, even in code or after a backslash, and only its plainest form closes it.
"""

import html
import re
import unicodedata
from collections.abc import Sequence
from urllib.parse import unquote

import regex

REACH = 500
"""The longest word or open markup that is read. Past that, a value is refused."""
SPACES = " \t\r\n"
"""Other white space does not end an address everywhere."""

FLAGS = re.ASCII | re.DOTALL | re.IGNORECASE | re.VERBOSE
_REST_OF_PARAGRAPH = r".*?(?:\n[ \t]*\r?\n|\Z)"
_PATH = r"[^\x00-\x20()<>\\]"
# No bracket that could open another link, which might then end later than this one.
_PLAIN = r"(?:(?!\][(:])[^\r\n\\])"
_TITLE = rf"""(?:"(?:(?!"){_PLAIN})*+" | '(?:(?!'){_PLAIN})*+')"""
_TARGET = rf"""
    (?:\]|url)\(
    (?: [ ]*+ (?!["']) (?:{_PATH}|\({_PATH}*+\))*+ (?:[ ]++{_TITLE})? [ ]*+ \)
      | {_REST_OF_PARAGRAPH} )
"""
# The address and the title may each be on a new line, which in a quotation starts with ">".
_DEFINITION = rf"""
    \]:
    (?: [ \t]*+ (?![<>]) (?:(?![ \t]){_PLAIN})++ (?:[ \t]++{_TITLE})? [ \t\r\n][\s>]*+ (?=[^"'(])
      | {_REST_OF_PARAGRAPH} )
"""
# A label chooses among definitions, so the address that is fetched would tell what it was.
_LABEL = r"[!\]]\[ (?:\\.|[^\]])*+ (?:(?=\])|\Z)"
# A code block's language becomes an attribute.
_LANGUAGE = r"(?:```|~~~) [^\r\n]*+"
_ATTRIBUTE = r"""[ ]++[\w:.-]++ (?:[ ]*+=[ ]*+ (?:"[^"<>\r\n]*+"|'[^'<>\r\n]*+'|[^\s"'<>]++))?"""
# What these hold is not plain text, and some can read the rest of the page.
ACTIVE = """script|style|svg|math|form|textarea|select|option|button|iframe|object|embed|template
    |title|xmp|plaintext|noscript|noembed|noframes|base"""
_TAG = rf"""
    <(?=[a-z/!?])
    (?: (?!(?:{ACTIVE})[\s/>])
        (?: [a-z/][^<>"'\r\n]*+> | [a-z][\w-]*+(?:{_ATTRIBUTE})*+[ ]*+/?> | !--[^<>"']*?--> )
      | .* )
"""
_MARKUP = [re.compile(each, FLAGS) for each in (_TARGET, _DEFINITION, _LABEL, _LANGUAGE, _TAG)]
_LONGEST_OPENING = len("url(")

_DOT_THEN_NAME = r"(?<!\.)\.[^\W\d_]"
_ADDRESS = re.compile(rf"{_DOT_THEN_NAME}|@|//|\d(?:\.\d+){{3}}")
_ADDRESS_SO_FAR = re.compile(
    rf"""
    // | @ | (?i:www\.|(?:href|src)=[^>=]*+\Z) | \d(?:\.\d+){{3}}
    | {_DOT_THEN_NAME}[\w-]{{0,63}}+ (?:[/?\#:]|\.?\d?\Z)
    | [?&\#][\w.-]{{0,63}}+= | \w\?\w\Z | (?<![\w<)\]*%])/
    # A scheme or a folder. With a capital it is more often a heading, as in "Payee:".
    | (?<![\w.+-])[a-z][a-z\d+.-]{{0,63}}+[:/](?![*<>])
    | (?i:(?<![a-z])(?:https?|ftp|file|mailto|xmpp|tel|sms|callto|data|javascript|localhost):)
    """,
    re.VERBOSE,
)
_UNSHOWN = regex.compile(r"[\\\p{Cf}\p{Cc}]")
_JOINS = re.compile(r"[^\W_]|-")
SPACE = re.compile(f"[{SPACES}]")


class OpenMarkup:
    """Follows a text, to tell which markup would hold a value that is put at its end."""

    def __init__(self, patterns: Sequence[re.Pattern[str]] = _MARKUP) -> None:
        self._patterns, self._new = patterns, list[str]()
        self._unclosed = [""] * len(patterns)
        """For each kind of markup, the text from where one may still be open."""
        self._overrun = False

    def add(self, text: str) -> None:
        self._new.append(text)

    def around(self, value: str) -> list[str] | None:
        """Each, from its start up to the value. None once one has been too long to follow."""
        new, self._new, opened = "".join(self._new), [], []
        if self._overrun:
            return None
        for kind, pattern in enumerate(self._patterns):
            text = self._unclosed[kind] + new
            start = max(len(text) - _LONGEST_OPENING, 0)
            for found in pattern.finditer(text + value):
                if found.end() > len(text):
                    opened.append(text[found.start() :])
                    start = min(start, found.start())
                    break
                start = max(start, found.end())
            self._unclosed[kind] = text[start:]
            self._overrun |= len(text) - start > REACH
        return opened


class AddressGuard:
    """Is given the text as it will be shown, since a value or a `[?]` can open markup too."""

    def __init__(self) -> None:
        self._markup, self._word = OpenMarkup(), ""

    def add(self, text: str) -> None:
        self._markup.add(text)
        self._word = SPACE.split(self._word + text)[-1][-REACH:]

    def admits(self, value: str, after: str, typed: bool = False) -> bool:
        """`after` is what follows the value, up to the next of `SPACES`. A word that was `typed`
        so by the user is no address of the model's."""
        outside = self._markup.around(value) == []
        return outside and (typed or not in_bare_address(self._word, value, after))


def in_bare_address(before: str, value: str, after: str) -> bool:
    if max(len(before), len(after)) >= REACH:
        return True
    # A link's text ends at its bracket. With no target after that, the text is a label.
    after = after.partition("](")[0]
    if after.startswith("]") and before.endswith("["):
        return True
    before, after = as_rendered(before), as_rendered(after)
    # The user's own address may be shown, as long as nothing makes it another.
    if _ADDRESS.search(value) and (_JOINS.match(before[-1:]) or _JOINS.match(after)):
        return True
    stand_in = "x" if value[:1].isalpha() else "0"
    return bool(_ADDRESS_SO_FAR.search(before + stand_in) or _ADDRESS.search(stand_in + after))


def as_rendered(word: str) -> str:
    plain = unicodedata.normalize("NFKC", unquote(html.unescape(word)))
    return _UNSHOWN.sub("", plain)
