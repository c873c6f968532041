"""Whether the p-values and intervals of ``coefficient_table`` mean what they say."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

import trailmix as tm
from bench.harness import table

N_STATES = 5
LENGTH = 15
INTERCEPT = -0.3
LOYALTY = 0.8  # the chance that a sequence is of its user's own kind
HABITS = 10  # with habits, a user's rows are Dirichlet with this total around their kind's
WEIGHT_SPREAD = 0.7  # of the log of a survey weight; it costs two fifths of the sample's worth


def simulate(seed, effect, n_users, sequences_each, survey=False, habits=False):
    """Two kinds. The second has log odds of INTERCEPT + effect * x, and x is a coin flip a user.

    With one sequence each, the log has no users.
    """
    rng = np.random.default_rng(seed)
    shape = (n_users, sequences_each)
    x = rng.permutation(n_users) % 2
    chance = expit(INTERCEPT + effect * x)[:, None]
    own_kind, fresh_kind = rng.random((n_users, 1)) < chance, rng.random(shape) < chance
    kind = np.where(rng.random(shape) < LOYALTY, own_kind, fresh_kind).astype(int).ravel()
    user = np.arange(n_users).repeat(sequences_each)

    # (users, kinds, the start and each state, states)
    chains = rng.dirichlet(np.full(N_STATES, 2.0), (2, 1 + N_STATES))
    rows = np.broadcast_to(chains, (n_users, *chains.shape))
    if habits:
        rows = rng.gamma(HABITS * rows)
    cumulative = rows.cumsum(axis=3) / rows.sum(axis=3, keepdims=True)
    codes = np.full((len(user), 1 + LENGTH), -1)
    for step in range(LENGTH):
        edges = cumulative[user, kind, codes[:, step] + 1, :-1]
        codes[:, step + 1] = (edges < rng.random((len(user), 1))).sum(axis=1)

    return tm.Sequences.from_codes(
        codes[:, 1:].ravel(),
        np.arange(len(user) + 1) * LENGTH,
        list(range(N_STATES)),
        users=user if sequences_each > 1 else None,
        weights=rng.lognormal(0, WEIGHT_SPREAD, n_users)[user] if survey else None,
        attributes={"x": x[user], "kind": kind},
    )


def rates(n_runs, effect, n_users, sequences_each, survey=False, personal=False, **params):
    """How often p < 0.05, and how often the 95% interval holds the true effect."""
    significant, covered = [], []
    for seed in range(n_runs):
        log = simulate(seed, effect, n_users, sequences_each, survey, habits=personal)
        model = tm.MarkovMixture(2, covariates=["x"], personal=personal, random_state=0, **params)
        row = model.fit(log).coefficient_table(log).loc[1, "x"]
        is_swapped = np.mean(model.predict(log) == log.attributes["kind"]) < 0.5
        odds_ratio = np.exp(-effect if is_swapped else effect)
        significant.append(row["p_value"] < 0.05)
        covered.append(row["odds_ratio_low"] <= odds_ratio <= row["odds_ratio_high"])
    return {"significant": float(np.mean(significant)), "covered": float(np.mean(covered))}


def figures(n_runs=100, **params):
    """A row for each design. Where the effect is 0, ``significant`` is the false positive rate."""
    sizes = [(300, 1), (30, 12), (300, 12)]
    designs = [(*size, survey, False) for size, survey in product(sizes, (False, True))]
    designs += [(30, 12, False, True), (300, 12, False, True)]
    names = ("effect", "n_users", "sequences_each", "survey", "personal")
    cases = [dict(zip(names, (e, *d), strict=True)) for d, e in product(designs, (0, 1))]
    return pd.DataFrame([case | rates(n_runs, **case, **params) for case in cases])


def run():
    found = figures(n_init=1)  # two kinds are easy to find, and there are thousands of fits
    table(
        "A covariate's p-values and 95% intervals, on simulated logs",
        ["Effect", "Users", "Sequences each", "Weights", "Personal", "p < 0.05", "Covered"],
        found.round(3).astype(str).to_numpy().tolist(),
    )
