import math
import random

import numpy as np
import pytest
from scipy import special, stats

from pwcmoe import LinkProfile, PwcmoeError
from pwcmoe.channel.links import Correlated, Fading, ModelledLink, wander
from pwcmoe.channel.path_loss import SCENARIOS, Site
from pwcmoe.channel.profile import named_profiles, spectral_efficiency

# The expected values of ns-3's 3GPP propagation tests: 5 GHz, a device at 1.5 m, no shadowing.
# For each model and station height: the distances and losses in sight, then out of sight.
NS3_LOSS_DB = {
    ("rma", 35): (
        {10: 77.3784, 100: 87.2965, 1000: 108.5577, 10000: 140.3896},
        {10: 77.3784, 100: 95.7718, 1000: 133.5223, 5000: 160.5169},
    ),
    ("uma", 25): (
        {10: 72.938, 100: 86.2362, 1000: 109.7252, 5000: 137.6794},
        {10: 82.5131, 100: 106.1356, 1000: 144.7641, 5000: 172.0753},
    ),
    ("umi", 10): (
        {10: 69.8591, 100: 88.4122, 1000: 119.3114, 5000: 147.2696},
        {10: 76.7563, 100: 107.9432, 1000: 143.1886, 5000: 167.8617},
    ),
    ("inh", 3): (
        {1: 50.8072, 10: 63.763, 50: 75.775, 100: 80.9802},
        {1: 50.8072, 10: 73.1894, 50: 99.7824, 100: 111.3062},
    ),
}


@pytest.mark.parametrize(("model", "height_m"), NS3_LOSS_DB)
def test_path_loss_matches_ns3(model, height_m):
    for in_sight, losses_db in zip((True, False), NS3_LOSS_DB[model, height_m], strict=True):
        for distance_m, loss_db in losses_db.items():
            found_db = SCENARIOS[model].loss_db(Site(5, height_m, 1.5), distance_m, in_sight)
            assert found_db == pytest.approx(loss_db, abs=0.05)


def snrs_db(profile, count=4000):
    links = (
        ModelledLink(profile, lambda _: profile.distance_m, random.Random(i)) for i in range(count)
    )
    return np.array([link.snr_db(0.3) for link in links]) - profile.median_snr_db()


@pytest.mark.parametrize("threshold_db", [-10, -3, 3])
def test_rayleigh_outage_matches_its_closed_form(threshold_db):
    outage = (snrs_db(LinkProfile(shadowing=False)) < threshold_db).mean()
    assert outage == pytest.approx(1 - math.exp(-(10 ** (threshold_db / 10))), abs=0.02)


def test_rician_outage_matches_its_closed_form():
    k, threshold = 10**0.6, 10**-0.3
    outage = (snrs_db(LinkProfile(shadowing=False, fading="rician", rician_k_db=6)) < -3).mean()
    assert outage == pytest.approx(stats.ncx2.cdf(2 * (k + 1) * threshold, 2, 2 * k), abs=0.02)


@pytest.mark.parametrize("lag_s", [0.005, 0.019, 0.03, 0.056])
def test_fading_is_correlated_as_a_bessel_function_of_doppler_and_lag(lag_s):
    fadings = [Fading(20, 0, random.Random(i)) for i in range(400)]
    products = [f.gain(t) * f.gain(t + lag_s).conjugate() for f in fadings for t in range(10)]
    assert np.mean(products).real == pytest.approx(special.j0(2 * math.pi * 20 * lag_s), abs=0.04)


def test_shadowing_has_its_spread_and_decorrelates_with_distance():
    assert snrs_db(LinkProfile(fading="none")).std() == pytest.approx(7.8, rel=0.04)
    shadow, values = Correlated(random.Random(0)), []
    for _ in range(20_000):
        shadow.move(25, 50)
        values.append(shadow.value)
    assert np.corrcoef(values[:-2], values[2:])[0, 1] == pytest.approx(1 / math.e, abs=0.03)


def test_a_device_moves_and_stays_in_the_cell():
    profile = LinkProfile.load("cell-10mhz")
    distance_m = wander(profile, random.Random(1))
    path = [distance_m(time_s) for time_s in range(0, 5000, 10)]
    assert 10 <= min(path) < max(path) - 100 < max(path) <= profile.cell_radius_m + 1e-6
    assert np.abs(np.diff(path)).max() <= 10 * profile.speed_m_s + 1e-6


def test_rates_follow_shannon_or_step_through_the_cqi_table():
    assert spectral_efficiency(0, "shannon") == pytest.approx(1)
    assert [spectral_efficiency(snr_db, "cqi1") for snr_db in (-10, 10, 40)] == [0, 1.4766, 5.5547]
    assert spectral_efficiency(-11, "cqi3", max_repetitions=8) == 0.0586 / 4


def test_the_budget_counts_the_margin_the_framing_the_cap_and_the_deadline():
    profile = LinkProfile(bandwidth_hz=8000, window_ms=1000, margin_db=3, framing_bytes=40)
    assert profile.budget_bytes(3.001) == 1000 - 40
    assert profile.replace(setup_ms=100).budget_bytes(3.001, deadline_ms=600) == 500 - 40
    assert profile.replace(max_frame_bytes=51).budget_bytes(3) == 11
    assert profile.budget_bytes(-40) == 0


@pytest.mark.parametrize("name", named_profiles())
def test_each_named_profile_carries_a_query_at_its_distance_and_none_at_its_limit(name):
    profile = LinkProfile.load(name)
    far = profile.replace(distance_m=profile.max_distance_m)
    assert profile.budget_bytes(profile.median_snr_db()) >= 10
    assert far.budget_bytes(far.median_snr_db()) == 0


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("bandwith_hz = 1", "unknown key 'bandwith_hz'"),
        ("bandwidth_hz = -5", "bandwidth_hz"),
        ("noise_figure_db = nan", "noise_figure_db"),
        ('model = "inh"\ndistance_m = 400', "distance_m = 400 is outside the inh model's range"),
        ('base = "5g"', "base must be one of"),
    ],
)
def test_a_bad_profile_is_refused_by_name(tmp_path, toml, cause):
    (tmp_path / "link.toml").write_text(toml)
    with pytest.raises(PwcmoeError, match=cause):
        LinkProfile.load(tmp_path / "link.toml")


def test_a_users_profile_builds_on_a_named_one(tmp_path):
    (tmp_path / "link.toml").write_text('base = "nb-iot"\ninterference_margin_db = 7')
    mine, base = LinkProfile.load(tmp_path / "link.toml"), LinkProfile.load("nb-iot")
    assert mine.median_snr_db() == pytest.approx(base.median_snr_db() - 5)
