"""Sequences as the core's forecasts read them: with their times, and gathered by user."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from trailmix import _core
from trailmix.data.sequences import Sequences
from trailmix.data.times import Datetimes, Locality, is_datetime64, parsed_times
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.states import Floats, Indices
from trailmix.mixture.tables import logs_of
from trailmix.mixture.units import Units, rows_by_user

type Micros = NDArray[np.int64]


def _micros(times: Datetimes | None) -> Micros:
    if times is None:
        return np.zeros(0, np.int64)
    return np.ascontiguousarray(times, "M8[us]").view(np.int64)


def event_log(
    mixture: Fitted, sequences: Sequences, *, report: bool = False, covariates: bool = True
) -> _core.EventLog:
    """With ``report``, warn of unknown states. Without ``covariates``, use the mean prior."""
    units = Units(sequences, mixture.space, edges_as_gaps=False)
    if report:
        units.report(unscored=False)
    return _core.EventLog(
        units.core,
        _micros(sequences.times),
        _micros(sequences.local_times),
        sequences._began_earlier,
        sequences.unfinished,
        mixture.log_priors(units) if covariates else logs_of(mixture.weights)[None],
    )


@dataclass(frozen=True, eq=False)
class Turns:
    """Whose sequence is whose: user u has those at ``order[runs[u]:runs[u + 1]]``."""

    order: Indices
    runs: Indices

    @classmethod
    def of(cls, sequences: Sequences, copies: Indices) -> Self:
        """A user goes through each of their copies. Without users, a sequence is taken once."""
        if sequences.users is None:
            order = np.flatnonzero(copies)
            return cls(order, np.arange(len(order) + 1))
        user = sequences.user_index()[1]
        if copies.max(initial=0) > 1:
            order = rows_by_user(sequences._with(counts=copies))
        else:
            order = np.argsort(user, kind="stable")
        order = order[copies[order] > 0]
        return cls.by_user(order, user[order])

    @classmethod
    def by_user(cls, order: Indices, user: Indices) -> Self:
        """``user`` has a number for each of ``order``, and never falls."""
        return cls(order, np.append(0, np.cumsum(np.bincount(user))))

    def after(self, history: Sequences, sequences: Sequences) -> Turns:
        """With each user's history first. Its sequences are numbered on from ``sequences``."""
        users, user = sequences.user_index()
        names, name = history.user_index()
        position = {label: i for i, label in enumerate(users.tolist())}
        owner = np.array([position.get(label, -1) for label in names.tolist()], np.int64)[name]
        rows = np.repeat(np.arange(len(history)), np.where(owner >= 0, history.counts, 0))
        owners = np.append(owner[rows], user[self.order])
        by_owner = np.argsort(owners, kind="stable")
        return self.by_user(
            np.append(len(sequences) + rows, self.order)[by_owner], owners[by_owner]
        )


def users_of(
    mixture: Fitted, log: _core.EventLog, turns: Turns, history: _core.EventLog | None = None
) -> _core.Users:
    return _core.Users(log, history or log, turns.order, turns.runs, mixture.by == "user")


def weight_of_each_turn(sequences: Sequences, weights: Floats) -> Floats:
    """From the weight of all of a sequence's copies to that of one turn; see ``Turns.of``."""
    return weights if sequences.users is None else weights / sequences.counts.clip(min=1)


def next_times(at: Any, sequences: Sequences) -> tuple[Micros, Micros]:
    """The instant and the local time of each sequence's next event. Empty if ``at`` is None."""
    if at is None:
        return _micros(None), _micros(None)
    if sequences.times is None or sequences.local_times is None:
        raise ValueError("at needs sequences with times; pass time= to the reader, or times=")

    # The last event of each sequence. An empty sequence gets the NaT that is appended.
    last = np.where(sequences.lengths > 0, sequences.offsets[1:] - 1, -1)
    no_time = np.datetime64("NaT", "us")
    last_times = np.append(sequences.times, no_time)[last]
    utc_offsets = np.append(sequences.local_times, no_time)[last] - last_times
    utc_offsets[np.isnat(utc_offsets)] = np.timedelta64(0, "us")

    given, is_local = _given_times(at, sequences)
    zone = sequences._locality.zone
    if zone is not None and "utc_offsets" not in sequences._event_columns:
        locality = Locality(zone, stored_as_local=is_local)
        instants, local = locality.instants(given), locality.local(given, None)
    else:  # the user is taken to be where they last were
        instants = given - utc_offsets if is_local else given
        local = instants + utc_offsets

    too_early = np.flatnonzero(instants < last_times)
    if too_early.size:
        i = too_early[0]
        raise ValueError(
            f"at is {instants[i]} for sequence {i}, before its last event at {last_times[i]}; "
            "give the time of the next event, or NaT if that is unknown"
        )
    return _micros(instants), _micros(local)


def _given_times(at: Any, sequences: Sequences) -> tuple[Datetimes, bool]:
    """A time for each sequence, and whether these are on the local clock."""
    if is_datetime64(at):  # on the scale of ``sequences.times``
        given, is_local = np.array(at, "M8[us]", ndmin=1), False
    else:
        try:
            given, zone = parsed_times(at if pd.api.types.is_list_like(at) else [at])
        except ValueError as error:
            raise ValueError(f"at: {error}") from None
        is_local = zone is None
        has_zone = sequences._locality.zone is not None or "utc_offsets" in sequences._event_columns
        if zone is not None and not has_zone:
            raise ValueError(
                f"at is in the zone {zone}, but the sequences' times have none; "
                "give it as their clock would show it"
            )
    if given.shape not in ((1,), (len(sequences),)):
        raise ValueError(
            f"at must be one time, or one for each of the {len(sequences):,} sequences, "
            f"not shape {given.shape}"
        )
    return np.broadcast_to(given, len(sequences)), is_local
