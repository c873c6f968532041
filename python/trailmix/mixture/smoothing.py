"""The prior on each chain's rows, and the chains that it gives for expected counts."""

import numpy as np

from trailmix.mixture.cells import END, START, Floats, Grammar, Indices, Tree
from trailmix.mixture.chains import Chains

# As Good and Turing saw, a row's rare next states tell how much of it is noise or still unseen.
_RARE = 3  # a count below this
_RARE_WEIGHT = 2
# In the pooled chain: pseudo-counts from the shorter context for each next state, and more if rare.
_BACK_OFF = 4.0
_RARE_BACK_OFF = 32.0
_LARGEST_BACK_OFF = 1e9  # times rounding error, it must still be nothing


class Prior:
    """Each row gets ``smoothing`` pseudo-counts for each next state seen in it, and twice
    that for a rare one. They are shared out as in the pooled chain, which is itself backed off to
    shorter contexts and to state frequencies."""

    def __init__(
        self, grammar: Grammar, cells: Indices, pooled: Floats, forbidden: Indices, smoothing: float
    ) -> None:
        impossible, certain = forbidden, np.zeros(0, np.int64)
        if grammar.end_state:  # no sequence is empty, and the end is for ever
            impossible = np.append(forbidden, START << grammar.bits | grammar.symbol(END))
            certain = grammar.cells([(END, END)])
        self.tree = tree = Tree.around(grammar, np.concatenate([cells, impossible, certain]))
        self.fitted_cells = tree.find(cells)

        counts = self._spread(pooled)
        _refuse_forbidden(tree, counts, forbidden)
        seen = tree.row_sums((counts > 0).astype(float))
        rare = tree.row_sums(((counts > 0) & (counts < _RARE)).astype(float))
        self.strengths = smoothing * (seen + (_RARE_WEIGHT - 1) * rare)
        self.strengths[0] = max(self.strengths[0], 1)  # state frequencies are never zero

        weight = (_BACK_OFF * np.maximum(seen, 1) + _RARE_BACK_OFF * rare)[tree.row]
        totals = tree.row_sums(counts)[tree.row]
        self.targets = np.zeros(len(tree.keys))
        base = np.where(tree.is_other, 0, 1.0)
        for depth, level in enumerate(tree.levels):
            if depth:
                base = self.targets[tree.parent]
                base[tree.starts] = tree.unlisted(base)
            base[tree.find(np.append(impossible, certain - grammar.newest(certain)))] = 0
            share = base[level] / tree.row_sums(base)[tree.row[level]]
            self.targets[level] = (counts[level] + weight[level] * share) / (totals + weight)[level]

    def _spread(self, counts: Floats) -> Floats:
        spread = np.zeros(len(self.tree.keys))
        spread[self.fitted_cells] = counts
        return self.tree.with_shorter(spread)

    def chains(self, counts: Floats) -> Chains:
        """The M-step for every row of the tree, from (fitted cells, K) expected counts."""
        tree = self.tree
        values = np.empty((len(tree.keys), counts.shape[1]))
        pseudo_counts = self.strengths[tree.row] * self.targets
        for k, own in enumerate(counts.T):
            smoothed = self._spread(own) + pseudo_counts
            totals = tree.row_sums(smoothed)[tree.row]
            chances = np.divide(smoothed, totals, out=self.targets.copy(), where=totals > 1e-300)
            values[:, k] = _with_back_off(tree, chances)
        return Chains(tree.grammar, tree.keys, values)


def _with_back_off(tree: Tree, chances: Floats) -> Floats:
    """Katz's back-off: the shorter context shares out what a row leaves for unlisted states.

    Where that context has nothing for them, the listed states keep it all.
    """
    while True:
        others = chances[tree.starts]
        back_off = others / np.maximum(tree.unlisted(chances[tree.parent]), 1e-17)
        if not (stranded := (back_off > _LARGEST_BACK_OFF) & (others < 1)).any():
            break
        first = tree.grammar.length(tree.contexts[stranded]).min()  # longer ones depend on these
        stranded &= tree.grammar.length(tree.contexts) == first
        chances[tree.starts[stranded]] = 0
        chances /= np.where(stranded, tree.row_sums(chances), 1)[tree.row]
    chances[tree.starts] = np.minimum(back_off, _LARGEST_BACK_OFF)
    return chances


def _refuse_forbidden(tree: Tree, counts: Floats, forbidden: Indices) -> None:
    grammar = tree.grammar
    found = counts[tree.find(forbidden)]
    if found.any():
        worst = forbidden[[found.argmax()]]
        raise ValueError(
            f"the data holds the forbidden transition {grammar.names(worst, 1)[0]!r} -> "
            f"{grammar.names(worst, 0)[0]!r} ({found.max():,g} times); "
            "allow it or remove those rows"
        )
    sources, n_forbidden = np.unique(forbidden >> grammar.bits, return_counts=True)
    if len(stuck := sources[n_forbidden == len(grammar.states)]):
        raise ValueError(
            f"every transition from {grammar.names(stuck, 0)[0]!r} is forbidden; allow one, "
            "or pass end_state=True so that sequences can stop there"
        )
