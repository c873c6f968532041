"""Whether members are as often in the right cluster as their certainty says."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

import trailmix as tm
from bench.harness import table
from bench.statistics.planted import Kinds
from trailmix.base.notices import quietly

N_KINDS = 3


class Case(NamedTuple):
    n_states: int
    likeness: float | None  # None for chains whose rows are drawn independently and uniformly
    n_sequences: int
    length: int

    def kinds(self, seed):
        kinds = Kinds(N_KINDS, self.n_states, self.likeness, seed=seed)
        if self.likeness is None:
            kinds.rows = kinds.rng.dirichlet(np.ones(self.n_states), kinds.rows.shape[:2])
        return kinds


CASES = [
    Case(8, 8, 600, 10),
    Case(8, 30, 2000, 15),
    Case(8, 60, 300, 60),
    Case(8, None, 600, 8),
    Case(50, 10, 600, 15),
    Case(50, 35, 600, 15),
    Case(50, 200, 300, 100),
    Case(50, None, 600, 15),
    Case(300, 30, 1000, 20),
    Case(300, 60, 1000, 20),
    Case(300, 100, 400, 100),
    Case(300, None, 1500, 100),
]
# The search cannot find these kinds, and its clusters are mostly noise.
HOPELESS = [Case(8, 30, 600, 8), Case(50, 60, 600, 15), Case(300, 400, 400, 100)]


def fit(log, seed, **options):
    """The clusters, and the planted kind that each stands for."""
    model = tm.MarkovMixture(N_KINDS, n_init=4, random_state=seed, n_threads=1, **options)
    with quietly():
        model.fit(log)
    pairs = model.predict(log) * N_KINDS + log.attributes["kind"]
    both = np.bincount(pairs, minlength=N_KINDS**2).reshape(N_KINDS, N_KINDS)
    return tm.Clusters(model, log), linear_sum_assignment(both, maximize=True)[1]


def calibration(case, seed, **options):
    """The share right, the certainty and the plain posterior; then the first two on new data."""
    kinds = case.kinds(seed)
    log, new = (kinds.draw(case.n_sequences, 1, case.length) for _ in range(2))
    found, kind_of = fit(log, seed, **options)

    def right_and_certain(clusters):
        assigned = kind_of[clusters.memberships["cluster"]]
        right = np.mean(assigned == clusters.sequences.attributes["kind"])
        certainties, sizes = clusters.diagnostics["certainty"], clusters.sizes["assigned"]
        return right, np.average(certainties, weights=sizes)

    plain = found.model.predict_proba(log).max(axis=1).mean()
    with quietly():
        return *right_and_certain(found), plain, *right_and_certain(tm.Clusters(found.model, new))


def run(n_seeds=2):
    header = ["States", "Likeness", "Sequences", "Length", "Right", "Certainty", "Plain posterior"]
    header += ["New: right", "New: certainty"]

    def row(case):
        figures = np.mean([calibration(case, seed) for seed in range(n_seeds)], axis=0)
        described = ["independent" if value is None else value for value in case]
        return [*described, *(f"{figure:.2f}" for figure in figures)]

    table("Certainty on simulated kinds", header, map(row, CASES))
    table("Certainty where the kinds cannot be found", header, map(row, HOPELESS))
