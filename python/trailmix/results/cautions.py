"""What a reader should know before relying on a clustering, as sentences."""

from typing import Any

import numpy as np

from trailmix.results.check_tables import CheckTables
from trailmix.results.fit_check import misfits
from trailmix.results.wording import percent
from trailmix.results.yardsticks import Account, Yardsticks

_POOR_SEPARATION = 0.5
_FEW_MEMBERS = 10
_UNSTABLE = 0.6  # mean Jaccard index


def _which(clusters: Any) -> str:
    *first, last = map(str, clusters)
    return f"clusters {', '.join(first)} and {last}" if first else f"cluster {last}"


def _one_kind(yardsticks: Yardsticks) -> str:
    chain = "a single chain with personal habits" if yardsticks.is_personal else "a single chain"
    return (
        f"The data shows one kind of behaviour: {chain} predicts held-out {yardsticks.held_out} "
        f"as well as these {yardsticks.n_clusters} clusters do. Any kinds are too faint for this "
        "much data to show."
    )


def _explained_otherwise(yardsticks: Yardsticks, rival: Account) -> str:
    """That habits or a longer memory do as well, and whether the clusters add anything to them."""
    if rival == "personal_chain":
        cause, allowed, option = "Personal habits explain", "habits are", "personal=True"
    else:
        cause, allowed = "A longer memory explains", "that memory is"
        option = f"order={yardsticks.order + 1}"
    finding = (
        f"{cause} the data as well as these clusters do: {yardsticks.name_of(rival)} predicts "
        f"held-out {yardsticks.held_out} at least as well."
    )
    gain = yardsticks.gain_within(rival)
    if gain is None:
        return f"{finding} Try {option}, with fewer clusters."
    if gain.is_clear:
        return (
            f"{finding} Clusters still add {gain.nats:.3f} ± {gain.error:.3f} nats an event once "
            f"{allowed} allowed for, so there are real kinds too; fit with {option} to have both."
        )
    if rival == "next_order" and yardsticks.order == 0:
        return (
            f"{finding} That is usual where states last many steps. The clusters are a typology "
            "of who is in which state, and no proof of distinct kinds."
        )
    return (
        f"{finding} Once {allowed} allowed for, clusters add nothing clear, so they may only "
        f"stand in for that; try one cluster with {option}."
    )


def _simpler_accounts(yardsticks: Yardsticks) -> list[str]:
    """The accounts without clusters that predict as well as the mixture does."""
    if yardsticks.n_clusters == 1 or not yardsticks.gains:
        return []
    rival = yardsticks.rival
    notes = [_explained_otherwise(yardsticks, rival)] if rival else []
    # Strong habits can hide real kinds from a mixture that does not allow for them.
    within = yardsticks.gain_within(rival) if rival else None
    if yardsticks.gains[yardsticks.own_chain].is_clear or (within and within.is_clear):
        return notes
    return [_one_kind(yardsticks), *notes]


def cautions(clusters: CheckTables) -> list[str]:
    figures, table, sizes = clusters._criteria, clusters.diagnostics, clusters.sizes
    search, notes = clusters._parameters.search, _simpler_accounts(clusters._yardsticks)
    if search and not search.converged:
        notes.append("The fit stopped before it converged; allow more iterations or more time.")
    if np.isinf(figures.log_likelihood):
        notes.append("Some sequences are impossible under this model.")
    if figures.separation < _POOR_SEPARATION:
        notes.append(
            f"The clusters overlap (separation {figures.separation:.2f}): the model's shares "
            "mean more than any one sequence's cluster does."
        )
    has_members = sizes["assigned"] > 0
    if not has_members.all():
        notes.append(f"No sequence is assigned to {_which(table.index[~has_members])}.")
    if len(small := table.index[has_members & (sizes["assigned"] < _FEW_MEMBERS)]):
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
    notes += misfits(clusters.fit_check, clusters.model, clusters.sequences)
    if clusters.resampled is not None:
        stability = clusters.resampled.clusters["stability"]
        if len(shaky := stability.index[stability < _UNSTABLE]):
            notes.append(f"Refits on resampled data often fail to find {_which(shaky)} again.")
    return notes
