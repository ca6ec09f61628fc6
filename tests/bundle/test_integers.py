import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pwcmoe.bundle.integers import Dense, exponentials, unpack


@given(st.integers(0, 2**32), st.sampled_from([1, 64, 12_288]), st.booleans())
def test_a_layer_in_floats_equals_one_in_integers(seed, inputs, extreme):
    rng = np.random.default_rng(seed)
    x, weight = (rng.integers(126 if extreme else -127, 128, s) for s in ((3, inputs), (inputs, 5)))
    bias, scale = rng.integers(-(2**31), 2**31, 5), rng.integers(1, 2**20, 5)
    arrays = {"a.weight": weight.astype(np.int8), "a.bias": bias, "a.scale": scale}
    expected = (x @ weight + bias) * scale >> 16
    assert Dense(arrays, "a")(x.astype(float)).tolist() == expected.tolist()


def test_a_table_has_the_low_bits_first_and_stays_in_a_byte():
    nibbles = np.array([[0xF0, 0x08], [0xF0, 0x07]], np.uint8)
    table = unpack(nibbles, np.array([135, 16], np.uint8), 3)
    assert table.tolist() == [[-127, 127, 8], [-15, 15, -1]]


def test_a_score_far_below_the_best_gets_nothing():
    assert exponentials(np.array([40.0, 8, -1e6])).tolist() == [65_535, 24_109, 0]
