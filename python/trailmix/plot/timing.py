"""Waits, attributes, and how the clusters change with time."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from trailmix.base.arguments import whole_number
from trailmix.plot.canvas import (
    Only,
    cluster_titles,
    label_rows,
    label_ticks,
    panels,
    picture,
    room_for,
    rule_ticks,
    unframe,
)
from trailmix.plot.colors import ACCENT, INK
from trailmix.plot.lettering import fitted
from trailmix.results import periods
from trailmix.results.attribute_profiles import N_LEVELS
from trailmix.results.clusters import Clusters
from trailmix.results.wording import ARROW, percent

_ROW = 0.22  # inches
_MAX_ROWS = 100
_SECOND = np.timedelta64(1, "s")
_DAY = 86_400
_MARKS_OF_TIME = {  # in seconds
    "1 ms": 0.001,
    "1 s": 1,
    "1 min": 60,
    "1 h": 3_600,
    "1 day": _DAY,
    "30 days": 30 * _DAY,
    "1 year": 365.25 * _DAY,
}
_MARGIN = 0.3  # at each end of the axis of time, in powers of ten
_BETWEEN_DATES = 0.4  # the share of a panel's width that keeps two dates' labels apart


def _dots_with_ranges(ax: Axes, values: Any, low: Any, high: Any) -> None:
    """One a row, top first. A row whose value is NaN stays empty."""
    rows = np.arange(len(values))
    ax.hlines(rows, low, high, ACCENT, linewidth=1.4)
    ax.plot(values, rows, "o", color=ACCENT, markersize=4.5, clip_on=False)


def _height(n_rows: int) -> float:
    return max(0.7, _ROW * n_rows)


def _cluster_labels(titles: dict[int, tuple[str, str]]) -> list[str]:
    return [f"{fitted(name, 2.4)} ({k})" for k, (name, _) in titles.items()]


def _marks_around(seconds: Any) -> dict[str, float]:
    """The marks of time that span the waits above zero, as far as the marks go."""
    marks = np.array([*_MARKS_OF_TIME.values()])
    waits = seconds[seconds > 0] if (seconds > 0).any() else np.ones(1)
    first = max(int(np.searchsorted(marks, waits.min(), "right")) - 1, 0)
    last = int(np.searchsorted(marks, waits.max()))
    return dict([*_MARKS_OF_TIME.items()][first : last + 1])


@picture
def waits(clusters: Clusters, only: Only = None, n: int = 15) -> Figure:
    """The median and quartiles of the time that the commonest moves take.

    Args:
        clusters: Their sequences need times.
        only: The clusters to draw.
        n: The number of moves.

    Returns:
        A figure with a panel for each cluster, on one logarithmic axis of time.

    Example:
        >>> tm.plot.waits(clusters).savefig("waits.png")
    """
    titles, note = cluster_titles(clusters, only)
    n = whole_number("n", n, 1, _MAX_ROWS)
    table = clusters.waits
    if table.empty:
        raise ValueError("there are no waits to draw, since no event follows another")
    # Moves are ranked by their shares of the clusters drawn, so that small clusters have a say.
    share = table["count"] / table.groupby("cluster")["count"].transform("sum")
    share *= table.index.isin(titles)
    move = table.groupby(["from", "to"], sort=False).ngroup().to_numpy()
    shown = np.argsort(-np.bincount(move, share), kind="stable")[:n]
    ends = table.iloc[np.unique(move, return_index=True)[1][shown]]
    pairs = zip(ends["from"], ends["to"], strict=True)
    labels = [fitted(source, 1.2) + ARROW + fitted(target, 1.2) for source, target in pairs]

    quartiles = table[["median", "lower_quartile", "upper_quartile"]].to_numpy() / _SECOND
    drawn = quartiles[np.isin(move, shown)]
    marks = _marks_around(drawn)
    # A logarithmic axis has no zero. It stands in at one mark's distance before the first.
    zero = min(marks.values()) / 60
    if (drawn == 0).any():
        marks = {"0": zero} | marks
    places = np.log10([*marks.values()])
    positions = np.log10(np.maximum(quartiles, zero))
    everything = np.append(places, positions[np.isin(move, shown)])
    limits = (everything.min() - _MARGIN, everything.max() + _MARGIN)

    note += "Dots are medians, and lines span the middle half of the waits."
    size = (max(2.2, 0.5 * len(marks)), _height(len(labels)))
    left = room_for(labels)
    figure, axes = panels([*titles.values()], size, left, 0.35, right=0.15, gap=0.4, note=note)
    for ax, k in zip(axes, titles, strict=True):
        own = table.index == k
        rows = pd.DataFrame(positions[own], move[own]).reindex(shown)
        _dots_with_ranges(ax, *rows.to_numpy().T)
        label_ticks(ax.xaxis, places, [*marks])
        ax.set_xlim(limits)
        rule_ticks(ax)
        label_rows(ax, labels)
    return figure


@picture
def profile(
    clusters: Clusters,
    attribute: str,
    only: Only = None,
    n: int = N_LEVELS,
    as_levels: bool = False,
) -> Figure:
    """An attribute by cluster: the shares of its levels, or its mean, with 95% intervals.

    Args:
        clusters: Their sequences hold the attribute.
        attribute, n, as_levels: As in ``Clusters.profile_by``.
        only: The clusters to draw.

    Returns:
        A figure with a panel for each cluster, or for a number one panel with a row for each.

    Example:
        >>> tm.plot.profile(clusters, "country").savefig("countries.png")
    """
    titles, note = cluster_titles(clusters, only)
    table = clusters.profile_by(attribute, whole_number("n", n, 1, _MAX_ROWS), as_levels)
    name = fitted(attribute, 2.4)
    if "mean" in table:
        labels = _cluster_labels(titles)
        unit = ", in seconds" * (clusters.sequences.attributes[attribute].dtype.kind == "m")
        note += f"The mean{unit}, with a 95% interval."
        size = (3.6, _height(len(labels)))
        figure, (ax,) = panels([(name, "")], size, room_for(labels), 0.35, right=0.2, note=note)
        _dots_with_ranges(ax, *table.loc[[*titles], ["mean", "low", "high"]].to_numpy().T)
        ax.xaxis.set_major_locator(MaxNLocator(5))
        label_rows(ax, labels)
        return figure

    labels = [*map(fitted, table.loc[[0], "level"])]
    note += f"Each cluster's sequences by {name}, with 95% intervals."
    size = (2.0, _height(len(labels)))
    figure, axes = panels([*titles.values()], size, room_for(labels), 0.35, gap=0.4, note=note)
    for ax, k in zip(axes, titles, strict=True):
        _dots_with_ranges(ax, *table.loc[[k], ["share", "low", "high"]].to_numpy().T)
        ax.set_xlim(0, min(1, 1.05 * table["high"].max()))
        ax.xaxis.set(major_locator=MaxNLocator(4), major_formatter=PercentFormatter(1))
        label_rows(ax, labels)
    return figure


@picture
def migration(clusters: Clusters, only: Only = None) -> Figure:
    """Where the users of each cluster are in their next sequence.

    Args:
        clusters: Their users need several sequences each.
        only: The clusters to draw.

    Returns:
        A heat map, whose rows are the clusters that users move from.

    Example:
        >>> tm.plot.migration(clusters).savefig("migration.png")
    """
    titles, note = cluster_titles(clusters, only)
    shares = clusters.migration["share"].unstack().loc[[*titles], [*titles]].to_numpy()
    labels = _cluster_labels(titles)
    note += "Each row shows the cluster of the same user's next sequence."
    size = (max(1.5, 0.5 * len(labels)), max(0.7, 0.35 * len(labels)))
    figure, (ax,) = panels([("", "")], size, room_for(labels), 0.5, note=note)
    ax.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    for i, j in np.argwhere(~np.isnan(shares)).tolist():
        ink = "white" if shares[i, j] > 0.55 else INK
        ax.text(j, i, percent(shares[i, j]), ha="center", va="center", size=8, color=ink)
    label_ticks(ax.xaxis, range(len(titles)), [*map(str, titles)])
    ax.set_xlabel("next cluster")
    label_rows(ax, labels)
    unframe(ax)
    return figure


@picture
def shares_by_date(clusters: Clusters, only: Only = None, period: str | None = None) -> Figure:
    """Each cluster's share of the sequences that start in each period.

    Args:
        clusters: Their sequences need times or dates.
        only: The clusters to draw.
        period: As in ``Clusters.shares_by_date``.

    Returns:
        A figure with a panel for each cluster. A period with no sequences is left blank.

    Example:
        >>> tm.plot.shares_by_date(clusters, period="month").savefig("months.png")
    """
    titles, note = cluster_titles(clusters, only)
    table = clusters.shares_by_date(period)
    period = str(table["period"].iloc[0])
    starts = table.index.unique("date").to_numpy().astype("M8[D]")
    ends = periods.following(starts, period)
    # Each period is a level stretch from its start to its end, and NaN lifts the pen after it.
    days = np.column_stack([starts.astype(float), ends.astype(float), np.full(len(starts), np.nan)])
    ticks = _spread_out(starts)
    dates = np.datetime_as_string(ticks, periods.UNITS[period]).tolist()

    note += f"Shares of the sequences that start in each {period}, with 95% intervals."
    figure, axes = panels([*titles.values()], (2.6, 1.4), 0.45, 0.35, right=0.3, gap=0.6, note=note)
    for ax, k in zip(axes, titles, strict=True):
        own = table.xs(k, level="cluster")[["share", "low", "high"]]
        share, low, high = np.repeat(own.to_numpy(), 3, axis=0).T
        ax.fill_between(days.ravel(), low, high, color=ACCENT, alpha=0.2, linewidth=0)
        ax.plot(days.ravel(), share, color=ACCENT, linewidth=1.4, solid_capstyle="butt")
        ax.set(xlim=(days[0, 0], days[-1, 1]), ylim=(-0.01, 1.01), yticks=[0, 0.5, 1])
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        label_ticks(ax.xaxis, ticks.astype(float), dates)
    return figure


def _spread_out(dates: Any) -> Any:
    """A few of the dates, far enough apart for their labels."""
    room = (dates[-1] - dates[0]) * _BETWEEN_DATES
    picked = [dates[0]]
    for date in dates[1:-1]:
        if date - picked[-1] >= room and dates[-1] - date >= room:
            picked.append(date)
    return np.unique([*picked, dates[-1]])
