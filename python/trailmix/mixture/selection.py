"""Choosing the number of clusters, and the order."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import count
from numbers import Integral
from typing import Any

import numpy as np
lazy import pandas as pd

from trailmix.base.arguments import one_of, whole_number
from trailmix.base.progress import progress_bar
from trailmix.base.tables import text_table
from trailmix.data.sequences import as_sequences
from trailmix.mixture.counted import Counted
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.folds import Folds
from trailmix.mixture.learning import Learner
from trailmix.mixture.model import Data, MarkovMixture
from trailmix.mixture.settings import MAX_CLUSTERS, Settings
from trailmix.mixture.states import Floats, StateSpace
from trailmix.mixture.tables import Statistics
from trailmix.mixture.units import Units
from trailmix.mixture.validation import Scores, cross_validate

_FOLDS = 3  # every unit is scored once however many there are; more would only cost more fits
_FEWEST_GROUPS = 12  # for a standard error of the folds' scores to mean anything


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


def _ladder(learner: Learner, sizes: list[int]) -> Iterator[Fitted]:
    """Fit each size in turn. The search also starts from the fit before, with clusters to fill."""
    smaller: list[Statistics] = []
    for size in sizes:
        fitted, statistics = learner.fit(size, None, [fit.padded_to(size) for fit in smaller])
        smaller = [statistics]
        yield fitted


def _cross_validated(
    counted: list[Counted], folds: Folds, sizes: list[int], settings: Settings
) -> list[Scores]:
    """For each order and size. Models are personal, so that habits are not taken for kinds."""
    n_fits = len(counted) * folds.copies.shape[1]
    done = count(1)
    # Each size starts from the one before, so it needs fewer starts of its own.
    personal = replace(settings, personal=True, n_init=(settings.n_init + 1) // 2)
    with progress_bar("cross-validating", settings.progress) as report:

        def after_fold() -> None:
            report(next(done) / n_fits, "")

        return [
            scores
            for data in counted
            for scores in cross_validate(data, folds, sizes, personal, after_fold=after_fold)
        ]


def _simplest_near_best(scores: list[Scores], n_parameters: Floats) -> int:
    """The model of fewest parameters that the best does not clearly beat."""
    best = max(scores, key=lambda own: own.total)
    is_beaten = [best.beats(own) for own in scores]
    return int(np.where(is_beaten, np.inf, n_parameters).argmin())


def _in_words(criterion: str, folds: Folds) -> str:
    if criterion != "cv":
        return criterion.upper()
    by_user = folds.user is not None or folds.units.by_user
    return f"cross-validation on held-out {'users' if by_user else 'sequences'}"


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
        sequences: A ``Sequences``, or a list of lists of labels.
        n_clusters: The numbers to try.
        order: The order of the chains, or several to try.
        criterion: ``"cv"`` takes the simplest model that predicts held-out users about as well as
            the best does, allowing for personal habits. ``"auto"`` is that, or BIC where there are
            fewer than 12 units to hold out. The others are ``"bic"``, ``"aic"`` and ``"icl"``.
        cv: The number of folds (3). With another criterion, it adds the cross-validated columns.
        params: Any other arguments of ``MarkovMixture``.

    Returns:
        The best model, all the others, and a table that compares them.

    Example:
        >>> choice = tm.select_clusters(weeks, range(1, 7), by="user")
        >>> choice.best.n_clusters
    """
    sequences = as_sequences(sequences)
    sizes = _whole_numbers("n_clusters", n_clusters, MAX_CLUSTERS)
    orders = _whole_numbers("order", order, 30)
    one_of("criterion", criterion, ("auto", "bic", "aic", "icl", "cv"))
    n_folds = _FOLDS if cv is None or isinstance(cv, bool) else whole_number("cv", cv, 2)
    if params.get("init") is not None:
        raise ValueError("init fixes the number of clusters, so select_clusters cannot take it")
    settings = Settings.of(MarkovMixture(**params).get_params())

    spaces = [StateSpace.of(sequences.states, m, settings.end_state) for m in orders]
    counted = [Counted.of(Units(sequences, space, settings.by), settings) for space in spaces]
    units = counted[0].units
    units.report()
    folds = Folds.of(units, n_folds, settings.seed, settings.n_threads)
    if criterion == "auto":
        criterion = "cv" if folds.n_groups >= _FEWEST_GROUPS else "bic"
    wants_cv = bool(cv) or criterion == "cv"
    if wants_cv and folds.n_groups < 2:
        raise ValueError("cross-validation needs at least two sequences, or two users")
    if folds.n_groups < n_folds:
        folds = Folds.of(units, folds.n_groups, settings.seed, settings.n_threads)

    models, rows = [], []
    with progress_bar("fitting", settings.progress) as report:
        for data in counted:
            learner = Learner(data, replace(settings, progress=False))
            for size, fitted in zip(sizes, _ladder(learner, sizes), strict=True):
                model = MarkovMixture(size, order=data.space.order, **params)
                models.append(model._set_fit(fitted, sequences))
                criteria = asdict(fitted.criteria(data.units, settings.n_threads))
                del criteria["n_units"]
                rows.append({"n_clusters": size, "order": data.space.order, **criteria})
                report(len(rows) / len(sizes) / len(orders), f"{size} clusters")
    table = pd.DataFrame(rows)

    if wants_cv:
        scores = _cross_validated(counted, folds, sizes, settings)
        table["cv_log_likelihood"] = [own.total for own in scores]
        highest = scores[table["cv_log_likelihood"].argmax()]
        table["cv_standard_error"] = [highest.gain_over(own)[1] for own in scores]

    # A fit with an empty or duplicate cluster is a smaller one in disguise.
    whole = np.flatnonzero([not m.search_.n_spare for m in models])
    whole = whole if len(whole) else np.arange(len(models))
    if criterion == "cv":
        n_parameters = table["n_parameters"].to_numpy()
        best = whole[_simplest_near_best([scores[i] for i in whole], n_parameters[whole])]
    else:
        best = whole[table[criterion].to_numpy()[whole].argmin()]
    models[best].search_.report(settings)
    table["best"] = np.arange(len(table)) == best

    size = models[best].n_clusters
    at_edge = len(sizes) > 1 and (size == sizes[-1] or size == sizes[0] > 1)
    reason = f"Best by {_in_words(criterion, folds)}: {size} cluster{'s' * (size > 1)}"
    reason += f" of order {models[best].order}." if len(orders) > 1 else "."
    reason += " That is at the edge of the range tried, so try a wider one." * at_edge
    return Choice(models[best], table, models, criterion, at_edge, reason)
