"""Equations 17 to 19, new documents, held-out probability and sampling."""

import pickle
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import trailmix as tm
from topics.twins import random_sequences


@st.composite
def small_models(draw):
    """A fitted model, and new sequences. Either may have gaps."""
    ngram, seed = draw(st.sampled_from([1, 2, 3, 8, 48])), draw(st.integers(0, 999))
    length = ngram + draw(st.integers(3, 20))
    train, new = (
        random_sequences(n, length, gaps=draw(st.sampled_from([0, 0.1])), seed=seed + n)
        for n in (6, 2)
    )
    model = tm.DNTM(
        draw(st.sampled_from([1, 3, 17, 40])),
        ngram,
        bands=draw(st.integers(1, 3)),
        stride=draw(st.integers(1, 2)),
        normalization=draw(st.sampled_from(["conditional", "joint"])),
        n_sweeps=12,
        random_state=seed,
    )
    return model.fit(train), new


def labels_of(model, sequence):
    """None for a gap that the model has no label for."""
    number = {label: i for i, label in enumerate(model.labels_)}
    bands = model.bands * np.arange(len(sequence)) // len(sequence)
    return [number.get(label) for label in zip(sequence, bands, strict=True)]


def distant_tables(model):
    """(distance - 1, first label, later label, topic)."""
    topics, distances = range(model.n_topics), range(1, model.ngram)
    return [np.stack([model.distant_labels(k, j) for k in topics], axis=-1) for j in distances]


@given(small_models())
def test_transform_matches_its_twin(isa, case):
    model, new = case
    firsts, distant = model.first_labels().T, distant_tables(model)
    for sequence, mix in zip(new, model.transform(new, n_sweeps=5), strict=True):
        labels, logs = labels_of(model, sequence), []
        for at in range(0, len(labels) - model.ngram + 1, model.stride):
            if sequence[at] is not None:
                first, later = labels[at], enumerate(labels[at + 1 : at + model.ngram])
                factors = [distant[j][first, label] for j, label in later if label is not None]
                logs.append(np.log([firsts[first], *factors]).sum(axis=0))
        logs = np.reshape(logs, (-1, model.n_topics))
        shares = np.zeros_like(logs)
        for step in (1, 0.8, 0.8, 0.8, 0.8):
            others = np.maximum(shares.sum(axis=0) - shares, 0)
            shares += step * (softmax(logs + np.log(others + model.alpha_), axis=1) - shares)
        expected = shares.sum(axis=0) + model.alpha_
        np.testing.assert_allclose(mix, expected / expected.sum(), atol=2e-3)


@given(small_models(), st.integers(1, 12))
def test_score_matches_its_twin(case, block):
    model, new = case
    firsts, distant = model.first_labels().T, distant_tables(model)
    expected = np.zeros(len(new))
    for d, sequence in enumerate(new):
        labels, learnt, at = labels_of(model, sequence), model.alpha_.copy(), 0
        rivals = [[i for i, (s, b) in enumerate(model.labels_) if s and b == band]
                  for band in model.bands * np.arange(len(labels)) // len(labels)]  # fmt: skip
        for start in range(0, len(labels), block):
            mix, end = learnt.copy(), min(start + block, len(labels))
            while at < end:
                if sequence[at] is None:
                    at += 1
                    continue
                first, stop = labels[at], min(at + model.ngram, end)
                odds = mix * firsts[first] / (mix @ firsts[rivals[at]].sum(axis=0))
                for j, step in enumerate(range(at + 1, stop)):
                    if sequence[step] is not None:
                        odds *= distant[j][first, labels[step]] / distant[j][
                            first, rivals[step]
                        ].sum(0)
                expected[d] += np.log(odds.sum())
                learnt, at = learnt + odds / odds.sum(), stop
    np.testing.assert_allclose(model.score_samples(new, block), expected, rtol=1e-9)
    assert model.score(new, block) == pytest.approx(expected.sum() / new.event_counts.sum())


@pytest.mark.parametrize("normalization", ["conditional", "joint"])
@pytest.mark.parametrize(
    ("ngram", "block"), [(1, None), (1, 4), (3, None), (4, None), (4, 3), (2, 5)]
)
@pytest.mark.parametrize("gap", [None, 0, 2])
def test_probabilities_of_all_days_sum_to_one(normalization, ngram, block, gap):
    model = tm.DNTM(3, ngram, bands=3, normalization=normalization, n_sweeps=20, random_state=0)
    model.fit(random_sequences(12, 6, gaps=0.15))
    every_day = list(product(*([None] if step == gap else "abc" for step in range(6))))
    assert np.exp(model.score_samples(every_day, block)).sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("normalization", ["conditional", "joint"])
def test_estimates_of_one_topic_by_hand(normalization):
    options = {"beta": [0.5, 0.25, 1], "learn_priors": False, "normalization": normalization}
    # The n-grams are aaa, aab and bba.
    model = tm.DNTM(1, 3, n_sweeps=2, **options).fit([list("aaab"), list("bba")])
    np.testing.assert_allclose(model.first_labels(), [[2.5 / 4, 1.5 / 4]])
    for distance, smoothed in [
        (1, np.array([[2.25, 0.25], [0.25, 1.25]])),
        (2, np.array([[2, 2], [2, 1]])),
    ]:
        below = smoothed.sum() if normalization == "joint" else smoothed.sum(1, keepdims=True)
        np.testing.assert_allclose(model.distant_labels(0, distance), smoothed / below)


def test_estimates_of_two_topics_that_share_nothing():
    options = {"alpha": 0.01, "beta": 1e-6, "learn_priors": False, "random_state": 0}
    model = tm.DNTM(2, 2, n_sweeps=40, **options).fit([["a"] * 31, ["b", "c"] * 5 + ["b"]] * 9)
    expected = np.array([[30.01, 0.01], [0.01, 10.01]])
    np.testing.assert_allclose(model.doc_topic_[:2], expected / [[30.02], [10.02]])
    np.testing.assert_allclose(model.first_labels(), [[1, 0, 0], [0, 0.5, 0.5]], atol=1e-6)
    np.testing.assert_allclose(model.distant_labels(1, 1)[1:], [[0, 0, 1], [0, 1, 0]], atol=1e-6)


def test_a_pair_seen_once_goes_with_its_ngram():
    sequences = [["a"] * 20 + ["x"], ["a"] * 2 + ["b"] * 30 + ["y"], *[["a"] * 9, ["b"] * 30] * 9]
    model = tm.DNTM(2, 2, alpha=0.01, learn_priors=False, random_state=0).fit(sequences)
    of_b, of_a = model.distant_labels(0, 1), model.distant_labels(1, 1)
    a, b, x, y = range(4)
    assert of_b[b, y] > 50 * of_b[b, x]
    assert of_a[a, x] > 50 * of_a[a, y]


def test_transform_agrees_with_training_and_leaves_the_model(model, days):
    before = pickle.dumps(model)
    mix = model.transform(days)
    assert pickle.dumps(model) == before
    assert abs(mix - model.doc_topic_).mean() < 0.01
    np.testing.assert_array_equal(model.transform(days[5:9]), mix[5:9])


def test_work_cut_into_pieces_gives_the_same(model, days, monkeypatch):
    whole = model.transform(days), model.score_samples(days)
    monkeypatch.setattr("trailmix.topics.inference.WORK_PER_CALL", 1e5)
    np.testing.assert_array_equal(model.transform(days), whole[0])
    np.testing.assert_array_equal(model.score_samples(days), whole[1])


@pytest.mark.parametrize(("n_topics", "ngram"), [(3, 4), (1, 3), (1, 1)])
def test_samples_have_the_probabilities_that_are_scored(n_topics, ngram):
    model = tm.DNTM(n_topics, ngram, bands=2, learn_priors=False, beta=0.3, random_state=0)
    if n_topics > 1:
        model.alpha = 1e4  # every sequence has the same mix, which the score assumes at its start
    model.fit(random_sequences(9, 4, "ab", gaps=0.1))
    every_day, n = list(product("ab", repeat=4)), 20_000
    seen = Counter(map(tuple, model.sample(n, random_state=0)))
    shares = [seen[day] / n for day in every_day]
    np.testing.assert_allclose(shares, np.exp(model.score_samples(every_day)), atol=0.01)


def test_samples_keep_the_clock_and_follow_the_seed(model, days):
    drawn = model.sample(5, random_state=1)
    assert (drawn.clock, drawn.states, set(drawn.lengths)) == (days.clock, days.states, {48})
    assert list(drawn) == list(model.sample(5, random_state=1)) != list(model.sample(5, None, 2))
