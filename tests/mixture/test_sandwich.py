import numpy as np
import pytest
from numpy.testing import assert_allclose

import trailmix as tm
from bench.statistics.covariates import rates, simulate


@pytest.mark.parametrize(
    "design",
    [
        {"effect": 0, "n_users": 30, "sequences_each": 12},
        {"effect": 1, "n_users": 300, "sequences_each": 1, "survey": True},
    ],
)
def test_intervals_cover(design):
    found = rates(100, **design, n_init=1, smoothing=1)
    assert 0.9 <= found["covered"] < 1
    assert found["significant"] > 0.3 if design["effect"] else found["significant"] <= 0.1


def test_errors_are_those_of_the_fits_own_sensitivity_to_each_user():
    """The infinitesimal jackknife, by refitting, needs neither scores nor information."""
    log = simulate(3, effect=1, n_users=24, sequences_each=12)
    params = {"covariates": ["x"], "smoothing": 0, "random_state": 0}
    start = tm.MarkovMixture(2, **params).fit(log)
    params |= {"method": "em", "init": start, "tol": 0, "max_iter": 400}

    def coefficients(weights):
        return tm.MarkovMixture(2, **params).fit(log._with(weights=weights)).coefficients_[:, 1]

    centre, step = coefficients(log.weights), 1e-4
    slopes = [(coefficients(1 + step * (log.users == user)) - centre) / step for user in range(24)]
    leverage = 2 / 24  # two terms, shared equally
    expected = np.sqrt(np.square(slopes).sum(axis=0) / (1 - leverage))
    assert_allclose(start.coefficient_table(log)["standard_error"], expected, rtol=0.005)


@pytest.mark.parametrize("personal", [False, True])
def test_a_user_who_repeats_a_sequence_adds_no_evidence(personal):
    once = simulate(1, effect=1, n_users=1500, sequences_each=1, habits=personal)
    again = once._with(users=np.arange(1500), counts=np.full(1500, 10))
    model = tm.MarkovMixture(2, covariates=["x"], personal=personal, n_init=2, random_state=0)
    errors = [model.fit(log).coefficient_table(log)["standard_error"] for log in (once, again)]
    assert_allclose(*errors, rtol=0.15)


@pytest.mark.parametrize("smoothing", [0, "auto"])
def test_a_level_that_one_user_has_is_not_significant(smoothing):
    log = simulate(0, effect=0, n_users=40, sequences_each=12)
    for user in range(5):
        marked = log._with(attributes={"rare": log.users == user})
        model = tm.MarkovMixture(2, covariates=["rare"], smoothing=smoothing, random_state=0)
        assert model.fit(marked).coefficient_table(marked).loc[(1, "rare"), "p_value"] > 0.05
