"""Clusters as text, as a notebook cell, and as a set of named tables."""

from html import escape

import pandas as pd

from trailmix.base.tables import html_table, text_table
from trailmix.results.cautions import cautions
from trailmix.results.check_tables import CheckTables
from trailmix.results.cluster_tables import MAX_STEPS, ClusterTables
from trailmix.results.contrast import rows_of
from trailmix.results.wording import counted, paragraph, path, percent
from trailmix.results.yardsticks import Gain


def headline(clusters: ClusterTables) -> str:
    data = clusters.sequences
    n_copies = int(data.counts.sum())
    text = f"{counted(len(clusters.sizes), 'cluster')} in {counted(n_copies, 'sequence')}"
    if data.users is not None:
        n_users = int((clusters.user_memberships["sequences"] > 0).sum())
        text += f" of {counted(n_users, 'user')}"
    return text


def comparisons(clusters: ClusterTables) -> list[tuple[str, Gain]]:
    """Each simpler account by name, and the model's held-out gain over it."""
    yardsticks = clusters._yardsticks
    itself = yardsticks.own_chain if yardsticks.n_clusters == 1 else None
    gains = yardsticks.gains.items()
    return [(yardsticks.name_of(account), gain) for account, gain in gains if account != itself]


def _held_out_verdict(clusters: ClusterTables) -> str:
    yardsticks = clusters._yardsticks
    if not (compared := comparisons(clusters)):
        return "There is too little data to tell whether a simpler model would predict as well."
    gains = [f"{gain.nats:+z.3f} ± {gain.error:.3f} over {name}" for name, gain in compared]
    subject = "this model" if clusters.is_fitted_data else "such a model, refitted to these data,"
    return (
        f"On held-out {yardsticks.held_out}, {subject} gains in nats an event (± one standard "
        f"error): {'; '.join(gains)}."
    )


def verdict(clusters: ClusterTables) -> str:
    """The held-out comparison, then the fit to the sequences themselves."""
    figures = clusters._criteria
    text = f"{_held_out_verdict(clusters)} The log-likelihood is {figures.log_likelihood:,.1f}"
    if pd.isna(figures.separation):  # one cluster holds everything
        return f"{text}."
    return f"{text}, and the separation is {figures.separation:.2f} of a possible 1."


def as_text(clusters: CheckTables) -> str:
    lines, journeys = [headline(clusters)], clusters.journeys(1)
    for k, row in enumerate(clusters.summary.to_dict("records")):
        size = f"{percent(row['share'])} of sequences"
        if "user_share" in row:
            size += f", {percent(row['user_share'])} of users"
        journey = rows_of(journeys, k)[0]["journey"]
        lines += [
            "",
            paragraph(
                f"{row['name']}  ({size}, mean length {row['mean_length']:,.1f})", f"{k:>3}  "
            ),
            paragraph(row["description"], "     "),
            paragraph(path(journey) + " only" * (len(journey) == 1), "     Typical journey: "),
        ]
        if "expected_length" in row:
            goals = (f"{state} {percent(p)}" for state, p in clusters.reach.iloc[k].items())
            text = f"{row['expected_length']:,.1f} events expected; reaches {', '.join(goals)}"
            lines.append(paragraph(text, "     Before the end: "))
    if has_coefficients(clusters):
        odds = clusters.coefficients.drop("(intercept)", level="term").filter(like="odds_ratio")
        table = text_table(odds.reset_index(), left=2, float_format=".3g")
        lines += ["", "Odds against cluster 0, with 95% limits", table]
    lines += ["", paragraph(verdict(clusters))]
    return "\n".join([*lines, *(paragraph(note, "Caution: ") for note in cautions(clusters))])


def as_html(clusters: CheckTables) -> str:
    notes = "".join(f"<li>{escape(note)}</li>" for note in cautions(clusters))
    table = html_table(clusters.summary)
    return f"<p><b>{headline(clusters)}.</b> {verdict(clusters)}</p>{table}<ul>{notes}</ul>"


def has_coefficients(clusters: ClusterTables) -> bool:
    return bool(
        clusters._parameters.has_covariates and len(clusters.sizes) > 1 and clusters.is_fitted_data
    )


def tables(clusters: CheckTables) -> dict[str, pd.DataFrame]:
    by_state = {
        "initial": clusters.initial,
        "share": clusters.state_shares,
        "popularity": clusters.popularity,
        "stationary": clusters.stationary,
        "empty_row": clusters.empty_rows,
    }
    index = pd.MultiIndex.from_product([clusters.initial.index, clusters.initial.columns])
    states = pd.DataFrame({name: t.to_numpy().ravel() for name, t in by_state.items()}, index)
    found = {
        "clusters": clusters.summary.join(clusters.diagnostics),
        "memberships": clusters.memberships,
        "states": states,
        "transitions": clusters.transitions,
        "top_states": clusters.top_states(),
        "top_transitions": clusters.top_transitions(),
        "distinctive": clusters.distinctive(10),
        "journeys": clusters.journeys(),
        "examples": clusters.examples(),
        "quality": clusters.quality.to_frame(),
        "fit_check": clusters.fit_check,
        "surprise": clusters.surprise.to_frame(),
        "unusual": clusters.unusual(clusters._n_unusual),
    }
    if clusters.sequences.users is not None:
        found["users"] = clusters.user_memberships
    if clusters._parameters.space.end_state:
        found["reach"] = pd.DataFrame({"probability": clusters.reach.stack()})
    if labels := clusters.sequences.step_labels:
        by_step = clusters.shares_by_step(min(len(labels), MAX_STEPS), labelled=True)
        found["steps"] = pd.DataFrame({"share": by_step.stack()})
    if has_coefficients(clusters):
        found["coefficients"] = clusters.coefficients
    if clusters.choice:
        found["choice"] = clusters.choice.table.set_index("n_clusters")
    if clusters.resampled:
        found["stability"] = clusters.resampled.clusters
        found["intervals"] = clusters.resampled.transitions
    return {name: table.reset_index() for name, table in found.items()}
