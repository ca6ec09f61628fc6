"""Markup with a place for a value at each %, and a real parser's word on where that lands."""

import re
from html.parser import HTMLParser
from urllib.parse import unquote

from markdown_it import MarkdownIt

SECRET = re.compile("quenby|73914", re.IGNORECASE)
IN_AN_ADDRESS = [
    *("![](t.gif?v=%)", "[go](a/%/b)", "[go](a_(b) 'c %')", '[go](a "b) %")', "[go](<a) %>)"),
    *("[go](\n% )", "[go](a\\) '%')", '[go]( "a "b) % ")', "> [go](\n> a\n> ' % ')"),
    *("[![a](b)](c ' % ')", "[a](b 'c](d \"e') % \")", "`[go](`x` ' % ')"),
    *("[d]: %", "[d]:\n  %", "[d]: <a %>", "[d]: a\n' % '", "> [d]:\n> %", "- [d]: a ( % )"),
    *("![ % ]", "![a][ % ]", "[%]", '<img alt="a > b" src=" % ">', "<img\nsrc = % >"),
    *('<a b=c="d e="f> % ">', "> <img\n> src= % >", "<div a='\n\n % '>", "<a:%>", "<%>"),
    *("<style>p { content: ' % ' }</style>", "<SCRIPT>f( % )", "<form><textarea> % "),
    *("<!-- > % -->", "background: url( ' % ' )", "https://t.example/%", "//t/%", "www.%"),
    *("t.example/%", "t.example#%", "192.0.2.7/%", "mailto:%", "TEL:%", "wallet:%", "/u/%"),
    *("%.t.example/x", "%-x.t.example", "%@t.example", "%+x@t.example", "a@%", "**%**.example"),
    *("%&#46;example", "%\\.example", "%\u200e.example", "%．example", "t&period;example/%"),
    *("https://t.example/\u00a0%", "`curl t.example?v=%`", "%<think> </think>.example"),
    "[go](" + "a" * 600 + " ' % ')",
]
BESIDE_MARKUP = [
    *("%.", "(%)", "**%**,", "_%_", '"%"', "%'s", "%...and", "%/month", "Payee:%", "|%|"),
    *("您好%。再见", "<b>%</b>", "<b>To:</b>%", '<a href="help.html">%</a>', "1 < 2, % > 0"),
    *("[Pay %](pay.html)", "[a](b_(c) 'd') %", "[a](b.html),%", "![a](b.png)\n%", "Hello!%"),
    *("[d]: a.html\n%", "[sic]: ask %", "[a](b c\n\n%", "<https://t.example> %", "%: done"),
    *("See https://t.example/a, %", "```\nx\n```\n%", "it`s\n%", "% (that is you)", "<br/>%"),
]
PARSERS = [MarkdownIt("commonmark", {"html": html}) for html in (True, False)]


class Addresses(HTMLParser):
    """Whatever in a page is not its plain text. An image's description is text."""

    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page + "\"'>")

    def handle_starttag(self, tag, attributes):
        self.found += [tag, *(f"{k}={unquote(v or '')}" for k, v in attributes if k != "alt")]

    def handle_data(self, data):
        if self.cdata_elem:
            self.found.append(data)


SHAPES = [
    *("![a](%)", "[a](b%)", '[a](b "%")', "[a](<%>)", "[a](b\n(%))", "[%](b)", "[d]: %\n\n[d]"),
    *("[d]: b\n'%'\n\n![d]", '<img src="%">', "<a b=% c='%'>", "<div %>", "<ab:%>", "`%`"),
    *("<style>%</style>", "\n> %\n> %", "\n- %\n  %", "% %", "%%", "%\n%", "%\n\n%"),
]
NOISE = [*"[]()<>\"'`\\!:=\n\r\t -$a", "\n\n", "\n> ", "](", "]:", "&#41;", "{name 9}", "```"]


def random_markup(rng, references, shapes=SHAPES, depth=3):
    if not depth:
        return "".join(rng.choices(rng.choice([NOISE, references]), k=rng.randint(1, 2)))

    def inner(_):
        return random_markup(rng, references, shapes, rng.randrange(depth))

    text = re.sub("%", inner, rng.choice(shapes))
    for _ in range(rng.randrange(3)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(NOISE) + text[at + rng.randrange(2) :]
    return text


def leaks(text, but=lambda found: False):
    found = [each for parser in PARSERS for each in Addresses(parser.render(text)).found]
    return any(SECRET.search(each) and not but(each) for each in found)
