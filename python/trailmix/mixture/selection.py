"""Choosing the number of clusters, and the order."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import count, product
from numbers import Integral
from typing import Any

import numpy as np
lazy import pandas as pd

from trailmix.base.arguments import one_of, seed_from, whole_number
from trailmix.base.progress import progress_bar
from trailmix.base.tables import text_table
from trailmix.data.sequences import Sequences, as_sequences
from trailmix.mixture.candidates import (
    Candidate,
    counted,
    cross_validated,
    score_alike,
    simplest_near_best,
)
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.folds import Folds
from trailmix.mixture.learning import Learner
from trailmix.mixture.model import Data, MarkovMixture
from trailmix.mixture.settings import MAX_CLUSTERS, Settings
from trailmix.mixture.tables import Statistics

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


def _whole_numbers(name: str, values: int | Iterable[int], low: int, high: int) -> list[int]:
    listed = (
        values if isinstance(values, Iterable) and not isinstance(values, Integral) else [values]
    )
    if not (numbers := {whole_number(name, value, low, high) for value in listed}):
        raise ValueError(f"{name} is empty; give at least one number")
    return sorted(numbers)


def _ladder(learner: Learner, sizes: list[int]) -> Iterator[Fitted]:
    """Fit each size in turn. The search also starts from the fit before, with clusters to fill."""
    smaller: list[Statistics] = []
    for size in sizes:
        fitted, statistics = learner.fit(size, None, [fit.padded_to(size) for fit in smaller])
        smaller = [statistics]
        yield fitted


def _candidates(
    sequences: Sequences, choices: dict[str, list[Any]], params: dict[str, Any]
) -> list[Candidate]:
    """Every combination of the choices."""
    seed = seed_from(params.get("random_state"))
    candidates = []
    for values in product(*choices.values()):
        options = dict(zip(choices, values, strict=True))
        if options["clock"] is None and any(choices["clock"]):
            options["bands"] = None  # they belong to the other candidates
        settings = Settings.of(MarkovMixture(**params | options).get_params())
        settings = replace(settings, seed=seed, progress=False)
        candidates.append(Candidate(options, settings, counted(sequences, settings)))
    return candidates


def _listed(name: str, values: Any) -> list[Any]:
    is_one = isinstance(values, str) or not isinstance(values, Iterable)
    listed = [values] if is_one else list(dict.fromkeys(values))
    if not listed:
        raise ValueError(f"{name} is empty; give at least one value")
    return listed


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
    clock: str | Iterable[str | None] | None = None,
    waits: bool | Iterable[bool] = False,
    criterion: str = "auto",
    cv: int | bool | None = None,
    **params: Any,
) -> Choice:
    """Fit each number of clusters, in each form of model, and choose one.

    Args:
        sequences: A ``Sequences``, or a list of lists of labels.
        n_clusters: The numbers to try.
        order, clock, waits: As in ``MarkovMixture``, or a list of values to compare.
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
    sizes = _whole_numbers("n_clusters", n_clusters, 1, MAX_CLUSTERS)
    one_of("criterion", criterion, ("auto", "bic", "aic", "icl", "cv"))
    n_folds = _FOLDS if cv is None or isinstance(cv, bool) else whole_number("cv", cv, 2)
    if params.get("init") is not None:
        raise ValueError("init fixes the number of clusters, so select_clusters cannot take it")
    choices = {
        "order": _whole_numbers("order", order, 0, 30),
        "clock": _listed("clock", clock),
        "waits": _listed("waits", waits),
    }
    candidates = _candidates(sequences, choices, params)
    compared = [name for name, values in choices.items() if len(values) > 1]
    settings, units = candidates[0].settings, candidates[0].data.units
    units.report()

    folds = Folds.of(units, n_folds, settings.seed, settings.n_threads)
    if criterion == "auto":
        criterion = (
            "cv" if folds.n_groups >= _FEWEST_GROUPS or not score_alike(candidates) else "bic"
        )
    if criterion != "cv" and not score_alike(candidates):
        raise ValueError(
            f"{criterion.upper()} cannot compare models that score different things, such as the "
            "waits or the states after gaps; pass criterion='cv'"
        )
    wants_cv = bool(cv) or criterion == "cv"
    if wants_cv and folds.n_groups < 2:
        raise ValueError("cross-validation needs at least two sequences, or two users")
    if 2 <= folds.n_groups < n_folds:
        folds = Folds.of(units, folds.n_groups, settings.seed, settings.n_threads)

    models, rows = [], []
    with progress_bar("fitting", params.get("progress")) as report:
        for candidate in candidates:
            learner = Learner(candidate.data, candidate.settings)
            shown = {name: candidate.options[name] for name in ["order", *compared]}
            for size, fitted in zip(sizes, _ladder(learner, sizes), strict=True):
                model = MarkovMixture(size, **params | candidate.options)
                models.append(model._set_fit(fitted, sequences))
                criteria = asdict(fitted.criteria(candidate.data.units, settings.n_threads))
                del criteria["n_units"]
                rows.append({"n_clusters": size, **shown, **criteria})
                report(len(rows) / len(sizes) / len(candidates), f"{size} clusters")
    table = pd.DataFrame(rows)
    if "clock" in compared:  # a column of text would turn None into NaN
        table["clock"] = pd.Series([model.clock for model in models], dtype=object)

    if wants_cv:
        done, n_fits = count(1), len(candidates) * folds.copies.shape[1]
        with progress_bar("cross-validating", params.get("progress")) as report:
            scores = cross_validated(
                candidates, folds, sizes, lambda: report(next(done) / n_fits, "")
            )
        table["cv_log_likelihood"] = [own.total for own in scores]
        highest = scores[table["cv_log_likelihood"].argmax()]
        table["cv_standard_error"] = [highest.gain_over(own)[1] for own in scores]

    # A fit with an empty or duplicate cluster is a smaller one in disguise.
    whole = np.flatnonzero([not model.search_.n_spare for model in models])
    whole = whole if len(whole) else np.arange(len(models))
    if criterion == "cv":
        n_parameters = table["n_parameters"].to_numpy()
        best = whole[simplest_near_best([scores[i] for i in whole], n_parameters[whole])]
    else:
        best = whole[table[criterion].to_numpy()[whole].argmin()]
    models[best].search_.report(settings)
    table["best"] = np.arange(len(table)) == best

    size = models[best].n_clusters
    at_edge = len(sizes) > 1 and (size == sizes[-1] or size == sizes[0] > 1)
    reason = f"Best by {_in_words(criterion, folds)}: {size} cluster{'s' * (size > 1)}"
    reason += f" of order {models[best].order}" * ("order" in compared)
    reason += "".join(
        f", {name}={getattr(models[best], name)!r}" for name in compared if name != "order"
    )
    reason += "." + " That is at the edge of the range tried, so try a wider one." * at_edge
    return Choice(models[best], table, models, criterion, at_edge, reason)
