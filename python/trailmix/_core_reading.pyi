from typing import Any

import numpy as np
from numpy.typing import NDArray

class ColumnStream:
    def __init__(self, capsule: object, n_labels: int, /) -> None: ...
    def read(self, rows: int, /) -> list[NDArray[Any]]: ...
    def labels(self, column: int, first: int, /) -> list[Any]: ...

def split_lines(
    text: str, separator: str, /
) -> tuple[NDArray[np.int32], NDArray[np.int64], list[str]]: ...
def number_pairs(
    first: NDArray[np.int32], second: NDArray[np.int32], /
) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...
def order_rows(
    groups: NDArray[np.int32], n_groups: int, times: NDArray[np.int64], /
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
def order_labels(labels: list[str], /) -> NDArray[np.int64]: ...
def resolve_overlaps(
    offsets: NDArray[np.int64], starts: NDArray[np.int64], ends: NDArray[np.int64], /
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]: ...
def count_days(
    offsets: NDArray[np.int64],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    day_length: int,
    /,
) -> int: ...
def fill_slots(
    offsets: NDArray[np.int64],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    states: NDArray[np.int32],
    n_states: int,
    slot_length: int,
    slots_per_day: int,
    /,
) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]: ...
def find_stays(
    offsets: NDArray[np.int64],
    times: NDArray[np.int64],
    latitudes: NDArray[np.float64],
    longitudes: NDArray[np.float64],
    radius: float,
    min_duration: int,
    max_gap: int,
    /,
) -> tuple[
    NDArray[np.int64],
    NDArray[np.int64],
    NDArray[np.int32],
    NDArray[np.float64],
    NDArray[np.float64],
]: ...
