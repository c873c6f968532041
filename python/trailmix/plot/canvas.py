"""Figures of equal panels, laid out in inches: a layout engine would treble the time."""

import io
from collections.abc import Callable, Sequence
from functools import partial, wraps
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter

from trailmix.base.arguments import whole_number
from trailmix.plot.colors import INK, MUTED
from trailmix.plot.lettering import SIZE, families, fitted, width_of, wrapped
from trailmix.results.clusters import Clusters
from trailmix.results.wording import percent

Only = Sequence[int] | None

MAX_PANELS = 12
WIDTH = 10.0
LINE = 0.17
_EDGE = 0.12
_RULE_COLOR, _RULE_WIDTH = "#999999", 0.6  # of axes and their ticks
_TICK_LENGTH = 2.5


class Picture(Figure):
    """A figure that shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def picture[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Keep every label as plain text, in fonts for whatever scripts it is in.

    Style is set on each part of a figure, because ``rcParams`` belong to the whole process.
    """

    @wraps(draw)
    def lettered(*args: P.args, **kwargs: P.kwargs) -> Figure:
        figure = draw(*args, **kwargs)
        for text in figure.findobj(Text):
            text.set_parse_math(False)
            text.set_usetex(False)
            text.set_fontfamily(families(text.get_text()))
        return figure

    return lettered


def add_panel(figure: Figure, box: tuple[float, float, float, float]) -> Axes:
    """Axes in the package's style. ``box`` is (left, bottom, width, height) in figure units."""
    ax = figure.add_axes(box, facecolor="white")
    ax.spines[:].set(edgecolor=_RULE_COLOR, linewidth=_RULE_WIDTH)
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(
        color=_RULE_COLOR, width=_RULE_WIDTH, length=_TICK_LENGTH, labelcolor=INK, labelsize=SIZE,
        gridOn=False,
    )  # fmt: skip
    ax.ticklabel_format(useOffset=False, useMathText=False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=MUTED, size=SIZE)
    return ax


def label_ticks(axis: Axis, places: Any, labels: Sequence[str], **style: Any) -> None:
    """As ``set_ticks`` with labels, which swaps the warning filters of the whole process."""
    axis.set_ticks(places)
    axis.set_major_formatter(FixedFormatter(labels))
    for tick, label in zip(axis.get_major_ticks(len(labels)), labels, strict=True):
        tick.label1.set(text=label, **style)


def chosen(shares: Any, only: Only, noun: str) -> tuple[list[int], str]:
    """The clusters or routines to draw, and a note if some were left out unasked."""
    if only is not None:
        if not np.iterable(only) or not len(only):
            raise ValueError(f"only must list at least one of the {noun}, as in only=[0]")
        return [whole_number("only", k, 0, len(shares) - 1) for k in only], ""
    note = f"The {MAX_PANELS} largest of {len(shares):,} {noun}. " * (len(shares) > MAX_PANELS)
    return sorted(shares.nlargest(MAX_PANELS).index), note


def cluster_titles(clusters: Clusters, only: Only) -> tuple[dict[int, tuple[str, str]], str]:
    if not isinstance(clusters, Clusters):
        raise TypeError(f"pass Clusters(model, sequences), not a {type(clusters).__name__}")
    shares = clusters.sizes["share"]
    shown, note = chosen(shares, only, "clusters")
    return {k: (clusters.names[k], f"cluster {k}, {percent(shares[k])}") for k in shown}, note


def room_for(labels: Sequence[str]) -> float:
    return max(map(width_of, labels), default=0) + 0.12


def _key_rows(keys: Sequence[str], inches: float) -> int:
    """The fewest rows in which a legend fits, each column as wide as its longest key."""
    for rows in range(1, len(keys)):
        columns = np.array_split(np.array(keys, object), ceil(len(keys) / rows))
        if sum(room_for([*column]) + 0.25 for column in columns) <= inches:
            return rows
    return len(keys)


def panels(
    titles: Sequence[tuple[str, str]],
    size: tuple[float, float],
    left: float,
    below: float,
    *,
    right: float = 0,
    gap: float = 0.25,
    legend: Sequence[tuple[object, str]] = (),
    note: str = "",
) -> tuple[Figure, list[Axes]]:
    """Panels of ``size``, each under a (name, remark), with room to the ``left`` of each row and
    ``below`` it for labels. Only a row's first panel labels its y axis."""
    width, height = size
    n_rows = ceil(len(titles) / max(1, int((WIDTH - left - right + gap) / (width + gap))))
    n_columns = ceil(len(titles) / n_rows)
    names = [wrapped(name, (width + gap - 0.1) / 1.14) if name else [] for name, _ in titles]
    above = LINE * (max(map(len, names)) + any(remark for _, remark in titles)) + _EDGE
    across = left + n_columns * (width + gap) - gap + right + 2 * _EDGE
    notes = wrapped(note, max(across - 2 * _EDGE, width_of(note) * 0.6)) if note else []
    across = max(across, room_for(notes) + _EDGE)
    keys = [fitted(label, 2.2) for label, _ in legend]
    key_rows = _key_rows(keys, across - _EDGE)
    foot = LINE * (key_rows + len(notes)) + _EDGE * (1 + bool(keys))
    down = n_rows * (above + height + below) + foot

    figure, axes = Picture((across, down), dpi=130, facecolor="white"), []
    figure.set_layout_engine("none")
    write = partial(figure.text, size=SIZE)
    for i, (lines, (_, remark)) in enumerate(zip(names, titles, strict=True)):
        row, column = divmod(i, n_columns)
        x, y = _EDGE + left + column * (width + gap), down - row * (above + height + below) - above
        ax = add_panel(figure, (x / across, (y - height) / down, width / across, height / down))
        ax.tick_params(labelleft=column == 0)
        write(x / across, (y + 0.07) / down, remark, color=MUTED)
        for j, line in enumerate(reversed(lines)):
            baseline = y + 0.07 + LINE * (j + bool(remark))
            write(x / across, baseline / down, line, color=INK, weight="bold")
        axes.append(ax)
    for j, line in enumerate(reversed(notes)):
        write(_EDGE / across, (_EDGE + LINE * j) / down, line, color=MUTED)
    if keys:
        box = figure.legend(
            [Patch(color=color, linewidth=0) for _, color in legend], [" "] * len(keys),
            loc="lower left", bbox_to_anchor=(_EDGE / across, (_EDGE + LINE * len(notes)) / down),
            ncols=ceil(len(keys) / key_rows), handlelength=1, handleheight=1, handletextpad=0.5,
            columnspacing=1.4, labelspacing=0.35, borderaxespad=0, borderpad=0,
            fontsize=SIZE, labelcolor=INK, frameon=False,
        )  # fmt: skip
        for text, key in zip(box.get_texts(), keys, strict=True):
            text.set_text(key)  # given directly, a label that starts with "_" would be dropped
    return figure, axes


def label_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Name the rows, top first. Ticks are slow to make, so only a row's first panel has them."""
    shown = labels if ax.yaxis.get_tick_params().get("labelleft", True) else []
    label_ticks(ax.yaxis, range(len(shown)), shown)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.tick_params(left=False)


def stack(ax: Axes, layers: Sequence[tuple[str, Any]], start: float = 0) -> None:
    """Fill under each (colour, heights) in turn, in steps of width one from ``start``."""
    outlines = [
        np.column_stack([np.repeat(np.arange(len(y) + 1) + start, 2), np.pad(np.repeat(y, 2), 1)])
        for _, y in layers
    ]
    fills = [color for color, _ in layers]
    ax.add_collection(PolyCollection(outlines, facecolors=fills, linewidths=0), autolim=False)


def rule_ticks(ax: Axes) -> None:
    """Draw a faint upright line at each tick, behind the data."""
    ax.grid(axis="x", color="#e8e8e8", linewidth=0.6)
    ax.set_axisbelow(True)


def unframe(ax: Axes) -> None:
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
