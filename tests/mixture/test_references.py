"""Against other tools' results on public data."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import trailmix as tm


def in_order(sequences, states):
    return tm.Sequences(list(sequences), states=states, attributes=sequences.attributes)


def plain_em(sequences, start, steps, **options):
    options |= {"method": "em", "init": start, "smoothing": 0, "tol": 0, "max_iter": steps}
    return tm.MarkovMixture(len(start[0]), **options).fit(sequences)


def assert_same_chains(model, expected):
    assert model.log_likelihood_ == pytest.approx(expected["loglik"], rel=1e-11)
    assert_allclose(model.initial_, expected["initial"], rtol=0, atol=1e-9)
    assert_allclose(model.transitions_, expected["transitions"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["mvad", "msnbc323"])
def test_em_iterates(isa, public, reference, name):
    known = reference(f"{name}_k3")
    sequences = in_order(public[name], known["states"])
    start = [known["start"][part] for part in ("weights", "initial", "transitions")]
    assert plain_em(sequences, start, 0).log_likelihood_ == pytest.approx(known["loglik_at_start"])
    for steps in (1, 25):
        model = plain_em(sequences, start, steps)
        assert model.n_iter_ == steps
        assert_same_chains(model, known[f"after_{steps}"])
        assert_allclose(model.weights_, known[f"after_{steps}"]["weights"], rtol=0, atol=1e-9)


def test_covariate_iterates_and_conditional_errors(public, reference):
    known = reference("mvad_covariates_k2")
    sequences = in_order(public["mvad"], known["states"])
    start = [0.5, 0.5], known["start"]["initial"], known["start"]["transitions"]
    for steps, name in [(1, "after_1"), (25, "after_25")]:
        model = plain_em(sequences, start, steps, covariates=["male"])
        assert_same_chains(model, known[name])
        assert_allclose(model.coefficients_, known[name]["coefficients"], atol=1e-9)
    model = plain_em(sequences, start, known["fitted"]["iterations"], covariates=["male"])
    conditional = model.coefficient_table(sequences, errors="conditional")["standard_error"]
    assert_allclose(conditional, known["fitted"]["coefficient_se_conditional"], rtol=1e-4)
    assert (model.coefficient_table(sequences)["standard_error"] > conditional).all()


def test_the_best_fit_with_covariates_is_reached(public):
    model = tm.MarkovMixture(2, covariates=["male"], random_state=0)
    assert model.fit(public["mvad"]).log_likelihood_ == pytest.approx(-10585.41, abs=0.2)
    model.set_params(smoothing=0)
    assert model.fit(public["mvad"]).log_likelihood_ == pytest.approx(-10585.41, abs=0.01)


@pytest.mark.parametrize(("name", "k"), [("mvad", 5), ("msnbc323", 5), ("foursquare_weeks", 4)])
def test_the_search_reaches_the_best_known_fit(public, reference, name, k):
    fits = [tm.MarkovMixture(k, smoothing=0, random_state=i).fit(public[name]) for i in range(3)]
    best = reference("best_log_likelihood")[name][str(k)]["best"]
    assert np.median([model.log_likelihood_ for model in fits]) > best - 2
    assert all(model.converged_ for model in fits)


def test_unsmoothed_rows_of_a_high_order_sum_to_one(data_dir):
    cases = tm.read_events(
        data_dir / "sepsis.csv.gz", session="case:concept:name", state="concept:name"
    )
    model = tm.MarkovMixture(2, order=4, smoothing=0, n_init=1, random_state=0).fit(cases)
    assert_allclose(model.stationary().sum(axis=1), 1)
    prefixes = [row[:t] for row in cases for t in range(1, 9)]
    for weights in np.eye(2):
        alone = tm.MarkovMixture(2)._set_fit(replace(model._fitted, weights=weights))
        assert_allclose(alone.forecast(prefixes).sum(axis=1), 1, atol=1e-6)
    assert model.score_samples(cases).sum() == pytest.approx(model.log_likelihood_)


def test_too_many_parameters_for_bic(data_dir):
    weeks = tm.read_events(
        data_dir / "foursquare_checkins.csv.gz",
        user="user_id",
        time="UTC_time",
        state="POI_catname",
        period="week",
    )
    choice = tm.select_clusters(weeks, [1, 2], n_init=1, random_state=0)
    assert choice.criterion == "cv"
    assert "held-out users" in choice.reason
