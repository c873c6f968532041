"""What a reader should know before relying on a clustering, as sentences."""

from typing import Any

import numpy as np

from trailmix.results.cluster_tables import ClusterTables
from trailmix.results.wording import percent

_POOR_SEPARATION = 0.5
_FEW_MEMBERS = 10
_UNSTABLE = 0.6  # mean Jaccard index


def _which(clusters: Any) -> str:
    *first, last = map(str, clusters)
    return f"clusters {', '.join(first)} and {last}" if first else f"cluster {last}"


def cautions(clusters: ClusterTables) -> list[str]:
    figures, table, sizes = clusters.quality, clusters.diagnostics, clusters.sizes
    search, notes = clusters._parameters.search, []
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
