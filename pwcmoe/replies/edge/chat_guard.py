"""Whether a value may go into a chat model's answer, which is long and holds code and links.

It follows the rules of a reply, with three more. Markup ends with its paragraph, as long as no raw
HTML has begun. In code, only what makes an address counts as markup. And an address that the user
typed may be the whole target of a link.
"""

import re

from pwcmoe.replies.edge.markup import (
    ACTIVE,
    FLAGS,
    REACH,
    SPACE,
    AddressGuard,
    OpenMarkup,
    as_rendered,
    in_bare_address,
)

_STRING = "\x02"
"""Stands for either end of a JSON string, all of which a tool may take as one address."""
_STARTS_ADDRESS = (
    r"(?: (?:[a-z]{1,16}:)?//(?=\S) | mailto: | [\w-]{1,63}+(?:\.[\w-]{1,63}+){1,8}+[/?] )"
)
_IN_CODE = [
    re.compile(pattern, FLAGS)
    for pattern in (
        r"""(?: \]\((?!["']) | \burl\( ) \s*+ (?:<[^>]*+)? (?:\\.|\([^()]*+\)|[^)])*+""",
        r"""\b(?: (?:href|src|srcset)\s*+=\s*+ | (?:action|poster|background)= )
            (?:"[^"]*+|'[^']*+)""",
        rf"""(?P<quote>["'`]) {_STARTS_ADDRESS} (?:(?!(?P=quote))[^\n{_STRING}])*+""",
        rf"{_STRING} \s*+ {_STARTS_ADDRESS} [^{_STRING}]*+",
    )
]

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
_FENCE = re.compile(r"( {0,3})(`{3,}+(?!.*`)|~{3,}+)")
_CODE_SPAN = re.compile(r"(?<![\\`])`[^`|]++`(?!`)")
_RAW_HTML = re.compile(
    rf"""
    \A[\s>*+\d.)-]*+ <(?=[a-z/!?]) (?!/?think(?:ing)?>|[\w.+-]++[:@])
    | <(?:{ACTIVE}|a|img|image|link|meta|input|video|audio|source|track|body|table|td|div|span|p)
      (?![^\s/>]) | <!-- | \$\$
    """,
    FLAGS,
)
_LESS_THAN = re.compile(r"<[^=<\s]*+\s[^=<]*+")

_HOST = r"(?:[^\W_][\w-]*+\.)++[^\W_][\w-]*+(?:[/?#:]\S*+)?"
_EMAIL = r"[^\s@/]++@[\w.-]++"
_WHOLE = re.compile(
    rf"""
    (?P<scheme>mailto:)\0{_EMAIL} | (?P<dial>tel:|sms:)\0[+(]*+\d[\d ().-]{{5,}}+
    | (?P<web>https?://)\0{_HOST} | \0(?:[a-z]++://\S++|{_HOST})
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SCHEME = re.compile(r"(?:mailto:|tel:|sms:|https?://)?\Z", re.IGNORECASE)
# What opens a target, then \0, then what ends it.
_TARGET = re.compile(
    rf"""
    (?:\]|url)\( (?:\0(?:\)|\Z) | <\0>) | \]:[ ]?\0\Z | <\0> | {_STRING}\0\Z | ["'`]\0
    | (?: url\( | (?:<(?:a|img)(?:[ ]++[\w-]++="[^"<>]*+")*?[ ]++)? (?:href|src)= )
      (?P<quote>["'])\0(?P=quote)
    """,
    FLAGS,
)
_OPENER = re.compile(r"""(?:\]\(<?|url\(["']?|<|(?:href|src)=["'])?\Z""", re.IGNORECASE)
_ENDS = re.compile(r"""(?::\d{1,5})?/?(?:[.,;:!?*`]*+\Z|[)>"'`][^@]*+\Z)""")

_PATH_MARK = re.compile(r"[/?#]|www\.|(?:mailto|tel|sms|xmpp|data|javascript):", re.IGNORECASE)
_REMOTE = re.compile(r"//|[?#]|.@|:[^\s:]|www\.|\d(?:\.\d++){3}", re.IGNORECASE)
_FOLDER = re.compile(r"(?:\.{1,2}|[^./]*+)/")
_CALL = re.compile(r"[\w.]*+\(")
_LONGEST_MARK = 12
_ANCHOR = re.compile(r'(?<![^\s>])<a(?: [\w-]++="[^"<>`\s]*+")++>([^\s<]*+)\Z')
_APART = "|\u3001\u3002\uff01\uff0c\uff1a\uff1b\uff1f"
_QUOTES = "\"'`"


class ChatGuard(AddressGuard):
    """`code` is for JSON, in which nothing is Markdown."""

    def __init__(self, *, code: bool = False) -> None:
        self.trusting = False
        """Set while the text so far only repeats one that the user typed."""
        self._blocks = None if code else _Blocks()
        self._markup = OpenMarkup(_IN_CODE)
        self._tail = ""
        self._word, self._far_path = "", False
        """The end of the last word, and whether an address began in the rest of it."""

    def add(self, text: str) -> None:
        self._follow(text.replace(_STRING, "\0"))

    def mark_string(self) -> None:
        self._follow(f" {_STRING}")
        self._word = ""

    def admits(self, value: str, after: str, typed: bool = False) -> bool:
        if self.trusting:
            return True
        blocks = self._blocks
        opened = self._markup.around(value) if blocks is None else blocks.around(value)
        if opened is None:
            return False
        if self._is_whole_address(value, after, opened):
            return True
        # A string that opens with the user's own address is not the model's markup.
        if any(each not in ("", _STRING, *_QUOTES) for each in opened):
            return False
        if typed:
            return True
        in_code = blocks is None or blocks.in_code
        before, after = self._narrowed(value, after, in_code)
        if (in_code or self._word.startswith("`")) and _is_local_name(before, value, after):
            return True
        return not in_bare_address(before, value, after)

    def _follow(self, text: str) -> None:
        (self._blocks or self._markup).add(text)
        self._tail = (self._tail + text)[-REACH:]
        *earlier, word = SPACE.split(self._word + text)
        self._far_path &= not earlier
        if len(word) > REACH:
            self._far_path |= _has_path(word[: _LONGEST_MARK - REACH])
        self._word = word[-REACH:]

    def _is_whole_address(self, value: str, after: str, opened: list[str]) -> bool:
        scheme = _last(_SCHEME, self._word)
        before = self._word.removesuffix(scheme)
        autolink = not scheme and before.endswith("<") and re.fullmatch(_EMAIL, value)
        if not ((autolink or _WHOLE.fullmatch(f"{scheme}\0{value}")) and _ENDS.match(after)):
            return False
        if not all(_TARGET.match(f"{each.removesuffix(scheme)}\0{after}") for each in opened):
            return False
        if "\0" in "".join(opened) or self._far_path:
            return False
        # A link's text is often its address.
        before = before.removesuffix(_last(_OPENER, before)).removesuffix(f"[{value}")
        return not in_bare_address(f"{before}(" if before else "", "x", "")

    def _narrowed(self, value: str, after: str, in_code: bool) -> tuple[str, str]:
        """The word around a value, less the other cells of a row or the rest of a line of code."""
        before, apart = self._word, _APART + (",;" if in_code or "@" in value else "")
        start = max(map(before.rfind, f"{_APART},;{_QUOTES}")) + 1
        if anchor := _ANCHOR.search(self._tail):
            before = anchor[1]
        elif not (self._far_path or _has_path(before[:start])):
            before = before[start:]
        end = re.search(rf"[{apart}]|[{_QUOTES}][,;:)\]}}]|<(?=/|br\b)", after)
        return before, after[: end.start()] if end else after


class _Blocks:
    """Markdown's paragraphs and fenced code. Where renderers could differ on those, it stops
    reading them, and markup then runs on as it does in a reply."""

    def __init__(self) -> None:
        self._markup, self._line, self._length = OpenMarkup(), list[str](), 0
        self._fence, self._indent = "", 0
        self._reads_fences = self._reads_paragraphs = self._reads_spans = True

    @property
    def in_code(self) -> bool:
        return bool(self._fence)

    def add(self, text: str) -> None:
        for piece in _LINE.findall(text):
            # The two halves of CRLF may come apart, so a line ends only when the next begins.
            if self._line and self._line[-1][-1] in "\r\n" and self._line[-1][-1] + piece != "\r\n":
                self._end_line()
            self._line.append(piece)
            self._length += len(piece)
            self._markup.add(piece)

    def around(self, value: str) -> list[str] | None:
        if self._line and self._line[-1][-1] in "\r\n":
            self._end_line()
        if self._fence and "".join([*self._line[:3], value])[: self._indent].strip(" "):
            self._leave_code("".join(self._line), regular=False)
        opened = self._markup.around(value)
        # Reading a long line again for each value would take quadratic time.
        plain = self._reads_paragraphs and self._length < 4 * REACH
        if opened and plain and not self._is_raw("".join(self._line)):
            return [each for each in opened if not _LESS_THAN.fullmatch(each)]
        return opened

    def _end_line(self) -> None:
        line, self._line, self._length = "".join(self._line), [], 0
        bare = line.strip(" \t\r\n")
        if self._fence:
            closes = bare.startswith(self._fence) and not bare.strip(self._fence[0])
            if closes and _FENCE.match(line):
                # Less far in than its list's item, a fence ends that item and opens other code.
                return self._leave_code("", regular=not line[: self._indent].strip(" "))
            if not (self._indent and (closes or (bare and line[: self._indent].strip(" ")))):
                return
            self._leave_code(line, regular=False)
        if self._reads_fences and self._reads_paragraphs and (fence := _FENCE.match(line)):
            self._fence, self._indent, self._markup = fence[2], len(fence[1]), OpenMarkup(_IN_CODE)
            return
        self._reads_fences &= "```" not in line and "~~~" not in line
        self._reads_paragraphs &= not self._is_raw(line)
        self._reads_spans = not bare or (self._reads_spans and "`" not in _CODE_SPAN.sub("", line))
        if not bare and self._reads_paragraphs:
            self._markup = OpenMarkup()

    def _leave_code(self, line: str, *, regular: bool) -> None:
        self._fence, self._markup = "", OpenMarkup()
        self._markup.add(line)
        self._reads_fences &= regular

    def _is_raw(self, line: str) -> bool:
        outside = _CODE_SPAN.sub("x", line)
        return bool(_RAW_HTML.search(outside if self._reads_spans and "`" not in outside else line))


def _is_local_name(before: str, value: str, after: str) -> bool:
    """In code, a file's path or an attribute: `logs/%.txt`, `self.%` or `%.linalg.norm(`. A host
    that someone else could own has two more names after the value, as in `%.host.example`."""
    if max(len(before), len(after)) >= REACH:
        return False
    word = f"{as_rendered(before)}{as_rendered(value)}{(after := as_rendered(after))}"
    if _REMOTE.search(word):
        return False
    if "/" in word:
        return bool(_FOLDER.match(word))
    return after.count(".") <= 1 or bool(_CALL.match(after))


def _has_path(word: str) -> bool:
    return bool(_PATH_MARK.search(as_rendered(word)))


def _last(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.search(text, max(len(text) - 16, 0))
    return found[0] if found else ""
