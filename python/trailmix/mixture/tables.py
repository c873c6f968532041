"""What goes into an E-step and what comes out. Each array has a column for each cluster."""

from typing import NamedTuple

import numpy as np

from trailmix import _core
from trailmix.mixture.states import Floats

type Table = tuple[Floats, Floats, Floats]  # either of the two below, as the core returns them


class LogParameters(NamedTuple):
    cells: Floats  # (cells, K) log-probabilities
    slopes: Floats  # (terms, K), on whitened covariates
    intercepts: Floats  # (K); without covariates, the log weights


class Statistics(NamedTuple):
    counts: Floats  # (cells, K) expected counts
    covariate_sums: Floats  # (terms, K)
    sizes: Floats  # (K)

    def of_clusters(self, clusters: list[int]) -> Statistics:
        return Statistics(*(part.take(clusters, axis=-1) for part in self))

    def padded_to(self, n_clusters: int) -> Statistics:
        """With empty clusters added."""
        more = (0, n_clusters - len(self.sizes))
        counts = np.pad(self.counts, [(0, 0), more])
        covariate_sums = np.pad(self.covariate_sums, [(0, 0), more])
        return Statistics(counts, covariate_sums, np.pad(self.sizes, more))


def logs_of(chances: Floats) -> Floats:
    """Logs as the core takes them, with a finite stand-in for log 0."""
    return np.log(chances, out=np.full(chances.shape, _core.LOG_ZERO), where=chances > 0)
