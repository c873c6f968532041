"""The core's sampler against its twin, and against the exact posterior."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from topics.twins import Case, Counts, cases
from trailmix import _core

LANES = {"baseline": 4, "avx2": 8, "avx512": 16}
BATCH = 16
STEP, MASK = 0x9E3779B97F4A7C15, 2**64 - 1


def mix(x):
    x &= MASK
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & MASK
    x = (x ^ x >> 27) * 0x94D049BB133111EB & MASK
    return x ^ x >> 31


def uniform(seed, stage, group, i):
    key = mix(mix(mix(mix(seed + STEP) + stage + 1) + group) + STEP)
    return (mix(key + i * STEP) >> 40) / 2**24


def check_draws(case, n_groups, seed, lanes):
    """Every draw must be where its random number falls in equation 16, summed in the kernel's
    order: the n-gram's own topic, then lane by lane."""
    index = case.index(n_groups)
    ngrams, chain, starts = (
        case.ngrams_as_indexed(index),
        case.chain(index, seed),
        index.block_starts(),
    )
    by_lane = np.argsort(np.arange(len(case.alpha)) % lanes, kind="stable")
    batch = 1 if n_groups == 1 else BATCH
    for stage in range(n_groups + 1):
        before, n_moves, after = chain.topics(), chain.run_stages(1), chain.topics()
        assert n_moves == np.count_nonzero(before != after)
        drawn = np.zeros(len(ngrams), bool)
        for group in range(n_groups):
            block = group * n_groups + (group + stage) % n_groups
            begin, end = starts[block : block + 2].tolist()
            drawn[begin:end] = True
            counts = Counts(case, ngrams, before)
            for first in range(begin, end, batch):
                together = range(first, min(first + batch, end))
                for i in together:
                    order = np.append(before[i], by_lane[by_lane != before[i]])
                    odds = counts.conditional(ngrams[i], before[i])
                    edge = np.cumsum(odds[order])[order == after[i]][0]
                    point = uniform(seed, stage, group, i - begin)
                    assert edge - odds[after[i]] - 1e-4 <= point <= edge + 1e-4
                for i in together:
                    counts.add(ngrams[i], before[i], -1)
                    counts.add(ngrams[i], after[i], 1)
        assert (before == after)[~drawn].all()


@given(cases() | cases(exponents=(-6, 6)), st.integers(1, 3), st.integers(0, MASK))
def test_each_draw_follows_equation_16(isa, case, n_groups, seed):
    check_draws(case, n_groups, seed, LANES[isa])


@pytest.mark.parametrize("n_groups", [1, 2])
@pytest.mark.parametrize(
    "beta", [np.full(48, 1e-6), np.repeat([1e-6, 1e2], 24), np.repeat([1e6, 1e-6], 24)]
)
def test_weights_beyond_the_range_of_a_float(isa, beta, n_groups):
    documents = np.random.default_rng(0).integers(12, size=(4, 70)).tolist()
    check_draws(Case(documents, 12, 12, 1, np.full(3, 0.5), beta, False), n_groups, 1, LANES[isa])


def test_common_labels_in_segments_of_their_own(isa):
    documents = np.random.default_rng(0).choice(4, (40, 32), p=[0.45, 0.45, 0.05, 0.05]).tolist()
    check_draws(Case(documents, 4, 4, 1, np.ones(5), np.full(3, 0.1), False), 2, 0, LANES[isa])


@given(cases(), st.integers(2, 5))
def test_blocks_of_a_stage_share_no_document_or_first_label(case, n_groups):
    index = case.index(n_groups)
    block = np.repeat(np.arange(n_groups**2), np.diff(index.block_starts()))
    for values, group in zip(index.fields()[:2], divmod(block, n_groups)[::-1], strict=True):
        assert len(set(zip(values, group, strict=True))) == len(set(values))


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize(
    ("documents", "beta"),
    [([[0, 1, 0], [1, 1]], [0.4]), ([[0, 1, 0, 1, 1], [0, 1, 1, 0]], [0.4, 0.2, 0.7])],
)
def test_frequencies_match_the_exact_posterior(isa, documents, beta, joint):
    case = Case(documents, 2, 2, 1, np.array([0.9, 0.3]), np.array(beta), joint)
    index = case.index()
    ngrams, chain = case.ngrams_as_indexed(index), case.chain(index)
    states = list(product(range(2), repeat=len(ngrams)))

    def posterior(case):
        return softmax([Counts(case, ngrams, topics).log_joint() for topics in states])

    draws = [(chain.run_stages(3), chain.topics())[1] for _ in range(30_000)]
    seen = np.bincount(np.ravel_multi_index(np.transpose(draws), [2] * len(ngrams))) / len(draws)
    assert abs(seen - posterior(case)).sum() / 2 < 0.02
    if case.ngram > 1:
        assert abs(seen - posterior(replace(case, joint=not joint))).sum() / 2 > 0.04


@given(cases(), st.integers(1, 3))
def test_log_joint_and_learning_priors(case, n_groups):
    index = case.index(n_groups)
    ngrams, chain = case.ngrams_as_indexed(index), case.chain(index)
    chain.run_stages(3)
    before = chain.log_joint(learn_priors=False)
    assert before == pytest.approx(Counts(case, ngrams, chain.topics()).log_joint(), abs=1e-6)
    after = chain.log_joint(learn_priors=True)
    learnt = replace(case, alpha=chain.priors()[0], beta=chain.priors()[1])
    assert after == pytest.approx(Counts(learnt, ngrams, chain.topics()).log_joint(), abs=1e-6)
    assert after >= before - 1e-6


@given(cases(), st.integers(1, 3))
def test_counts_are_averaged_over_samples(case, n_groups):
    index = case.index(n_groups)
    ngrams, chain, samples = case.ngrams_as_indexed(index), case.chain(index), []
    for _ in range(3):
        chain.run_stages(n_groups)
        chain.keep_sample()
        samples.append(Counts(case, ngrams, chain.topics()))
    documents, firsts, keys, starts, topics, counts = chain.mean_counts()
    np.testing.assert_allclose(documents, sum(s.documents for s in samples) / 3)
    np.testing.assert_allclose(firsts, sum(s.firsts for s in samples) / 3)
    expected = (sum(s.pairs for s in samples) / 3).swapaxes(0, 1)
    pairs = np.zeros(expected.shape)
    pairs.reshape(-1, len(case.alpha))[np.repeat(keys, np.diff(starts)), topics] = counts
    # Which of two n-grams with equal records holds which pair seen once is not told by the index.
    np.testing.assert_allclose(pairs.sum(axis=2), expected.sum(axis=2))
    repeated = expected.sum(axis=3).round() > 1
    np.testing.assert_allclose(pairs[repeated], expected[repeated])
    np.testing.assert_allclose(pairs.sum(axis=3), expected.sum(axis=3))


def test_counts_past_two_to_the_24():
    """Nearly all the n-grams are in one topic, which a float could not count."""
    n = 2**24 + 50_001
    corpus = _core.Corpus(np.zeros(n + 1, np.int32), np.array([0, n + 1]), 1, 1, 2, 1)
    index, start = _core.NgramIndex(corpus, 2, 1), np.zeros(n, np.uint16)
    start[:: n // 1000] = 1
    chain = _core.GibbsChain(index, np.ones(2), np.ones(2), False, start, 0, 1)
    assert chain.run_stages(2) == pytest.approx(2000, abs=200)
    chain.keep_sample()
    documents, firsts, *_, pairs = chain.mean_counts()
    expected = np.bincount(chain.topics()).tolist()
    assert documents[0].tolist() == firsts[0].tolist() == pairs.tolist() == expected
