"""How far a clustering can be trusted."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from trailmix.data.sequences import Sequences
from trailmix.mixture import END, MarkovMixture
from trailmix.mixture.cells import Floats
from trailmix.results.tallies import Cells, Members, in_alphabet, ratio, sums_by
from trailmix.results.wording import percent

if TYPE_CHECKING:
    from trailmix.results.clusters import Clusters

_LENGTH_RATIO = 1.5
_ALIKE = 0.15  # total variation between two clusters' next steps
_POOR_SEPARATION = 0.5
_FEW_MEMBERS = 10
_UNSTABLE = 0.6  # mean Jaccard index


def single_chain(
    model: MarkovMixture, sequences: Sequences, forbidden: Any = None
) -> MarkovMixture:
    """One chain with the model's states, order and smoothing, fitted to these sequences."""
    fitted = model._fitted
    grammar = fitted.chains.grammar
    chain = MarkovMixture(
        1, smoothing=model.smoothing, method="em", order=grammar.order,
        end_state=grammar.end_state, by=fitted.by, forbidden=forbidden,
        n_threads=model.n_threads, random_state=0, progress=False,
    )  # fmt: skip
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they were given once
        return chain.fit(in_alphabet(sequences, grammar))


def quality(model: MarkovMixture, sequences: Sequences, cells: Cells) -> "pd.Series[Any]":
    units, threads = model._fitted.units(sequences), model._threads
    own = model._fitted.criteria(units, threads)
    single = single_chain(model, sequences)
    gain = own.log_likelihood - single.log_likelihood_
    penalty = single.n_parameters_ * np.log(units.weights.sum())
    figures = {
        "log_likelihood": own.log_likelihood,
        "single_chain_log_likelihood": single.log_likelihood_,
        "gain_per_event": gain / cells.counts.sum(),
        "bic": own.bic,
        "single_chain_bic": penalty - 2 * single.log_likelihood_,
        "parameters": own.n_parameters,
        "events": cells.counts.sum(),
        "separation": own.separation,
    }
    return pd.Series(figures, name="value").rename_axis("measure")


def _length_twins(cells: Cells, lengths: Floats) -> list[int | None]:
    """For each cluster, one of quite another length that moves alike until it ends."""
    going = cells.chains.grammar.names(cells.keys, 0) != END
    rows, row = np.unique(cells.contexts[going], return_inverse=True)
    chances, counts = cells.probabilities[going], cells.counts[going]
    chances = ratio(chances, sums_by(row, chances, len(rows))[row])
    usage = ratio(sums_by(row, counts, len(rows)), counts.sum(axis=0))[row]
    twins: list[int | None] = []
    for k, length in enumerate(lengths):
        apart = np.maximum(ratio(lengths, length), ratio(length, lengths))
        others = np.flatnonzero(apart >= _LENGTH_RATIO)
        gaps = np.abs(chances[:, others] - chances[:, [k]])
        distances = ((usage[:, others] + usage[:, [k]]) * gaps).sum(axis=0) / 4
        alike = distances.min(initial=1) < _ALIKE
        twins.append(int(others[distances.argmin()]) if alike else None)
    return twins


def diagnostics(members: Members, cells: Cells, empty_rows: pd.DataFrame) -> pd.DataFrame:
    data, n = members.sequences, len(members.sizes)
    events = members.state_counts.sum(axis=0)
    best = members.mass[np.arange(len(data)), members.cluster]
    certainty = ratio(*(np.bincount(members.cluster, w, n) for w in (best, data.weights)))
    table = pd.DataFrame({"certainty": certainty, "empty_rows": empty_rows.sum(axis=1)})
    twins = _length_twins(cells, ratio(events, members.sizes))
    table["differs_mainly_in_length_from"] = pd.array(twins, "Int64")
    if data.users is not None:
        users, user = data.user_index()
        each = sums_by(user, members.mass * data.event_counts[:, None], len(users))
        table["top_user_share"] = ratio(each.max(axis=0), events)
    return table


def _which(clusters: Any) -> str:
    *first, last = map(str, clusters)
    return f"clusters {', '.join(first)} and {last}" if first else f"cluster {last}"


def cautions(clusters: "Clusters") -> list[str]:
    figures, table, sizes = clusters.quality, clusters.diagnostics, clusters.sizes
    search, notes = clusters.model._fitted.search, []
    if search and not search.converged:
        notes.append("The fit stopped before it converged; allow more iterations or more time.")
    if np.isinf(figures["log_likelihood"]):
        notes.append("Some sequences are impossible under this model.")
    validated = clusters.choice is not None and clusters.choice.criterion == "cv"
    too_rich = len(table) > 1 and figures["bic"] > figures["single_chain_bic"]
    if too_rich and clusters.is_fitted_data and not validated:
        whole = "user_share" in sizes and clusters.model.by != "user"
        notes.append(
            f"By BIC, a single chain is better than these clusters, which spend "
            f"{figures['parameters']:,.0f} parameters on {figures['events']:,.0f} events and may "
            "partly fit noise. For firmer ones, use fewer clusters or merge rare states"
            f"{', or cluster whole users' if whole else ''}."
        )
    if figures["separation"] < _POOR_SEPARATION:
        notes.append(
            f"The clusters overlap (separation {figures['separation']:.2f}): their shares mean "
            "more than any one sequence's cluster does."
        )
    if len(small := table.index[sizes["assigned"] < _FEW_MEMBERS]):
        notes.append(f"There are fewer than {_FEW_MEMBERS} sequences in {_which(small)}.")
    notes += [
        f"Cluster {b} duplicates cluster {a}." for a, b in (search.duplicates if search else [])
    ]
    if "top_user_share" in table and len(clusters.user_memberships) > 1:
        for k, share in table["top_user_share"][lambda shares: shares > 0.5].items():
            notes.append(f"One user makes {percent(share)} of the events in cluster {k}.")
    twins = table["differs_mainly_in_length_from"].dropna()
    for a, b in sorted({tuple(sorted(map(int, pair))) for pair in twins.items()}):  # type: ignore[arg-type]
        lengths = sizes["mean_length"]
        notes.append(
            f"Clusters {a} and {b} differ mainly in length ({lengths[a]:,.1f} against "
            f"{lengths[b]:,.1f} events), not in their moves."
        )
    if len(sparse := table.index[table["empty_rows"] > 0]):
        notes.append(
            f"Some states are never left in {_which(sparse)} (up to {table['empty_rows'].max():,} "
            f"of {len(clusters.states):,}), so those rows of transitions rest on no data."
        )
    if clusters.resampled is not None:
        stability = clusters.resampled.clusters["stability"]
        if len(shaky := stability.index[stability < _UNSTABLE]):
            notes.append(f"Refits on resampled data often fail to find {_which(shaky)} again.")
    return notes
