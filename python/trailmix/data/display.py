"""Sequences shown as text, and as a data frame."""

from typing import Any

import numpy as np
lazy import pandas as pd

from trailmix.base.printing import printable
from trailmix.data.columns import Columns
from trailmix.data.labels import GAP
from trailmix.data.times import Ties

_STATES_SHOWN = 8  # about a line


def summary(data: Columns) -> str:
    """The sizes, the states, and everything that was left out."""
    shown = ", ".join(f"{state!r:.40}" for state in data.states[:_STATES_SHOWN])
    more = ", ..." if len(data.states) > _STATES_SHOWN else ""
    lines = [f"Sequences: {_sizes(data)}", f"states: {shown}{more}"]
    if data.clock:
        lines.append(f"days from {data.clock.time(0)}, in slots of {data.clock.slot:g} min")
    elif len(data):
        low, middle, high = np.percentile(data.lengths, [0, 50, 100])
        lines.append(f"lengths: {low:,.0f} to {high:,.0f}, median {middle:,.0f}")
    if (data.counts != 1).any():
        lines.append(f"counts: {data.counts.sum():,} copies in all")
    if (data.weights != 1).any():
        lines.append(f"weights: {data.weights.sum():,.1f} in all")
    if data.unfinished.any():
        lines.append(f"unfinished: {data.counts[data.unfinished].sum():,}")
    if data._began_earlier.any():
        count = data.counts[data._began_earlier].sum()
        lines.append(f"began earlier: {count:,} (if they are cases, whole_starts=True drops them)")
    if data.attributes:
        lines.append(f"attributes: {', '.join(data.attributes)}")
    if data._ties.count:
        lines.append(_ties(data._ties))
    lines += [f"left out: {count:,} {reason}" for reason, count in data.left_out.items()]
    return "\n  ".join(map(printable, lines))


def _ties(ties: Ties) -> str:
    count = f"{ties.count:,} tie{'' if ties.count == 1 else 's'}"
    reversal = ", reversed where the file runs newest first" if ties.newest_first else ""
    return f"order: {count} in time left to file order{reversal} (then_by= breaks ties)"


def _sizes(data: Columns) -> str:
    gaps = int(np.count_nonzero(data.codes == GAP))
    sizes = {"sequence": len(data), "event": len(data.codes) - gaps, "state": len(data.states)}
    if gaps:
        sizes["gap"] = gaps
    if data.users is not None:
        sizes["user"] = len(set(data.users.tolist()))
    return ", ".join(f"{n:,} {noun}{'' if n == 1 else 's'}" for noun, n in sizes.items())


def frame(data: Columns) -> pd.DataFrame:
    """The table of ``Sequences.to_frame``."""
    sequence = np.repeat(np.arange(len(data)), data.lengths)
    columns: dict[str, Any] = {"sequence": sequence}
    if data.users is not None:
        columns["user"] = data.users[sequence]
    columns["step"] = np.arange(len(sequence)) - data.offsets[sequence]
    columns["state"] = pd.Categorical.from_codes(data.codes, pd.Index(data.states))
    if data.times is not None:
        columns["time"] = data.times
        if data._locality.zone is not None or "utc_offsets" in data._event_columns:
            columns["local_time"] = data.local_times
    if (data.weights != 1).any():
        columns["weight"] = data.weights[sequence]
    if (data.counts != 1).any():
        columns["count"] = data.counts[sequence]
    if data.unfinished.any():
        columns["unfinished"] = data.unfinished[sequence]
    for name, values in data.attributes.items():
        while name in columns:
            name += "_"
        columns[name] = values[sequence]
    return pd.DataFrame(columns)
