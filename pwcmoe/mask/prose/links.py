"""E-mail addresses, links and handles, which are private whole whatever words they are made of.

Each pattern starts only at the start of a word and has bounded or possessive repeats, so matching
is linear.
"""

import re

import regex

from pwcmoe.mask.forms import CERTAIN_FORMS
from pwcmoe.mask.prose.page import Page
from pwcmoe.mask.rules import Rule

_HOST = r"(?:[\w-]{1,63}+\.){1,8}"
_DOMAINS = (
    "com|org|net|edu|gov|mil|io|co|ai|app|dev|biz|info|xyz|online|site|shop|store|tech|cloud|tv|eu"
    "|uk|de|fr|es|nl|ca|au|ch|ie|nz|ru|cn|jp|kr|br|mx|za|ng|pk|sg|hk|ae|se|dk|fi|cz|internal|local"
)
# Brackets belong to a link only in pairs, and a mark at its end belongs to the sentence.
_PART = r"""(?:[^\s<>"'()\[\]{}|*.,;:!?]|\([^\s()]{0,200}+\))"""
_REST = rf"(?:[.,;:!?*']{{0,3}}+{_PART})*+"
_KEY = r"[\w+/-]"
_FORMS = (
    ("URL", rf"(?<![\w+.-])(?:[a-z][a-z\d+]{{1,15}}+://|www\.){_REST}"),
    ("EMAIL", r"(?<![\w.%+-])[\w.%+-]++(?:'[\w.%+-]++)?@[\w-]++(?:\.[\w-]++)*+"),
    ("URL", rf"(?<![\w.@-]){_HOST}(?:(?:{_DOMAINS})(?:\.[a-z]{{2}})?(?![\w(])|[a-z]{{2,6}}(?=/\w))"
            rf"(?:(?=[/?#]\w|:\d|/){_REST})?"),
    ("USERNAME", r"(?:/home/|/Users/|\\Users\\{1,2}|(?<![\w/])/?u/)(?P<value>[\w.-]++)"),
    ("PASSWORD", r"""\b(?:pass|pwd|secret)["']? ?[:=] ?["'](?P<value>[^"'\s]{1,200}+)"""),
    ("PASSWORD", rf"(?<!{_KEY})(?={_KEY}{{0,200}}?\d)(?={_KEY}{{0,200}}?[a-z\d]{{16}})"
                 rf"{_KEY}{{20,}}+=*+"),
)  # fmt: skip
_RULES = [Rule(kind, regex.compile(form, regex.IGNORECASE)) for kind, form in _FORMS]
_RULES += [rule for rule in CERTAIN_FORMS if rule.type == "IP_ADDRESS"]
_SIGN = re.compile(r"[@/\\\uff20\uff0e\uff0f]|[.:][^\s.]|[:=] ?[\"']|[^\W_]{16}")


def hide_links(page: Page) -> None:
    if not _SIGN.search(page.text):
        return
    for rule in _RULES:
        for finding in rule.find(page.query, ()):
            if not page.type(finding.tokens.start):
                page.hide(finding.tokens.start, finding.tokens.stop, finding.type)
