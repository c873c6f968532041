"""The fitted users' own events, which a forecaster keeps only when it is asked to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix.base.archive import Archive
from trailmix.data.sequences import Label, Sequences


def to_saved(
    sequences: Sequences, states: list[Label]
) -> tuple[list[Label], dict[str, NDArray[Any]]]:
    """Each sequence's user, and arrays of what a forecast needs of it. Attributes are left out."""
    if sequences.users is None:
        raise ValueError("keep_history=True needs users; pass users=, or user= to the reader")
    arrays: dict[str, NDArray[Any]] = {
        "history.codes": sequences.codes_for(states)[0],
        "history.offsets": sequences.offsets,
        "history.counts": sequences.counts,
        "history.unfinished": sequences.unfinished,
        "history.began_earlier": sequences._began_earlier,
    }
    if sequences.times is not None and sequences.local_times is not None:
        ahead = (sequences.local_times - sequences.times) / np.timedelta64(1, "m")
        arrays["history.times"] = sequences.times.astype("M8[us]").view(np.int64)
        arrays["history.utc_offsets"] = np.nan_to_num(ahead).astype(np.int16)
    return sequences.users.tolist(), arrays


def from_saved(users: list[Label], archive: Archive, states: list[Label]) -> Sequences:
    codes = archive.array("history.codes", np.int32, None)
    has_times = "history.times" in archive.arrays
    history = Sequences.from_codes(
        codes,
        archive.array("history.offsets", np.int64, len(users) + 1),
        states,
        users,
        counts=archive.array("history.counts", np.int64, len(users)),
        times=archive.array("history.times", np.int64, None).view("M8[us]") if has_times else None,
        unfinished=archive.array("history.unfinished", np.bool_, len(users)),
    )
    columns = dict(history._event_columns)
    if has_times:
        columns["utc_offsets"] = archive.array("history.utc_offsets", np.int16, len(codes))
    began_earlier = archive.array("history.began_earlier", np.bool_, len(users))
    return history._with(_event_columns=columns, _began_earlier=began_earlier)


def history_of(sequences: Sequences, states: list[Label]) -> Sequences:
    """Just what a saved file would hold."""
    users, arrays = to_saved(sequences, states)
    return from_saved(users, Archive("", {}, arrays), states)


def of_users_in(sequences: Sequences, history: Sequences | None) -> Sequences | None:
    """The part of the history that belongs to the users of these sequences."""
    if history is None or sequences.users is None:
        return None
    names, name = history.user_index()
    wanted = set(sequences.user_index()[0].tolist())
    is_wanted = np.array([label in wanted for label in names.tolist()], bool)
    rows = np.flatnonzero(is_wanted[name])
    return history[rows]
