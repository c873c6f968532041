"""Where one chain goes over many steps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from trailmix.data.sequences import Label
from trailmix.mixture.cells import END, FIRST_STATE, START, Floats, Indices
from trailmix.mixture.chains import Chains

_DENSE_ROWS = 500
_DOUBLINGS = 64
_KRYLOV_STEPS = 60
_DISCOUNT = 1e-11


def _matrix(values: Floats, rows: Indices, columns: Indices, height: int, width: int) -> Any:
    """Sums of values by place: dense where that multiplies faster, and otherwise sparse."""
    if height * width > 10 * len(values) + 2000:
        return sparse.csr_array((values, (rows, columns)), shape=(height, width))
    return np.bincount(rows * width + columns, values, height * width).reshape(height, width)


def _limit_by_squaring(step: Floats) -> Floats:
    # Staying put half the time keeps the shares and removes any period.
    power: Floats = (np.eye(len(step)) + step) / 2
    for _ in range(_DOUBLINGS):
        power[power < 1e-100] = 0  # products that underflow are slow
        before, power = power, power @ power
        power /= power.sum(axis=0)
        if np.allclose(power, before, rtol=1e-12, atol=0):
            break
    return power


def _fading_part(step: Callable[[Floats], Floats], mass: Floats) -> Floats | None:
    """The part y = (I - T) z of ``mass`` that dies out, or None if the chain mixes too slowly.

    A Krylov method started from zero stays in the range of I - T, so it finds that y.
    """
    from scipy.sparse.linalg import LinearOperator, gmres

    change = LinearOperator((len(mass),) * 2, matvec=lambda x: x - step(x), dtype=float)
    fading, failed = gmres(
        change, mass - step(mass), rtol=0, atol=1e-13, restart=_KRYLOV_STEPS, maxiter=20
    )
    return None if failed else fading[:, None]


class Flow:
    """A chain of any order as a first-order chain on its rows. Masses are (rows, any)."""

    def __init__(self, chains: Chains) -> None:
        self.chains = chains
        self.tree = tree = chains.tree
        self.grammar = grammar = chains.grammar
        self.n_rows = n = len(tree.starts)
        self.start = int(tree.row_of(np.array([START]))[0])
        self.symbol = grammar.newest(tree.contexts)  # by row, the state that it is in
        self._listed = np.flatnonzero(~tree.is_other)
        self._next_row = tree.row_of(grammar.newest(tree.keys, grammar.order))
        in_state = np.flatnonzero(self.symbol >= FIRST_STATE)
        states = self.symbol[in_state] - FIRST_STATE
        self._to_states = _matrix(np.ones(len(states)), states, in_state, len(grammar.states), n)
        self._cluster = -1

    def _choose(self, cluster: int) -> None:
        if cluster == self._cluster:
            return
        # A row passes its back-off weight on to the shorter context, and takes back what that
        # context then gives to the states that the row lists itself.
        tree, cells, n = self.tree, self._listed, self.n_rows
        values = self.chains.values[:, cluster]
        back_off = np.append(0, values[tree.starts[1:]])
        shorter = tree.row[tree.parent[tree.starts]]
        self._pass_on = _matrix(back_off, shorter, np.arange(n), n, n)
        rows, parents = tree.row[cells], tree.parent[cells]
        flows = np.append(values[cells], -back_off[rows] * values[parents])
        targets = np.append(self._next_row[cells], self._next_row[parents])
        self._move = _matrix(flows, targets, np.tile(rows, 2), n, n)
        self._cluster = cluster

    def step(self, cluster: int, mass: Floats) -> Floats:
        self._choose(cluster)
        passed = mass
        for _ in range(self.grammar.order):
            passed = self._pass_on @ passed
            mass = mass + passed
        return np.asarray(self._move @ mass)

    def by_state(self, mass: Floats) -> Floats:
        """From (rows, any) to (states, any). What cancels to rounding error is zero."""
        shares: Floats = np.maximum(np.asarray(self._to_states @ mass), 0)
        return shares

    def placed(self, rows: Indices) -> Floats:
        """A column for each of these rows, with all its mass there."""
        mass = np.zeros((self.n_rows, len(rows)))
        mass[rows, np.arange(len(rows))] = 1
        return mass

    def in_states(self, *labels: Label) -> NDArray[np.bool_]:
        return np.isin(self.symbol, [self.grammar.symbol(label) for label in labels])

    def long_run(self, cluster: int, *restart_after: Label) -> Floats:
        """Each state's share of the steps of an endless run from the chain's own start."""
        self._choose(cluster)
        rows = np.arange(self.n_rows)
        onward = np.where(self.in_states(*restart_after), self.start, rows)
        restart = _matrix(np.ones(self.n_rows), onward, rows, self.n_rows, self.n_rows)

        def step(mass: Floats) -> Floats:
            return self.step(cluster, np.asarray(restart @ mass))

        first = step(self.placed(np.array([self.start])))
        if self.n_rows <= _DENSE_ROWS:
            limit = _limit_by_squaring(np.maximum(step(np.eye(self.n_rows)), 0)) @ first
        elif (fading := _fading_part(step, first)) is not None:
            limit = first - fading
        else:
            # A slow chain has few ways out of each row, so its factors stay sparse. With y for the
            # mass after passing on, this sums the steps, each discounted ever so slightly.
            from scipy.sparse.linalg import spsolve

            kept = sparse.eye_array(self.n_rows) - self._pass_on
            system = sparse.csc_array(kept - (1 - _DISCOUNT) * (restart @ self._move))
            limit = np.asarray(self._move @ spsolve(system, restart @ first))[:, None]
        shares: Floats = self.by_state(limit)[:, 0]
        shares /= shares.sum()
        return shares

    def stationary(self, cluster: int) -> Floats:
        if not self.grammar.end_state:
            return self.long_run(cluster)
        visits = self.long_run(cluster, END)
        visits[-1] = 0
        visits /= visits.sum()
        return visits

    def expected_length(self, cluster: int) -> float:
        """One step in every length + 1 is an end, if the chain starts again after each."""
        ends = self.long_run(cluster, END)[-1]
        return float(1 / ends - 1) if ends > 1e-15 else np.inf

    def reach_probability(self, cluster: int, state: Label) -> float:
        """Each run stops at the state or at the end, if the chain starts again after either."""
        shares = self.long_run(cluster, state, END)
        reached = shares[self.grammar.symbol(state) - FIRST_STATE]
        return float(reached / (reached + shares[-1])) if reached else 0.0
