"""Simulated logs with planted kinds."""

import numpy as np

import trailmix as tm


class Kinds:
    """Chains that are scattered around a common one.

    Args:
        n_kinds: The number of chains.
        n_states: The size of the alphabet.
        likeness: A kind's rows are Dirichlet with this total around the common chain's, so the
            larger it is, the more alike the kinds are. The default is the number of states.
        habits: If given, each user's rows are Dirichlet with this total around their kind's.
        seed: Of the chains, and of the logs drawn from them.
    """

    def __init__(self, n_kinds, n_states, likeness=None, habits=None, seed=0):
        self.rng = np.random.default_rng(seed)
        self.habits = habits
        # Rows favour a few states, as real ones do. The first row is the start.
        common = self._dirichlet(np.full((n_states + 1, n_states), 0.3))
        centres = np.broadcast_to(common, (n_kinds, *common.shape))
        self.rows = self._dirichlet((likeness or n_states) * centres)

    def draw(self, n_users, sequences_each=1, length=20):
        """A log whose attribute "kind" is the truth. With one sequence each, it has no users."""
        n_kinds, _, n_states = self.rows.shape
        kinds = self.rng.integers(n_kinds, size=n_users)
        cumulative = self.rows.cumsum(axis=2)
        codes = np.empty((n_users, sequences_each, length), np.int32)
        rows = np.zeros_like(codes)  # the row that each event was drawn from
        for sequence in range(sequences_each):
            row = np.zeros(n_users, int)
            for step in range(length):
                chance = self.rng.random((n_users, 1))
                state = (cumulative[kinds, row] < chance).sum(axis=1).clip(max=n_states - 1)
                if self.habits:
                    n_past = sequence * length + step
                    past_rows = rows.reshape(n_users, -1)[:, :n_past]
                    past_states = codes.reshape(n_users, -1)[:, :n_past]
                    state = self._or_habit(state, past_rows == row[:, None], past_states)
                codes[:, sequence, step], rows[:, sequence, step] = state, row
                row = state + 1
        return tm.Sequences.from_codes(
            codes.ravel(),
            np.arange(n_users * sequences_each + 1) * length,
            list(range(n_states)),
            users=np.arange(n_users).repeat(sequences_each) if sequences_each > 1 else None,
            attributes={"kind": kinds.repeat(sequences_each)},
        )

    def _or_habit(self, fresh, in_this_row, past_states):
        """Polya's urn: of n earlier moves from this row, copy one with chance n / (n + habits)."""
        if not past_states.shape[1]:
            return fresh
        n_earlier = in_this_row.sum(axis=1)
        pick = self.rng.random(len(fresh)) * (n_earlier + self.habits)
        which = (in_this_row.cumsum(axis=1) > pick[:, None]).argmax(axis=1)
        return np.where(pick < n_earlier, past_states[np.arange(len(fresh)), which], fresh)

    def _dirichlet(self, concentrations):
        draws = self.rng.gamma(concentrations) + 1e-12  # so that no row is all zeros
        return draws / draws.sum(axis=-1, keepdims=True)
