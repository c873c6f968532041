"""Who a mixture's clusters are: their tables, and the summaries made from those."""

import pandas as pd

from trailmix.results import cautions, listing
from trailmix.results.check_tables import CheckTables
from trailmix.results.timing_tables import TimingTables
from trailmix.results.waits import in_seconds


class Clusters(CheckTables, TimingTables):
    """A fitted mixture and sequences, as tables. Clusters are numbered as ``predict`` does.

    What a table states about members is counted from the sequences that are assigned to the
    cluster, with their counts and weights. What comes from the parameters is called the model's.

    Args:
        model: A fitted ``MarkovMixture``, or the result of ``select_clusters``.
        sequences: The fitted data, or new data.
        goals: The states for ``reach``. By default, those saved with the model, or else the six
            main ones.
        funnel: The steps of a funnel for the summary, the report and the files.
        funnel_by: An attribute by which to divide that funnel, in place of the clusters.
    """

    @property
    def cautions(self) -> list[str]:
        """What a reader should know before relying on these clusters."""
        return cautions.cautions(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that applies, by name, with its index moved into the columns."""
        timing = {name: table.reset_index() for name, table in self._timing_tables().items()}
        found = listing.tables(self) | timing
        return {name: in_seconds(table) for name, table in found.items()}

    def __repr__(self) -> str:
        return listing.as_text(self)

    def _repr_html_(self) -> str:
        return listing.as_html(self)
