import math

import numpy as np
import pytest
from scipy.special import softmax

from pwcmoe.pac import mechanism
from pwcmoe.pac.mechanism import memberships


def test_a_million_answers_at_two_to_the_minus_32_give_51_08_percent():
    assert mechanism.describe_bound(1e6 * 2**-32) == "51.08%"
    assert mechanism.membership_bound(0) == pytest.approx(0.5)
    assert mechanism.membership_bound(0.693) > 0.999
    assert mechanism.describe_bound(math.log(2)) == "no guarantee"


def test_each_record_is_in_exactly_half_of_the_worlds():
    inside = memberships(500, 128, seed=0)
    assert (inside.sum(0) == 64).all()
    assert len(np.unique(inside, axis=0)) == 128


def test_a_unanimous_vote_gets_no_noise_and_teaches_nothing():
    belief = np.log([0.1, 0.2, 0.3, 0.4])
    answer, after = mechanism.release(np.array([7] * 4), belief, 2, 2**-32, normal=pytest.fail)
    assert (answer, after.tolist()) == (7, belief.tolist())


def test_the_release_is_the_papers_with_a_singular_covariance():
    """The paper's own steps over all the labels, with a pseudo-inverse."""
    votes, belief, nats = (
        np.array([0, 0, 3, 5, 3, 0]),
        np.array([0.3, 0.1, 0.2, 0.1, 0.25, 0.05]),
        0.05,
    )
    one_hot = np.eye(8)[votes]
    variances, directions = np.linalg.eigh(np.cov(one_hot.T, aweights=belief, bias=True))
    spreads = np.sqrt(variances * (variances > 1e-12))
    assert np.count_nonzero(spreads) == 2
    noise = directions * np.sqrt(spreads * spreads.sum() / (2 * nats))
    rng, trials = np.random.default_rng(0), 4000
    noisy = one_hot[2] + rng.standard_normal((trials, 8)) @ noise.T
    gaps = noisy[:, None] - one_hot
    distances = np.einsum("tij,jk,tik->ti", gaps, np.linalg.pinv(noise @ noise.T), gaps)
    expected = softmax(np.log(belief) - distances / 2, axis=1)

    ours = [mechanism.release(votes, np.log(belief), 2, nats, rng.standard_normal) for _ in noisy]
    answers, beliefs = np.array([a for a, _ in ours]), np.exp([b for _, b in ours])
    shares = [np.bincount(x, minlength=8) / trials for x in (answers, noisy.argmax(1))]
    np.testing.assert_allclose(*shares, atol=0.04)
    np.testing.assert_allclose(beliefs.mean(0), expected.mean(0), atol=0.006)
    np.testing.assert_allclose(beliefs.std(0), expected.std(0), rtol=0.08)


@pytest.mark.parametrize("nats", [2.0**-64, 2.0**-32, 1.0])
@pytest.mark.parametrize("secret", [0, 2])
def test_a_belief_that_has_all_but_ruled_worlds_out_stays_finite(nats, secret):
    belief = np.array([0, -800, -1e12, -30.0])
    for _ in range(50):
        answer, belief = mechanism.release(np.array([4, 1, 2, 1]), belief, secret, nats)
        assert answer in (1, 2, 4)
    assert np.isfinite(belief).all()
    assert np.exp(belief).sum() == pytest.approx(1)


@pytest.mark.parametrize("nats", [2**-9, 2**-5])
def test_measured_leakage_stays_under_the_charged_budget(nats):
    """The worlds disagree on every query, which is the worst case."""
    rng, worlds, answers = np.random.default_rng(0), 16, 20
    inside, leaks, right = memberships(200, worlds, seed=0), [], []
    for _ in range(300):
        secret, belief = rng.integers(worlds), mechanism.prior(worlds)
        for record in range(answers):
            votes = inside[:, record % 4].astype(int)
            _, belief = mechanism.release(votes, belief, secret, nats, rng.standard_normal)
        leaks.append(mechanism.learned_nats(belief))
        right.append((np.exp(belief) @ inside[:, 0] > 0.5) == inside[secret, 0])
    error = 2 * np.std(leaks) / len(leaks) ** 0.5
    assert 0.5 * nats * answers < np.mean(leaks) < nats * answers + error
    assert np.mean(right) < mechanism.membership_bound(nats * answers)
