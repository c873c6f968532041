"""Simulated sequences for the benchmarks."""

import numpy as np

import trailmix as tm


def sequences(n: int, n_states: int, mean_length: float, n_clusters: int = 8) -> tm.Sequences:
    """From chains with Dirichlet(1/2) rows, with lengths of 1 + Poisson."""
    rng = np.random.default_rng(0)
    rows = rng.dirichlet(np.full(n_states, 0.5), (n_clusters, n_states + 1))
    model = tm.MarkovMixture.from_parameters(
        np.full(n_clusters, 1 / n_clusters), rows[:, 0], rows[:, 1:], list(range(n_states))
    )
    return model.sample(n, 1 + rng.poisson(mean_length - 1, n), random_state=0)
