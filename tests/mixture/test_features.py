"""Order, the end state, forbidden transitions and whole users, alone and combined."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import trailmix as tm
from mixture_twins import BruteForce, agreement, planted


@pytest.fixture(scope="module")
def log():
    """Two sequences a user, some with gaps, in which 0 never leads to 1."""
    rng = np.random.default_rng(0)
    rows = list(planted(2, 3, concentration=2).sample(80, rng.integers(2, 9, 80), random_state=0))
    for row in rows:
        for t in range(1, len(row)):
            if row[t - 1 : t + 1] == [0, 1]:
                row[t] = None
    users = rng.permutation(80) // 2
    return tm.Sequences(rows, users=users, attributes={"age": users % 5})


@pytest.mark.filterwarnings("ignore:.*fewer clusters")
@pytest.mark.parametrize(
    ("order", "end_state", "by", "forbidden", "covariates"),
    list(
        product([1, 2, 3], [False, True], ["sequence", "user"], [None, [(0, 1)]], [None, ["age"]])
    ),
)
def test_against_brute_force(log, tmp_path, order, end_state, by, forbidden, covariates):
    options = {"order": order, "end_state": end_state, "by": by, "forbidden": forbidden}
    model = tm.MarkovMixture(2, covariates=covariates, n_init=1, random_state=0, **options).fit(log)
    model.save(tmp_path / "model.npz")
    model = tm.load(tmp_path / "model.npz")
    brute = BruteForce(model)

    priors = np.tile(model.weights_, (len(log), 1))
    if covariates:
        priors = np.exp(np.c_[np.ones(len(log)), log.attributes["age"]] @ model.coefficients_)
        priors /= priors.sum(axis=1, keepdims=True)
    units = log.users if by == "user" else np.arange(len(log))
    likelihoods = np.array([brute.likelihoods(row) for row in log])
    joint = priors * [likelihoods[units == unit].prod(axis=0) for unit in units]
    total = np.log(joint.sum(axis=1)).sum() / (2 if by == "user" else 1)
    assert model.log_likelihood_ == pytest.approx(total, rel=1e-10)
    assert model.score_samples(log).sum() == pytest.approx(total, rel=1e-10)
    assert_allclose(model.predict_proba(log), joint / joint.sum(axis=1, keepdims=True), atol=1e-12)

    prefixes = [[2], [0, 0, 2, 0], [1, None, 2, 2], [2, 2, 2, 2, 1]]
    ages = {"age": log.attributes["age"][:4]}
    for steps in (1, 2):
        found = model.forecast(tm.Sequences(prefixes, attributes=ages), steps=steps)
        assert_allclose(found.sum(axis=1), 1)
        expected = [brute.forecast(p, steps, priors[i]) for i, p in enumerate(prefixes)]
        assert_allclose(found, expected, atol=1e-12)
    if forbidden:
        assert not model.first_order_transitions([0])[:, 0, 1].any()
        assert not any(
            row[t : t + 2] == [0, 1] for row in model.sample(200, 9, 0) for t in range(9)
        )


def test_whole_users_are_told_apart_by_sequences_too_short_alone():
    truth = planted(3, 5, concentration=2)
    long = truth.sample(150, 90, random_state=0)
    rows = [row[t : t + 3] for row in long for t in range(0, 90, 3)]
    sequences = tm.Sequences(rows, users=np.arange(len(rows)) // 30)
    model = tm.MarkovMixture(3, by="user", random_state=0).fit(sequences)
    found = model.predict(sequences).reshape(150, 30)
    assert (found == found[:, :1]).all()
    assert agreement(found[:, 0], long.attributes["cluster"]) > 0.95
    penalty = model.bic(sequences) + 2 * model.log_likelihood_
    assert penalty == pytest.approx(model.n_parameters_ * np.log(150))


def test_groups_that_differ_only_at_second_order():
    rng = np.random.default_rng(0)
    rows, truth = rng.integers(2, size=(100, 40)), np.arange(100) % 2
    for t in range(2, 40):
        rows[:, t] = rows[:, t - 1] ^ rows[:, t - 2] ^ truth ^ (rng.random(100) < 0.15)
    model = tm.MarkovMixture(2, order=2, random_state=0).fit(rows.tolist())
    assert agreement(model.predict(rows.tolist()), truth) == 1
    with pytest.raises(ValueError, match="transition_table"):
        _ = model.transitions_


def test_a_high_order_on_thin_data_finds_the_clusters_and_not_noise():
    sequences = planted(3, 10, concentration=1).sample(300, 20, random_state=0)
    model = tm.MarkovMixture(3, order=3, n_init=4, random_state=0).fit(sequences)
    assert model.converged_
    assert agreement(model.predict(sequences), sequences.attributes["cluster"]) > 0.95


def test_an_end_state_gives_lengths_and_chances_of_reaching():
    steps = [[[0.5, 0.3, 0.2], [0.1, 0.1, 0.8], [0, 0, 1]], [[0.9, 0, 0.1], [0, 0, 1], [0, 0, 1]]]
    states = ["browse", "buy", "<end>"]
    truth = tm.MarkovMixture.from_parameters([0.6, 0.4], [[1, 0, 0]] * 2, steps, states)
    visits = np.linalg.inv(np.eye(2) - np.array(steps)[:, :2, :2])[:, 0]
    assert_allclose(truth.expected_length(), visits.sum(axis=1))
    assert_allclose(truth.reach_probability("buy"), [0.6, 0], atol=1e-12)
    sequences = truth.sample(20_000, random_state=0)
    assert sequences.lengths.mean() == pytest.approx(truth.weights_ @ visits.sum(axis=1), rel=0.03)
    model = tm.MarkovMixture(2, end_state=True, random_state=0).fit(sequences)
    assert model.states_ == states
    assert_allclose(model.expected_length(), truth.expected_length(), rtol=0.1)
    assert_allclose(model.reach_probability("buy"), [0.6, 0], atol=0.05)


def test_a_forbidden_transition_is_no_parameter():
    rows = [list("aacbbabcca"), list("cbaacabbcc")]
    free = tm.MarkovMixture(1).fit(rows)
    without = tm.MarkovMixture(1, forbidden=[("a", "b")]).fit([list("aacbbacbcca")] * 2 + [["c"]])
    assert without.n_parameters_ == free.n_parameters_ - 1
    assert without.score_samples([list("ab")])[0] == -np.inf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forbidden": [("a", "b")]}, "holds the forbidden transition 'a' -> 'b'"),
        ({"forbidden": [("a", "z")]}, "'z' is not one of the states"),
        ({"forbidden": ["ab"]}, r"must list \(from, to\) pairs"),
        ({"forbidden": [("b", "a"), ("b", "b")]}, "every transition from 'b' is forbidden"),
        ({"by": "user"}, "one value of weights for each user, but user 7 has several"),
    ],
)
def test_refusals(options, message):
    sequences = tm.Sequences([list("aab"), list("ab")], users=[7, 7], weights=[1, 2])
    with pytest.raises(ValueError, match=message):
        tm.MarkovMixture(1, **options).fit(sequences)


def test_lengths_need_an_end_state():
    with pytest.raises(ValueError, match="end_state=True"):
        planted(1, 2).expected_length()
    with pytest.raises(ValueError, match="give a length"):
        planted(1, 2).sample(3)
