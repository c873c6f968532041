"""Which sequences ``since`` and ``before`` cut, told from the rows that they left out."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.data.zones import Times
from trailmix.io.spool import Rows, joined, take
from trailmix.io.timing import Timing

type Flags = NDArray[np.bool_]

_COLUMNS = ("owner", "session", "time", "time_shift")
_BATCHES_HELD = 32  # then they are merged, so that memory follows the owners and not the rows


def _groups(rows: Rows) -> NDArray[np.int32]:
    """A number for each owner or, where owners have sessions, for each session."""
    if "session" not in rows:
        return rows["owner"]
    return _core.number_pairs(rows["owner"], rows["session"])[0]


class Outside:
    """For each user or session, the nearest row on one side of the window."""

    def __init__(self, timing: Timing, *, is_later: bool) -> None:
        self._timing = timing
        self._direction = 1 if is_later else -1  # times this, a time grows away from the window
        self._batches: list[Rows] = []

    def add(self, rows: Rows, is_outside: Flags) -> None:
        if is_outside.any():
            columns = {name: rows[name] for name in _COLUMNS if name in rows}
            self._batches.append(self._nearest(take(columns, is_outside)))
        if len(self._batches) > _BATCHES_HELD:
            self._batches = [self._nearest(joined(self._batches))]

    def _nearest(self, rows: Rows) -> Rows:
        group = _groups(rows)
        distance = self._direction * rows["time"]
        least = np.full(group.max() + 1, np.iinfo(np.int64).max)
        np.minimum.at(least, group, distance)
        return take(rows, distance == least[group])

    def continues(
        self,
        edges: Rows,
        ranks: Rows,
        pause: float | None,
        period_of: Callable[[Times], Times] | None,
    ) -> Flags:
        """Which sequences would have taken in a row from this side, had there been no window.

        Args:
            edges: Each sequence's ``owner``, ``session`` and ``date``, as far as it has them, and
                the ``time`` of its event that is nearest to this side.
            ranks: Tables from the codes of owners and sessions to the numbers in ``edges``.
            pause: The longest pause within a sequence.
            period_of: The first days of the periods of local times.
        """
        n_sequences = len(edges["time"])
        if not self._batches:
            return np.zeros(n_sequences, bool)
        outside = joined(self._batches)
        outside = self._nearest(outside | {name: ranks[name][outside[name]] for name in ranks})
        group = _groups({name: np.append(edges[name], outside[name]) for name in ranks})
        row_of_group = np.full(group.max() + 1, -1)
        row_of_group[group[n_sequences:]] = np.arange(len(outside["time"]))
        row = row_of_group[group[:n_sequences]]

        is_cut: Flags = row >= 0
        if pause is not None:
            instants = self._timing.instants
            is_cut &= np.abs(instants(outside["time"])[row] - instants(edges["time"])) <= pause
        if period_of is not None:
            is_cut &= period_of(self._timing.local(outside))[row] == edges["date"].view(np.int64)
        return is_cut


class Window:
    """Watches the rows of a log go by, before those outside the range of dates are dropped."""

    def __init__(self, timing: Timing) -> None:
        self._timing = timing
        self.earlier = Outside(timing, is_later=False)
        self.later = Outside(timing, is_later=True)
        self.latest_time = np.iinfo(np.int64).min

    def watch(self, rows: Rows, inside: Flags) -> None:
        if inside.all():
            return
        since, before = self._timing.since, self._timing.before
        if since is None or before is None:
            is_earlier = np.full(len(inside), before is None)
        else:
            is_earlier = self._timing.local(rows) < since
        self.earlier.add(rows, ~inside & is_earlier)
        self.later.add(rows, ~inside & ~is_earlier)
        self.latest_time = max(self.latest_time, int(rows["time"].max()))
