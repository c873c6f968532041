"""Clusters as text, as a notebook cell, and as a set of named tables."""

from html import escape
from typing import Any

import pandas as pd

from trailmix.base.tables import html_table, text_table
from trailmix.results.cautions import cautions
from trailmix.results.check_tables import CheckTables
from trailmix.results.cluster_tables import MAX_STEPS
from trailmix.results.contrast import rows_of
from trailmix.results.path_tables import PathTables
from trailmix.results.trust_tables import TrustTables
from trailmix.results.wording import counted, duration, paragraph, path, percent
from trailmix.results.yardsticks import Gain

_INDENT = " " * 5  # under a cluster's number
# In a file, nothing else says that these columns come from the parameters.
_MODELS_OWN = {
    "expected_length": "model_expected_length",
    "popularity": "model_popularity",
}


def headline(clusters: TrustTables) -> str:
    data = clusters.sequences
    n_copies = int(data.counts.sum())
    text = f"{counted(len(clusters.sizes), 'cluster')} in {counted(n_copies, 'sequence')}"
    if data.users is not None:
        n_users = int((clusters.user_memberships["sequences"] > 0).sum())
        text += f" of {counted(n_users, 'user')}"
    return text


def comparisons(clusters: TrustTables) -> list[tuple[str, Gain]]:
    """Each simpler account by name, and the model's held-out gain over it."""
    yardsticks = clusters._yardsticks
    itself = yardsticks.own_chain if yardsticks.n_clusters == 1 else None
    gains = yardsticks.gains.items()
    return [(yardsticks.name_of(account), gain) for account, gain in gains if account != itself]


def _held_out_verdict(clusters: TrustTables) -> str:
    yardsticks = clusters._yardsticks
    if not (compared := comparisons(clusters)):
        return "There is too little data to tell whether a simpler model would predict as well."
    gains = [f"{gain.nats:+z.3f} ± {gain.error:.3f} over {name}" for name, gain in compared]
    subject = "this model" if clusters.is_fitted_data else "such a model, refitted to these data,"
    return (
        f"On held-out {yardsticks.held_out}, {subject} gains in nats an event (± one standard "
        f"error): {'; '.join(gains)}."
    )


def verdict(clusters: TrustTables) -> str:
    """The held-out comparison, then the fit to the sequences themselves."""
    figures = clusters._criteria
    text = f"{_held_out_verdict(clusters)} The log-likelihood is {figures.log_likelihood:,.1f}"
    if pd.isna(figures.separation):  # one cluster holds everything
        return f"{text}."
    return f"{text}, and the separation is {figures.separation:.2f} of a possible 1."


def has_goals(clusters: PathTables) -> bool:
    """Whether ``reach`` is worth a place in the summary."""
    return clusters._goals is not None or clusters.model.end_state


def _cluster_lines(clusters: PathTables, k: int, row: dict[Any, Any], journeys: Any) -> list[str]:
    """What the members did, and only then what the model says."""
    weights = clusters.sequences.weights
    by_weight = " by weight" if (weights != weights[0]).any() else ""
    size = f"{counted(row['assigned'], 'sequence')}, {percent(row['share'])}{by_weight}"
    size += f"; the model's share is {percent(row['model_share'])}"
    lines = [
        paragraph(f"{row['name']}  ({size})", f"{k:>3}  "),
        paragraph(row["description"], _INDENT),
    ]
    if not row["assigned"]:
        return lines
    facts = f"mean length {row['mean_length']:,.1f}"
    if "user_share" in row:
        facts += f"; {percent(row['user_share'])} of users"
    lines.append(paragraph(facts, f"{_INDENT}Members: "))
    for found in journeys:
        takers = f"{counted(found['members'], 'sequence')}, {percent(found['share'])}{by_weight}"
        lines.append(paragraph(f"{path(found['journey'])}  ({takers})", f"{_INDENT}Journey: "))
    if has_goals(clusters):
        goals = (f"{state} {percent(share)}" for state, share in clusters.reach.iloc[k].items())
        lines.append(paragraph(f"reaches {', '.join(goals)}", f"{_INDENT}Observed: "))
    return lines


def funnel_rows(clusters: PathTables) -> pd.DataFrame:
    """The funnel that ``clusters`` was given, in words and round figures."""
    details = clusters.funnel_details(by=clusters.funnel_by)
    stops = clusters.funnel_stops(by=clusters.funnel_by)
    commonest = stops[~stops.index.duplicated()].to_dict("index")
    rows = []
    for at, step in details[details["share"].notna()].to_dict("index").items():
        row = {
            "step": step["state"],
            "members": f"{step['members']:,}",
            "share": percent(step["share"]),
            "95% limits": f"{percent(step['low'])} to {percent(step['high'])}",
        }
        if "median_time" in step:
            row["median time"] = duration(step["median_time"])
        stop = commonest.get(at)
        row["commonest stop before it"] = (
            f"{path([stop['last_state']])} {percent(stop['share'])}" if stop else ""
        )
        rows.append([at[0], *row.values()])  # type: ignore[index]
    return pd.DataFrame(rows, columns=[details.index.names[0], *row], dtype=object)


def members_as_text(clusters: CheckTables) -> str:
    """Who is in each cluster. Unlike the whole summary, it needs no refits."""
    lines, journeys = [headline(clusters)], clusters.journeys(1)
    for k, row in enumerate(clusters.summary.to_dict("records")):
        lines += ["", *_cluster_lines(clusters, k, row, rows_of(journeys, k))]
    return "\n".join(lines)


def as_text(clusters: CheckTables) -> str:
    lines = [members_as_text(clusters)]
    if clusters.funnel_steps:
        lines += ["", "Funnel", text_table(funnel_rows(clusters), left=2)]
    if has_coefficients(clusters):
        odds = clusters.coefficients.drop("(intercept)", level="term").filter(like="odds_ratio")
        table = text_table(odds.reset_index(), left=2, float_format=".3g")
        lines += ["", "Odds against cluster 0, with 95% limits", table]
    lines += ["", paragraph(verdict(clusters))]
    return "\n".join([*lines, *(paragraph(note, "Caution: ") for note in cautions(clusters))])


def as_html(clusters: CheckTables) -> str:
    notes = "".join(f"<li>{escape(note)}</li>" for note in cautions(clusters))
    table = html_table(clusters.summary.rename(columns=_MODELS_OWN))
    return f"<p><b>{headline(clusters)}.</b> {verdict(clusters)}</p>{table}<ul>{notes}</ul>"


def has_coefficients(clusters: TrustTables) -> bool:
    return bool(
        clusters._parameters.has_covariates and len(clusters.sizes) > 1 and clusters.is_fitted_data
    )


def _path_tables(clusters: PathTables) -> dict[str, pd.DataFrame]:
    reach = clusters.reach_details
    if clusters.model.end_state:
        reach = reach.assign(model_probability=clusters.model_reach.to_numpy().ravel())
    found = {
        "journeys": clusters.journeys(),
        "reach": reach,
        "model_paths": clusters.likeliest_paths(),
    }
    if clusters.funnel_steps:
        by = clusters.funnel_by
        funnels = {
            "funnel": clusters.funnel_details(by=by),
            "funnel_stops": clusters.funnel_stops(by=by),
        }
        # An attribute might have the name of another column.
        heading = "cluster" if by is None else "level"
        found |= {name: table.rename_axis([heading, "step"]) for name, table in funnels.items()}
    return found


def tables(clusters: CheckTables) -> dict[str, pd.DataFrame]:
    by_state = {
        "share": clusters.state_shares,
        "initial": clusters.initial,
        "model_popularity": clusters.popularity,
        "model_stationary": clusters.stationary,
        "empty_row": clusters.empty_rows,
    }
    index = pd.MultiIndex.from_product([clusters.initial.index, clusters.initial.columns])
    states = pd.DataFrame({name: t.to_numpy().ravel() for name, t in by_state.items()}, index)
    found = {
        "clusters": clusters.summary.rename(columns=_MODELS_OWN).join(clusters.diagnostics),
        "memberships": clusters.memberships,
        "states": states,
        "transitions": clusters.transitions,
        "top_states": clusters.top_states().rename(columns=_MODELS_OWN),
        "top_transitions": clusters.top_transitions(),
        "distinctive": clusters.distinctive(10),
        "examples": clusters.examples(),
        "quality": clusters.quality.to_frame(),
        "fit_check": clusters.fit_check,
        "surprise": clusters.surprise.to_frame(),
        "unusual": clusters.unusual(clusters._n_unusual),
    }
    if clusters.sequences.users is not None:
        found["users"] = clusters.user_memberships
    found |= _path_tables(clusters)
    if labels := clusters.sequences.step_labels:
        by_step = clusters.shares_by_step(min(len(labels), MAX_STEPS), labelled=True)
        found["steps"] = pd.DataFrame({"share": by_step.stack()})
    if has_coefficients(clusters):
        found["coefficients"] = clusters.coefficients
    if clusters.choice:
        found["choice"] = clusters.choice.table.set_index("n_clusters")
    if clusters.resampled:
        found["stability"] = clusters.resampled.clusters.rename(columns={"share": "model_share"})
        found["intervals"] = clusters.resampled.transitions
    return {name: table.reset_index() for name, table in found.items()}
