"""Counted data and its prior, fitted by the core's search (cpp/em/search.cpp)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trailmix import _core
from trailmix.base.progress import progress_bar
from trailmix.base.runtime import require_memory
from trailmix.mixture.chains import Chains
from trailmix.mixture.counted import Counted
from trailmix.mixture.fitted import Fitted, Search
from trailmix.mixture.settings import Settings
from trailmix.mixture.states import END, Indices
from trailmix.mixture.tables import LogParameters, Statistics, logs_of

# With smoothing, whitened slopes have a normal prior of this standard deviation. It is Gelman's
# weakly informative scale, and keeps a covariate that separates the clusters finite.
_SLOPE_SCALE = 2.5
_TABLES_HELD = 9  # by the search at its leanest, and by the result


class Problem:
    """Ready to be fitted with any number of clusters."""

    def __init__(self, data: Counted, settings: Settings) -> None:
        self.data = data
        self.settings = settings
        self.slope_precision = 1 / _SLOPE_SCALE**2 if settings.smoothing else 0.0
        self.prior = _core.Prior(data.core, self._forbidden_keys(), settings.smoothing)

    def fit(self, init: Fitted | None) -> Fitted:
        """Fit as the settings ask, from ``init`` if there is one."""
        settings = self.settings
        if init is None:
            return self.solve(settings.n_clusters)[0]

        if init.space.states != self.data.space.states:
            raise ValueError("init must have the same states as the data, in the same order")
        if len(init.weights) != settings.n_clusters:
            raise ValueError(
                f"init has {len(init.weights)} clusters, but n_clusters is {settings.n_clusters}"
            )
        log_likelihood, start = self.expect(init)
        if settings.max_iter == 0:
            return self._unchanged(init, log_likelihood)
        return self.solve(settings.n_clusters, [start], keep_order=not settings.search)[0]

    def solve(
        self, n_clusters: int, starts: Sequence[Statistics] = (), keep_order: bool = False
    ) -> tuple[Fitted, Statistics]:
        """The best fit and its expected counts. A search adds random starts to those given."""
        settings = self.settings
        problem = self.core(n_clusters)
        with progress_bar(f"{n_clusters} clusters", settings.progress) as show:

            def report(share_done: float, best: float) -> None:
                show(share_done, "" if np.isnan(best) else f"best {best:,.1f}")

            outcome = problem.fit(
                list(starts),
                search=settings.search,
                effort=settings.n_init,
                max_steps=settings.max_iter,
                tolerance=settings.tol,
                seed=settings.seed,
                time_limit=settings.time_limit,
                report=report,
                n_threads=settings.n_threads,
            )
        return self._result(problem, outcome, keep_order)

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
        cells = fitted.chains.core.cell_logs(self.data.cells.keys)
        covariates = self.data.covariates
        if covariates and fitted.coefficients is not None and fitted.design == covariates.design:
            return LogParameters(cells, *covariates.to_whitened(fitted.coefficients))
        n_terms = len(covariates.design.terms) if covariates else 0
        no_slopes = np.zeros((n_terms, len(fitted.weights)))
        return LogParameters(cells, no_slopes, logs_of(fitted.weights))

    def expect(self, fitted: Fitted) -> tuple[float, Statistics]:
        """One E-step from another fit's parameters."""
        logs = self.log_parameters(fitted)
        log_likelihood, sums = self.data.whole.expect(logs, self.settings.n_threads)
        return log_likelihood, Statistics(*sums)

    def _result(
        self, problem: _core.ChainProblem, outcome: _core.Outcome, keep_order: bool
    ) -> tuple[Fitted, Statistics]:
        statistics = Statistics(*outcome.statistics)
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
            chains=Chains(self.data.space, *problem.chains(statistics)),
            weights=statistics.sizes / statistics.sizes.sum(),
            n_free=self.data.cells.n_parameters,
            by=self.settings.by,
            smoothing=self.settings.smoothing,
            design=design,
            coefficients=coefficients,
            search=search,
        )
        return fitted, statistics

    def _unchanged(self, init: Fitted, log_likelihood: float) -> Fitted:
        """``init`` itself, scored on this data."""
        if init.space != self.data.space or init.design or self.data.covariates:
            raise ValueError("max_iter=0 needs an init of the same order, and no covariates")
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

    def _forbidden_keys(self) -> Indices:
        """Checked against the data, and against leaving a state with no way on."""
        space, pairs = self.data.space, self.settings.forbidden
        if space.end_state and any(source == END for source, _ in pairs):
            raise ValueError(f"nothing follows {END!r}, so it cannot start a forbidden transition")
        forbidden = np.unique(space.transition_keys(pairs))
        if not len(forbidden):
            return forbidden

        transitions = space.keys(space.symbols(self.data.cells.keys)[:, -2:])
        totals = self.data.cell_totals
        held = transitions[np.isin(transitions, forbidden) & (totals > 0)]
        if len(held):
            source, target = space.labels(space.symbols(held[:1])[0, -2:])
            raise ValueError(
                f"the data holds the forbidden transition {source!r} -> {target!r} "
                f"({totals[transitions == held[0]].sum():,g} times); allow it or remove those rows"
            )
        ways_closed = np.bincount(space.symbols(forbidden)[:, -2])
        if ways_closed.max() == len(space.states):
            raise ValueError(
                f"every transition from {space.states[ways_closed.argmax()]!r} is forbidden; "
                "allow one, or pass end_state=True so that sequences can stop there"
            )
        return forbidden
