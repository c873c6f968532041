"""Counted data and its prior, ready to be fitted with any number of clusters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from trailmix import _core
from trailmix.base.progress import progress_bar
from trailmix.base.runtime import require_memory
from trailmix.mixture.cells import END, Floats, Grammar, Indices, Tree, distinct
from trailmix.mixture.chains import logs_of
from trailmix.mixture.covariates import Design
from trailmix.mixture.fitted import Fitted, Search
from trailmix.mixture.settings import Settings
from trailmix.mixture.smoothing import Prior
from trailmix.mixture.units import Units

_SLOPE_PRECISION = 1 / 2.5**2  # of the normal prior on whitened slopes, when smoothing
_ENOUGH_EVENTS = 10  # for each parameter of a chain, to search at a high order
_TABLES_HELD = 9  # by the search at its leanest, and by the result

Expect = Callable[[Floats], tuple[float, Floats]]


def observed_cells(units: Units, n_threads: int) -> Indices:
    return distinct(_core.observed_cells(units.grammar.core, units.core, units.weights, n_threads))


def count(units: Units, keys: Indices, n_threads: int, x: Floats | None = None) -> _core.Counts:
    x = np.zeros((len(units.weights), 0)) if x is None else x
    return _core.Counts(units.grammar.core, units.core, units.weights, keys, x, n_threads)


class Problem(ABC):
    """A model over some cells, whose E-step is ``expect``.

    Its tables have a column a cluster, and a row for each cell, then for each whitened covariate,
    then one for the clusters themselves: their log prior, or their sizes.
    """

    design: Design | None = None
    whitening: Floats = np.ones((1, 1))
    covariates: _core.Counts | None = None

    def __init__(self, grammar: Grammar, keys: Indices, expect: Expect, settings: Settings) -> None:
        if not len(keys):
            raise ValueError("the sequences have no start or transition to fit")
        if any(source == END for source, _ in settings.forbidden) and grammar.end_state:
            raise ValueError(f"nothing follows {END!r}, so it cannot start a forbidden transition")
        self.cells = Tree(grammar, keys)
        self.expect = expect
        self.settings = settings
        self.totals = expect(np.zeros((len(keys) + len(self.whitening), 1)))[1][:, 0]
        self.pooled = self.totals[: len(keys)]
        forbidden = distinct(grammar.cells(settings.forbidden))
        self.prior = Prior(grammar, keys, self.pooled, forbidden, settings.smoothing)
        self.strengths = self.prior.strengths[self.prior.tree.row_of(self.cells.contexts)]
        self.ridge = _SLOPE_PRECISION if settings.smoothing else 0.0
        self.n_free = len(keys) - 2 * len(self.cells.starts)  # observed cells less their rows

    @property
    def events_per_parameter(self) -> float:
        """Of one chain."""
        return float(self.pooled.sum()) / max(self.n_free, 1)

    def mixture(self, n_clusters: int) -> _core.Mixture:
        require_memory(
            8 * _TABLES_HELD * len(self.pooled) * (n_clusters + 2),
            f"fitting {n_clusters} clusters to {len(self.pooled):,} distinct transitions",
            "use fewer clusters, fewer states or a lower order",
        )
        offsets = np.append(self.cells.starts, len(self.pooled))
        targets = self.prior.targets[self.prior.fitted_cells]
        return _core.Mixture(
            n_clusters, offsets, self.strengths, targets, self.covariates, self.ridge
        )

    def logs(self, fitted: Fitted) -> Floats:
        """Another fit's parameters as a table. It must have the same states."""
        n = len(self.pooled)
        table = np.zeros((n + len(self.whitening), len(fitted.weights)))
        listed = np.flatnonzero(~self.cells.is_other)
        table[listed] = fitted.chains.core.cell_logs(self.cells.keys[listed])
        table[-1] = logs_of(fitted.weights)
        if fitted.coefficients is not None and fitted.design == self.design:
            table[n:] = np.linalg.solve(self.whitening, np.roll(fitted.coefficients, -1, axis=0))
        return table

    @abstractmethod
    def solve(self, n_clusters: int, starts: list[Floats]) -> "_core.Outcome":
        """Fit from tables of expected counts, or from random starts, or for a search from both."""

    def fit(self, init: Fitted | None) -> Fitted:
        n_clusters = self.settings.n_clusters
        if init is None:
            return self.fitted(self.solve(n_clusters, []))
        if init.chains.grammar.states != self.cells.grammar.states:
            raise ValueError("init must have the same states as the data, in the same order")
        if len(init.weights) != n_clusters:
            raise ValueError(
                f"init has {len(init.weights)} clusters, but n_clusters is {n_clusters}"
            )
        log_likelihood, counts = self.expect(self.logs(init))
        if self.settings.max_iter > 0:
            return self.fitted(self.solve(n_clusters, [counts]), not self.settings.search)
        if init.chains.grammar != self.cells.grammar or init.design or self.design:
            raise ValueError("max_iter=0 needs an init of the same order, and no covariates")
        if log_likelihood < _core.LOG_ZERO / 2:
            log_likelihood = -np.inf
        search = Search(log_likelihood, False, np.zeros(0), np.zeros(0), 0, 1, [], [])
        return replace(init, n_free=self.n_free, by=self.settings.by, search=search)

    def fitted(self, outcome: "_core.Outcome", keep_order: bool = False) -> Fitted:
        sizes = outcome["counts"][-1]
        order = np.arange(len(sizes)) if keep_order else np.argsort(-sizes, kind="stable")
        counts, sizes = outcome["counts"][: len(self.pooled), order], sizes[order]
        chains = self.prior.chains(counts)
        coefficients = outcome["coefficients"]
        if coefficients is not None:
            coefficients = np.roll(self.whitening @ coefficients[:, order], 1, axis=0)
            coefficients = coefficients - coefficients[:, :1]
        empty = sizes < 1e-3 * min(1.0, sizes.mean())
        search = Search(
            outcome["log_likelihood"],
            outcome["converged"],
            outcome["trace"],
            outcome["trials"],
            outcome["n_best"],
            outcome["n_passes"],
            np.flatnonzero(empty).tolist(),
            _duplicates(counts, sizes, chains.values[self.prior.fitted_cells], ~empty),
        )
        by, smoothing = self.settings.by, self.settings.smoothing
        weights = sizes / sizes.sum()
        return Fitted(
            chains, weights, self.n_free, by, smoothing, self.design, coefficients, search
        )


def _duplicates(
    counts: Floats, sizes: Floats, chances: Floats, used: "np.typing.NDArray[np.bool_]"
) -> list[tuple[int, int]]:
    """Each cluster that an earlier one matches to within 0.01 nats for the units of both."""
    logs = np.log(np.maximum(chances, 1e-300, out=chances), out=chances)
    scores = counts.T @ logs / np.maximum(sizes, 1e-300)[:, None]
    loss = np.abs(np.diag(scores)[:, None] - scores)
    alike = np.tril((loss + loss.T < 0.01) & used & used[:, None], -1)
    return [(int(alike[k].argmax()), k) for k in np.flatnonzero(alike.any(axis=1)).tolist()]


@contextmanager
def reporting(title: str, show: bool | None) -> Iterator[Callable[[float, float], None]]:
    """The core's callback for progress."""
    with progress_bar(title, show) as report:
        yield lambda share, best: report(share, "" if np.isnan(best) else f"best {best:,.1f}")


class LocalProblem(Problem):
    """A problem whose data is in this process."""

    def __init__(self, units: Units, settings: Settings) -> None:
        grammar, n_threads = units.grammar, settings.n_threads
        keys = grammar.with_others(observed_cells(units, n_threads))
        x = None
        if settings.covariates and len(keys):
            self.design = Design.of(units, settings.covariates)
            matrix = self.design.matrix(units)
            self.whitening = self.design.whitening(matrix, units.weights)
            # Unlike BLAS, einsum gives equal rows equal bits, so that they merge.
            x = np.einsum("ni,ij->nj", matrix, self.whitening[:-1, :-1]) + self.whitening[-1, :-1]
            none = np.zeros(0, np.int64)
            blank = _core.Units(np.zeros(0, np.int32), np.zeros(len(x) + 1, np.int64), 0, none)
            self.covariates = _core.Counts(grammar.core, blank, units.weights, none, x, n_threads)
        self.units = units
        self.counts = counts = count(units, keys, n_threads, x)
        super().__init__(grammar, keys, lambda logs: counts.expect(logs, n_threads), settings)

    def _one_order_lower(self, n_clusters: int) -> Fitted:
        grammar = replace(self.units.grammar, order=self.units.grammar.order - 1)
        lower = LocalProblem(Units(self.units.sequences, grammar, self.settings.by), self.settings)
        return lower.fitted(lower.solve(n_clusters, []))

    def solve(self, n_clusters: int, starts: list[Floats]) -> "_core.Outcome":
        s = self.settings
        thin = self.units.grammar.order > 1 and self.events_per_parameter < _ENOUGH_EVENTS
        if not (thin and s.search and s.smoothing and n_clusters > 1):
            return self._run(n_clusters, starts, s.search)
        # A search among so many rare contexts would fit their noise, so it is made on shorter ones.
        lower = self._one_order_lower(n_clusters)
        starts = [*(start for start in starts if start[-1].all()), self.expect(self.logs(lower))[1]]
        found = lower.search
        assert found is not None
        del lower
        outcome = self._run(n_clusters, starts, search=False)
        outcome["trials"], outcome["n_best"] = found.trials, found.n_best
        return outcome

    def _run(self, n_clusters: int, starts: list[Floats], search: bool) -> "_core.Outcome":
        s = self.settings
        with reporting(f"{n_clusters} clusters", s.progress) as report:
            return self.mixture(n_clusters).fit(
                self.counts, starts, search, s.n_init, s.max_iter, s.tol, s.seed,
                s.time_limit, report, s.n_threads,
            )  # fmt: skip
