"""Offsets from UTC that differ from row to row: a column of them or of zones, and abbreviations."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.data.labels import Codes
from trailmix.data.zones import HOUR, MICROSECOND, MINUTE, Times, ZoneTable
from trailmix.io import clock
from trailmix.io.spool import NO_TIMES
from trailmix.io.time_formats import MISSING

# Hours east of UTC. BST, CST, CDT, AST, IST and the like are absent: each has several meanings.
_ABBREVIATIONS = {
    **{"UTC": 0, "UT": 0, "GMT": 0, "Z": 0},
    **{"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MET": 1, "MEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"AKST": -9, "AKDT": -8, "HST": -10},
    **{"WAT": 1, "CAT": 2, "EAT": 3, "HKT": 8, "JST": 9, "KST": 9},
    **{"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
_YEARS_OF_LOGS = range(1990, 2040)
_WINTER_AND_SUMMER = (1, 7)


def abbreviations(zone: tzinfo | None) -> dict[str, int]:
    """Microseconds east of UTC by abbreviation. Those of ``zone`` mean what they do there."""
    meanings = {name: {round(hours * HOUR)} for name, hours in _ABBREVIATIONS.items()}
    in_zone: dict[str, set[int]] = {}
    for year, month in product(_YEARS_OF_LOGS, _WINTER_AND_SUMMER) if zone else ():
        local = datetime(year, month, 1, tzinfo=UTC).astimezone(zone)
        name = (local.tzname() or "").upper()
        if name.isalpha():
            in_zone.setdefault(name, set()).add((local.utcoffset() or timedelta()) // MICROSECOND)
    return {name: min(shifts) for name, shifts in (meanings | in_zone).items() if len(shifts) == 1}


class OffsetColumn:
    """A column whose cells are offsets, such as -300 or "-05:00", or zones, such as "Asia/Tokyo".

    ``cells`` has its distinct cells, and grows as the table is read.
    """

    PROBLEM = (
        "is not an offset from UTC in minutes (-300) or as a clock (-05:00), "
        "or a zone such as 'America/New_York'"
    )

    def __init__(self, cells: list[Any]) -> None:
        self._cells = cells
        self._fixed: list[int] = []  # each cell's offset in microseconds, or MISSING
        self._zones: dict[int, tzinfo] = {}  # by code, for the cells that name one

    def shifts(self, codes: Codes, instants: Times, wanted: NDArray[np.bool_]) -> Times:
        """Microseconds east of UTC of the wanted rows. MISSING marks a cell that gives none."""
        self._learn_new_cells()
        shifts: Times = np.array([*self._fixed, MISSING]).take(codes)
        if not self._zones:
            return shifts
        rows = np.flatnonzero(wanted)
        order, bounds = _core.order_rows(codes[rows], len(self._cells), NO_TIMES)
        for code, zone in self._zones.items():
            first, end = int(bounds[code]), int(bounds[code + 1])
            places = order[first:end]
            in_zone = rows[places]
            if len(in_zone):
                table = ZoneTable(zone, instants[in_zone])
                shifts[in_zone] = table.offsets[table.stretch(instants[in_zone])]
        return shifts

    def _learn_new_cells(self) -> None:
        for code in range(len(self._fixed), len(self._cells)):
            minutes = clock.offset_minutes(self._cells[code])
            self._fixed.append(MISSING if minutes is None else minutes * MINUTE)
            if minutes is None:
                with suppress(ValueError):
                    self._zones[code] = clock.find_zone(self._cells[code])
