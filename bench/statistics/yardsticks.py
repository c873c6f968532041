"""How often each caution about simpler accounts is given, on simulated logs of known truth."""

import warnings
from collections import Counter

import numpy as np

import trailmix as tm
from bench.harness import table
from bench.statistics.planted import Kinds

N_CLUSTERS = 3
LENGTH = 20
SEQUENCES_EACH = 4
HABITS = 5  # a user's rows are Dirichlet with this total around their kind's
BACK = 0.3  # the chance of pressing the back button

# What each caution says, in the order of the table's columns.
PHRASES = {
    "one kind": "one kind",
    "habits": "Personal habits explain",
    "memory": "A longer memory explains",
    "real kinds too": "real kinds too",
}


def with_back_button(log, seed):
    """One second-order chain: each step either returns to the state before last, or is random."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(len(log.states), size=(len(log), LENGTH), dtype=np.int32)
    for step in range(2, LENGTH):
        goes_back = rng.random(len(log)) < BACK
        codes[goes_back, step] = codes[goes_back, step - 2]
    return tm.Sequences.from_codes(codes.ravel(), log.offsets, log.states, users=log.users)


def simulate(truth, n_states, n_users, seed):
    n_kinds = N_CLUSTERS if truth.startswith("kinds") else 1
    habits = HABITS if "habits" in truth else None
    kinds = Kinds(n_kinds, n_states, habits=habits, seed=seed)
    log = kinds.draw(n_users, SEQUENCES_EACH, LENGTH)
    return with_back_button(log, seed) if truth == "second order" else log


def caution_counts(truth, n_states, n_runs, n_users=200, by="sequence"):
    """In how many runs each caution is given, and in how many there is none of any sort."""
    counts = Counter()
    for seed in range(n_runs):
        log = simulate(truth, n_states, n_users, seed)
        model = tm.MarkovMixture(N_CLUSTERS, by=by, n_init=4, n_threads=1, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of spare clusters
            model.fit(log)
        text = " ".join(tm.Clusters(model, log).cautions)
        counts.update(name for name, phrase in PHRASES.items() if phrase in text)
        if not text:
            counts["no caution"] += 1
    return counts


def run(n_runs=3):
    truths = ["one chain", "habits", "second order", "kinds", "kinds with habits"]
    columns = [*PHRASES, "no caution"]

    def rows():
        for truth in truths:
            for n_states in (8, 50):
                for by in ("sequence", "user"):
                    counts = caution_counts(truth, n_states, n_runs, by=by)
                    yield truth, n_states, by, *(counts[name] for name in columns)

    title = f"Cautions on {N_CLUSTERS} clusters, in {n_runs} simulated logs of 200 users"
    table(title, ["Truth", "States", "By", *columns], rows())
