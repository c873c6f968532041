"""Personal chains, against the Dirichlet-multinomial in NumPy and on simulated habits."""

import pickle
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import digamma, gammaln, logsumexp

import trailmix as tm
from bench.statistics.planted import Kinds
from mixture_twins import agreement, count_tensor, parameters, planted
from trailmix import _core
from trailmix.mixture.counted import Counted
from trailmix.mixture.settings import Settings
from trailmix.mixture.states import StateSpace
from trailmix.mixture.units import Units

HABITUAL = Kinds(3, 8, likeness=4, habits=6)
LOG = HABITUAL.draw(150, 4, 20)


def twin(counts, weights, rows, strengths):
    """Log-likelihoods, posteriors and expected draws. `rows` is (K, 1 + C, C)."""
    a = strengths[:, None] * rows
    x = counts[:, None]
    row_terms = gammaln(strengths) - gammaln(strengths + counts.sum(axis=2))
    joint = np.log(weights) + (gammaln(a + x) - gammaln(a)).sum(axis=(2, 3))
    joint += row_terms.sum(axis=1, keepdims=True)
    scores = logsumexp(joint, axis=1)
    posteriors = np.exp(joint - scores[:, None])
    return (
        scores,
        posteriors,
        np.einsum("nk,nkab->kab", posteriors, a * (digamma(a + x) - digamma(a))),
    )


def dense(model):
    """Its weights, rows and strengths, with the start first."""
    rows = np.concatenate([model.initial_[:, None], model.transitions_], axis=1)
    return model.weights_, rows, model.strength_table()["habits"].to_numpy()[1:]


@pytest.fixture(scope="module")
def model():
    return tm.MarkovMixture(3, personal=True, by="user", n_init=4, random_state=0).fit(LOG)


@given(st.sampled_from([1, 2, 3, 5, 9, 26]), st.integers(0, 100), st.sampled_from([3, 12, 2000]))
def test_the_e_step(isa, n_clusters, seed, length):
    rng = np.random.default_rng(seed)
    sequences = planted(2, 3, seed).sample(12, rng.integers(1, length, 12), random_state=seed)
    space = StateSpace.of(sequences.states, 1, False)
    data = Counted.of(Units(sequences, space), Settings.of(tm.MarkovMixture().get_params()))
    weights, initial, transitions = parameters(n_clusters, 3, seed)
    rows = np.concatenate([initial[:, None], transitions], axis=1)
    strengths = 10 ** rng.uniform(-1.5, 5, 4)

    context, state = space.symbols(data.cells.keys).T
    row, is_listed = np.maximum(context + 1, 0), state >= 0
    logs = np.log(rows[:, row, state.clip(0)].T)
    personal = _core.PersonalCounts(data.repeats, strengths[np.unique(row)])
    total, (draws, _, sizes) = personal.expect(
        (logs, np.zeros((0, n_clusters)), np.log(weights)), 2
    )

    scores, posteriors, expected = twin(count_tensor(sequences), weights, rows, strengths)
    assert total == pytest.approx(scores.sum(), rel=1e-8)
    assert_allclose(sizes, posteriors.sum(axis=0), atol=1e-6)
    assert_allclose(draws[is_listed], expected[:, row, state].T[is_listed], rtol=1e-6, atol=1e-6)


def test_scores_are_of_each_user_as_a_whole(isa, model):
    new = HABITUAL.draw(20, 4, 20)
    counts = count_tensor(new).reshape(20, 4, 9, 8).sum(axis=1)
    scores, posteriors, _ = twin(counts, *dense(model))
    assert_allclose(model.score_samples(new).reshape(20, 4).sum(axis=1), scores, rtol=1e-10)
    assert_allclose(model.predict_proba(new)[::4], posteriors, atol=1e-9)
    assert model.score_samples(LOG).sum() == pytest.approx(model.log_likelihood_, rel=1e-10)


def test_kinds_and_the_strength_of_habits_are_recovered(model):
    assert agreement(model.predict(LOG), LOG.attributes["kind"]) > 0.97
    assert 4 < model.strength_table()["habits"].median() < 9
    assert (np.diff(model.trace_) > -1e-7).all()


def test_without_habits_it_costs_nothing():
    kinds = Kinds(2, 8, likeness=4)
    train, test = kinds.draw(300, 1, 40), kinds.draw(300, 1, 40)
    plain, personal = (
        tm.MarkovMixture(2, personal=personal, n_init=4, random_state=0).fit(train).score(test) / 40
        for personal in (False, True)
    )
    assert personal > plain - 0.002


def test_forecasts_are_ratios_of_likelihoods(model):
    history, prefix = LOG[:3], LOG[3][:7]

    def likelihood(row):
        user = tm.Sequences([*history, row], users=[0] * 4)
        return np.exp(model.score_samples(user)[-1])

    expected = np.array([likelihood([*prefix, state]) for state in range(8)]) / likelihood(prefix)
    forecast = model.forecast(tm.Sequences([prefix], users=[0]), history=history)
    assert_allclose(forecast[0], expected)


def test_further_ahead_follows_the_users_mean_chain(model):
    prefix = tm.Sequences([LOG[0]], users=[0], states=LOG.states)
    counts = count_tensor(prefix)
    weights, rows, strengths = dense(model)
    own = (counts + strengths[:, None] * rows) / (counts.sum(axis=2) + strengths)[..., None]
    posterior = twin(counts, weights, rows, strengths)[1][0]
    expected = posterior @ np.linalg.matrix_power(own[:, 1:], 3)[:, LOG[0][-1]]
    assert_allclose(model.forecast(prefix, steps=3)[0], expected)
    assert_allclose(model.forecast([[*LOG[0], None, None]])[0], expected)


def test_forecasts_are_evaluated_with_the_users_history(model):
    test = HABITUAL.draw(40, 4, 20)
    table = tm.evaluate_forecasts(model, LOG, test)["log_loss"]
    assert table["mixture with history"] < table["mixture"] - 0.05
    # The chain rule: all but each sequence's first state is forecast.
    starts = [
        model.forecast(tm.Sequences([[]], users=test.users[i : i + 1]), history=test[i - i % 4 : i])
        for i in range(len(test))
    ]
    first = np.log([chances[0, row[0]] for chances, row in zip(starts, test, strict=True)])
    expected = (first.sum() - model.score_samples(test).sum()) / (19 * len(test))
    assert table["mixture with history"] == pytest.approx(expected)


def test_samples_have_the_models_probabilities():
    fitted = tm.MarkovMixture(1, personal=True).fit(Kinds(1, 2, 40, habits=1).draw(300, 1, 30))
    rows = list(product(range(2), repeat=4))
    drawn = fitted.sample(40_000, 4, random_state=0).codes.reshape(-1, 4)
    shares = np.bincount(drawn @ [8, 4, 2, 1], minlength=16) / len(drawn)
    assert_allclose(shares, np.exp(fitted.score_samples(rows)), atol=0.008)


@pytest.mark.parametrize(
    "options",
    [
        {"order": 2},
        {"end_state": True, "by": "user"},
        {"covariates": ["kind"]},
        {"smoothing": 0},
        {"smoothing": 2, "method": "em"},
    ],
)
def test_it_combines_with_other_options_and_is_saved(options, tmp_path):
    model = tm.MarkovMixture(2, personal=True, n_init=2, random_state=0, **options).fit(LOG)
    assert model.score_samples(LOG).sum() == pytest.approx(model.log_likelihood_, rel=1e-8)
    assert_allclose(model.forecast(LOG[:9], steps=2).sum(axis=1), 1)
    model.save(tmp_path / "model.npz")
    for other in (tm.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.score_samples(LOG), model.score_samples(LOG))
        assert other.strength_table().equals(model.strength_table())


def test_a_forbidden_transition_stays_impossible():
    rows = [[0, 0, 1, 1, 2, 2], [0, 1, 1, 1, 2], [0, 0, 0, 1, 2, 2, 2]]
    model = tm.MarkovMixture(1, personal=True, forbidden=[(2, 0)]).fit(rows)
    assert model.score_samples([[2, 2, 0]])[0] == -np.inf


def test_threads_change_no_bit():
    fits = [
        tm.MarkovMixture(3, personal=True, n_init=2, n_threads=n, random_state=0).fit(LOG)
        for n in (1, 3)
    ]
    assert_array_equal(fits[0].transitions_, fits[1].transitions_)


@pytest.mark.parametrize(("state", "most"), [("root_type", 1.645), ("type", 3.74)])
def test_the_foursquare_weeks(data_dir, state, most):
    file = data_dir / "foursquare_weeks.csv.gz"
    weeks = tm.read_events(file, user="label", session="tid", state=state)
    fold = np.random.default_rng(0).permutation(193)[weeks.groups()] % 4
    model = tm.MarkovMixture(4, personal=True, by="user", n_init=4, random_state=0)
    total = sum(model.fit(weeks[fold != i]).score_samples(weeks[fold == i]).sum() for i in range(4))
    assert -total / len(weeks.codes) < most
