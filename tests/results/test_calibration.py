"""Certainty and intervals, on simulated data whose truth is known."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import trailmix as tm
from bench.statistics import certainty, intervals
from bench.statistics.certainty import Case
from bench.statistics.planted import Kinds
from trailmix.mixture.learning import Learner
from trailmix.mixture.left_out import left_out_posteriors


def naive_left_out(fitted, rows, weights, posteriors, n_states):
    """Counts all the other sequences again for each one. The last row of a table is the start."""
    own = np.zeros((len(rows), n_states + 1, n_states))
    for i, row in enumerate(rows):
        for cell, count in Counter(zip([-1, *row], row, strict=False)).items():
            own[i][cell] = count
    mass = posteriors * weights[:, None]

    def usual_strengths(totals):
        seen = (totals > 0).sum(axis=-1, keepdims=True)
        rare = ((totals > 0) & (totals < 3)).sum(axis=-1, keepdims=True)
        return 4 * seen + 32 * rare, seen + rare

    def estimate(counts, strength, target):
        return (counts + strength * target) / (counts.sum(axis=-1, keepdims=True) + strength)

    totals = np.tensordot(weights, own, 1)
    (b, s), (b0, s0) = usual_strengths(totals), usual_strengths(totals.sum(axis=0))
    scores = []
    for i in range(len(rows)):
        counts = np.tensordot(np.delete(mass, i, 0).T, np.delete(own, i, 0), 1)
        frequencies = estimate(counts.sum(axis=(0, 1)), b0, 1 / n_states)
        pooled = estimate(counts.sum(axis=0), b, frequencies)
        lift = estimate(counts.sum(axis=1), s0, frequencies) / frequencies
        chains = estimate(counts, s, pooled * np.where(counts.any(axis=0), 1, lift[:, None]))
        scores.append((own[i] * np.log(chains)).sum(axis=(1, 2)))
    return softmax(scores + np.log(fitted.weights), axis=1)


def test_left_out_posteriors_equal_those_from_counting_the_others():
    rng = np.random.default_rng(0)
    rows = rng.integers(8, size=(30, 6)).tolist()
    log = tm.Sequences(rows, weights=rng.uniform(0.5, 2, 30))
    model = tm.MarkovMixture(2, smoothing=1, n_init=1, random_state=0).fit(log)
    fitted, units = model._fitted, model._fitted.units(log)
    expected = naive_left_out(fitted, rows, units.weights, model.predict_proba(log), 8)
    assert_allclose(left_out_posteriors(fitted, units, 1), expected, rtol=1e-7)


def test_threads_change_no_bit():
    log = Kinds(3, 20, 60).draw(3000, 1, 15)
    fitted = tm.MarkovMixture(3, n_init=1, random_state=0).fit(log)._fitted
    assert_array_equal(*(left_out_posteriors(fitted, fitted.units(log), n) for n in (1, 3)))


@pytest.mark.parametrize(
    "case", [Case(8, 8, 600, 10), Case(50, 35, 600, 15), Case(50, None, 600, 15)]
)
def test_certainty_is_the_share_that_is_right(case):
    right, certain, _, new_right, new_certain = certainty.calibration(case, seed=0)
    assert certain == pytest.approx(right, abs=0.07)
    assert new_certain == pytest.approx(new_right, abs=0.07)


@pytest.mark.parametrize(
    ("options", "each", "habits"),
    [
        ({"smoothing": 0}, 1, None),
        ({"by": "user"}, 2, None),
        ({"by": "user", "personal": True}, 3, 10),
        ({"order": 2, "end_state": True}, 1, None),
        ({"covariates": ["coin"]}, 1, None),
    ],
)
def test_certainty_follows_the_options_and_survives_saving(options, each, habits, tmp_path):
    drawn = Kinds(3, 30, 20, habits).draw(450, each, 15 // each)
    coin = np.random.default_rng(0).random(len(drawn))
    log = drawn._with(attributes={**drawn.attributes, "coin": coin})
    found, kind_of = certainty.fit(log, 0, **options)
    right = np.mean(kind_of[found.model.predict(log)] == log.attributes["kind"])
    certain = np.average(found.diagnostics["certainty"], weights=found.sizes["assigned"])
    assert certain < found.model.predict_proba(log).max(axis=1).mean() - 0.02
    assert certain == pytest.approx(right, abs=0.1 if "order" in options else 0.07)
    assert found.quality["separation"] < found.model.criteria(log).separation

    found.model.save(tmp_path / "model.npz")
    shuffled = log[np.random.default_rng(0).permutation(len(log))]
    loaded = tm.Clusters(tm.load(tmp_path / "model.npz"), shuffled)
    assert_allclose(loaded.diagnostics["certainty"], found.diagnostics["certainty"])


def test_new_data_keeps_its_plain_posteriors():
    kinds = Kinds(3, 20, 20)
    model = certainty.fit(kinds.draw(200, 1, 10), 0)[0].model
    new = tm.Clusters(model, kinds.draw(200, 1, 10))
    best = model.predict_proba(new.sequences).max(axis=1)
    means = [best[new.memberships["cluster"] == k].mean() for k in range(3)]
    assert_allclose(new.diagnostics["certainty"], means)


@pytest.mark.parametrize(
    ("case", "widest"), [(Case(8, 8, 60, 15), 0.4), (Case(50, 10, 600, 15), 0.15)]
)
def test_intervals_of_transitions_cover_the_truth(case, widest):
    covered, width, *_ = intervals.coverage(case, seed=0, n_refits=12)
    assert covered >= 0.9
    assert width < widest


def test_a_share_is_no_surer_than_if_its_members_were_known():
    found, _ = certainty.fit(Case(50, 10, 100, 15).kinds(0).draw(100, 1, 15), 0)
    table = found.bootstrap(5, random_state=0).clusters
    binomial = 2 * 1.96 * np.sqrt(table["share"] * (1 - table["share"]) / 100)
    assert (table["high"] - table["low"] > 0.95 * binomial).all()


def test_refits_do_not_learn_the_prior_again(monkeypatch):
    found, _ = certainty.fit(Kinds(3, 8, 8).draw(100, 1, 15), 0)
    monkeypatch.delattr(Learner, "fit")
    assert found.bootstrap(2, random_state=0).n == 2
