"""A mixture's parameters."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from trailmix.data.labels import Label
from trailmix.plot.canvas import (
    Only,
    add_panel,
    cluster_titles,
    label_rows,
    label_ticks,
    panels,
    picture,
    room_for,
    rule_ticks,
    unframe,
)
from trailmix.plot.colors import ACCENT, INK, MUTED, OTHERS, state_colors
from trailmix.plot.lettering import fitted
from trailmix.results.clusters import Clusters

_NUMBERED = 10  # the most states whose cells have room for numbers
_MAX_STATES = 100
_MAX_TERMS = 30


@picture
def initial(clusters: Clusters, only: Only = None) -> Figure:
    """Starting probabilities. ``only`` lists the clusters to draw; by default, up to twelve."""
    titles, note = cluster_titles(clusters, only)
    colors = state_colors(clusters)
    table, labels = clusters.initial.loc[[*titles], [*colors]], [*map(fitted, colors)]
    if len(colors) < len(clusters.states):
        note += f"The {len(colors)} main states of {len(clusters.states):,}."
    size = (1.75, max(0.6, 0.19 * len(labels)))
    figure, axes = panels([*titles.values()], size, room_for(labels), 0.45, note=note)
    for ax, chances in zip(axes, table.to_numpy(), strict=True):
        ax.barh(range(len(labels)), chances, 0.76, color=[*colors.values()])
        ax.set(
            xlim=(0, 1.08 * max(table.to_numpy().max(), 0.01)),
            xlabel="model's chance of starting here",
        )
        ax.xaxis.set(
            major_locator=MaxNLocator(4, steps=[1, 2, 5]), major_formatter=PercentFormatter(1, 0)
        )
        rule_ticks(ax)
        label_rows(ax, labels)
    return figure


@picture
def transitions(
    clusters: Clusters, only: Only = None, states: Sequence[Label] | None = None
) -> Figure:
    """Heat maps on one scale, of the main states or these. Rows with no data are grey."""
    titles, note = cluster_titles(clusters, only)
    states = [*(state_colors(clusters) if states is None else states)]
    if not 0 < len(states) <= _MAX_STATES:
        raise ValueError(f"states must list from 1 to {_MAX_STATES} states, not {len(states):,}")
    tables = [clusters.transition_matrix(k, states) for k in titles]
    empty = clusters.empty_rows.loc[[*titles], states].to_numpy()
    chances = np.ma.masked_array(tables, np.repeat(empty[:, :, None], tables[0].shape[1], 2))
    labels = [fitted(state) for state in tables[0].columns]
    note += "From each row's state to each column's. "
    if len(states) < len(clusters.states):
        note += f"{len(states)} states of {len(clusters.states):,}. "
    if clusters.model.order > 1:
        note += "Given only the last state. "
    note += "Grey rows have no data." * bool(empty.any())

    numbered = len(states) <= _NUMBERED
    cell = max(0.29, 1.7 / len(labels)) if numbered else 0.15
    size, room = (cell * len(labels), cell * len(states)), room_for(labels)
    below = 0.75 * room + 0.12 if numbered else room
    figure, axes = panels([*titles.values()], size, room, below, right=0.75, note=note.strip())
    top = min(1.0, np.ceil(10 * max(chances.filled(0).max(), 0.01)) / 10)
    norm, shades = PowerNorm(0.5, 0, top), mpl.colormaps["Blues"].with_extremes(bad=OTHERS)
    slant: dict[str, Any] = {
        "rotation": 45 if numbered else 90,
        "ha": "right",
        "rotation_mode": "anchor",
    }
    for ax, matrix in zip(axes, chances, strict=True):
        image = ax.imshow(matrix, shades, norm, aspect="auto", interpolation="none")
        label_ticks(ax.xaxis, range(len(labels)), labels, va="center", **slant)
        label_rows(ax, labels[: len(states)])
        unframe(ax)
        ax.tick_params(axis="x", pad=6 if numbered else 3)
        for i, j in np.argwhere(matrix.filled(0) >= 0.05).tolist() if numbered else []:
            ink = "white" if norm(matrix[i, j]) > 0.6 else INK
            number = f"{matrix[i, j]:.2f}".replace("1.00", "1").removeprefix("0")
            ax.text(j, i, number, ha="center", va="center", size=7, color=ink)

    box, inch = axes[0].get_position(), 1 / figure.get_figwidth()
    ticks = [t for t in (0, 0.01, 0.05, 0.1, 0.25, 0.5) if t == 0 or top / 40 < t < 0.8 * top]
    place = add_panel(figure, (1 - 0.72 * inch, box.y0, 0.1 * inch, box.height))
    bar = figure.colorbar(image, place, ticks=[*ticks, top], format="{x:g}", label="probability")
    bar.ax.spines[:].set_visible(False)
    return figure


@picture
def coefficients(clusters: Clusters, only: Only = None) -> Figure:
    """Covariates' odds ratios against cluster 0, with 95% intervals."""
    titles, note = cluster_titles(clusters, only)
    titles.pop(0, None)
    if not titles:
        raise ValueError("odds ratios are against cluster 0, so they need another cluster")
    table = clusters.coefficients.drop("(intercept)", level="term")
    strongest = table["p_value"].groupby("term", sort=False).min()
    terms = strongest.index[strongest.rank(method="first") <= _MAX_TERMS]
    if len(terms) < len(strongest):
        note += f"The {len(terms)} strongest of {len(strongest)} terms. "
    note += f"Odds against cluster 0 ({fitted(clusters.names[0], 2.2)}), with 95% intervals."
    labels = [*map(fitted, terms)]
    size = (2.2, max(0.7, 0.26 * len(terms)))
    figure, axes = panels([*titles.values()], size, room_for(labels), 0.45, gap=0.4, note=note)
    limits = table[["odds_ratio_low", "odds_ratio", "odds_ratio_high"]].clip(1e-3, 1e3)
    reach = 1.2 * max(limits["odds_ratio_high"].max(), 1 / limits["odds_ratio_low"].min(), 1.1)
    tick = max(t for t in (1.1, 1.2, 1.5, 2, 5, 10, 20, 100, 1000) if t < reach)
    for ax, k in zip(axes, titles, strict=True):
        low, odds, high = limits.loc[k].loc[terms].to_numpy().T
        ax.axvline(1, color=MUTED, linewidth=0.6)
        ax.hlines(range(len(terms)), low, high, ACCENT, linewidth=1.4)
        ax.plot(odds, range(len(terms)), "o", color=ACCENT, markersize=4.5)
        ax.set(
            xscale="log", xlim=(1 / reach, reach), xlabel="odds ratio", xticks=[1 / tick, 1, tick]
        )
        ax.xaxis.set(
            major_formatter=FuncFormatter(lambda x, _: f"{x:.4g}"), minor_locator=NullLocator()
        )
        label_rows(ax, labels)
    return figure
