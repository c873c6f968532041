"""Counted data and its prior, fitted by the core's search (cpp/em/search.cpp)."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trailmix import _core
from trailmix.base.progress import progress_bar
from trailmix.base.runtime import require_memory
from trailmix.mixture.chains import Chains
from trailmix.mixture.counted import Counted
from trailmix.mixture.fitted import Fitted, Search
from trailmix.mixture.settings import Settings
from trailmix.mixture.states import Floats
from trailmix.mixture.strengths import Strengths
from trailmix.mixture.tables import LogParameters, Statistics, Table, logs_of

# With smoothing, whitened slopes have a normal prior of this standard deviation. It is Gelman's
# weakly informative scale, and keeps a covariate that separates the clusters finite.
_SLOPE_SCALE = 2.5
_DWINDLED = 0.5  # a cluster that keeps less of its size than this is on its way to being merged
_TABLES_HELD = 9  # by the search at its leanest, and by the result


class Solution(NamedTuple):
    fitted: Fitted
    statistics: Statistics  # the expected counts that its parameters follow from

    @property
    def search(self) -> Search:
        assert self.fitted.search is not None
        return self.fitted.search

    def after(self, earlier: Solution) -> Solution:
        """This climb, with the record of the search that led to it."""
        search = replace(
            self.search,
            trials=earlier.search.trials,
            n_best=earlier.search.n_best,
            n_passes=earlier.search.n_passes + self.search.n_passes,
        )
        return Solution(replace(self.fitted, search=search), self.statistics)


class Problem:
    """Ready to be fitted with any number of clusters."""

    def __init__(self, data: Counted, settings: Settings, strengths: Strengths) -> None:
        self.data = data.under(strengths)
        self.settings = settings
        self.strengths = strengths
        self.slope_precision = 1 / _SLOPE_SCALE**2 if strengths.smoothing.any() else 0.0
        self.prior = self.data.prior(strengths)

    def fit(self, n_clusters: int, init: Fitted | None, starts: Sequence[Statistics]) -> Solution:
        """Fit as the settings ask, from ``init`` if there is one. A search also uses ``starts``."""
        settings = self.settings
        if init is None:
            return self.solve(n_clusters, starts if settings.search else ())

        start = self.start_from(init, n_clusters)
        if settings.max_iter == 0:
            return Solution(self._unchanged(init, self.expect(init)[0]), start)
        if not settings.search:
            return self.climb_from(start, keep_order=True)
        # A search ranks fits under a lighter prior, and so may pass over the one that was given.
        searched = self.solve(n_clusters, [start, *starts])
        climbed = self.climb_from(start, keep_order=False)
        if climbed.search.trace[-1] > searched.search.trace[-1]:
            return climbed.after(searched)
        return searched

    def settle(self, found: Solution, keep_order: bool = True) -> Solution:
        """From a fit under a lighter prior to one under this.

        A prior that rightly shrinks faint clusters can be strong enough to merge them, if EM goes
        on under it. Then they are kept as they were found, and only their chains are shrunk.
        """
        climbed = self.climb_from(found.statistics, keep_order)
        sizes_before = np.sort(found.statistics.sizes)
        has_dwindled = (np.sort(climbed.statistics.sizes) < _DWINDLED * sizes_before).any()
        if not has_dwindled and climbed.search.n_spare <= found.search.n_spare:
            return climbed.after(found)

        core = self.core(len(found.statistics.sizes))
        chains = Chains(self.data.space, *core.chains(found.statistics), self.strengths.habits)
        shrunk = replace(found.fitted, chains=chains, strengths=self.strengths)
        # The logit's normaliser is in neither of these E-steps, and has not changed.
        change = self.expect(shrunk)[0] - self.expect(found.fitted)[0]
        search = replace(found.search, log_likelihood=found.search.log_likelihood + change)
        return Solution(replace(shrunk, search=search), found.statistics)

    def start_from(self, init: Fitted, n_clusters: int) -> Statistics:
        if init.space.states != self.data.space.states:
            raise ValueError("init must have the same states as the data, in the same order")
        if len(init.weights) != n_clusters:
            raise ValueError(
                f"init has {len(init.weights)} clusters, but n_clusters is {n_clusters}"
            )
        return self.expect(init)[1]

    def with_smoothing(self, smoothing: Floats) -> Problem:
        other = copy.copy(self)
        other.strengths = replace(self.strengths, smoothing=smoothing)
        other.prior = self.data.prior(other.strengths)
        return other

    def solve(self, n_clusters: int, starts: Sequence[Statistics] = ()) -> Solution:
        """The best fit. A search adds random starts to those given."""
        return self._result(self._run(n_clusters, starts), keep_order=False)

    def climb_from(self, start: Statistics, keep_order: bool) -> Solution:
        """The nearest optimum."""
        return self._result(self._run(len(start.sizes), [start], only_climb=True), keep_order)

    def _run(
        self, n_clusters: int, starts: Sequence[Statistics], only_climb: bool = False
    ) -> _core.Outcome:
        settings = self.settings
        problem = self.core(n_clusters)
        with progress_bar(f"{n_clusters} clusters", settings.progress) as show:

            def report(share_done: float, best: float) -> None:
                show(share_done, "" if np.isnan(best) else f"best {best:,.1f}")

            return problem.fit(
                list(starts),
                search=settings.search and not only_climb,
                accelerate=settings.search,
                effort=settings.n_init,
                max_steps=settings.max_iter,
                tolerance=settings.tol,
                seed=settings.seed,
                time_limit=settings.time_limit,
                report=report,
                n_threads=settings.n_threads,
            )

    def core(self, n_clusters: int) -> _core.ChainProblem:
        n_cells = len(self.data.cells)
        require_memory(
            8 * _TABLES_HELD * n_cells * (n_clusters + 2),
            f"fitting {n_clusters} clusters to {n_cells:,} distinct transitions",
            "use fewer clusters, fewer states or a lower order",
        )
        return _core.ChainProblem(self.data.core, self.prior, n_clusters, self.slope_precision)

    def log_parameters(self, fitted: Fitted) -> LogParameters:
        """Another fit's parameters, on this problem's cells. It must have the same states."""
        cells = self._cell_logs(fitted.chains)
        covariates = self.data.covariates
        if covariates and fitted.coefficients is not None and fitted.design == covariates.design:
            return LogParameters(cells, *covariates.to_whitened(fitted.coefficients))
        n_terms = len(covariates.design.terms) if covariates else 0
        no_slopes = np.zeros((n_terms, len(fitted.weights)))
        return LogParameters(cells, no_slopes, logs_of(fitted.weights))

    def _cell_logs(self, chains: Chains) -> Floats:
        space, keys = self.data.space, self.data.cells.keys
        if (chains.space.clock, chains.space.waits) == (space.clock, space.waits) and (
            chains.space.plain.order == space.plain.order or not (space.clock or space.waits)
        ):
            return chains.core.cell_logs(keys)
        # Chains that keep time in another way give their moves alone, and say nothing of waits.
        is_move = ~space.is_wait(keys)
        symbols = space.symbols(keys[is_move])[:, -(chains.space.plain.order + 1) :]
        logs = np.zeros((len(keys), chains.n_clusters))
        logs[is_move] = chains.core.cell_logs(chains.space.keys(symbols))
        return logs

    def logs_of(self, statistics: Statistics) -> Table:
        """The M-step, without covariates."""
        core = self.core(len(statistics.sizes))
        cells, slopes, log_weights = core.logs_of(statistics, self.settings.n_threads)
        return cells, slopes[:0], log_weights

    def expect(self, fitted: Fitted) -> tuple[float, Statistics]:
        """One E-step from another fit's parameters."""
        logs = self.log_parameters(fitted)
        log_likelihood, sums = self.data.whole.expect(logs, self.settings.n_threads)
        return log_likelihood, Statistics(*sums)

    def _result(self, outcome: _core.Outcome, keep_order: bool) -> Solution:
        statistics = Statistics(*outcome.statistics)
        problem = self.core(len(statistics.sizes))
        order = list(range(len(statistics.sizes)))
        if not keep_order:
            order.sort(key=lambda k: -statistics.sizes[k])
        statistics = statistics.of_clusters(order)

        design, coefficients = None, None
        if self.data.covariates and outcome.coefficients:
            design = self.data.covariates.design
            logit = LogParameters(*outcome.coefficients)
            coefficients = self.data.covariates.from_whitened(logit.slopes, logit.intercepts)
            coefficients = coefficients[:, order] - coefficients[:, order[:1]]

        empty, duplicates = problem.spare_clusters(statistics)
        search = Search(
            log_likelihood=outcome.log_likelihood,
            converged=outcome.converged,
            trace=outcome.trace,
            trials=outcome.trials,
            n_best=outcome.n_best,
            n_passes=outcome.n_passes,
            empty=empty,
            duplicates=duplicates,
        )
        fitted = Fitted(
            chains=Chains(self.data.space, *problem.chains(statistics), self.strengths.habits),
            weights=statistics.sizes / statistics.sizes.sum(),
            n_free=self.data.cells.n_parameters,
            by=self.settings.by,
            strengths=self.strengths,
            design=design,
            coefficients=coefficients,
            search=search,
        )
        return Solution(fitted, statistics)

    def _unchanged(self, init: Fitted, log_likelihood: float) -> Fitted:
        """``init`` itself, scored on this data."""
        is_personal = init.chains.habits is not None or self.settings.personal
        if init.space != self.data.space or init.design or self.data.covariates or is_personal:
            raise ValueError(
                "max_iter=0 needs an init of the same order, with no covariates or personal chains"
            )
        is_impossible = log_likelihood < _core.LOG_ZERO / 2
        search = Search(
            log_likelihood=-np.inf if is_impossible else log_likelihood,
            converged=False,
            trace=np.zeros(0),
            trials=np.zeros(0),
            n_best=0,
            n_passes=1,
            empty=[],
            duplicates=[],
        )
        n_free = self.data.cells.n_parameters
        return replace(init, n_free=n_free, by=self.settings.by, search=search)
