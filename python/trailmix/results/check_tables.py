"""Where the model and the data disagree: in the data as a whole, and sequence by sequence."""

from functools import cached_property

import numpy as np
import pandas as pd

from trailmix.base.arguments import whole_number
from trailmix.mixture.memberships import described
from trailmix.results.fit_check import fit_check
from trailmix.results.parameters import Oddness
from trailmix.results.path_tables import PathTables
from trailmix.results.surprise import oddest_steps, surprise


class CheckTables(PathTables):
    """The tables of ``Clusters`` that hold the data against the model."""

    _n_unusual = 20  # how many the files list; the command line can change it

    @cached_property
    def fit_check(self) -> pd.DataFrame:
        """Shares of the sequences as they were observed, and as the model has them.

        Returns:
            Rows of three checks. ``"state"`` is the share in a main state, among the sequences
            that have an event at that step. ``"length"``, with an end state, is the share that
            last to that step. ``"reach"`` is the share that ever visit the state. The columns are
            ``step``, ``state``, ``observed``, ``modelled``, their ``difference``, its
            ``evidence``, and ``misfit``, which is True for a large difference beyond chance.

        Example:
            >>> clusters.fit_check.query("misfit")
        """
        goals = self._goals or ()
        wanted = {*self.main_states(), *goals}
        states = [state for state in self.states if state in wanted]
        return fit_check(self._parameters, self._members, states)

    @cached_property
    def surprise(self) -> pd.Series[float]:
        """How odd each sequence is for its length. Higher is odder.

        Returns:
            For each sequence, the standard deviations by which it is less likely than the model's
            own sequences of that length. A state that the model does not know raises it.

        Example:
            >>> odd_weeks = weeks[clusters.surprise > 4]
        """
        scores = surprise(self._parameters, self._oddness)
        return pd.Series(scores, name="surprise").rename_axis("sequence")

    def unusual(self, n: int = 20) -> pd.DataFrame:
        """The oddest sequences, each with the step that does most to make it so.

        Args:
            n: How many to list.

        Returns:
            By sequence, oddest first: its user and attributes, ``cluster``, ``surprise``, the
            ``step`` (from 1), the model's ``probability`` of that step, a ``reason`` in words, and
            its ``states``.

        Example:
            >>> clusters.unusual(5)["reason"]
        """
        judged = self.surprise[self._oddness.n_steps > 0]
        oddest = judged.nlargest(whole_number("n", n, 1))
        rows = np.asarray(oddest.index, np.int64)
        table = oddest_steps(self._parameters, self.sequences, self._oddness, rows)
        table.insert(0, "surprise", oddest)
        table.insert(0, "cluster", self._members.cluster[rows])
        return described(table, self.sequences[rows])

    @cached_property
    def _oddness(self) -> Oddness:
        return self._parameters.oddness(self.sequences)
