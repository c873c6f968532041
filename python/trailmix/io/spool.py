"""Holds a log's coded rows, on disk once they outgrow memory, and hands them back by owner."""

import os
import re
import weakref
from collections.abc import Iterator
from numbers import Real
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.runtime import free_memory

type Rows = dict[str, NDArray[Any]]  # columns of one length
type Held = Rows | tuple[int, int]  # the rows, or their position in the file and their number
NO_TIMES = np.empty(0, np.int64)

_WORKING_BYTES = 128  # a row's share of memory while its part is sorted and cut
_PART_ROWS = 1 << 17  # a part of this size stays in the cache
_PARTS = 128
_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def take(rows: Rows, which: NDArray[Any]) -> Rows:
    return {
        name: column[which] if which.dtype == bool else column.take(which)
        for name, column in rows.items()
    }


def joined(pieces: list[Rows]) -> Rows:
    """The pieces end to end. They are emptied on the way, to free their memory."""
    return {name: np.concatenate([piece.pop(name) for piece in pieces]) for name in list(pieces[0])}


def _bytes(limit: object) -> float:
    if limit is None:
        return max(free_memory() / 2, 1e6)
    size = re.fullmatch(r"(\d+\.?\d*) ?((?:[kmg]i?)?)b?", str(limit).lower())
    number = float(size[1]) * _UNITS[size[2]] if size else limit
    if not isinstance(number, Real) or not float(number) >= 1e6:
        raise ValueError(f"memory_limit must be at least 1 MB, as in '500MB', not {limit!r}")
    return float(number)


class Spool:
    """Half of the limit holds rows, and the other half is room to work on parts of them."""

    def __init__(self, memory_limit: str | float | None) -> None:
        self._room = _bytes(memory_limit) / 2
        self._working_rows = self._room / _WORKING_BYTES
        self._batches: list[Held] = []
        self._types: dict[str, np.dtype[Any]] = {}
        self._file: IO[bytes] | None = None

    def add(self, rows: Rows) -> None:
        self._types = {name: column.dtype for name, column in rows.items()}
        self._batches.append(self._put(rows))

    def _put(self, rows: Rows) -> Held:
        if (size := sum(column.nbytes for column in rows.values())) <= self._room:
            self._room -= size
            return rows
        if self._file is None:
            self._file = TemporaryFile(prefix="trailmix-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        position = self._file.seek(0, os.SEEK_END)
        self._file.writelines(column.data for column in rows.values())
        return position, len(rows["owner"])

    def _get(self, held: Held) -> Rows:
        if isinstance(held, dict):
            self._room += sum(column.nbytes for column in held.values())
            return held
        assert self._file
        position, count = held
        self._file.seek(position)
        read = self._file.read
        return {n: np.frombuffer(read(count * t.itemsize), t) for n, t in self._types.items()}

    def _drain(self, held: list[Held]) -> Iterator[Rows]:
        held.reverse()
        while held:
            yield self._get(held.pop())

    def parts(
        self, ranks: NDArray[np.int32], counts: NDArray[np.int64], at_once: int
    ) -> Iterator[Rows]:
        """Every row once, in parts that each hold whole owners. Rows keep their order.

        The column ``owner`` comes back as ``ranks[owner]``, and parts come in order of rank.
        ``counts`` has the rows of each rank. There is room to work on ``at_once`` parts.
        """
        first_rows = np.cumsum(counts) - counts
        part_rows = max(_PART_ROWS, int(min(counts.sum() / _PARTS, self._working_rows / at_once)))
        part_of = np.unique(first_rows // part_rows, return_inverse=True)[1].astype(np.int32)
        parts: list[list[Held]] = [[] for _ in range(part_of[-1] + 1)]
        for rows in self._drain(self._batches):
            rows["owner"] = ranks.take(rows["owner"])
            order, offsets = _core.order_rows(part_of.take(rows["owner"]), len(parts), NO_TIMES)
            for part in np.flatnonzero(np.diff(offsets)):
                parts[part].append(self._put(take(rows, order[offsets[part] : offsets[part + 1]])))
        for held in parts:
            if held:
                yield joined(list(self._drain(held)))
