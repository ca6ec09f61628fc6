"""The words without which a part of a grammar cannot match. Most lines lack them all."""

from collections import Counter
from collections.abc import Iterable, Set

from pwcmoe.edge.values.nodes import ANYWHERE, Choice, Digits, Meant, Node, Sequence, Test, Words
from pwcmoe.edge.values.pieces import DIGITS, MARKERS


class Needs:
    def __init__(self, common: Set[str], mentions: Counter[str]) -> None:
        """A word is likely in a text if it is `common`, or else if the grammar often has it."""
        self._common, self._mentions = common, mentions
        self._settled: set[Node] = set()

    def settle(self, node: Node) -> frozenset[str]:
        """Give it and its children their `needs`."""
        if node not in self._settled:
            self._settled.add(node)
            match node:
                case Words(words):
                    node.needs = words
                case Digits():
                    node.needs = frozenset([DIGITS])
                case Test(flag, True) if flag in MARKERS:
                    node.needs = frozenset([MARKERS[flag]])
                case Meant(child):
                    node.needs = self.settle(child)
                case Choice(children):
                    either = frozenset[str]().union(*map(self.settle, children))
                    node.needs = either if either.isdisjoint(ANYWHERE) else ANYWHERE
                case Sequence(children):
                    node.needs = self.rarest(children)
        return node.needs

    def rarest(self, nodes: Iterable[Node]) -> frozenset[str]:
        """Of what they need, the words that are least likely to be in a text by chance."""
        known = [words for words in map(self.settle, nodes) if words is not ANYWHERE]
        return min(known, key=self._chance, default=ANYWHERE)

    def _chance(self, words: frozenset[str]) -> tuple[int, int]:
        return len(words & self._common), max(map(self._mentions.__getitem__, words), default=0)
