"""The data against the model."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from trailmix.plot.canvas import MAX_PANELS, cluster_titles, panels, picture
from trailmix.plot.colors import INK, PALETTE
from trailmix.plot.steps import step_axis
from trailmix.results.clusters import Clusters
from trailmix.results.wording import percent

_MODEL_COLOR, _MISFIT_COLOR = PALETTE[0], "#f6cdb0"
_LEGEND = [("observed", INK), ("modelled", _MODEL_COLOR), ("misfit", _MISFIT_COLOR)]
_LEAST_HEIGHT = 0.1  # of the y axis, so that a rare state's noise does not look like a misfit


def _curves(ax: Axes, rows: pd.DataFrame, labels: Sequence[str] | None) -> None:
    steps = rows["step"].to_numpy(int)
    marker = "o" if len(steps) == 1 else ""
    ax.plot(steps, rows["observed"], color=INK, linewidth=1.3, marker=marker)
    ax.plot(steps, rows["modelled"], color=_MODEL_COLOR, linewidth=1.3, marker=marker)
    spans = [(step - 0.5, 1) for step in steps[rows["misfit"].to_numpy()]]
    ax.broken_barh(spans, (0, 2), facecolor=_MISFIT_COLOR, antialiased=False, zorder=0)
    step_axis(ax, int(steps.max()), labels)


@picture
def fit_check(clusters: Clusters) -> Figure:
    """Observed and modelled shares of the sequences, step by step, with the misfits shaded.

    Args:
        clusters: The result to check.

    Returns:
        A panel for each of the states that differ most, headed by the share of sequences
        that ever reach it. With an end state, the last panel shows how long sequences last.

    Example:
        >>> tm.plot.fit_check(clusters).savefig("fit.png")
    """
    cluster_titles(clusters, None)  # refuses anything else
    table = clusters.fit_check.reset_index()
    of_states = table[table["check"] != "length"]
    lengths = table[table["check"] == "length"]
    by_state = of_states.assign(gap=of_states["difference"].abs()).groupby("state", sort=False)
    gaps = by_state["gap"].max()
    worst = gaps.nlargest(MAX_PANELS - bool(len(lengths))).index

    titles, curves = [], []
    for state, rows in by_state:
        if state not in worst:
            continue
        reach = rows.iloc[-1]
        remark = f"reach {percent(reach['observed'])}, model {percent(reach['modelled'])}"
        titles.append((str(state), remark + " (misfit)" * bool(reach["misfit"])))
        curves.append(rows.iloc[:-1])
    if len(lengths):
        titles.append(("Length", "sequences that last this long"))
        curves.append(lengths)

    note = "A state's share is of the sequences that have an event at that step."
    if len(worst) < len(gaps):
        note += f" These are the {len(worst)} states that differ most."
    figure, axes = panels(
        titles, (1.9, 1.3), 0.45, 0.5, right=0.25, gap=0.55, legend=_LEGEND, note=note
    )
    for ax, rows in zip(axes, curves, strict=True):
        highest = rows[["observed", "modelled"]].to_numpy().max(initial=_LEAST_HEIGHT)
        if len(rows):
            _curves(ax, rows, clusters.sequences.step_labels)
        ax.set_ylim(0, 1.05 * highest)
        ax.locator_params(axis="y", nbins=4, steps=[1, 2, 5])
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.tick_params(labelleft=True)
    return figure
