"""The mixture in a few lines of NumPy each, and planted data."""

from itertools import pairwise

import numpy as np
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.special import logsumexp

import trailmix as tm


def parameters(n_clusters, n_states, seed=0, concentration=1.0):
    rng = np.random.default_rng(seed)
    rows = rng.dirichlet(np.full(n_states, concentration), (n_clusters, n_states + 1))
    return rng.dirichlet(np.full(n_clusters, 20.0)), rows[:, 0], rows[:, 1:]


def planted(n_clusters, n_states, seed=0, concentration=0.5):
    start = parameters(n_clusters, n_states, seed, concentration)
    return tm.MarkovMixture.from_parameters(*start, list(range(n_states)))


def agreement(found, truth):
    """The share of equal labels, under the best matching of clusters."""
    table = np.zeros((max(found) + 1, max(truth) + 1))
    np.add.at(table, (found, truth), 1)
    return table[linear_sum_assignment(-table)].sum() / len(truth)


@st.composite
def small_problems(draw):
    """Weighted sequences with gaps, and parameters. Cluster counts straddle every vector width."""
    n_states = draw(st.integers(1, 6))
    n_clusters = draw(st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 26, 35]))
    label = st.one_of(st.integers(0, n_states - 1), st.integers(0, n_states - 1), st.none())
    rows = [[0, 0], *draw(st.lists(st.lists(label, max_size=12), max_size=90))]
    seed = draw(st.integers(0, 1000))
    weights = np.random.default_rng(seed).choice([0.5, 1, 1, 3], len(rows))
    sequences = tm.Sequences(rows, states=list(range(n_states)), weights=weights)
    return sequences, parameters(n_clusters, n_states, seed)


def count_tensor(sequences):
    """(n, 1 + C, C): the starts, then the transitions."""
    code = {state: i for i, state in enumerate(sequences.states)}
    counts = np.zeros((len(sequences), len(code) + 1, len(code)))
    for i, row in enumerate(sequences):
        for a, b in pairwise([-1, *map(code.get, row)]):
            if a is not None and b is not None:
                counts[i, a + 1, b] += 1
    return counts


def e_step(counts, weights, initial, transitions):
    """Posteriors and log-likelihoods. `weights` is one prior, or one for each sequence."""
    rows = np.concatenate([initial[:, None], transitions], axis=1)
    joint = np.log(weights) + np.einsum("nab,kab->nk", counts, np.log(np.maximum(rows, 1e-300)))
    scores = logsumexp(joint, axis=1)
    return np.exp(joint - scores[:, None]), scores


def m_step(counts, posteriors):
    """Rows with no data come out as zeros."""
    sums = np.einsum("nk,nab->kab", posteriors, counts)
    rows = sums / np.maximum(sums.sum(axis=2, keepdims=True), 1e-300)
    return posteriors.sum(axis=0) / posteriors.sum(), rows[:, 0], rows[:, 1:]


class BruteForce:
    """A model of any order, evaluated one event at a time from its table of parameters."""

    def __init__(self, model):
        self.model, self.listed, self.back_off = model, {}, {}
        for k, context, state, chance, back_off in model.transition_table(shorter=True).to_numpy():
            if not isinstance(context, tuple):
                context = () if context is None else (context,)
            self.listed[k, context, state], self.back_off[k, context] = chance, back_off

    def chance(self, k, context, state):
        context = tuple(context)[-self.model.order :]
        if (k, context, state) in self.listed:
            return self.listed[k, context, state]
        if not context:
            return 0.0
        return self.back_off.get((k, context), 1.0) * self.chance(k, context[1:], state)

    def likelihoods(self, row, whole=True):
        """(K,) probabilities of one sequence."""
        events = [*row, "<end>"] if whole and self.model.end_state and row else row
        result, context = np.ones(self.model.n_clusters), ["<start>"]
        for state in events:
            if state is not None and context != ["<gap>"]:
                result *= [self.chance(k, context, state) for k in range(len(result))]
            context = ["<gap>"] if state is None else [*context, state]
        return result

    def forecast(self, prefix, steps, prior):
        """By summing over every way to fill the steps between."""
        return self._joint(prefix, steps, prior) / (prior @ self.likelihoods(prefix, False))

    def _joint(self, prefix, steps, prior):
        states = self.model.states_
        if steps > 1:
            return sum(self._joint([*prefix, s], steps - 1, prior) for s in states)
        return np.array([prior @ self.likelihoods([*prefix, s], False) for s in states])
