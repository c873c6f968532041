"""Choosing the number of clusters, and the order."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
lazy import pandas as pd

from trailmix.base.arguments import generator, one_of, whole_number
from trailmix.base.progress import progress_bar
from trailmix.base.tables import text_table
from trailmix.data.sequences import Sequences, as_sequences
from trailmix.mixture.counted import Counted
from trailmix.mixture.fitted import Fitted, weighted_sum
from trailmix.mixture.model import Data, MarkovMixture
from trailmix.mixture.problem import Problem
from trailmix.mixture.settings import MAX_CLUSTERS, SMOOTHING, Settings
from trailmix.mixture.states import Floats, StateSpace
from trailmix.mixture.tables import Statistics
from trailmix.mixture.units import Units

_FOLDS = 5
_ENOUGH_EVENTS = 5  # for each parameter; with fewer, BIC says one cluster whatever the data


type Table = pd.DataFrame  # an alias, so that defining the dataclass does not import pandas


@dataclass(frozen=True, eq=False, repr=False)
class Choice:
    """The fits that were compared: ``models[i]`` is row i of ``table``."""

    best: MarkovMixture
    table: Table
    models: list[MarkovMixture]
    criterion: str
    at_edge: bool  # the best is the largest K tried, or the smallest if that is above 1
    reason: str

    def __repr__(self) -> str:
        return f"{text_table(self.table, left=0, float_format='.2f')}\n{self.reason}"


def _whole_numbers(name: str, values: int | Iterable[int], high: int) -> list[int]:
    listed = (
        values if isinstance(values, Iterable) and not isinstance(values, Integral) else [values]
    )
    if not (numbers := {whole_number(name, value, 1, high) for value in listed}):
        raise ValueError(f"{name} is empty; give at least one number")
    return sorted(numbers)


def _ladder(problem: Problem, sizes: list[int]) -> Iterator[Fitted]:
    """Fit each size in turn. The search also starts from the fit before, with clusters to fill."""
    starts: list[Statistics] = []
    for size in sizes:
        fitted, statistics = problem.solve(size, [start.padded_to(size) for start in starts])
        starts = [statistics] if problem.settings.search else []
        yield fitted


def _folds(sequences: Sequences, n_folds: int, seed: int) -> Iterator[tuple[Sequences, Sequences]]:
    """By user where there are several."""
    group = sequences.groups()
    fold = generator(seed).permutation(group.max() + 1)[group] % n_folds
    for held_out in np.unique(fold):
        yield sequences[fold != held_out], sequences[fold == held_out]


def _held_out(
    train: Sequences, test: Sequences, space: StateSpace, sizes: list[int], settings: Settings
) -> list[float]:
    # Unsmoothed, one new transition would decide everything. Folds need less effort than the fit,
    # and leave out covariates, whose rare levels they may lack.
    smoothing, n_init = settings.smoothing or SMOOTHING, -(-settings.n_init // 4)
    settings = replace(settings, smoothing=smoothing, n_init=n_init, covariates=[])
    data = Counted.of(Units(train, space, settings.by), [], settings.n_threads)
    problem = Problem(data, settings)
    units = Units(test, space, settings.by)
    return [
        weighted_sum(units.last(fitted.forward(units, settings.n_threads, False)[1]), units.weights)
        for fitted in _ladder(problem, sizes)
    ]


def _simplest_near_best(scores: Floats, n_parameters: Floats) -> int:
    """The one-standard-error rule on (models, folds) scores, paired by fold."""
    shortfall = scores[scores.sum(axis=1).argmax()] - scores
    near = shortfall.mean(axis=1) <= shortfall.std(axis=1, ddof=1) / np.sqrt(scores.shape[1])
    return int(np.where(near, n_parameters, np.inf).argmin())


def select_clusters(
    sequences: Data,
    n_clusters: Iterable[int] = range(1, 9),
    *,
    order: int | Iterable[int] = 1,
    criterion: str = "auto",
    cv: int | bool | None = None,
    **params: Any,
) -> Choice:
    """Fit each number of clusters, at each order, and choose one.

    Args:
        criterion: ``"bic"``, ``"aic"``, ``"icl"`` or ``"cv"``. ``"auto"`` is BIC, unless the
            largest model has fewer than five events a parameter; then it is cross-validation.
        cv: Add the likelihood cross-validated by user, over this many folds (True: five).
        params: Any other arguments of ``MarkovMixture``.
    """
    sequences = as_sequences(sequences)
    sizes = _whole_numbers("n_clusters", n_clusters, MAX_CLUSTERS)
    orders = _whole_numbers("order", order, 30)
    one_of("criterion", criterion, ("auto", "bic", "aic", "icl", "cv"))
    n_folds = _FOLDS if cv is None or isinstance(cv, bool) else whole_number("cv", cv, 2)
    if params.get("init") is not None:
        raise ValueError("init fixes the number of clusters, so select_clusters cannot take it")
    asked = Settings.of(MarkovMixture(**params).get_params())
    settings = replace(asked, progress=False)
    spaces = [StateSpace.of(sequences.states, m, settings.end_state) for m in orders]

    models, rows, events_each = [], [], np.inf
    with progress_bar("fitting", asked.progress) as report:
        for space in spaces:
            units = Units(sequences, space, settings.by)
            problem = Problem(Counted.of(units, settings.covariates, settings.n_threads), settings)
            events_each = min(events_each, problem.data.events_per_parameter / sizes[-1])
            for size, fitted in zip(sizes, _ladder(problem, sizes), strict=True):
                model = MarkovMixture(size, order=space.order, **params)
                models.append(model._set_fit(fitted, sequences))
                criteria = asdict(fitted.criteria(units, settings.n_threads))
                del criteria["n_units"]
                rows.append({"n_clusters": size, "order": space.order, **criteria})
                report(len(rows) / len(sizes) / len(orders), f"{size} clusters")
    units.report()
    table = pd.DataFrame(rows)

    why = ""
    if criterion == "auto":
        too_rich = events_each < _ENOUGH_EVENTS and len(units.weights) >= _FOLDS
        criterion = "cv" if too_rich else "bic"
        why = f" ({events_each:.1f} events a parameter are too few for BIC)" if too_rich else ""
    if cv or criterion == "cv":
        if len(units.weights) < 2:
            raise ValueError("cross-validation needs at least two sequences, or two users")
        folds: list[list[float]] = []
        with progress_bar("cross-validating", asked.progress) as report:
            for train, test in _folds(sequences, n_folds, settings.seed):
                folds.append(
                    [s for g in spaces for s in _held_out(train, test, g, sizes, settings)]
                )
                report(len(folds) / n_folds, f"fold {len(folds)}")
        scores = np.array(folds).T
        table["cv_log_likelihood"] = scores.sum(axis=1)

    # A fit with an empty or duplicate cluster is a smaller one in disguise.
    whole = np.flatnonzero([not (m.search_.empty or m.search_.duplicates) for m in models])
    whole = whole if len(whole) else np.arange(len(models))
    if criterion == "cv":
        best = whole[_simplest_near_best(scores[whole], table["n_parameters"].to_numpy()[whole])]
    else:
        best = whole[table[criterion].to_numpy()[whole].argmin()]
    models[best].search_.report(settings)
    table["best"] = np.arange(len(table)) == best
    size = models[best].n_clusters
    at_edge = len(sizes) > 1 and (size == sizes[-1] or size == sizes[0] > 1)
    reason = f"Best by {'cross-validation' if criterion == 'cv' else criterion.upper()}{why}: "
    reason += f"{size} cluster{'s' * (size > 1)}"
    reason += f" of order {models[best].order}." if len(orders) > 1 else "."
    reason += " That is at the edge of the range tried, so try a wider one." * at_edge
    return Choice(models[best], table, models, criterion, at_edge, reason)
