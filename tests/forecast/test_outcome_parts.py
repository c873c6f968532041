"""The core's prefixes and forests, and the weights of censored cases, against short references."""

import numpy as np
import pytest

from trailmix import _core
from trailmix.forecast.outcomes_forest import Forest
from trailmix.forecast.outcomes_sample import completed_weights


def test_pasts_and_futures():
    rng = np.random.default_rng(0)
    paths = rng.integers(-1, 6, (30, 9)).astype(np.int32)
    cases, lengths = np.sort(rng.integers(30, size=200)), rng.integers(10, size=200)
    state_bins = np.array([0, 1, 2, 3, 4, 4], np.int32)
    arguments = paths.ravel(), np.arange(31) * 9, cases, lengths, state_bins, 3
    bins, landmarks = _core.describe_pasts(*arguments)
    main_ahead, n_others, n_before, n_after = _core.describe_futures(*arguments)

    before, after = np.zeros(6), np.zeros(6)
    for row, (path, length) in enumerate(zip(paths[cases], lengths, strict=True)):
        seen = path[:length][path[:length] >= 0]
        ahead = set(path.tolist()) - {-1, *seen}
        assert bins[row, 3:].tolist() == np.bincount(seen, minlength=6)[:3].tolist()
        assert landmarks[row, 0] == len(seen)
        if len(seen) > 1:
            assert bins[row, :3].tolist() == state_bins[seen[[-1, -2, 0]]].tolist()
            assert paths.ravel()[landmarks[row, 1:]].tolist() == seen[[-1, -2, 0]].tolist()
        assert main_ahead[row] == sum(1 << state for state in ahead if state < 3)
        assert n_others[row] == sum(state >= 3 for state in ahead)
        before[list(ahead)] += 1
        after[seen] += 1
    np.testing.assert_array_equal([n_before, n_after], [before, after])


def test_a_forest_finds_a_rule_and_makes_little_of_noise():
    rng = np.random.default_rng(0)
    bins = rng.integers(8, size=(4000, 5)).astype(np.uint8)
    groups = np.arange(4000, dtype=np.int32)
    rule = np.isin(bins[:, 0], [1, 6]) & (bins[:, 4] > 2)
    forest = Forest(*_core.grow_means(bins, groups, rule.astype(float), 4, 0))
    np.testing.assert_allclose(forest.means(bins), rule, atol=0.01)
    noise = Forest(*_core.grow_means(bins, groups, rng.integers(2, size=4000).astype(float), 8, 0))
    assert np.abs(noise.means(bins) - 0.5).mean() < 0.02


def test_a_tree_with_a_loop_is_refused():
    zeros = np.zeros(3, np.int32)
    with pytest.raises(ValueError, match="must come after"):
        _core.find_leaves(zeros, zeros, np.zeros(3, np.uint64), zeros, np.zeros((1, 1), np.uint8))


def test_completed_weights_are_the_steps_of_the_kaplan_meier_curve():
    rng = np.random.default_rng(0)
    watched, unfinished = rng.integers(1, 9, 200), rng.random(200) < 0.4
    weights = rng.random(200)
    completed = completed_weights(watched, unfinished, weights) / weights.sum()
    surviving = 1
    for time in range(1, 8):
        hazard = weights[(watched == time) & ~unfinished].sum() / weights[watched >= time].sum()
        assert completed[watched == time].sum() == pytest.approx(surviving * hazard)
        surviving *= 1 - hazard
    assert completed.sum() == pytest.approx(1)
