"""Routines by time of day."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from trailmix.data.labels import Label
from trailmix.plot.canvas import (
    Only,
    add_panel,
    chosen,
    label_rows,
    label_ticks,
    panels,
    picture,
    room_for,
    stack,
    unframe,
)
from trailmix.plot.colors import INK, MUTED, layers, legend, pixels, state_colors
from trailmix.plot.lettering import SIZE, fitted
from trailmix.results.routines import Routines
from trailmix.results.wording import percent

_PLACES = 8
_DAYS = 10
_MAX_STEPS = 500
_ROW = 0.2


def _time_axis(ax: Axes, times: Sequence[str], n_ticks: int) -> None:
    """Step i spans from i to i + 1."""
    ticks = np.arange(0, len(times), -(-len(times) // n_ticks))
    clock = ":" in times[0]
    label_ticks(ax.xaxis, ticks + (0 if clock else 0.5), [times[i] for i in ticks.tolist()])
    ax.set_xlim(0, len(times))


def _colors(results: Routines) -> dict[Label, str]:
    if not isinstance(results, Routines):
        raise TypeError(f"pass Routines(model, days), not a {type(results).__name__}")
    return state_colors(results)


def _titles(results: Routines, which: Sequence[int]) -> list[tuple[str, str]]:
    shares = results.summary["share"]
    return [(results.names[k], f"routine {k}, {percent(shares[k])}") for k in which]


@picture
def routines(results: Routines, only: Only = None) -> Figure:
    """Each routine's states by time of day, stacked. Height is how often it is under way."""
    colors = _colors(results)
    which, note = chosen(results.summary["share"], only, "routines")
    keys = legend(colors, len(results.sequences.states))
    figure, axes = panels(
        _titles(results, which), (3.0, 0.85), 0.15, 0.3, gap=0.35, legend=keys, note=note
    )
    for ax, k in zip(axes, which, strict=True):
        profile = results.profile(k)
        stack(ax, layers(profile, colors))
        ax.set(ylim=(0, 1.02), yticks=[])
        ax.spines["left"].set_visible(False)
        _time_axis(ax, [*profile.columns], 4)
    return figure


def _day_name(day: pd.Series[Any]) -> str:
    parts = [fitted(day["user"], 1.1)] if "user" in day else []
    if isinstance(date := day.get("date"), pd.Timestamp):
        parts.append(f"{date:%a %Y-%m-%d}")
    return "  ".join(parts) or f"sequence {day['sequence']}"


@picture
def routine(results: Routines, which: int | str, title: bool = True) -> Figure:
    """One routine, by number or name, as place by time of day, above the days that show it most."""
    colors, k = _colors(results), results._number(which)
    profile = results.profile(k)
    profile = profile[profile.sum(axis=1) >= 0.02 * profile.sum(axis=1).max()].head(_PLACES)
    days = results.top_days.query("routine == @k").head(_DAYS)
    steps = results.top_day_steps.query(f"routine == {k} and step < {_MAX_STEPS}")
    by_day = [steps[steps["rank"] == rank] for rank in days["rank"]]
    seen = set(steps["state"].dropna()[steps["rank"].isin(days["rank"])])
    keys = legend({state: color for state, color in colors.items() if state in seen}, len(seen))

    places, names = [*map(fitted, profile.index)], [_day_name(day) for _, day in days.iterrows()]
    upper, lower, between = _ROW * max(len(places), 1), _ROW * max(len(names), 1), 0.6
    height = upper + between + lower
    left = max(1.9, room_for([*places, *names]))
    figure, (top,) = panels(
        _titles(results, [k]) if title else [("", "")], (6.8, height), left, 0.3, legend=keys
    )
    box = top.get_position()
    top.set_position(
        (box.x0, box.y1 - box.height * upper / height, box.width, box.height * upper / height)
    )
    bottom = add_panel(figure, (box.x0, box.y0, box.width, box.height * lower / height))
    bottom.set_title(
        "Where it shows most. It is under way above the black line.",
        loc="left",
        color=MUTED,
        size=SIZE,
        pad=4,
    )

    tints = np.array([to_rgb(colors.get(state, MUTED)) for state in profile.index]).reshape(
        -1, 1, 3
    )
    strength = (profile.to_numpy() / profile.to_numpy().max(initial=1e-9))[:, :, None] ** 0.7
    times = [*profile.columns]
    width = max(len(times), steps["step"].max() + 1 if len(steps) else 0)
    day_times = times if width == len(times) else [f"step {i + 1}" for i in range(width)]
    day_states = ([None if pd.isna(state) else state for state in day["state"]] for day in by_day)
    images = (1 - strength * (1 - tints), pixels(day_states, width, colors))
    for ax, image, labels, clock in zip(
        (top, bottom), images, (places, names), (times, day_times), strict=True
    ):
        if labels:
            extent = (0, len(clock), len(labels) - 0.5, -0.5)
            ax.imshow(image, aspect="auto", interpolation="none", extent=extent)
            ax.hlines(
                np.arange(len(labels) + 1) - 0.5,
                0,
                len(clock),
                "white",
                linewidth=1.5 if ax is top else 7,
            )
        label_rows(ax, labels or [""])
        _time_axis(ax, clock, 8)
        unframe(ax)
        ax.tick_params(axis="x", length=2.5)
    for row, day in enumerate(by_day):
        own = day["step"][day["in_routine"]].to_numpy()
        bottom.hlines(np.full(len(own), row + 0.36), own, own + 1, INK, linewidth=1.2, zorder=3)
    return figure
