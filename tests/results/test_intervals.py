import numpy as np
import pandas as pd
import pytest
from scipy import stats

import trailmix as tm
from trailmix.results.intervals import Levels

N_TRIALS = 600


def sequences(n, **columns):
    return tm.Sequences.from_codes(np.zeros(n, int), np.arange(n + 1), ["a"], **columns)


def trials(n_users, rng):
    """Each level is one simulated study, whose users have from 1 to about 50 sequences."""
    sizes = rng.geometric(0.1, N_TRIALS * n_users)
    user = np.repeat(np.arange(len(sizes)), sizes)
    data = sequences(len(user), users=user, weights=rng.uniform(0.5, 2, len(user)))
    return Levels(data, user // n_users, N_TRIALS), user


def coverage(estimate, truth):
    return np.mean((estimate.low <= truth) & (truth <= estimate.high))


def test_counts_are_copies():
    counts, values = np.array([3, 0, 1, 7, 2]), np.array([1.0, 9, 4, 2, 6])
    ours = Levels(sequences(5, counts=counts), np.zeros(5, int), 1)
    theirs, copied = Levels(sequences(13), np.zeros(13, int), 1), values.repeat(counts)
    assert np.ravel(ours.mean(values)) == pytest.approx(np.ravel(theirs.mean(copied)))
    assert np.ravel(ours.share(values > 3)) == pytest.approx(np.ravel(theirs.share(copied > 3)))


@pytest.mark.parametrize("hits", [0, 1, 7, 20])
def test_independent_sequences_get_the_exact_binomial_interval(hits):
    found = Levels(sequences(20), np.zeros(20, int), 1).share(np.arange(20) < hits)
    exact = stats.binomtest(hits, 20).proportion_ci()
    assert np.ravel(found) == pytest.approx([hits / 20, exact.low, exact.high])


def test_values_are_those_of_a_groupby_and_an_empty_level_has_none():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"level": rng.integers(-1, 2, 200), "kind": rng.integers(3, size=200)})
    table["w"], table["x"] = rng.random(200), np.where(table.kind == 0, np.nan, rng.random(200))
    data = sequences(200, weights=table.w, users=rng.integers(30, size=200))
    levels = Levels(data, table.level.to_numpy(), 3)
    shares, means = levels.shares(table.kind.to_numpy(), 3), levels.mean(table.x.to_numpy())
    for k in (0, 1):
        own = table[table.level == k]
        assert shares.value[k] == pytest.approx(own.groupby("kind").w.sum() / own.w.sum())
        assert means.value[k] == pytest.approx(np.average(own.x.dropna(), weights=own.dropna().w))
    assert np.isnan(np.array(shares)[:, 2]).all()
    assert np.isnan(np.array(means)[:, 2]).all()


@pytest.mark.parametrize("n_users", [3, 10, 60])
@pytest.mark.parametrize("truth", [0.02, 0.4, 0.97])
@pytest.mark.parametrize("spread", [0.2, 20])
def test_shares_cover_when_users_repeat_themselves(n_users, truth, spread):
    rng = np.random.default_rng(1)
    levels, user = trials(n_users, rng)
    habit = rng.beta(spread * truth, spread * (1 - truth), user.max() + 1)
    found = levels.share(rng.random(len(user)) < habit[user])
    assert coverage(found, truth) > 0.935
    assert n_users < 60 or np.mean(found.high - found.low) < 0.35


@pytest.mark.parametrize("n_users", [4, 60])
@pytest.mark.parametrize(("draw", "truth"), [("normal", 0), ("exponential", 1)])
def test_means_cover_when_users_repeat_themselves(n_users, draw, truth):
    rng = np.random.default_rng(2)
    levels, user = trials(n_users, rng)
    values = getattr(rng, draw)(size=user.max() + 1)[user] + rng.normal(0, 0.3, len(user))
    found = levels.mean(values)
    assert coverage(found, truth) > 0.93
    assert n_users < 60 or coverage(found, truth) < 0.99
