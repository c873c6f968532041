"""What each routine looks like: its n-grams, its states by time of day, and words for them."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trailmix.sequences import GAP, Sequences
from trailmix.topics.inference import Inferred
from trailmix.topics.layout import Layout

UNKNOWN = "unknown"
NAMED_STATES = 3
NAMED_SHARE = 0.25  # of the routine's commonest state
WINDOW_SHARE = 0.4  # of a state's peak


@dataclass(frozen=True)
class Wording:
    """Steps and states as people read them."""

    layout: Layout

    def time(self, step: int) -> str:
        """When a step starts."""
        clock = self.layout.clock
        if clock is None or self.layout.length is None:
            return f"step {step + 1}"
        hours, minutes = divmod(round(clock.start + step * clock.slot), 60)
        return f"{hours % 24:02}:{minutes:02}"

    def times(self, steps: NDArray[Any]) -> NDArray[Any]:
        distinct, which = np.unique(steps, return_inverse=True)
        return np.array([self.time(step) for step in distinct.tolist()], object).take(which)

    def span(self, start: int, end: int) -> str:
        if self.layout.clock is None:
            return f"steps {start + 1}-{end}"
        return f"{self.time(start)}-{self.time(end).replace('00:00', '24:00')}"

    def states(self, codes: NDArray[Any]) -> NDArray[Any]:
        """Labels, with None for a gap."""
        return np.array([*self.layout.states, None], object)[codes]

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
        at = inferred.positions
        sequence = np.searchsorted(sequences.offsets, at, side="right") - 1
        start = at - sequences.offsets[sequence] if layout.length else np.zeros_like(at)

        # The routine, the states and the start are the digits of one number.
        key, size = inferred.topics.astype(np.int64), inferred.counts.shape[1]
        for j in range(layout.ngram):
            key, size = _append_digit(key, size, self.codes[at + j] + 1, len(layout.states) + 1)
        timed, _ = _append_digit(key, size, start, int(start.max(initial=0)) + 1)
        group, distinct = pd.factorize(timed)
        example = np.empty(len(distinct), np.int64)
        example[group] = np.arange(len(group))
        table = pd.DataFrame(
            {
                "routine": inferred.topics[example].astype(np.int64),
                "key": key[example],
                "start": start[example],
                "at": at[example],
                "probability": np.exp(inferred.log_probabilities[example].astype(np.float64)),
                "count": np.bincount(group, sequences.weights[sequence]),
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
        """How many of each routine's n-grams have each state (``code``) at each ``step``."""
        routine, start, at, count = (
            self.table[name].to_numpy() for name in ("routine", "start", "at", "count")
        )
        n_steps = int(start.max(initial=0)) + self.ngram
        n_codes = len(self.words.layout.states) + 1
        parts = [
            pd.Series(count)
            .groupby((routine * n_steps + start + j) * n_codes + self.codes[at + j] + 1, sort=False)
            .sum()
            for j in range(self.ngram)
        ]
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


def describe(cover: pd.DataFrame, words: Wording) -> tuple[str, str]:
    """A name and a description for one routine, from its rows of ``Patterns.cover``."""
    code, step, count = (cover[name].to_numpy() for name in ("code", "step", "count"))
    totals = np.bincount(code[code != GAP], count[code != GAP])
    leading = np.argsort(-totals, kind="stable")[:NAMED_STATES]
    stays = sorted(
        (*_busiest(np.bincount(step[code == c], count[code == c])), c)
        for c in leading[totals[leading] >= NAMED_SHARE * totals.max()]
    )
    timed = words.layout.length is not None
    name = ", ".join(str(words.layout.states[c]) for *_, c in stays)
    if timed:
        name += f" {words.span(stays[0][0], max(end for _, end, _ in stays))}"
    parts = (
        f"{words.layout.states[c]} ({totals[c] / totals.sum():.0%} of its known steps"
        + (f", mostly {words.span(start, end)})" if timed else ")")
        for start, end, c in stays
    )
    return name, ", ".join(parts)


def _busiest(counts: NDArray[Any]) -> tuple[int, int]:
    """The run of steps that most exceeds a share of the peak: its start, and one past its end."""
    gains = np.concatenate([[0], np.cumsum(counts - WINDOW_SHARE * counts.max())])
    end = int(np.argmax(gains - np.minimum.accumulate(gains)))
    return int(np.argmin(gains[:end])), end
