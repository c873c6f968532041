"""Clusters step by step."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from trailmix.base.arguments import whole_number
from trailmix.data.labels import Label
from trailmix.plot.canvas import Only, cluster_titles, label_ticks, panels, picture, stack, unframe
from trailmix.plot.colors import OTHERS, layers, legend, pixels, state_colors
from trailmix.plot.lettering import fitted, width_of
from trailmix.results.cluster_tables import MAX_STEPS
from trailmix.results.clusters import Clusters

_NODE = 0.09  # half a node's width, in steps
_SPACE = 0.015  # between nodes
_FAINT = 0.004  # the share below which a flow is not drawn
_WIDEST_LABEL = 0.8  # inches
_BETWEEN_LABELS = 0.12  # inches
_ROUND_STRIDES = (1, 2, 3, 4, 6, 12)  # these, and multiples of the last, suit months and hours
_LABELS_MEASURED = 12


def _steps(clusters: Clusters, steps: int | None) -> int:
    """By default, enough for nine sequences in ten."""
    if steps is not None:
        return whole_number("steps", steps, 1, MAX_STEPS)
    lengths, counts = clusters.sequences.lengths, clusters.sequences.counts
    enough = np.quantile(lengths, 0.9, weights=counts, method="inverted_cdf")
    return int(np.clip(enough, min(8, int(lengths.max())), 200))


def name_steps(ax: Axes, labels: Sequence[str]) -> None:
    """Write the names of steps 1, 2, ... along the axis, as many as there is room for."""
    measured = labels[:: ceil(len(labels) / _LABELS_MEASURED)]
    widest = max(width_of(fitted(label, _WIDEST_LABEL)) for label in measured)
    first, last = ax.get_xlim()
    inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    least = (widest + _BETWEEN_LABELS) * (last - first) / inches  # steps from a name to the next
    dozens = _ROUND_STRIDES[-1] * ceil(least / _ROUND_STRIDES[-1])
    stride = next((n for n in _ROUND_STRIDES if n >= least), dozens)
    shown = [fitted(label, _WIDEST_LABEL) for label in labels[::stride]]
    label_ticks(ax.xaxis, range(1, len(labels) + 1, stride), shown)


def step_axis(ax: Axes, steps: int, labels: Sequence[str] | None = None) -> None:
    ax.set_xlim(0.5, steps + 0.5)
    if labels:
        name_steps(ax, labels[:steps])
        return
    ticks = MaxNLocator(5, steps=[1, 2, 5], integer=True).tick_values(1, steps)
    ax.set_xticks([1, *(int(t) for t in ticks if max(1, steps / 8) < t <= steps)])
    ax.set_xlabel("step")


def _alluvial(
    ax: Axes, nodes: pd.DataFrame, flows: pd.DataFrame, colors: Mapping[Label, str]
) -> float:
    """Draw (steps, states) shares and the flows between them. Returns the height."""
    heights = nodes[[*colors]].to_numpy()
    padded = heights + _SPACE * np.minimum(1, heights / 0.02)
    tops, tints = np.cumsum(padded, axis=1) - padded, np.array([*colors.values()])
    position = {state: i for i, state in enumerate(colors)}
    ends = (flows[end].map(position) for end in ("from", "to"))
    moves = sorted(zip(flows["step"] - 1, *ends, flows["share"], strict=True))
    along = np.linspace(0, 1, 16)
    x, ease = _NODE + along * (1 - 2 * _NODE), along**2 * (3 - 2 * along)
    leaving, arriving, ribbons = tops.copy(), tops.copy(), []
    for step, source, target, share in moves:
        if share >= _FAINT:
            y = leaving[step, source] + ease * (arriving[step + 1, target] - leaving[step, source])
            edge = np.column_stack([step + 1 + x, y])
            ribbons.append((np.vstack([edge, edge[::-1] + np.array([0, share])]), tints[source]))
        leaving[step, source] += share
        arriving[step + 1, target] += share
    outlines, fills = [r[0] for r in ribbons], [r[1] for r in ribbons]
    ax.add_collection(PolyCollection(outlines, facecolors=fills, alpha=0.42, linewidths=0))
    steps, states = np.nonzero(heights > 1e-4)
    corners = np.array([(-_NODE, 0), (_NODE, 0), (_NODE, 1), (-_NODE, 1)])
    boxes = [
        corners * (1, heights[t, s]) + (t + 1, tops[t, s])
        for t, s in zip(steps, states, strict=True)
    ]
    ax.add_collection(PolyCollection(boxes, facecolors=tints[states], linewidths=0))
    return float(padded.sum(axis=1).max())


@picture
def journeys(clusters: Clusters, only: Only = None, steps: int = 4) -> Figure:
    """A journey map: how each cluster's sequences flow between states over their first steps."""
    titles, note = cluster_titles(clusters, only)
    colors, flows = state_colors(clusters), clusters.flows(steps)
    nodes, keys = clusters.shares_by_step(steps), legend(colors, len(clusters.states))
    size = (max(2.2, 0.45 * steps), 2.2)
    figure, axes = panels([*titles.values()], size, 0, 0.45, gap=0.3, legend=keys, note=note)
    tints = colors | {nodes.columns[-1]: OTHERS}
    height = max(
        _alluvial(ax, nodes.xs(k), flows[flows.index == k], tints)  # type: ignore[arg-type]
        for ax, k in zip(axes, titles, strict=True)
    )
    for ax in axes:
        ax.set(xlim=(1 - _NODE, steps + _NODE), ylim=(max(height, 1), 0), yticks=[])
        if labels := clusters.sequences.step_labels:
            name_steps(ax, labels[:steps])
        else:
            ax.set(xticks=range(1, steps + 1), xlabel="step")
        unframe(ax)
    return figure


@picture
def members(
    clusters: Clusters, only: Only = None, steps: int | None = None, n: int = 100
) -> Figure:
    """A random ``n`` members of each cluster, one a row, sorted by their first states."""
    titles, note = cluster_titles(clusters, only)
    colors, steps, sample = state_colors(clusters), _steps(clusters, steps), clusters.members(n)
    order = {state: i for i, state in enumerate(colors)}
    note += f"Each row is a sequence, of up to {n:,} drawn at random from the cluster's members."
    keys = legend(colors, len(clusters.states))
    figure, axes = panels([*titles.values()], (2.2, 2.3), 0, 0.45, gap=0.3, legend=keys, note=note)
    for ax, k in zip(axes, titles, strict=True):
        rows = [row[:steps] for row in sample["states"][sample.index.get_level_values(0) == k]]
        rows.sort(key=lambda row: [order.get(state, len(order)) for state in row])
        if rows:
            extent = (0.5, steps + 0.5, len(rows), 0)
            ax.imshow(
                pixels(rows, steps, colors), aspect="auto", interpolation="none", extent=extent
            )
        step_axis(ax, steps, clusters.sequences.step_labels)
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
    return figure


@picture
def shares(clusters: Clusters, only: Only = None, steps: int | None = None) -> Figure:
    """The states at each step, as shares of the cluster's sequences. White is over, or a gap."""
    titles, note = cluster_titles(clusters, only)
    colors, steps = state_colors(clusters), _steps(clusters, steps)
    table = clusters.shares_by_step(steps)
    if (table.sum(axis=1) < 0.99).any():
        note += "White stands for sequences that have ended, and for gaps."
    keys = legend(colors, len(clusters.states))
    figure, axes = panels([*titles.values()], (2.15, 1.8), 0.4, 0.45, legend=keys, note=note)
    for ax, k in zip(axes, titles, strict=True):
        stack(ax, layers(table.xs(k).T, colors, peak=1), 0.5)
        ax.set(ylim=(0, 1), yticks=[0, 0.5, 1])
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        step_axis(ax, steps, clusters.sequences.step_labels)
    return figure
