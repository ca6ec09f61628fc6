"""What must hold for the page of any report in a browser, and small inputs for reports."""

import json
import re

from pwcmoe.studies.glossary import TERMS
from pwcmoe.studies.table import Column, Table

# Words of the manual that a page neither defines nor needs.
JARGON = r"\b(edge|bundle|uplink|downlink|payload|gate|preset|predictor|selector|baseline)s?\b"
_FAULTS = """() => {
  const all = (query, root = document) => [...root.querySelectorAll(query)], faults = [];
  const width = document.documentElement.clientWidth;
  for (const each of all("body *")) {
    const scrolls = each.clientWidth && each.scrollWidth > each.clientWidth + 1;
    if (each.getBoundingClientRect().right > width || scrolls)
      faults.push(`past the right edge: ${each.tagName} ${each.textContent.slice(0, 40)}`);
  }
  for (const section of all("section")) {
    const defined = all(".columns div", section)
      .filter(entry => entry.querySelector("dd").innerText)
      .map(entry => entry.firstChild.innerText);
    if (!section.querySelector("td, article, .columns dd"))
      faults.push(`empty: ${section.firstChild.innerText}`);
    for (const cell of all("td", section)) {
      const heading = all("th", cell.closest("table"))[cell.cellIndex];
      const name = heading.textContent, label = getComputedStyle(cell, "::before").content;
      if (!defined.includes(`${name}:`)) faults.push(`undefined: ${name}`);
      if (!cell.innerText.trim()) faults.push(`blank: ${name}`);
      if (!heading.checkVisibility() && label !== JSON.stringify(name))
        faults.push(`no heading: ${name}`);
    }
  }
  for (const piece of all("th, td span")) {
    const texts = document.createTreeWalker(piece, NodeFilter.SHOW_TEXT), range = new Range();
    const words = /(?<![\\w.,])[\\w.,%]{2,14}(?![\\w.,])/g;
    while (texts.nextNode())
      for (const word of texts.currentNode.data.matchAll(words)) {
        range.setStart(texts.currentNode, word.index);
        range.setEnd(texts.currentNode, word.index + word[0].length);
        if (new Set([...range.getClientRects()].map(box => box.top)).size > 1)
          faults.push(`split: ${word[0]}`);
      }
  }
  for (const link of all("a"))
    if (!document.querySelector(link.hash)) faults.push(`dead link: ${link.innerText}`);
  return [...new Set(faults)];
}"""
_PARTS = """() => {
  const words = root => [...root.querySelectorAll(":scope > p, h2, .columns dd, figcaption")];
  const terms = root => [...root.querySelectorAll(":scope > .terms dt")];
  return [document.body, ...document.querySelectorAll("section")].map(part => [
    (part === document.body ? [...part.querySelectorAll(":scope > p")] : words(part))
      .map(each => each.innerText).join("\\n"),
    terms(part).map(each => each.innerText.slice(0, -1)),
  ]);
}"""


def read(browser, path):
    """The page, with all that is folded opened, once it has been found sound at every width."""
    page = browser.new_page()
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for width in (320, 375, 700, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        faults = page.evaluate(_FAULTS)
        assert not faults, (width, faults)
    defined = set()
    for words, terms in page.evaluate(_PARTS):
        defined.update(terms)
        assert {term.name for term in TERMS if term.search(words)} <= defined, words
        assert not re.findall(JARGON, words), words
    return page


def sentences(text):
    return len(re.findall(r"\.(?: |$)", text))


def table(rows, title="T", note=""):
    """For tests of what does not depend on the columns' meanings."""
    return Table(title, rows, {key: Column(key, "Any.") for row in rows for key in row}, note=note)


def marked(tmp_path, *rows):
    """Each row is a text, and the secrets in it by type."""
    lines = [
        {
            "text": text,
            "spans": [
                {"start": text.index(value), "end": text.index(value) + len(value), "type": kind}
                for kind, value in secrets.items()
            ],
        }
        for text, secrets in rows
    ]
    (tmp_path / "spans.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return tmp_path / "spans.jsonl"
