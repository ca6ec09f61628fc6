"""A report as one page, for a reader who has not seen the manual, on a screen of any width."""

import base64
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

from pwcmoe.display import printable
from pwcmoe.studies.glossary import TERMS, Glossary, Term
from pwcmoe.studies.table import Column, Shown, Table, keys_of

# Whatever a query holds, the page runs nothing and fetches nothing.
_HEAD = (
    '<!doctype html><html lang="en"><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
)
_STYLE = """
:root { color-scheme: light dark; --soft: color-mix(in srgb, CanvasText 68%, Canvas) }
* { box-sizing: border-box }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: anywhere }
p, dl, article { max-width: 50rem } h1, h2 { line-height: 1.25 } h3 { font-size: 1rem; margin: 0 }
h1 + p { font-size: 1.15rem; padding: .7rem .9rem; background: #3b82f622; border-radius: .4rem }
section, footer { border-top: 1px solid #8886; margin-top: 2.2rem } footer { padding-top: 1rem }
.finding { font-weight: 600 } .note, dl, figcaption, footer { font-size: .9rem }
.note, dd, figcaption, small, .blank { color: var(--soft) } .blank { font-style: italic }
dl div { margin: .25rem 0 } dt, dd { display: inline; margin: 0 } dt { font-weight: 600 }
.terms { border-left: 3px solid #3b82f688; padding-left: .7rem } :target { background: #fc04 }
p a, dd a { color: inherit; text-decoration: underline dotted #888 }
figure { margin: 1rem 0; max-width: 30rem } img { width: 100% } pre { white-space: pre-wrap }
summary { cursor: pointer; margin: .6rem 0; color: LinkText }
.table { container-type: inline-size; font-size: .95rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; line-height: 1.3 }
th, td { padding: .35rem .8ch; border-bottom: 1px solid #8885; text-align: right;
  vertical-align: top }
th { font-size: .85em; vertical-align: bottom; border-color: #888 } .words { text-align: left }
small { display: block; font-size: .78em } .blank { font-size: .85em }
@media (width < 50rem) { .figures { display: flex; flex-direction: column-reverse } }
article { border-top: 1px solid #8884; padding: .7rem 0 } article p { margin: .2rem 0 }
blockquote { margin: .3rem 0; padding-left: .7rem; border-left: 3px solid #8888 }
"""
# Where a table's columns do not fit side by side, each row is a card.
_CARDS = """
@container (width < Nch) {
  .wN, .wN tbody, .wN tr { display: block } .wN thead { display: none }
  .wN tr { border: 1px solid #8886; border-radius: .4rem; margin: .5rem 0; padding: .3rem .4rem }
  .wN td { display: flex; justify-content: space-between; gap: 1.5ch; border: 0;
    padding: .15rem .6ch; text-align: right; min-width: 0 !important }
  .wN td::before { content: attr(data-heading); color: var(--soft); text-align: left; flex: none;
    max-width: 50%; font-size: .9em; font-weight: 400 }
  .wN td:first-child { font-weight: 600 } .wN small { display: inline-block } }
"""
_OPEN_ROWS, _MOST_OPEN_ROWS = 10, 16
_NARROW_CH, _LONGEST_WORD_CH, _PADDING_CH = 13, 24, 2.2


class Picture(NamedTuple):
    png: bytes
    caption: str
    columns: Sequence[Column]


class Page:
    """Is written from the top, so that it knows which terms it has defined."""

    def __init__(self, title: str, summary: str, about: str) -> None:
        self._title, self._glossary, self._widths = title, Glossary(), set[int]()
        self._met = set[Term]()
        terms = self._terms([summary, about])
        self._opening = f"<h1>{text(title)}</h1><p>{text(summary)}</p><p>{text(about)}</p>{terms}"
        self._sections: list[tuple[str, list[str]]] = []

    def open_section(self, table: Table, more_words: Iterable[str]) -> None:
        """With what the table says of itself, and the terms that the section is first to use."""
        self._met.clear()
        said = self._paragraph(table.finding, "finding") + self._paragraph(table.note, "note")
        terms = self._terms([table.title, table.finding, table.note, *more_words])
        self._sections.append((table.title, [said, terms]))

    def add(self, markup: str) -> None:
        self._sections[-1][1].append(markup)

    def add_table(self, table: Table, pictures: Sequence[Picture] = ()) -> None:
        if not table.shown:
            return
        self.open_section(table, [*table.words, *(picture.caption for picture in pictures)])
        rows = table.cells
        is_long = len(rows) > _MOST_OPEN_ROWS
        for png, caption, columns in pictures:
            source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
            self.add(f'<figure><img alt="A plot of the table below" src="{source}">')
            self.add(f"<figcaption>{text(caption)}</figcaption></figure>")
            self.add(self.legend(columns) if is_long else "")
        if is_long and not pictures:
            first, rest = rows[:_OPEN_ROWS], rows[_OPEN_ROWS:]
            more = _folded(f"Show the other {len(rest):,} rows", self._table(table, rest))
            grid = self._table(table, first) + more
        else:
            grid = self._table(table, rows)
        # On a phone the cards are long, so the legend comes before them.
        figures = f'<div class="figures"><div>{grid}</div>{self.legend(table.shown.values())}</div>'
        self.add(_folded("Show the figures", figures) if is_long and pictures else figures)

    def legend(self, columns: Iterable[Column]) -> str:
        entries = (_entry(column.heading, self._linked(column.meaning)) for column in columns)
        return f'<dl class="columns">{"".join(entries)}</dl>'

    def render(self, settings: Mapping[str, Any], files: Mapping[str, Table]) -> bytes:
        """`files` are the CSV files beside the page, by name."""
        numbered = list(enumerate(self._sections, 1))
        links = "".join(f'<li><a href="#s{n}">{text(title)}</a></li>' for n, (title, _) in numbered)
        sections = (
            f'<section id="s{n}"><h2>{text(title)}</h2>{"".join(body)}</section>'
            for n, (title, body) in numbered
        )
        style = _STYLE + "".join(_CARDS.replace("N", str(n)) for n in sorted(self._widths))
        return (
            f"{_HEAD}<title>{text(self._title)}</title><style>{style}</style>{self._opening}"
            + (f"<nav><ol>{links}</ol></nav>" if len(numbered) > 2 else "")
            + f"{''.join(sections)}<footer>{_files(files)}{_settings(settings)}</footer></html>"
        ).encode()

    def _paragraph(self, words: str, kind: str) -> str:
        return words and f'<p class="{kind}">{self._linked(words)}</p>'

    def _terms(self, words: Iterable[str]) -> str:
        new = self._glossary.new_in(words)
        self._met.update(new)
        entries = "".join(_entry(term.name, text(term.meaning), _anchor(term)) for term in new)
        return entries and f'<dl class="terms">{entries}</dl>'

    def _linked(self, words: str) -> str:
        """A reader may start at any section, so a term from further up leads to its meaning."""
        found = [(t.search(words), t) for t in self._glossary.defined if t not in self._met]
        parts, position = [], 0
        for (start, end), term in sorted((match.span(), term) for match, term in found if match):
            if start >= position:
                link = f'<a href="#{_anchor(term)}" title="{text(term.meaning)}">'
                parts += [text(words[position:start]), link, text(words[start:end]), "</a>"]
                position = end
                self._met.add(term)
        return "".join([*parts, text(words[position:])])

    def _table(self, table: Table, rows: Sequence[Sequence[Shown]]) -> str:
        head, attributes, total = "", [], 0
        for (key, column), cells in zip(table.shown.items(), zip(*rows, strict=True), strict=True):
            kind, least = ' class="words"' * table.holds_words(key), _least_ch(column, cells)
            head += f'<th scope="col"{kind}>{text(column.heading)}</th>'
            attributes.append(
                f'{kind} data-heading="{text(column.heading)}" style="min-width:{least}ch"'
            )
            total += least
        self._widths.add(total)
        body = "".join(f"<tr>{''.join(map(_cell, attributes, row))}</tr>" for row in rows)
        return (
            f'<div class="table"><table class="w{total}"><thead><tr>{head}</tr></thead>'
            f"<tbody>{body}</tbody></table></div>"
        )


def text(value: object) -> str:
    return escape(printable(str(value)))


def _least_ch(column: Column, cells: Sequence[Shown]) -> int:
    """The width, in digits, in which no word of a column is broken and no figure is wrapped."""
    widths = [0.95 * len(word) for word in column.heading.split()]
    for cell in cells:
        whole = 0 if cell.is_blank else min(len(cell.text), _NARROW_CH)
        widths += [whole, 0.7 * len(cell.interval), *map(len, re.split(r"\s|(?<=_)", cell.text))]
    return math.ceil(min(max(widths), _LONGEST_WORD_CH) + _PADDING_CH)


def _cell(attributes: str, cell: Shown) -> str:
    shown = text(cell.text).replace("_", "_<wbr>")
    if cell.interval:
        shown += f" <small>{cell.interval}</small>"
    kind = ' class="blank"' * cell.is_blank
    return f"<td{attributes}><span{kind}>{shown}</span></td>"


def _folded(summary: str, markup: str) -> str:
    return f"<details><summary>{summary}</summary>{markup}</details>"


def _anchor(term: Term) -> str:
    return f"term{TERMS.index(term)}"


def _entry(name: str, markup: str, anchor: str = "") -> str:
    opening = f'<div id="{anchor}">' if anchor else "<div>"
    return f"{opening}<dt>{text(name)}:</dt> <dd>{markup}</dd></div>"


def _files(files: Mapping[str, Table]) -> str:
    parts = [
        f"<h3>{text(name)}</h3><dl>"
        + "".join(_entry(key, text(table.columns[key].meaning)) for key in keys_of(table.rows))
        + "</dl>"
        for name, table in files.items()
        if table.rows
    ]
    more = "<p>Beside a figure, _low and _high are its interval, and _margin is half its width.</p>"
    return _folded("What the columns of the CSV files mean", more + "".join(parts)) if parts else ""


def _settings(settings: Mapping[str, Any]) -> str:
    """The JSON keeps the whole link, since programs read it."""
    shown = {name: setting for name, setting in settings.items() if setting is not None}
    if unused := shown.pop("unused_link_keys", None):
        shown["link"] = {k: v for k, v in shown["link"].items() if k not in unused}
    exact = f"<pre>{escape(json.dumps(shown, indent=1))}</pre>"
    return _folded("The exact settings, to repeat this run", exact)
