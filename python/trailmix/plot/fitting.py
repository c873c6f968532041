"""How a fit went, and how its size was chosen."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trailmix.mixture import Choice, MarkovMixture
from trailmix.plot.canvas import panels, picture
from trailmix.plot.colors import ACCENT, INK, PALETTE
from trailmix.results.clusters import Clusters
from trailmix.results.routines import Routines
from trailmix.topics import DNTM
from trailmix.topics.selection import TopicChoice

_CRITERIA = {"bic": "BIC", "aic": "AIC", "icl": "ICL", "cv": "Cross-validated log-likelihood"}
_DOTS: dict[str, Any] = {"marker": "o", "markersize": 3.5, "linewidth": 1.3}


def _charts(
    titles: list[tuple[str, str]], x_labels: list[str], **more: Any
) -> tuple[Figure, list[Axes]]:
    figure, axes = panels(titles, (3.2, 1.9), 0.85, 0.45, gap=1.05, **more)
    for ax, label in zip(axes, x_labels, strict=True):
        ax.set_xlabel(label)
        ax.tick_params(labelleft=True)
        ax.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5], integer=True, min_n_ticks=1))
        ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5]))
        ax.yaxis.set_major_formatter(lambda y, _: f"{y:,.10g}".replace("-", "\N{MINUS SIGN}"))
        ax.grid(axis="y", color="#e8e8e8", linewidth=0.6)
    return figure, axes


def _ring(ax: Axes, x: Any, y: Any) -> None:
    ax.plot(x, y, "o", markersize=10, markerfacecolor="none", color=INK)


@picture
def choice(result: Choice | TopicChoice) -> Figure:
    """The result of ``select_clusters`` or ``select_topics``, with the chosen size ringed."""
    if isinstance(result, TopicChoice):
        table = result.table
        figure, (ax,) = _charts([("Held-out score per label", "higher is better")], ["routines"])
        ax.errorbar(table.index, table["score"], table["error"], color=ACCENT, **_DOTS)
        ax.margins(0.06, 0.1)
        _ring(ax, table.index[table["chosen"]], table["score"][table["chosen"]])
        return figure
    if not isinstance(result, Choice):
        raise TypeError(f"pass what select_clusters returned, not a {type(result).__name__}")
    table, by_cv = result.table, result.criterion == "cv"
    titles = [
        (_CRITERIA[result.criterion], f"{'higher' if by_cv else 'lower'} is better"),
        ("Separation", "1 if no membership is in doubt"),
    ]
    colors = dict(zip(table["order"].unique(), 2 * PALETTE, strict=False))
    keys = [(f"order {order}", color) for order, color in colors.items() if len(colors) > 1]
    figure, axes = _charts(titles, ["clusters"] * 2, legend=keys, note=result.reason)
    columns = ["cv_log_likelihood" if by_cv else result.criterion, "separation"]
    for ax, column in zip(axes, columns, strict=True):
        for order, rows in table.groupby("order"):
            ax.plot(rows["n_clusters"], rows[column], color=colors[order], **_DOTS)
        _ring(ax, table["n_clusters"][table["best"]], table[column][table["best"]])
        ax.margins(0.06, 0.1)
    axes[1].set(ylim=(0, 1.06), xlim=axes[0].get_xlim())
    return figure


@picture
def convergence(result: MarkovMixture | DNTM | Clusters | Routines) -> Figure:
    """A mixture's winning run and where its other runs ended, or a DNTM's sweeps."""
    model = result.model if isinstance(result, Clusters | Routines) else result
    if isinstance(model, DNTM):
        titles = [
            ("Joint log-probability", "should level off"),
            ("N-grams that moved", "in a sweep"),
        ]
        figure, axes = _charts(titles, ["sweep"] * 2)
        for ax, column in zip(axes, ("log_joint", "moved"), strict=True):
            ax.plot(model.trace_["sweep"], model.trace_[column], color=ACCENT, linewidth=1.3)
        axes[1].set_ylim(0)
        axes[1].yaxis.set_major_formatter(lambda y, _: f"{100 * y:g}%")
        return figure
    if not isinstance(model, MarkovMixture):
        raise TypeError(f"pass a fitted model or its results, not a {type(model).__name__}")
    search = model.search_
    titles = [
        ("The winning run", "objective; " + ("converged" if search.converged else "not converged")),
        ("All runs", f"where each stopped; {search.n_best} of {search.n_trials} reached the best"),
    ]
    figure, axes = _charts(titles, ["step", "run, best first"])
    for ax, values, line in zip(axes, (search.trace, -np.sort(-search.trials)), "- ", strict=True):
        ax.plot(np.arange(len(values)) + 1, values, color=ACCENT, linestyle=line, **_DOTS)
    return figure
