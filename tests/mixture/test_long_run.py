"""Long-run shares against exact answers, by each of the core's routes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import trailmix as tm


def shares_of(transitions):
    n = len(transitions)
    chain = tm.MarkovMixture.from_parameters([1], np.eye(1, n), [transitions], list(range(n)))
    return chain.stationary()[0]


def mixing_block(n, density, rng):
    block = rng.random((n, n)) * (rng.random((n, n)) < density) + np.roll(np.eye(n), 1, axis=1)
    return block / block.sum(axis=1, keepdims=True)


def limit(transitions):
    """By squaring the lazy chain, which has the same shares and no period."""
    power = (np.eye(len(transitions)) + transitions) / 2
    for _ in range(30):
        power = power @ power
        power /= power.sum(axis=1, keepdims=True)
    return power[0]


@given(st.sampled_from([1, 2, 5, 30, 150]), st.sampled_from([0.01, 0.1, 0.9]), st.integers(0, 99))
def test_any_chain_matches_its_powers(n, density, seed):
    rng = np.random.default_rng(seed)
    transitions = rng.random((n, n)) * (rng.random((n, n)) < density)
    stuck = (transitions.sum(axis=1) == 0) | (rng.random(n) < 0.02)
    transitions[stuck] = np.eye(n)[stuck]
    transitions /= transitions.sum(axis=1, keepdims=True)
    assert_allclose(shares_of(transitions), limit(transitions), atol=1e-8)


@pytest.mark.parametrize("exit_chance", [1e-12, 1e-17, 1e-130, 1e-300])
@pytest.mark.parametrize(("n", "density"), [(2, 0), (700, 0), (300, 0.5)])
def test_the_only_exits_count_however_small(n, density, exit_chance):
    transitions = np.eye(n + 2)
    transitions[:n, :n] = mixing_block(n, density, np.random.default_rng(0))
    transitions[1, n:] = exit_chance, 3 * exit_chance
    assert_allclose(shares_of(transitions), [0] * n + [0.25, 0.75], atol=1e-9)


@pytest.mark.parametrize("n", [3, 200])
def test_two_blocks_share_by_the_tiny_flows_between_them(n):
    block = mixing_block(n, 0.5, np.random.default_rng(0))
    transitions = np.kron(np.eye(2), block)
    transitions[0, n], transitions[n, 0] = 1e-130, 4e-130
    assert_allclose(shares_of(transitions), np.kron([0.8, 0.2], limit(block)), rtol=1e-8)
