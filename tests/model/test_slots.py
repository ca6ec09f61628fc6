from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pwcmoe.bundle.tags import spans_of, tags_of
from pwcmoe.model.slots import Crf


def test_the_loss_equals_a_sum_over_every_path_whatever_the_padding():
    torch.manual_seed(0)
    crf, scores, lengths = Crf(3), 3 * torch.randn(3, 4, 3), [4, 1, 3]
    torch.nn.init.normal_(crf.transitions)
    tags, present = torch.randint(3, (3, 4)), torch.arange(4) < torch.tensor(lengths)[:, None]

    def score(row, path):
        moves = zip([0, *path], path, strict=False)
        return sum(scores[row, i, b] + crf.transitions[a, b] for i, (a, b) in enumerate(moves))

    for row, (length, loss) in enumerate(zip(lengths, crf(scores, tags, present), strict=True)):
        every = torch.stack([score(row, path) for path in product(range(3), repeat=length)])
        expected = every.logsumexp(0) - score(row, tags[row, :length].tolist())
        assert loss.item() == pytest.approx(expected.item(), abs=1e-4)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 3), st.integers(0, 1)), max_size=5))
def test_spans_survive_as_tags_even_where_two_of_a_kind_touch(pieces):
    spans, end = [], 0
    for gap, length, slot in pieces:
        spans.append((range(end + gap, end := end + gap + length), slot))
    assert list(spans_of(tags_of(spans, end + len(pieces) % 2))) == spans


def test_of_two_spans_that_overlap_the_first_holds():
    assert tags_of([(range(1, 3), 0), (range(2, 4), 1)], 4) == [0, 1, 2, 0]
