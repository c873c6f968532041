"""How far members get."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from trailmix.data.labels import Label
from trailmix.plot.canvas import Only, chosen, cluster_titles, label_rows, panels, picture, room_for
from trailmix.plot.colors import ACCENT, INK
from trailmix.plot.lettering import SIZE, fitted
from trailmix.results.clusters import Clusters
from trailmix.results.wording import percent

_BAR_HEIGHT = 0.7
_LOST_COLOR = "#e3e3e3"
_ROOM_FOR_FIGURES = 1.3  # the width of a panel, where a full bar is 1


@picture
def funnel(
    clusters: Clusters,
    steps: Sequence[Label] | None = None,
    by: str | None = None,
    only: Only = None,
) -> Figure:
    """The share who get as far as each step, in order, with 95% intervals.

    Args:
        clusters: The results.
        steps: The states to pass. By default, the ``funnel`` that ``clusters`` was given.
        by: An attribute, for a panel for each of its levels in place of each cluster.
        only: The clusters to draw, or the levels by position. By default, the twelve largest.

    Returns:
        The figure.

    Example:
        >>> tm.plot.funnel(clusters, ["cart", "pay"]).savefig("funnel.png")
    """
    titles, note = cluster_titles(clusters, only if by is None else None)
    table = clusters.funnel_details(steps, by)
    levels, index = clusters._divided(by)
    if by is not None:
        sizes = pd.Series(levels.totals / levels.totals.sum())
        shown, note = chosen(sizes, only, "levels")
        titles = {i: (str(index[i]), f"{by}, {percent(sizes[i])}") for i in shown}

    n_steps = len(table) // len(index)
    labels = [fitted(state) for state in table["state"].iloc[:n_steps]]
    note += "Lines are 95% intervals. Grey is those who came to the step before and no further."
    size = (2.1, max(0.6, 0.26 * n_steps))
    figure, axes = panels([*titles.values()], size, room_for(labels), 0.45, note=note)
    for ax, i in zip(axes, titles, strict=True):
        own, places = table.iloc[i * n_steps : (i + 1) * n_steps], np.arange(n_steps)
        if levels.totals[i] > 0:
            ax.barh(places, own["share"] + own["lost"], _BAR_HEIGHT, color=_LOST_COLOR)
            ax.barh(places, own["share"], _BAR_HEIGHT, color=ACCENT)
            ax.hlines(places, own["low"], own["high"], color=INK, linewidth=1)
            for place, share, high in zip(places.tolist(), own["share"], own["high"], strict=True):
                ax.text(high + 0.03, place, percent(share), va="center", size=SIZE, color=INK)
        ax.set(xlim=(0, _ROOM_FOR_FIGURES), xticks=[0, 0.5, 1], xlabel="share who get this far")
        ax.spines["bottom"].set_bounds(0, 1)
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        label_rows(ax, labels)
    return figure
