import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import trailmix as tm
from mixture_twins import count_tensor, m_step, planted

ROWS = [list("abab"), list("abba"), list("cacc"), list("ccca")] * 5


@pytest.fixture(scope="module")
def model():
    return tm.MarkovMixture(2, random_state=0).fit(ROWS)


def one_chain(initial, transitions):
    return tm.MarkovMixture.from_parameters([1], [initial], [transitions], range(len(initial)))


def test_a_new_transition_has_a_finite_score(model):
    assert np.isfinite(model.score_samples([list("bcb")])).all()
    exact = tm.MarkovMixture(2, smoothing=0, random_state=0).fit(ROWS)
    assert exact.score_samples([list("bcb")])[0] == -np.inf
    assert exact.predict_proba([list("bcb")]).sum() == pytest.approx(1)


def test_a_new_state_is_a_gap_and_is_counted(model):
    with pytest.warns(UserWarning, match="2 events have states that the model does not know.*'x'"):
        scores = model.score_samples([list("abxyab")])
    assert scores == model.score_samples([["a", "b", None, None, "a", "b"]])


def test_nothing_to_score_keeps_the_prior(model):
    with pytest.warns(UserWarning, match="2 sequences have nothing to score") as caught:
        assert_allclose(model.predict_proba([[], [None, "a"]]), [model.weights_] * 2)
    assert caught[0].filename == __file__


def test_states_are_matched_by_label(model):
    rows = [list("cac"), list("acc")]
    expected = model.predict_proba(tm.Sequences(rows, states=list("abc")))
    assert_array_equal(model.predict_proba(tm.Sequences(rows, states=list("ca"))), expected)


@pytest.mark.parametrize(
    "use",
    [
        lambda m: m.predict(ROWS),
        lambda m: m.score(ROWS),
        lambda m: m.bic(ROWS),
        lambda m: m.forecast(ROWS),
        lambda m: m.sample(1, 1),
        lambda m: m.transition_table(),
        lambda m: m.stationary(),
        lambda m: m.save("never.npz"),
        lambda m: m.weights_,
    ],
)
def test_use_before_fit(use):
    with pytest.raises(ValueError, match="not fitted yet"):
        use(tm.MarkovMixture())


@pytest.mark.parametrize(
    ("initial", "transitions", "shares"),
    [
        ([1, 0, 0], np.eye(3)[[1, 2, 0]], [1 / 3] * 3),
        ([1, 0, 0], [[0.2, 0.6, 0.2], [0, 1, 0], [0, 0, 1]], [0, 0.75, 0.25]),
        ([0, 1, 0], [[1, 1e-130, 0], [1e-130, 0.5, 0.5], [0, 1, 1e-130]], [0.4, 0.4, 0.2]),
    ],
    ids=["periodic", "absorbing", "tiny"],
)
def test_long_run_shares(initial, transitions, shares):
    found = one_chain(initial, transitions).stationary()[0]
    assert (found >= 0).all()
    assert_allclose(found, shares, atol=1e-9)


def test_long_run_shares_of_many_states():
    model = tm.MarkovMixture(1).fit(planted(1, 600, concentration=0.01).sample(300, 60, 0))
    shares = model.stationary()[0]
    assert_allclose(shares @ model.transitions_[0], shares, atol=1e-12)
    assert shares.sum() == pytest.approx(1)
    cycle = one_chain(np.eye(700)[0], np.roll(np.eye(700), 1, axis=1))
    assert_allclose(cycle.stationary()[0], 1 / 700, atol=1e-9)


def test_a_long_funnel():
    model = tm.MarkovMixture(1, order=2, end_state=True, smoothing=0).fit([[*range(1500)], [0]])
    assert model.expected_length()[0] == pytest.approx(750.5)
    assert model.reach_probability(1400)[0] == pytest.approx(0.5)


def test_samples_follow_the_model():
    truth = planted(2, 4, concentration=3)
    sequences = truth.sample(6000, 20, random_state=0)
    members = np.eye(2)[sequences.attributes["cluster"]]
    seen = m_step(count_tensor(sequences), members)
    for got, want in zip(seen, (truth.weights_, truth.initial_, truth.transitions_), strict=True):
        assert_allclose(got, want, atol=0.03)
    assert_array_equal(truth.sample(6000, 20, random_state=0).codes, sequences.codes)


def test_samples_reach_states_that_a_row_does_not_list():
    model = tm.MarkovMixture(1, smoothing=20).fit([list("abcabd")])
    seen = m_step(count_tensor(model.sample(2000, 40, random_state=0)), np.ones((2000, 1)))
    assert_allclose(seen[2], model.transitions_, atol=0.02)


def test_forecasts_mix_over_the_posterior_and_step_over_gaps(isa):
    model = planted(3, 11)
    prefixes = [[0, 2, 1], [3], [1, None, 2]]
    posteriors = model.predict_proba(prefixes)
    for steps in (1, 3):
        ahead = np.linalg.matrix_power(model.transitions_, steps)[:, [1, 3, 2]]
        expected = np.einsum("nk,knc->nc", posteriors, ahead)
        assert_allclose(model.forecast(prefixes, steps=steps), expected)
    assert_allclose(model.forecast([[*p, None, None] for p in prefixes]), expected)
    assert_allclose(model.forecast([[]]), [model.weights_ @ model.initial_])


def test_history_informs_only_the_same_user():
    model = planted(2, 4)
    earlier = tm.Sequences(model.sample(3, 50, random_state=0), users=["ann"] * 3)
    prefixes = tm.Sequences([[0], [0]], users=["ann", "bob"])
    prior = model.weights_ + model.predict_proba(earlier).sum(axis=0)
    joint = prior * model.initial_[:, 0]
    informed = model.forecast(prefixes, history=earlier)
    assert_allclose(informed[0], joint @ model.transitions_[:, 0] / joint.sum())
    assert_allclose(informed[1], model.forecast(prefixes)[1])
