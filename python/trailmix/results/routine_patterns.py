"""What each routine looks like: its n-grams, its states by time of day, and words for them."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trailmix.data.sequences import GAP, Sequences
from trailmix.topics.inference import Inferred
from trailmix.topics.layout import Layout

UNKNOWN = "unknown"
# The most states that a routine's name mentions, and its description. More would not fit a title.
NAMED_STATES = 2
DESCRIBED_STATES = 3
# A state is mentioned if it fills COMMON_SHARE as much time as the routine's commonest state. One
# that is TELLING_LIFT times as common here as in all the data needs only TELLING_SHARE: an hour at
# the gym says more about a routine than a night at home.
COMMON_SHARE = 0.25
TELLING_SHARE = 0.1
TELLING_LIFT = 2
# A state's hours are those in which it is, on balance, above this share of its peak.
WINDOW_SHARE = 0.4


@dataclass(frozen=True)
class Wording:
    """Steps and states as people read them."""

    layout: Layout

    def time(self, step: int) -> str:
        """When a step starts."""
        clock = self.layout.clock
        if clock is None or self.layout.length is None:
            return f"step {step + 1}"
        return clock.time(step)

    def times(self, steps: NDArray[Any]) -> NDArray[Any]:
        distinct, which = np.unique(steps, return_inverse=True)
        times = np.array([self.time(step) for step in distinct.tolist()], object)
        return np.asarray(times[which])

    def span(self, start: int, end: int) -> str:
        if self.layout.clock is None:
            return f"steps {start + 1}-{end}" if end > start + 1 else f"step {end}"
        return f"{self.time(start)}-{self.time(end).replace('00:00', '24:00')}"

    def states(self, codes: NDArray[Any]) -> NDArray[Any]:
        """Labels, with None for a gap."""
        labels = np.array([*self.layout.states, None], object)
        return np.asarray(labels[codes])

    def pattern(self, codes: list[int]) -> str:
        """Such as "home (1h30) → work (2h30)"."""
        return " → ".join(
            f"{UNKNOWN if code == GAP else self.layout.states[code]}{self._lasting(len([*run]))}"
            for code, run in groupby(codes)
        )

    def _lasting(self, steps: int) -> str:
        if self.layout.clock is None:
            return f" (x{steps})" if steps > 1 else ""
        hours, minutes = divmod(round(steps * self.layout.clock.slot), 60)
        return f" ({hours}h{f'{minutes:02}' if minutes else ''})" if hours else f" ({minutes}min)"


class Patterns:
    """The n-grams of some sequences, counted by routine, states and the step they start at.

    Where the model's sequences have no common length, every n-gram is taken to start at step 0.
    """

    def __init__(self, layout: Layout, sequences: Sequences, inferred: Inferred) -> None:
        self.words = Wording(layout)
        self.ngram = layout.ngram
        self.codes = sequences.codes
        at = self._positions = inferred.positions
        sequence = np.searchsorted(sequences.offsets, at, side="right") - 1
        start = at - sequences.offsets[sequence] if layout.length else np.zeros_like(at)

        # The routine, the states and the start are the digits of one number.
        key, size = inferred.topics.astype(np.int64), inferred.counts.shape[1]
        for j in range(layout.ngram):
            key, size = _append_digit(key, size, self.codes[at + j] + 1, len(layout.states) + 1)
        timed, _ = _append_digit(key, size, start, int(start.max(initial=0)) + 1)
        group, distinct = pd.factorize(timed)
        self._group = group
        self._step_weights = np.repeat(sequences.effective_weights(), sequences.lengths)
        example = np.empty(len(distinct), np.int64)
        example[group] = np.arange(len(group))
        table = pd.DataFrame(
            {
                "routine": inferred.topics[example].astype(np.int64),
                "key": key[example],
                "start": start[example],
                "at": at[example],
                "probability": np.exp(inferred.log_probabilities[example].astype(np.float64)),
                "count": np.bincount(group, self._step_weights[at]),
            }
        )
        self.table = table[table["count"] > 0]

    def top(self, n: int) -> pd.DataFrame:
        """Each routine's most probable runs of states, each at its most probable time."""
        table = self.table.assign(total=self.table.groupby("key")["count"].transform("sum"))
        table = table.sort_values(["probability", "count"], ascending=False).drop_duplicates("key")
        table = table.groupby("routine").head(n).sort_values("routine", kind="stable")
        codes = self.codes[table["at"].to_numpy()[:, None] + np.arange(self.ngram)]
        columns = {
            "routine": table["routine"].to_numpy(),
            "rank": table.groupby("routine").cumcount().to_numpy() + 1,
            "time": [self.words.span(start, start + self.ngram) for start in table["start"]],
            "pattern": [self.words.pattern(row) for row in codes.tolist()],
            "probability": table["probability"].to_numpy(),
            "count": table["total"].to_numpy(),
        }
        if self.words.layout.length is None:
            del columns["time"]
        return pd.DataFrame(columns)

    def cover(self) -> pd.DataFrame:
        """How often each routine has each state (``code``) at each ``step``.

        A step of a sequence counts once, shared among the n-grams that cover it. Otherwise the
        ends of the day, which fewer n-grams reach, would look empty.
        """
        routine, start, at = (self.table[name].to_numpy() for name in ("routine", "start", "at"))
        # Put +1 where an n-gram starts and -1 after it ends; the running sum counts those that
        # cover each step.
        edges = np.zeros(len(self.codes) + 1, np.int16)
        edges[self._positions] = 1
        edges[self.ngram :] -= edges[: -self.ngram].copy()
        covering = np.cumsum(edges[:-1], dtype=np.int16)
        shares = self._step_weights / covering.clip(min=1)
        n_steps = int(start.max(initial=0)) + self.ngram
        n_codes = len(self.words.layout.states) + 1
        parts = []
        for j in range(self.ngram):  # add up each n-gram's j-th step, by (routine, step, code)
            totals = np.bincount(self._group, shares[j:][self._positions])[self.table.index]
            cell = (routine * n_steps + start + j) * n_codes + self.codes[at + j] + 1
            parts.append(pd.Series(totals).groupby(cell, sort=False).sum())
        sums = pd.concat(parts).groupby(level=0).sum()
        rest, code = np.divmod(sums.index.to_numpy(np.int64), n_codes)
        routine, step = np.divmod(rest, n_steps)
        return pd.DataFrame(
            {"routine": routine, "step": step, "code": code - 1, "count": sums.to_numpy(np.float64)}
        )


def _append_digit(
    key: NDArray[np.int64], size: int, digit: NDArray[Any], base: int
) -> tuple[NDArray[np.int64], int]:
    if size * base >= 2**63:  # renumber the keys, which would overflow
        key, distinct = pd.factorize(key)
        size = len(distinct)
    return key * base + digit, size * base


def describe(cover: pd.DataFrame, words: Wording) -> dict[int, tuple[str, str]]:
    """A name and a description for each routine in ``Patterns.cover``."""
    known = cover[cover["code"] != GAP]
    overall = _state_shares(known, words)
    return {
        int(rows["routine"].iloc[0]): _describe_one(rows, overall, words)
        for _, rows in known.groupby("routine")
    }


def _state_shares(cover: pd.DataFrame, words: Wording) -> NDArray[np.float64]:
    totals = np.bincount(cover["code"], cover["count"], len(words.layout.states))
    return totals / float(totals.sum())


def _describe_one(
    cover: pd.DataFrame, overall: NDArray[np.float64], words: Wording
) -> tuple[str, str]:
    """The states that are common in a routine or tell it from the rest, in the order of the day."""
    code, step, count = (cover[name].to_numpy() for name in ("code", "step", "count"))
    shares = _state_shares(cover, words)
    least = np.where(shares > TELLING_LIFT * overall, TELLING_SHARE, COMMON_SHARE) * shares.max()
    leading = np.flatnonzero(shares >= least)
    leading = leading[np.argsort(-shares[leading], kind="stable")][:DESCRIBED_STATES]
    stays = [(*_busiest(np.bincount(step[code == c], count[code == c])), c) for c in leading]
    states, timed = words.layout.states, words.layout.length is not None
    names = (
        f"{states[c]} {words.span(start, end)}" if timed else str(states[c])
        for start, end, c in sorted(stays[:NAMED_STATES])
    )
    parts = (
        f"{states[c]} ({shares[c]:.0%} of its known steps"
        + (f", mostly {words.span(start, end)})" if timed else ")")
        for start, end, c in sorted(stays)
    )
    return ", ".join(names), ", ".join(parts)


def _busiest(counts: NDArray[Any]) -> tuple[int, int]:
    """The run of steps that most exceeds a share of the peak: its start, and one past its end."""
    gains = np.concatenate([[0], np.cumsum(counts - WINDOW_SHARE * counts.max())])
    end = int(np.argmax(gains - np.minimum.accumulate(gains)))
    return int(np.argmin(gains[:end])), end
