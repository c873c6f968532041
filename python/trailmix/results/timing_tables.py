"""The tables of ``Clusters`` that say who the members are, how long they take and how they move."""

from functools import cached_property

import pandas as pd

from trailmix.results import attribute_profiles, migration, waits
from trailmix.results.cluster_tables import ClusterTables


class TimingTables(ClusterTables):
    """Each is counted from the sequences assigned to a cluster, with their weights."""

    @cached_property
    def waits(self) -> pd.DataFrame:
        """The time between states, by cluster and move, with the commonest moves first.

        Waits are true durations, and none crosses a gap. It needs sequences with times.

        Returns:
            By cluster: ``from``, ``to``, the ``count`` of such moves, and the ``median``,
            ``lower_quartile`` and ``upper_quartile`` of their waits, as timedeltas.

        Example:
            >>> clusters.waits.loc[0].head()
        """
        return waits.waits(self.sequences, self._members.cluster)

    def profile_by(
        self, attribute: str, n: int = attribute_profiles.N_LEVELS, as_levels: bool = False
    ) -> pd.DataFrame:
        """An attribute by cluster, whether or not it was a covariate, with 95% intervals by user.

        Args:
            attribute: A name in ``sequences.attributes``.
            n: The most levels to list. Rarer ones are pooled as "<other>". Dates are gathered
                into days, weeks, months or years, whichever first gives no more than this.
            as_levels: Take numbers as codes, and not as quantities.

        Returns:
            For labels and dates, a row for each cluster and ``level``, "<missing>" among them:
            its ``count``, and its ``share`` of the cluster with the limits ``low`` and ``high``.
            For numbers, a row for each cluster: the ``count`` of known values, those ``missing``,
            their ``mean`` with its ``low`` and ``high``, and their ``sum``.

        Example:
            >>> clusters.profile_by("country")
        """
        cluster = self._members.cluster
        return attribute_profiles.profile(
            self.sequences, cluster, self._index, attribute, n, as_levels
        )

    @cached_property
    def profiled(self) -> list[str]:
        """The attributes that the report and the files describe. Assign a list to choose them.

        By default, they are the numbers, the dates, and the labels of up to 100 levels.
        """
        return attribute_profiles.modest_attributes(self.sequences)

    @cached_property
    def migration(self) -> pd.DataFrame:
        """How users move between clusters, from each of their sequences to their next.

        Sequences are in order of time, or without times in the order given. A period in which a
        user has no sequence is passed over, so the move is to the next period that has one.

        Returns:
            By ``from`` and ``to``: the ``count`` of moves, and their ``share`` of all moves from
            that cluster with its 95% limits ``low`` and ``high``. Where the sequences are
            periods, ``after_a_break`` counts those of the moves that passed over any.

        Example:
            >>> clusters.migration["share"].unstack()
        """
        if self.model.by == "user":
            raise ValueError(
                "a model with by='user' keeps each user in one cluster; "
                "for migration, fit with by='sequence'"
            )
        return migration.migration(self.sequences, self._members.cluster, len(self._index))

    def shares_by_date(self, period: str | None = None) -> pd.DataFrame:
        """The clusters' shares of the sequences that start in each period, by the local clock.

        Args:
            period: "day", "week", "month" or "year". By default, it is the period that the
                reader cut the log by, or else the shortest that gives no more than 40.

        Returns:
            By ``date``, which is a period's first day, and ``cluster``: the ``period``, the
            ``count`` of sequences, and their ``share`` with its 95% limits ``low`` and ``high``.

        Example:
            >>> clusters.shares_by_date("month")["share"].unstack()
        """
        cluster = self._members.cluster
        return migration.shares_by_date(self.sequences, cluster, len(self._index), period)

    @property
    def _has_migration(self) -> bool:
        if self.sequences.users is None or self.model.by == "user":
            return False
        _, later = migration.successive(self.sequences)
        return len(later) > 0

    @property
    def _has_dates(self) -> bool:
        return migration.has_dates(self.sequences)

    def _timing_tables(self) -> dict[str, pd.DataFrame]:
        """Those that the data can support, by the names of their files."""
        found = attribute_profiles.stacked((name, self.profile_by(name)) for name in self.profiled)
        if self.sequences.times is not None:
            found["waits"] = self.waits
        if self._has_migration:
            found["migration"] = self.migration
        if self._has_dates:
            found["shares_by_date"] = self.shares_by_date()
        return found
