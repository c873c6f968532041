"""The tables of where members went: journeys, goals and funnels."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trailmix.base.arguments import whole_number
from trailmix.data.labels import Label
from trailmix.results import arrivals, journeys, paths
from trailmix.results.attribute_profiles import attribute_levels
from trailmix.results.cluster_tables import MAX_STEPS
from trailmix.results.intervals import Levels
from trailmix.results.trust_tables import TrustTables

_DEFAULT_GOALS = 6


class PathTables(TrustTables):
    def journeys(self, n: int = 3, length: int | None = None) -> pd.DataFrame:
        """Real paths that are common in each cluster and tell it from the others.

        A run of one state counts as one step, and gaps are passed over. No member takes two of
        its cluster's journeys.

        Args:
            n: The most journeys for a cluster.
            length: The most states in a journey; by default 12.

        Returns:
            By cluster and rank: the ``journey``, which ends in ``"<end>"`` if it is a whole path;
            the number of ``members`` that begin so; their ``share`` of the cluster; and the
            ``share_elsewhere``.

        Example:
            >>> clusters.journeys(1)[["journey", "members"]]
        """
        length = whole_number("length", 12 if length is None else length, 1, MAX_STEPS)
        return journeys.journeys(self.sequences, self._members, whole_number("n", n, 1), length)

    def likeliest_paths(self, n: int = 3, length: int | None = None) -> pd.DataFrame:
        """The model's paths: from each likely start, the likeliest new move each time.

        It may be that no member takes them; ``journeys`` has the paths that members take.

        Args:
            n: The most paths for a cluster.
            length: The most states in a path; by default 4, or 12 with an end state.

        Returns:
            By cluster and rank: the ``path``, and the ``probability`` that the model gives to its
            start and its moves, if stays in one state are left aside.

        Example:
            >>> clusters.likeliest_paths(1)
        """
        if length is None:  # a funnel's first steps are often the same for all
            length = 12 if self.model.end_state else 4
        n, length = whole_number("n", n, 1), whole_number("length", length, 1, MAX_STEPS)
        return paths.likeliest(self._parameters, self._pairs, n, length)

    @property
    def goals(self) -> list[Label]:
        """The states of ``reach``: those that were given or saved, or else the six main ones."""
        return list(dict.fromkeys(self._goals or self.main_states(_DEFAULT_GOALS)))

    @cached_property
    def reach(self) -> pd.DataFrame:
        """The share of each cluster's members who visit each goal, clusters by goals."""
        return self._wide(self.reach_details, self.goals)

    @cached_property
    def reach_details(self) -> pd.DataFrame:
        """By cluster and goal: the ``members`` who visit it, their ``share`` with its 95% limits,
        and the steps and time that they take to their first visit."""
        return arrivals.reach_details(self._arrivals, *self._divided(None), self.goals)

    @cached_property
    def model_reach(self) -> pd.DataFrame:
        """The model's chance of visiting each goal before the end. Needs ``end_state=True``."""
        known = [goal for goal in self.goals if goal in self.states]
        chances = pd.DataFrame({g: self.model.reach_probability(g) for g in known}, self._index)
        return chances.reindex(columns=self.reach.columns, fill_value=0.0)

    def funnel(self, steps: Sequence[Label] | None = None, by: str | None = None) -> pd.DataFrame:
        """The share who get as far as each step, having passed the earlier ones in order.

        Other states may come between the steps. A state that is listed twice takes two events.

        Args:
            steps: The states to pass. By default, the ``funnel`` that ``Clusters`` was given.
            by: An attribute, whose levels then take the place of the clusters.

        Returns:
            A row for each cluster or level, and a column for each step.

        Example:
            >>> clusters.funnel(["cart", "pay"], by="country")
        """
        steps = self._steps(steps)
        return self._wide(self.funnel_details(steps, by), steps)

    def funnel_details(
        self, steps: Sequence[Label] | None = None, by: str | None = None
    ) -> pd.DataFrame:
        """A funnel with its intervals, its losses and the time taken.

        Args:
            steps, by: As for ``funnel``.

        Returns:
            By cluster or level, and step: the ``members`` who get that far; their ``share``, with
            the 95% limits ``low`` and ``high``; their ``share_of_previous``; the share ``lost``
            since the previous step; and the ``mean_steps`` from the start. With times, also the
            quartiles of the time from the start, and the ``median_time_from_previous``.

        Example:
            >>> clusters.funnel_details(["cart", "pay"])[["share", "low", "high"]]
        """
        return arrivals.funnel_details(self._arrivals, *self._divided(by), self._steps(steps))

    def funnel_stops(
        self, steps: Sequence[Label] | None = None, by: str | None = None
    ) -> pd.DataFrame:
        """Where those who do not finish a funnel stop.

        Args:
            steps, by: As for ``funnel``.

        Returns:
            By cluster or level, and the first step ``missed``: each ``last_state`` of those
            sequences, commonest first, with its ``members``, their ``share`` of the cluster, and
            the number of them that are ``unfinished`` and so may yet go on.

        Example:
            >>> clusters.funnel_stops(["cart", "pay"]).loc[0]
        """
        return arrivals.funnel_stops(self._arrivals, *self._divided(by), self._steps(steps))

    def _steps(self, steps: Sequence[Label] | None) -> list[Label]:
        if steps is None and self.funnel_steps is None:
            raise ValueError('a funnel needs steps, as in funnel(["cart", "pay"])')
        return self._checked_states("steps", self.funnel_steps if steps is None else steps)

    @cached_property
    def _arrivals(self) -> arrivals.Arrivals:
        return arrivals.Arrivals(self.sequences)

    def _divided(self, by: str | None) -> tuple[Levels, pd.Index[Any]]:
        """The sequences by cluster, or by the levels of an attribute, and the labels of those."""
        if by is None:
            return Levels(self.sequences, self._members.cluster, len(self._index)), self._index
        level, labels = attribute_levels(self.sequences, by)
        return Levels(self.sequences, level, len(labels)), pd.Index(labels, dtype=object, name=by)

    @staticmethod
    def _wide(details: pd.DataFrame, states: Sequence[Label]) -> pd.DataFrame:
        shares = np.reshape(details["share"].to_numpy(), (-1, len(states)))
        index = details.index.get_level_values(0)[:: len(states)]
        return pd.DataFrame(shares, index, pd.Index(list(states), dtype=object, name="state"))
