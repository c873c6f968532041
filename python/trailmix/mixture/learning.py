"""Learning the prior's strengths: fit some of the units, and see what best predicts the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trailmix.mixture.counted import Counted
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.folds import Folds
from trailmix.mixture.problem import Problem, Solution
from trailmix.mixture.settings import SEARCH_STARTS, Settings
from trailmix.mixture.states import Floats
from trailmix.mixture.strengths import Strengths
from trailmix.mixture.tables import Statistics, Table

_FOLDS = 4  # one is held out: enough to judge by, while the fit is still much like the whole's
# The same data always gets the same prior, so that fits from different seeds can be compared.
_SEED = 0
_SHARE_OF_EFFORT = 4  # the search of the other folds has a quarter of the effort, and of the time
_TOLERANCE = 1e-6  # the strengths do not depend on the last digits of a fit

_FEWEST_GROUPS = 8  # with fewer, one would be held out alone
_FEWEST_EVENTS = 500  # with fewer, the usual strengths are a better guess than learnt ones
_GROUPS_PER_CLUSTER = 5  # with fewer, a held-out unit's whole cluster is often held out with it

# Each parameter that fits noise costs about half a nat on new data. With this many events for each,
# no prior could gain more than 0.003 nats an event, so none is learnt.
_AMPLE_EVENTS = 200

# Clusters that need twice the usual smoothing are partly noise. A search under firmer smoothing may
# then find better ones, though it would merge faint clusters that the usual one keeps apart.
_SIGN_OF_NOISE = 2
_FIRM = 4.0
_GAIN_OF_FIRM = 0.002  # nats an event; for less, the more distinct clusters are kept

# Habits and the pooled chain are learnt in turn, starting from habits of middling strength.
_FIRST_HABIT = 16.0
_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Lesson:
    """What a fit to some of the units taught."""

    strengths: Strengths
    searched_under: float  # the smoothing of the search
    found: Solution  # by that search
    fitted: Fitted  # the same clusters, under the strengths
    score: float  # their held-out log-likelihood


class HeldOut:
    """A split of the data, and fits to one part under strengths that suit the other.

    Args:
        data: Its local units are split.
        folds: Their folds.
        fold: The one to hold out. With None, all units are both fitted and scored.
        settings: Those of the whole fit.
        by_row: Learn each row's own strengths. Otherwise so little is learnt from the held-out
            units that they can still score the fits.
    """

    def __init__(
        self, data: Counted, folds: Folds, fold: int | None, settings: Settings, by_row: bool
    ) -> None:
        everything = data.units.weights
        fitted, held_out = (everything, everything) if fold is None else folds.weights(fold)
        self.train = data.part(fitted, with_covariates=bool(settings.covariates))
        self.test = data.part(held_out, with_covariates=False)
        self.folds = folds
        self.by_row = by_row
        effort = settings.n_init if settings.search else SEARCH_STARTS
        self.settings = replace(
            settings,
            search=True,
            n_init=math.ceil(effort / _SHARE_OF_EFFORT),
            max_iter=max(settings.max_iter, 1),
            tol=_TOLERANCE,
            time_limit=settings.time_limit / _SHARE_OF_EFFORT / 2,  # there may be two searches
        )
        self.pooled = Problem(self.train, self.settings, self._learn_pooled())

    def fit(self, n_clusters: int, starts: Sequence[Statistics] = ()) -> Lesson:
        """Find clusters, and the strengths under which they best predict the held-out units."""
        lesson = self._lesson(self.pooled, n_clusters, starts)
        if n_clusters == 1 or np.median(lesson.strengths.smoothing) < _SIGN_OF_NOISE:
            return lesson
        firm = self.pooled.with_smoothing(_FIRM * self.pooled.strengths.smoothing)
        other = self._lesson(firm, n_clusters, [lesson.found.statistics])
        gain = (other.score - lesson.score) / self.test.n_events
        return other if gain > _GAIN_OF_FIRM else lesson

    def _lesson(self, problem: Problem, n_clusters: int, starts: Sequence[Statistics]) -> Lesson:
        n_threads = self.settings.n_threads
        found = problem.solve(n_clusters, starts)
        searched_under = float(problem.strengths.smoothing[0])
        smoothing = problem.core(n_clusters).learn_smoothing(
            found.statistics, self.test.whole_under(problem.strengths), self.by_row, n_threads
        )
        problem = problem.with_smoothing(smoothing)
        if self.settings.personal and n_clusters > 1:  # clusters explain part of the habits
            strengths = self._learn_habits(problem.strengths, problem.logs_of(found.statistics))
            problem = Problem(self.train, self.settings, strengths)

        settled = problem.settle(found)
        held_out = self.test.whole_under(problem.strengths)
        score, _ = held_out.expect(problem.logs_of(settled.statistics), n_threads)
        return Lesson(problem.strengths, searched_under, found, settled.fitted, score)

    def _learn_pooled(self) -> Strengths:
        """The strengths that suit one cluster."""
        strengths = Strengths.fixed(self.train.contexts.keys, 1.0)
        if not self.settings.personal:
            return self._learn_back_off(strengths, self._totals_by_fold())

        strengths = replace(strengths, habits=np.full(len(strengths.contexts), _FIRST_HABIT))
        for _ in range(_ROUNDS):
            train = self.train.under(strengths)
            pooled = train.prior(strengths).pooled_logs()
            _, draws = self.test.whole_under(strengths).expect(pooled, self.settings.n_threads)
            strengths = self._learn_back_off(strengths, [(train.totals, draws)])
            strengths = self._learn_habits(strengths, train.prior(strengths).pooled_logs())
        return strengths

    def _totals_by_fold(self) -> list[tuple[Table, Table]]:
        """The counts outside each fold and in it. A pooled chain needs no fit, so all serve."""
        units = self.train.units
        weights = units.for_sequences(self.folds.copies * units.sampling_weights[:, None])
        counts = units.space.core.sum_by_cell(units.core, self.train.cells.keys, weights)

        def table(columns: Floats) -> Table:
            return columns.sum(axis=1, keepdims=True), np.zeros((0, 1)), np.ones(1)

        folds = range(counts.shape[1])
        return [(table(np.delete(counts, i, axis=1)), table(counts[:, [i]])) for i in folds]

    def _learn_back_off(self, strengths: Strengths, splits: list[tuple[Table, Table]]) -> Strengths:
        n_threads = self.settings.n_threads
        learnt = self.train.contexts.learn_back_off(splits, self.by_row, n_threads)
        return replace(strengths, back_off=learnt)

    def _learn_habits(self, strengths: Strengths, logs: Table) -> Strengths:
        assert strengths.habits is not None
        contexts = self.train.contexts
        present = strengths.habits[contexts.observed_rows]
        learnt = contexts.learn_habits(
            logs, self.test.repeats, present, self.by_row, self.settings.n_threads
        )
        return replace(strengths, habits=learnt)


class Learner:
    """Fits the whole data, under the strengths that the settings give or that it learns."""

    def __init__(self, data: Counted, settings: Settings) -> None:
        self.data = data
        self.settings = settings

    def fit(
        self, n_clusters: int, init: Fitted | None, starts: Sequence[Statistics] = ()
    ) -> Solution:
        """The best fit. A search also starts from ``init`` and ``starts``."""
        settings = self.settings
        given = 1.0 if settings.smoothing == "auto" else settings.smoothing
        fixed = Strengths.fixed(self.data.contexts.keys, given)
        learns_prior = self._learns_prior(n_clusters)
        if not learns_prior and not settings.personal:
            return Problem(self.data, settings, fixed).fit(n_clusters, init, starts)

        held_out = self._held_out
        strengths, search_under = held_out.pooled.strengths, 1.0
        if self._can_judge(n_clusters):
            own_starts = [held_out.pooled.start_from(init, n_clusters)] if init else []
            lesson = held_out.fit(n_clusters, own_starts)
            strengths, search_under = lesson.strengths, lesson.searched_under
            starts = [*starts, self._scaled_up(lesson.found.statistics)]
            left = 1 - 1 / _SHARE_OF_EFFORT
            n_init = math.ceil(left * settings.n_init) if settings.search else settings.n_init
            settings = replace(settings, n_init=n_init, time_limit=left * settings.time_limit)
        if not learns_prior:
            strengths = replace(fixed, habits=strengths.habits)

        problem = Problem(self.data, settings, strengths)
        if not learns_prior or not settings.search or strengths.smoothing.max() <= search_under:
            return problem.fit(n_clusters, init, starts)
        # The learnt prior may be too strong to find clusters under.
        gentle = problem.with_smoothing(np.minimum(strengths.smoothing, search_under))
        return problem.settle(gentle.fit(n_clusters, init, starts), keep_order=False)

    def _learns_prior(self, n_clusters: int) -> bool:
        if self.settings.smoothing != "auto" or self.settings.max_iter == 0:
            return False
        is_ample = self.data.n_events >= _AMPLE_EVENTS * n_clusters * self.data.cells.n_parameters
        if self.data.n_events < _FEWEST_EVENTS or (is_ample and not self.settings.personal):
            return False
        return self._folds.n_groups >= _FEWEST_GROUPS

    def _can_judge(self, n_clusters: int) -> bool:
        """Whether held-out units can show what this many clusters need."""
        if n_clusters > 1 and self.data.core.is_thin_for_its_order:
            return False  # real clusters would have too little data in each row to show a gain
        return self._folds.n_groups >= max(_FEWEST_GROUPS, _GROUPS_PER_CLUSTER * n_clusters)

    @cached_property
    def _folds(self) -> Folds:
        return Folds.of(self.data.units, _FOLDS, _SEED, self.settings.n_threads)

    @cached_property
    def _held_out(self) -> HeldOut:
        # Habits can be told from a few units, if need be from those that are fitted.
        fold = 0 if self._folds.n_groups >= _FEWEST_GROUPS else None
        settings = replace(self.settings, seed=_SEED, covariates=[])
        return HeldOut(self.data, self._folds, fold, settings, by_row=True)

    def _scaled_up(self, statistics: Statistics) -> Statistics:
        """A fit to a part of the units, scaled up to all of them. Covariates have no effect yet."""
        scale = self.data.totals.sizes.sum() / statistics.sizes.sum()
        n_terms = len(self.data.covariates.design.terms) if self.data.covariates else 0
        no_sums = np.zeros((n_terms, len(statistics.sizes)))
        return Statistics(scale * statistics.counts, no_sums, scale * statistics.sizes)
