"""One colour for each state, in every picture and page of one result."""

from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from numpy.typing import NDArray

from trailmix.data.labels import Label
from trailmix.results.clusters import Clusters
from trailmix.results.routines import Routines

# From the palettes of Okabe and Ito and of Paul Tol, then each next colour as far as possible from
# those before it under normal vision and each of the three dichromacies.
PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#f0e442",
    "#882255", "#aaee88", "#553311", "#8899ff", "#aa9955", "#ffbbaa", "#556644", "#663377",
    "#00eeff", "#995522",
)  # fmt: skip
OTHERS = "#d9d9d9"
ACCENT, INK, MUTED = PALETTE[0], "#222222", "#666666"
_FEW = 12


def state_colors(results: Clusters | Routines) -> dict[Label, str]:
    """The colours of up to 18 main states, in the order of the legends. The rest are grey.

    Up to 12 states take them in the alphabet's order, so that results on one alphabet agree.
    """
    if isinstance(results, Clusters):
        states = (
            results.states if len(results.states) <= _FEW else results.main_states(len(PALETTE))
        )
    elif not isinstance(results, Routines):
        raise TypeError(f"pictures take Clusters or Routines, not a {type(results).__name__}")
    elif len(states := results.sequences.states) > _FEW:
        rows = results.profiles
        rows["share"] *= np.sqrt(results.summary["share"].to_numpy())[rows["routine"]]
        shares = rows.groupby(["state", "routine"], sort=False)["share"].sum()
        states = shares.groupby("state", sort=False).max().nlargest(len(PALETTE)).index.tolist()
        if results.sequences.ordered:
            main = set(states)
            states = [state for state in results.sequences.states if state in main]
    return dict(zip(states, PALETTE, strict=False))


def legend(colors: Mapping[Label, str], n_states: int) -> list[tuple[object, str]]:
    rest = n_states - len(colors)
    return [*colors.items(), *[(f"{rest:,} other state{'s' * (rest > 1)}", OTHERS)] * (rest > 0)]


def layers(
    shares: Any, colors: Mapping[Label, str], peak: float = 0
) -> list[tuple[str, NDArray[Any]]]:
    """Stack a table of states by steps: each colour, top first, and its edge over the peak."""
    own = shares.reindex([*colors], fill_value=0).to_numpy()
    edges = np.vstack([np.cumsum(own, axis=0), shares.to_numpy().sum(axis=0)])
    edges /= max(edges.max(), peak, 1e-300)
    visible = np.diff(edges, axis=0, prepend=0).max(axis=1) > 1e-4
    return [*compress(zip([*colors.values(), OTHERS], edges, strict=True), visible)][::-1]


def pixels(rows: Iterable[Iterable[Any]], width: int, colors: Mapping[Label, str]) -> NDArray[Any]:
    """An RGB image with a row for each sequence. Gaps, and steps past the end, are white."""
    code_of: dict[Any, int] = {None: 0} | {state: i + 2 for i, state in enumerate(colors)}
    coded = [[code_of.get(state, 1) for state in row][:width] for row in rows]
    padded = np.array([row + [0] * (width - len(row)) for row in coded], int).reshape(-1, width)
    return np.take([*map(to_rgb, ["white", OTHERS, *colors.values()])], padded, axis=0)
