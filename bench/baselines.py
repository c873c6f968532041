"""What trailmix's mixture is timed against: EM written well with scipy.sparse and NumPy."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import trailmix as tm
from bench.harness import seconds

Floats = NDArray[np.float64]


def count_matrix(sequences: tm.Sequences) -> sparse.csr_array:
    """(sequences, (C + 1) * C) counts, the starts in the last row of cells. Assumes no gaps."""
    n_states, codes, offsets = len(sequences.states), sequences.codes, sequences.offsets
    before = np.roll(codes, 1)
    before[offsets[:-1]] = n_states
    counts = sparse.csr_array(
        (np.ones(len(codes)), before * n_states + codes, offsets.astype(np.int32)),
        shape=(len(sequences), (n_states + 1) * n_states),
    )
    counts.sum_duplicates()
    return counts


class ScipyEm:
    """Counts once. A pass is ``X @ log(theta)``, a softmax in place, ``X.T @ g`` and an M-step."""

    def __init__(self, sequences: tm.Sequences, n_clusters: int, merge: bool = False) -> None:
        self.x = count_matrix(sequences)
        self.multiplicity = None
        rng = np.random.default_rng(0)
        if merge:
            prints = self.x @ rng.integers(2**36, size=self.x.shape[1]).astype(float)
            _, first, self.multiplicity = np.unique(prints, return_index=True, return_counts=True)
            self.x = self.x[first]
        n_states = len(sequences.states)
        self.shape = (n_states + 1, n_states, n_clusters)
        self.maximise(rng.uniform(0.5, 1.5, self.shape), np.ones(n_clusters))

    def maximise(self, sums: Floats, sizes: Floats) -> None:
        sums = sums.reshape(self.shape) + 1e-300
        sums /= sums.sum(axis=1, keepdims=True)
        self.logs = np.log(sums, out=sums).reshape(-1, self.shape[2])
        self.log_weights = np.log(sizes / sizes.sum())

    def posteriors(self) -> tuple[Floats, Floats]:
        """Posteriors times multiplicities, and each row's log-likelihood."""
        g = self.x @ self.logs
        g += self.log_weights
        top = g.max(axis=1)
        g -= top[:, None]
        np.exp(g, out=g)
        total = g.sum(axis=1)
        g *= ((1 if self.multiplicity is None else self.multiplicity) / total)[:, None]
        return g, top + np.log(total)

    def one_pass(self) -> float:
        g, scores = self.posteriors()
        self.maximise(self.x.T @ g, g.sum(axis=0))
        return float(scores.sum() if self.multiplicity is None else scores @ self.multiplicity)


def scipy_pass_seconds(sequences: tm.Sequences, n_clusters: int, merge: bool = False) -> float:
    em = ScipyEm(sequences, n_clusters, merge)
    return seconds(em.one_pass, repeats=5 if len(sequences.codes) > 500_000 else 30)
