"""Stability and intervals, from refits on resampled users or sequences."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from trailmix.base.arguments import RandomState, generator, seed_from
from trailmix.base.notices import quietly
from trailmix.base.progress import progress_bar
from trailmix.base.runtime import require_memory
from trailmix.data.sequences import Sequences
from trailmix.mixture import MarkovMixture
from trailmix.mixture.refitting import refit
from trailmix.mixture.states import Floats, Indices
from trailmix.results.parameters import Parameters
from trailmix.results.tallies import Cells, Members, ratio, sums_by

_EFFORT = 2  # of each refit's search, which also starts from the fit itself
_FOUND = 0.75  # the Jaccard index from which a cluster counts as found again
_LIMITS = (0.025, 0.975)
_Z = 1.96  # the normal quantile of the upper limit


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """Each ``low`` and ``high`` is a limit of a 95% interval."""

    clusters: pd.DataFrame  # the model's share, low, high, stability (mean Jaccard index), found
    transitions: pd.DataFrame  # from, to, probability, low, high; starts are from "<start>"
    n: int
    unit: str  # what was resampled

    def __repr__(self) -> str:
        table = self.clusters.round(3).rename(columns={"share": "model_share"})
        return f"{self.n} refits on resampled {self.unit}\n{table}"


def _resampler(data: Sequences, rng: np.random.Generator) -> tuple[str, Callable[[], Floats]]:
    """What is resampled, and a draw of new weights."""
    group = data.groups()
    unit = "users" if data.users is not None and len(data.user_index()[0]) > 1 else "sequences"
    copies = np.where(data.weights > 0, data.counts, 0)
    if unit == "sequences":  # each copy is drawn alone, and a row's copies share what they draw
        total = int(copies.sum())
        return unit, lambda: data.weights * ratio(rng.multinomial(total, copies / total), copies)
    active = np.bincount(group, copies) > 0
    return unit, lambda: data.weights * rng.multinomial(active.sum(), active / active.sum())[group]


def _matched(before: Indices, after: Floats, weights: Floats) -> tuple[Indices, Floats]:
    """The refit's cluster for each of the original's, and the Jaccard index of their members."""
    n = after.shape[1]
    both = np.bincount(before * n + after.argmax(axis=1), weights, n * n).reshape(n, n)
    jaccard = ratio(both, both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both)
    original, partner = linear_sum_assignment(jaccard, maximize=True)
    return partner, jaccard[original, partner]


def _wilson(hits: Floats, trials: Floats | float, z: float) -> Floats:
    """The p at which hits = trials p - z sqrt(trials p (1 - p)): an upper limit if z is above 0."""
    spread = np.sqrt(hits * (1 - ratio(hits, trials)) + z**2 / 4)
    limit: Floats = (hits + z**2 / 2 + z * spread) / (trials + z**2)
    return limit.clip(0, 1)


def _effective_number(members: Members, unit: str) -> float:
    """Kish's (sum of w)^2 / (sum of w^2): unequal weights make users or sequences worth fewer."""
    data, weights = members.sequences, members.weights
    if unit == "users":
        squares = np.bincount(data.groups(), weights) ** 2
    else:
        squares = ratio(weights**2, data.counts)
    return float(weights.sum() ** 2 / squares.sum())


def _limits_of_counts(cells: Cells, members: Members) -> tuple[Floats, Floats]:
    """(cells, K) limits of each cell's share of its row, from the counts alone.

    Refits are all pulled towards the pooled chain, and none sees a move that the data lacks. So
    their percentiles are too narrow wherever counts are few. These limits have neither fault.
    """
    rows, row = np.unique(cells.space.keys(cells.symbols[:, :-1]), return_inverse=True)
    hits = cells.counts * _effective_number(members, "sequences") / members.weights.sum()
    trials = sums_by(row, hits, len(rows))[row]
    # Wilson's lower limit is too high for a count of one or two, which half a count off corrects.
    return _wilson((hits - 0.5).clip(min=0), trials, -_Z), _wilson(hits, trials, _Z)


def bootstrap(
    model: MarkovMixture, members: Members, cells: Cells, n: int, random_state: RandomState
) -> Bootstrap:
    require_memory(8 * n * cells.counts.size, f"{n:,} refits", "ask for fewer")
    data, rng, n_clusters = members.sequences, generator(random_state), len(members.sizes)
    unit, draw = _resampler(data, rng)
    params = model.get_params()
    params |= {"method": "search", "n_init": _EFFORT, "progress": False}
    params["max_iter"] = max(model.max_iter, MarkovMixture().max_iter)
    shares, jaccard = np.empty((2, n, n_clusters))
    chances = np.empty((n, *cells.counts.shape), np.float32)
    with progress_bar("resampling", model.progress) as report:
        for i in range(n):
            weights = draw()
            drawn = data._with(weights=weights)[weights > 0]
            again = refit(model, drawn, params | {"random_state": seed_from(rng)})
            with quietly():
                after = again.predict_proba(drawn)  # a lost cluster scores 0 below
            mass = drawn.effective_weights()
            partner, jaccard[i] = _matched(members.cluster[weights > 0], after, mass)
            shares[i] = (mass @ after)[partner] / mass.sum()
            chances[i] = Parameters.of(again).probabilities(cells.keys)[:, partner]
            report((i + 1) / n, f"refit {i + 1}")

    low, high = np.quantile(shares, _LIMITS, axis=0)
    # Refits to sparse data can vary even less than the shares of known members would.
    share, n_units = members.model_shares, _effective_number(members, unit)
    low = np.minimum(low, _wilson(share * n_units, n_units, -_Z))
    high = np.maximum(high, _wilson(share * n_units, n_units, _Z))
    summary = {"share": share, "low": low, "high": high}
    summary |= {"stability": jaccard.mean(axis=0), "found": (jaccard >= _FOUND).mean(axis=0)}
    cluster, row = np.indices(cells.counts.T.shape).reshape(2, -1)
    fitted = Parameters.of(model).probabilities(cells.keys)
    refits_low, refits_high = np.quantile(chances, _LIMITS, axis=0, overwrite_input=True)
    counts_low, counts_high = _limits_of_counts(cells, members)
    moves = {
        "probability": fitted[row, cluster],
        "low": np.min([refits_low, counts_low, fitted], axis=0)[row, cluster],
        "high": np.max([refits_high, counts_high, fitted], axis=0)[row, cluster],
    }
    return Bootstrap(
        pd.DataFrame(summary).rename_axis("cluster"),
        pd.DataFrame(cells.labels(row) | moves, pd.Index(cluster, name="cluster")),
        n,
        unit,
    )
