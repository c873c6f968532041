"""Small simulated mixtures, for the checks of a model against data."""

import numpy as np

import trailmix as tm
from trailmix.base.notices import quietly

STATES = ["a", "b", "c", "d"]


def planted(seed=0, end=False):
    rng = np.random.default_rng(seed)
    initial, moves = rng.dirichlet(np.ones(4), 2), rng.dirichlet(np.ones(4) / 2, (2, 4))
    if not end:
        return tm.MarkovMixture.from_parameters([0.6, 0.4], initial, moves, STATES)
    moves = np.pad(0.85 * moves, [(0, 0), (0, 1), (0, 1)])
    moves[:, :, -1] = [0.15] * 4 + [1]
    initial = np.pad(initial, [(0, 0), (0, 1)])
    return tm.MarkovMixture.from_parameters([0.6, 0.4], initial, moves, [*STATES, "<end>"])


def fitted(data, k=2, **options):
    with quietly():
        model = tm.MarkovMixture(k, n_init=2, n_threads=1, random_state=0, **options)
        return tm.Clusters(model.fit(data), data)
