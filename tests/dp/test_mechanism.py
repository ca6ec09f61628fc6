"""Gradients, sensitivity and noise: what the guarantee rests on."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from pwcmoe import PrivateTraining, Station
from pwcmoe.bundle import evidence
from pwcmoe.bundle.guarantee import Mechanism
from pwcmoe.bundle.manifest import Source
from pwcmoe.bundle.store import Bundle
from pwcmoe.dp import schemes, task
from pwcmoe.dp.clipping import Outer, clip, clipped_sum, sensitivity
from pwcmoe.dp.population import Central, Federation, Simulated
from pwcmoe.edge.pipeline import Edge, PlannedQuery
from pwcmoe.training.bundling import write_bundle
from pwcmoe.training.job import Job
from pwcmoe.training.private.held_out import COUNT_BOUND, COUNT_SHAPE, merged
from pwcmoe.training.private.learner import EXPERTS, HEADS, MERGE
from pwcmoe.wire.downlink import Partial, decode_scores
from tests import toy
from tests.helpers import ALL

LAYERS = (*HEADS, EXPERTS)
ROWS = toy.rows(40)
USERS = [f"user {min(row // 3, 7)}" for row in range(len(ROWS))]
ASKS = {
    "heads": ("gradient", {HEADS: 0.01}),
    "heads and experts": ("gradient", {LAYERS: 0.01}),
    "two pools": ("gradient", {("edge",): 0.003, ("station", EXPERTS): 0.004}),
    "merge": ("merge", {("merge",): 1e-4}),
    "count": ("count", {("count",): COUNT_BOUND}),
}


def sum_request(kind, weights, bounds):
    return task.SumRequest(kind, weights, bounds, {"count": COUNT_SHAPE})


def norm(layers):
    return math.hypot(*(float(layer.norm()) for layer in layers.values()))


def everyone(population):
    return torch.ones(population.size, dtype=torch.bool)


def test_the_learner_computes_what_the_exported_model_does(learner, weights, tmp_path):
    public, texts = learner.public, [t for t, _ in ROWS] + ["Ingrid lost my crad 4111", "7"]
    weights = weights | {MERGE: weights[MERGE] + torch.linspace(-0.3, 0.3, 12)[:, None]}
    rows = public.features(public.read(texts), [0] * len(texts))
    edge, _ = learner.logits(weights, rows)
    job = Job(config=public.setup.config, data="", form=None, out=tmp_path / "m", preset="default")
    write_bundle(job, learner.export(weights), Source(name="file"))
    queries, station = Edge(Bundle(job.out)).read_all(texts), Station(job.out)
    for query, own, there in zip(queries, edge, learner.logits(weights, rows)[1], strict=True):
        planned = PlannedQuery(query, ALL)
        cases = [(None, evidence.ALONE, 0 * there)]
        assert (planned.request is not None) == bool(query.view.positions)
        if planned.request is not None:
            heard = decode_scores(station.call(planned.request).scores, len(own))
            assert heard == pytest.approx(there.log_softmax(0).clamp(min=-16).numpy(), abs=0.15)
            cases.append((Partial(heard), planned.exchange, torch.from_numpy(heard)))
        for heard, known, scores in cases:
            expected = merged(weights[MERGE], torch.stack([own, scores]), torch.from_numpy(known))
            assert planned.merge(heard) == pytest.approx(expected.numpy(), abs=0.03)


def test_each_rows_gradient_is_that_of_a_loop_over_single_rows(learner, weights, hold):
    rows = hold(ROWS).features
    outers = learner.gradients(weights, rows, experts=True)
    owners = learner.owners_gradients(weights, rows)[EXPERTS]
    for i in range(len(ROWS)):
        one, free = rows.of([i]), {k: weights[k].clone().requires_grad_() for k in LAYERS}
        learner.loss(*learner.logits(free, one), one.labels).backward()
        for layer in LAYERS:
            left, right = outers[layer]
            torch.testing.assert_close(left[i].outer(right[i]), free[layer].grad)
        shared = sum(learner.logits(weights | {EXPERTS: 0 * weights[EXPERTS]}, one))
        residual = 1 - shared.softmax(1)[0, one.labels]
        own = F.one_hot(one.owners[0], 6).repeat_interleave(4)
        expected = free[EXPERTS].grad * residual * own
        torch.testing.assert_close(owners.left[i].outer(owners.right[i]), expected)
    assert all(outer.left.any() and outer.right.any() for outer in [*outers.values(), owners])


@settings(max_examples=60)
@given(st.lists(st.integers(0, 4), max_size=30), st.floats(0.1, 20), st.booleans())
def test_the_fast_clipped_sum_is_that_of_a_loop_over_units(units, bound, together):
    generator, units = torch.Generator().manual_seed(len(units)), torch.tensor(units).long()
    outers = {
        name: Outer(*(torch.randn(len(units), n, generator=generator) for n in shape))
        for name, shape in {"a": (3, 5), "b": (2, 1)}.items()
    }
    bounds = {("a", "b"): bound} if together else {("a",): bound, ("b",): bound / 2}
    slow = {"a": torch.zeros(3, 5), "b": torch.zeros(2, 1)}
    for unit in set(units.tolist()):
        own = {
            k: left[units == unit].T @ right[units == unit] for k, (left, right) in outers.items()
        }
        for name, part in clip(own, bounds).items():
            slow[name] += part
    torch.testing.assert_close(clipped_sum(outers, units, bounds), slow, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ASKS)
@pytest.mark.parametrize("unit", ["record", "user", "device"])
def test_one_more_unit_moves_the_sum_by_at_most_the_bound(hold, weights, monkeypatch, name, unit):
    # The budgets of the merge's cases are random, and must be the same on both sides here.
    monkeypatch.setattr("random.SystemRandom.randint", lambda _, low, high: high)
    kind, bounds = ASKS[name]
    extra = [("i lost my card zqzq " * 9, "fees")] * (1 if unit == "record" else 25)
    sums = []
    for rows, users in ((ROWS, USERS), (extra + ROWS, ["heavy"] * len(extra) + USERS)):
        holding = hold(rows, None if unit == "record" else users, federated=True, local_steps=2)
        holding = holding.holding_out(torch.full((len(rows),), kind != "gradient"))
        population = (Simulated if unit == "device" else Central)(holding)
        sums.append(population.total(sum_request(kind, weights, bounds), everyone(population)))
    moved = norm({layer: sums[1][layer] - sums[0][layer] for layer in sums[0]})
    assert moved == pytest.approx(sensitivity(bounds), rel=0.01)


def test_in_the_experts_stream_a_record_moves_only_its_owner(hold, weights):
    holding = hold(ROWS).holding_out(torch.zeros(len(ROWS), dtype=torch.bool))
    population, ask = Central(holding), sum_request("owners", weights, {(EXPERTS,): 1e-6})
    for row in range(len(ROWS)):
        total = population.total(ask, torch.arange(len(ROWS)) == row)[EXPERTS]
        moved = total.unflatten(1, (6, -1)).norm(dim=(0, 2))
        assert moved.nonzero().tolist() == [[holding.features.owners[row]]]
        assert moved.max() <= 1.0001e-6


def test_no_unit_is_both_trained_on_and_held_out(hold, weights):
    population = Central(hold(ROWS, USERS, held_out_share=0.5))
    asks = [sum_request(ASKS[name][0], weights, ASKS[name][1]) for name in ("heads", "count")]
    used = [
        tuple(
            norm(population.total(ask, torch.arange(population.size) == unit)) > 0 for ask in asks
        )
        for unit in range(population.size)
    ]
    assert set(used) == {(True, False), (False, True)}


@pytest.mark.parametrize("kind", [Central, Simulated])
@pytest.mark.parametrize("name", [*ASKS, "owners"])
def test_an_empty_batch_gets_noise_of_the_stated_scale(hold, weights, name, kind):
    asked, bounds = ASKS.get(name, ("owners", {(EXPERTS,): 0.5}))
    population, ask = kind(hold(ROWS[:8], USERS[:8])), sum_request(asked, weights, bounds)
    nobody = Mechanism(name="", noise_multiplier=3, sample_rate=0, steps=1)
    draws = [population.release(ask, nobody) for _ in range(150)]
    for layer in ask.layers:
        noise = torch.stack([draw[layer] for draw in draws]) / (3 * sensitivity(bounds))
        # Six standard errors. Each expert's block is checked, and all of them are idle.
        for block in noise.chunk(6, -1) if layer == EXPERTS else [noise]:
            assert abs(block.mean()) < 6 / block.numel() ** 0.5
            assert abs(block.std() - 1) < 6 / (2 * block.numel()) ** 0.5


def test_the_noise_follows_no_seed_and_the_sample_is_poisson(weights):
    class Counting(Federation):
        size = 400

        def updates(self, ask, devices):
            sizes.append(len(devices))
            return []

    sizes, draws = [], []
    for _ in range(300):
        torch.manual_seed(0)
        mechanism = Mechanism(name="", noise_multiplier=1, sample_rate=0.25, steps=1)
        draws.append(
            Counting().release(sum_request("gradient", weights, {HEADS: 1}), mechanism)["edge"]
        )
    assert not torch.equal(draws[0], draws[1])
    sizes = torch.tensor(sizes).float()
    assert (sizes.mean(), sizes.var()) == (pytest.approx(100, abs=3), pytest.approx(75, rel=0.5))


def test_a_device_that_does_not_clip_or_sends_nonsense_is_still_bounded(weights):
    class Dishonest(Federation):
        size = 4

        def updates(self, ask, devices):
            huge = {layer: zeros + 1e6 for layer, zeros in ask.zeros().items()}
            return [
                huge,
                {k: v * math.nan for k, v in huge.items()},
                {"edge": huge["edge"][:1]},
                {},
            ]

    total = Dishonest().total(sum_request("gradient", weights, {HEADS: 0.5}), torch.ones(4).bool())
    assert norm(total) == pytest.approx(0.5)


@pytest.mark.parametrize("clipping", ["flat", "per-layer", "adaptive", "two-pool"])
def test_every_scheme_has_the_same_joint_bound(hold, weights, clipping):
    recipe = PrivateTraining(epsilon=1, federated=True, clipping=clipping, clip=1e-4, alpha=0.05)
    bounds = schemes.share_bound(recipe, (LAYERS[:1], LAYERS[1:]), torch.tensor([0.1, 0.7, 0.3]))
    assert sensitivity(bounds) == pytest.approx(1e-4)
    holding = hold(ROWS, USERS).holding_out(torch.zeros(len(ROWS), dtype=torch.bool))
    assert norm(holding.clipped(sum_request("gradient", weights, bounds), 7)) == pytest.approx(1e-4)
    if clipping == "two-pool":
        assert [round(1e-4 / bound, 2) for bound in bounds.values()] == [4.47, 1.03]


def test_adaptive_shares_follow_the_norms():
    norms = torch.ones(2) / 2**0.5
    for _ in range(60):
        norms = schemes.follow(norms, torch.tensor([10.0, 40.0]))
    assert norms[1] / norms[0] == pytest.approx(4, rel=0.02)
