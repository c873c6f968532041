"""How odd each sequence is for its length, and the step that makes it so.

A sequence can be odd throughout, or at one step. The core measures both (cpp/chains/oddness.hpp).
Each measure is set against sequences of about the same length that are simulated from the model,
so a sequence's surprise depends neither on its length nor on the others that come with it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from trailmix.data.sequences import Sequences
from trailmix.mixture.states import Floats, Indices
from trailmix.results.parameters import Oddness, Parameters

_SIMULATED = 4000  # sequences
_BAND = 200  # the fewest of them in a band of lengths; its mean is then good to 0.07 deviations
_LONGEST = 512  # steps; a longer sequence is held to the standard of the longest band

# The least standard deviations. Without them, a model that allows one path would divide by zero.
_LEAST_MEAN_SPREAD = 0.02  # nats a step
_LEAST_WORST_SPREAD = 0.5  # nats
_LEAST_SCORE_SPREAD = 0.5  # of standard scores, which have about 1


@dataclass(frozen=True, eq=False)
class _Standard:
    """A measure's mean and standard deviation in each band of lengths."""

    log_lengths: Floats
    means: Floats
    spreads: Floats

    @classmethod
    def of(cls, values: Floats, lengths: Indices, least_spread: float) -> Self:
        # Equal lengths share a band, and the longest few join the band before them.
        edges = np.unique(np.sort(lengths)[: len(lengths) - _BAND + 1 : _BAND])
        band = np.searchsorted(edges, lengths, side="right")
        bands = pd.DataFrame({"log_length": np.log(lengths), "value": values}).groupby(band)
        middles = bands.mean()
        spreads = np.maximum(bands["value"].std(ddof=0).to_numpy(), least_spread).astype(np.float64)
        return cls(middles["log_length"].to_numpy(), middles["value"].to_numpy(), spreads)

    def scores(self, values: Floats, lengths: Indices) -> Floats:
        """(value - mean) / standard deviation, at each value's length."""
        every_length = np.log(np.arange(_LONGEST + 1).clip(min=1))
        means = np.interp(every_length, self.log_lengths, self.means)
        spreads = np.interp(every_length, self.log_lengths, self.spreads)
        lengths = np.minimum(lengths, _LONGEST)
        return np.asarray((values - means[lengths]) / spreads[lengths])


def _simulated(parameters: Parameters) -> Oddness:
    """Sequences of every length, or with an end state of the lengths that the model gives."""
    rng = np.random.default_rng(0)
    lengths = np.geomspace(1, _LONGEST, _SIMULATED).round().astype(np.int64)
    if parameters.space.end_state:
        lengths[:] = _LONGEST
    clusters = rng.choice(len(parameters.shares), _SIMULATED, p=parameters.shares)
    return parameters.oddness(parameters.simulate(clusters, lengths))


def surprise(parameters: Parameters, oddness: Oddness) -> Floats:
    """Standard deviations above the usual. A sequence with no step to judge gets 0."""
    usual = _simulated(parameters)
    usual_lengths = usual.n_steps.clip(min=1)
    throughout = _Standard.of(usual.mean_loss, usual_lengths, _LEAST_MEAN_SPREAD)
    at_worst = _Standard.of(usual.worst_score, usual_lengths, _LEAST_WORST_SPREAD)

    def higher_score(each: Oddness) -> Floats:
        mean_score = throughout.scores(each.mean_loss, each.n_steps)
        return np.maximum(mean_score, at_worst.scores(each.worst_score, each.n_steps))

    # The two scores agree in short sequences and differ in long ones, where the higher of them
    # therefore runs higher. So it is set against its own standard.
    either = _Standard.of(higher_score(usual), usual_lengths, _LEAST_SCORE_SPREAD)
    return np.where(oddness.n_steps > 0, either.scores(higher_score(oddness), oddness.n_steps), 0)


def oddest_steps(
    parameters: Parameters, sequences: Sequences, oddness: Oddness, rows: Indices
) -> pd.DataFrame:
    """For these sequences: the worst step, from 1, its probability, a reason, and the states."""
    paths = [tuple(sequences[row]) for row in rows]
    steps, chances = oddness.worst_step[rows], oddness.worst_chance[rows]
    known = set(parameters.space.observable)
    reasons = []
    for states, step, chance in zip(paths, steps, chances, strict=True):
        if step < len(states) and states[step] not in known:
            reason = f"Step {step + 1:,} is {states[step]}, a state that the model does not know."
        else:
            reason = f"{_what_happens(states, step)}, which {_how_likely(chance)}."
        reasons.append(reason)
    columns = {"step": steps + 1, "probability": chances, "reason": reasons, "states": paths}
    return pd.DataFrame(columns, pd.Index(rows, name="sequence"))


def _what_happens(states: tuple[object, ...], step: int) -> str:
    if step == 0:
        return f"It starts with {states[0]}"
    if step == len(states):
        return f"It ends after {states[-1]}"
    return f"At step {step + 1:,} it goes from {states[step - 1]} to {states[step]}"


def _how_likely(chance: float) -> str:
    if chance == 0:
        return "the model rules out"
    if chance < 1e-6:
        return "the model gives a chance of less than 1 in a million"
    if chance < 0.01:
        return f"the model gives a chance of 1 in {float(f'{1 / chance:.2g}'):,.0f}"
    return f"the model gives a chance of {chance:.0%}"
