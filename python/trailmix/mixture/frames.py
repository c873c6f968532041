"""A fitted model's parameters as long tables, with labels."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trailmix.data.labels import GAP
from trailmix.mixture.chains import Chains
from trailmix.mixture.states import NO_SYMBOL, START, Indices, StateSpace
from trailmix.mixture.strengths import Strengths


def _context_names(space: StateSpace, cells: Indices) -> NDArray[np.object_]:
    """A label, or None for the empty context; above order 1, a tuple of labels."""
    labels = space.labels(space.symbols(cells)[:, :-1])
    if space.order <= 1:
        return labels[:, 0]
    tuples = (tuple(label for label in each if label is not None) for each in labels)
    return np.fromiter(tuples, object, len(labels))


def _band_names(space: StateSpace, cells: Indices) -> NDArray[np.object_]:
    """Where each cell's band begins; "wait" for a wait, and None without a clock."""
    names = np.array([*(space.clock.names if space.clock else []), "wait", None], object)
    return np.asarray(names[space.core.bands(cells)])


def _by_cluster(chains: Chains, shown: NDArray[np.bool_], columns: dict[str, Any]) -> pd.DataFrame:
    """The shown cells of each cluster, with these columns about them and their probability."""
    table: dict[str, Any] = {"cluster": np.repeat(np.arange(chains.n_clusters), shown.sum())}
    for name, values in columns.items():
        table[name] = pd.Series(np.tile(values, chains.n_clusters), dtype=values.dtype)
    table["probability"] = chains.values[shown].T.ravel()
    return pd.DataFrame(table)


def transition_table(chains: Chains, shorter: bool) -> pd.DataFrame:
    space = chains.space
    symbols = space.symbols(chains.keys)
    starts_row = symbols[:, -1] == NO_SYMBOL
    row = np.cumsum(starts_row) - 1
    first_cells, contexts = chains.keys[starts_row], symbols[starts_row, :-1]

    if space.clock:
        is_fitted = space.core.bands(first_cells) >= 0
    elif space.order == 0:
        is_fitted = contexts[:, 0] < 0
    else:  # the data has contexts of full length, and those that a start or a gap cut short
        is_fitted = (contexts[:, 0] != NO_SYMBOL) | np.isin(contexts, [START, GAP]).any(axis=1)
    shown = ~starts_row & ((is_fitted | shorter) & ~space.is_wait(first_cells))[row]

    columns = {"band": _band_names(space, chains.keys[shown])} if space.clock else {}
    columns["context"] = _context_names(space, first_cells)[row[shown]]
    columns["next"] = space.labels(symbols[shown, -1])
    table = _by_cluster(chains, shown, columns)
    return table.assign(back_off=chains.values[starts_row][row[shown]].T.ravel())


def wait_table(chains: Chains) -> pd.DataFrame:
    space = chains.space
    assert space.waits is not None
    symbols = space.symbols(chains.keys)
    shown = space.is_wait(chains.keys) & (symbols[:, -1] != NO_SYMBOL)
    state, wait_bin = symbols[shown, -2:].T
    edges = pd.to_timedelta([np.nan, *space.waits.edges, np.nan], unit="s").to_numpy()
    columns = {"state": space.labels(state), "above": edges[wait_bin], "up_to": edges[wait_bin + 1]}
    return _by_cluster(chains, shown, columns)


def strength_table(chains: Chains, strengths: Strengths) -> pd.DataFrame:
    space = chains.space
    first_cells = chains.keys[space.symbols(chains.keys)[:, -1] == NO_SYMBOL]
    columns: dict[str, Any] = {}
    if space.clock or space.waits:
        columns["band"] = _band_names(space, first_cells)
    columns |= {"smoothing": strengths.smoothing, "back_off": strengths.back_off}
    if strengths.habits is not None:
        columns["habits"] = strengths.habits
    names = _context_names(space, first_cells)
    return pd.DataFrame(columns, pd.Index(names, dtype=object, name="context", tupleize_cols=False))
