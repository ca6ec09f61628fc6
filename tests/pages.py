"""What a reader of a page would see, measured in the browser."""

_SPLIT_WORDS = """() => {
  const found = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    for (const { 0: word, index } of node.data.matchAll(/[\\p{L}\\p{N}]+/gu)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      if (new Set(Array.from(range.getClientRects(), (box) => box.top)).size > 1) found.push(word);
    }
  }
  return found;
}"""


def split_words(page):
    """Those that begin on one line and end on another."""
    return page.evaluate(_SPLIT_WORDS)
