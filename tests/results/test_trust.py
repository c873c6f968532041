import numpy as np
import pytest
from numpy.testing import assert_allclose

import trailmix as tm
from planted_results import clusters, fit, weeks


@pytest.fixture(scope="module")
def noise():
    return tm.Sequences(np.random.default_rng(0).integers(6, size=(300, 15)).tolist())


@pytest.mark.parametrize("params", [{}, {"by": "user", "order": 2, "end_state": True}])
def test_quality_is_measured_against_one_chain(params):
    found, single = fit(weeks(), **params), fit(weeks(), 1, **params).model
    gain = found.model.log_likelihood_ - single.log_likelihood_
    events = len(weeks().codes) + len(weeks()) * found.model.end_state
    assert_allclose(found.quality["gain_per_event"], gain / events)
    assert_allclose(found.quality["single_chain_bic"], single.bic(weeks()))
    assert found.quality["separation"] > 0.95


def test_sound_clusters_get_no_caution():
    assert clusters().cautions == []


def test_clusters_of_noise_are_flagged(noise):
    found = fit(noise, 3)
    assert found.bootstrap(8, random_state=0).clusters["stability"].mean() < 0.6
    assert "one kind" in found.cautions[0]
    assert any("fail to find" in note for note in found.cautions)


def test_rows_with_no_data_are_marked_without_a_caution():
    found = fit(tm.Sequences([list("abababx")] * 30 + [list("acacac")] * 20), 2)
    assert found.empty_rows.to_numpy().tolist() == [[0, 0, 1, 1], [0, 1, 0, 1]]
    assert not any("never left" in note for note in found.cautions)


def test_clusters_that_differ_only_in_length_are_flagged():
    rng = np.random.default_rng(0)
    rows = [rng.integers(4, size=rng.geometric(p)).tolist() for p in [0.5, 0.02] * 400]
    found = fit(tm.Sequences(rows), 2, end_state=True)
    assert found.diagnostics["differs_mainly_in_length_from"].tolist() == [1, 0]
    assert any("differ mainly in length" in note for note in found.cautions)
    apart = fit(tm.Sequences([list("ab") * 20, list("aabb")] * 50), 2, end_state=True)
    assert apart.diagnostics["differs_mainly_in_length_from"].isna().all()


@pytest.mark.parametrize("end_state", [False, True])
def test_clusters_whose_moves_differ_a_little_at_each_step_are_not_twins(end_state):
    rng = np.random.default_rng(0)
    kinds = [(150, [0.56, 0.44]), (300, [0.44, 0.56])] * 100
    found = fit(
        tm.Sequences([rng.choice(2, n, p=p).tolist() for n, p in kinds]), 2, end_state=end_state
    )
    assert found.sizes["mean_length"].max() > 1.5 * found.sizes["mean_length"].min()
    assert found.diagnostics["differs_mainly_in_length_from"].isna().all()


def test_a_cluster_of_one_user_is_flagged():
    users = [*range(40), *[99] * 20]
    found = fit(tm.Sequences([list("ab") * 9] * 40 + [list("ac") * 9] * 20, users=users), 2)
    assert "One user makes 100% of the events in cluster 1." in found.cautions


def test_the_bootstrap_resamples_whole_users():
    result = fit(weeks()).bootstrap(60, random_state=0)
    table = result.clusters
    assert result.unit == "users"
    assert (table["stability"] > 0.97).all()
    # Each of 80 users is of one kind, so a share's error is binomial in users and not in weeks.
    binomial = 2 * 1.96 * np.sqrt(table["share"] * (1 - table["share"]) / 80)
    assert_allclose(table["high"] - table["low"], binomial, rtol=0.3)
    main = result.transitions.query("probability > 0.3")
    assert main["probability"].between(main["low"], main["high"]).mean() > 0.95


def test_the_bootstrap_matches_clusters_of_equal_size_and_is_seeded():
    found = fit(tm.Sequences([list("abababab"), list("acacacac")] * 40), 2)
    first, second = (found.bootstrap(12, random_state=1) for _ in range(2))
    assert first.unit == "sequences"
    assert (first.clusters["stability"] == 1).all()
    assert first.transitions.equals(second.transitions)
