import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import trailmix as tm
from mixture_twins import planted

CHAINS = planted(2, 3, seed=4, concentration=2)


def simulate(n, length, seed, **more):
    """The log odds of the second chain are -0.5 + x."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    cluster = (rng.random(n) < expit(x - 0.5)).astype(int)
    rows = np.concatenate([CHAINS.initial_[:, None], CHAINS.transitions_], axis=1).cumsum(axis=2)
    codes = np.full((n, length + 1), -1)
    for t in range(length):
        codes[:, t + 1] = (rows[cluster, codes[:, t] + 1, :-1] < rng.random((n, 1))).sum(axis=1)
    attributes = {"x": x, "cluster": cluster} | {name: make(x) for name, make in more.items()}
    offsets = np.arange(n + 1) * length
    return tm.Sequences.from_codes(codes[:, 1:].ravel(), offsets, [0, 1, 2], attributes=attributes)


def test_numbers_and_categories():
    sequences = simulate(5000, 40, 0, town=lambda x: np.resize(["b", "a", "c"], len(x)))
    model = tm.MarkovMixture(2, covariates=["x", "town"], n_init=2, random_state=0).fit(sequences)
    table = model.coefficient_table(sequences).loc[1]
    assert list(table.index) == ["(intercept)", "x", "town=b", "town=c"]
    assert (abs(table["coefficient"] - [-0.5, 1, 0, 0]) < 3 * table["standard_error"]).all()
    assert_allclose(table["odds_ratio"], np.exp(table["coefficient"]))
    drawn = model.sample(
        4000, 1, random_state=0, attributes={"x": [2.0] * 4000, "town": ["a"] * 4000}
    )
    assert drawn.attributes["cluster"].mean() == pytest.approx(expit(1.5), abs=0.04)


def test_default_errors_cover_and_conditional_ones_do_not():
    covered = {"full": [], "conditional": []}
    model = tm.MarkovMixture(2, covariates=["x"], method="em", init=CHAINS)
    for seed in range(120):
        sequences = simulate(700, 8, seed)
        model.fit(sequences)
        for errors, hits in covered.items():
            table = model.coefficient_table(sequences, errors=errors)
            hits.append(abs(table["coefficient"] - [-0.5, 1]) < 1.96 * table["standard_error"])
    assert_allclose(np.mean(covered["full"], axis=0), 0.95, atol=0.045)
    assert (np.mean(covered["conditional"], axis=0) < 0.85).all()


@pytest.mark.parametrize("smoothing", [0, 1])
def test_a_separating_covariate_gives_a_stable_fit(smoothing):
    sequences = simulate(200, 200, 0)
    model = tm.MarkovMixture(2, covariates=["cluster"], smoothing=smoothing, random_state=0)
    assert np.isfinite(model.fit(sequences).coefficients_).all()
    assert model.converged_
    assert not model.coefficient_table(sequences).isna().any(axis=None)


def test_the_scale_of_a_covariate_does_not_matter():
    sequences = simulate(300, 30, 0, year=lambda x: 1e9 + 1e6 * x)
    a, b = (
        tm.MarkovMixture(2, covariates=[name], n_init=2, random_state=0).fit(sequences)
        for name in ("x", "year")
    )
    assert_allclose(a.predict_proba(sequences), b.predict_proba(sequences), atol=1e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: 2 * x + 1, "'bad' is collinear"),
        (lambda x: np.where(x > 1, np.nan, x), "'bad' is missing"),
        (lambda x: [None if v > 1 else "a" for v in x], "'bad' is missing"),
        (lambda x: 0 * x, "'bad' has one value only"),
        (lambda x: x.astype(str), "'bad' brings the model to 600 terms"),
    ],
)
def test_bad_covariates_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        tm.MarkovMixture(2, covariates=["x", "bad"]).fit(simulate(600, 5, 0, bad=make))


def test_new_data_must_have_known_covariates():
    sequences = simulate(100, 30, 0, town=lambda x: np.where(x > 0, "a", "b"))
    model = tm.MarkovMixture(2, covariates=["town"], random_state=0).fit(sequences)
    with pytest.raises(ValueError, match="'town' is not among"):
        model.predict([[0, 1]])
    with pytest.raises(ValueError, match="'town' has the value 'z'"):
        model.predict(tm.Sequences([[0, 1]], attributes={"town": ["z"]}))


@pytest.mark.parametrize("as_file", [False, True])
def test_a_word_among_numbers_is_named(tmp_path, as_file):
    ages = [*range(20, 60), "unknown"]
    source = pd.DataFrame({"age": ages, "first": "a", "second": np.resize(["a", "b"], 41)})
    if as_file:
        source.to_csv(tmp_path / "people.csv", index=False)
        source = tmp_path / "people.csv"
    people = tm.read_wide(source, ["first", "second"], attributes=["age"])
    model = tm.MarkovMixture(1, covariates=["age"])
    with pytest.raises(ValueError, match=r"'age' holds 40 different .* 'unknown'.* leave those"):
        model.fit(people)
    model.fit(tm.Sequences(list(people[:40]), attributes={"age": ages[:40]}))
    with pytest.raises(ValueError, match="fitted on numbers, not on 'unknown'"):
        model.predict(people)


def test_categories_may_include_a_few_numbers():
    sequences = simulate(90, 30, 0, children=lambda x: np.resize(["1", "2", "3+"], len(x)))
    model = tm.MarkovMixture(2, covariates=["children"], random_state=0).fit(sequences)
    terms = model.coefficient_table(sequences).loc[1].index
    assert list(terms) == ["(intercept)", "children=2", "children=3+"]
