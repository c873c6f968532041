"""The product of experts that forecasts the next state. See cpp/forecast/experts.hpp."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd
lazy from pandas.api.internals import create_dataframe_from_blocks

from trailmix import _core
from trailmix.base.archive import Archive
from trailmix.base.arguments import whole_number
from trailmix.base.runtime import require_memory
from trailmix.data.labels import Codes
from trailmix.data.sequences import Label, Sequences
from trailmix.forecast.exponents import Exponents, learn_exponents
from trailmix.forecast.logs import (
    Micros,
    Turns,
    event_log,
    next_times,
    users_of,
    weight_of_each_turn,
)
from trailmix.mixture import MarkovMixture
from trailmix.mixture.fitted import Fitted
from trailmix.mixture.forecast import Evaluation
from trailmix.mixture.settings import Settings
from trailmix.mixture.states import Floats

_METHODS = ("personal", "personal, given the time", "own history", "stay")  # in the core's order
_SAVED = ("experts.keys", "experts.counts", "experts.frequencies", "experts.chance_of_stay")
_EXPONENTS = "experts.exponents"
_LARGEST_SAVED = 1e20  # a count or an exponent beyond this could overflow the core's floats


@dataclass(frozen=True, eq=False)
class Experts:
    """A mixture, counts pooled over the fitted users, and how far to trust each expert."""

    mixture: Fitted
    knowledge: _core.Knowledge
    exponents: Exponents

    @classmethod
    def fit(cls, model: MarkovMixture, sequences: Sequences, n_threads: int) -> Self:
        mixture = model._fitted
        weights = sequences.effective_weights()
        if not sequences.event_counts[weights > 0].any():
            raise ValueError("the sequences have no events to fit")
        settings = Settings.of(model.get_params() | {"random_state": 0, "n_threads": n_threads})
        log = event_log(mixture, sequences, report=True)
        exponents = learn_exponents(mixture, sequences, settings)
        return cls(
            mixture, _core.Knowledge.count(mixture.chains.core, log, weights, n_threads), exponents
        )

    def chances(
        self, sequences: Sequences, at: Any, history: Sequences | None, n_threads: int
    ) -> Floats:
        """(n, C) probabilities of the state after each sequence."""
        n_bytes = 8 * len(sequences) * len(self.mixture.space.states)
        require_memory(n_bytes, f"a forecast for {len(sequences):,} sequences", "use next_states")
        users = self._live_users(sequences, history)
        return self.knowledge.chances(self.exponents, users, *self._times(at, sequences), n_threads)

    def likeliest(
        self, sequences: Sequences, top: int, at: Any, history: Sequences | None, n_threads: int
    ) -> pd.DataFrame:
        """The ``top`` likeliest states after each sequence, and their probabilities."""
        top = min(whole_number("top", top, 1), len(self.mixture.space.states))
        require_memory(32 * len(sequences) * top, f"listing top={top:,} states", "lower top")
        users = self._live_users(sequences, history)
        codes, chances = self.knowledge.likeliest(
            self.exponents, users, *self._times(at, sequences), top, n_threads
        )
        return ranked_states(self._categories, codes, chances)

    @cached_property
    def _categories(self) -> pd.CategoricalDtype:
        return as_categories(self.mixture.space.states)

    def evaluate(self, sequences: Sequences, n_ranks: int, n_threads: int) -> dict[str, Evaluation]:
        """The forecasts and their baselines, by name. "Given the time" needs times."""
        weights = weight_of_each_turn(sequences, sequences.effective_weights())
        turns = Turns.of(sequences, sequences.counts * (weights > 0))
        users = users_of(self.mixture, event_log(self.mixture, sequences), turns)
        sums = self.knowledge.evaluate(self.exponents, users, weights, n_ranks, n_threads)
        return {
            name: Evaluation(n, loss / n, np.cumsum(ranks) / n)
            for name, (n, loss, ranks) in zip(_METHODS, sums, strict=True)
            if n > 0
        }

    def _live_users(self, sequences: Sequences, history: Sequences | None) -> _core.Users:
        log = event_log(self.mixture, sequences, report=True)
        turns = Turns.of(sequences, sequences.counts.clip(min=1))
        if history is None or sequences.users is None:
            return users_of(self.mixture, log, turns)
        has_covariates = self.mixture.design is not None and bool(history.attributes)
        earlier = event_log(self.mixture, history, report=True, covariates=has_covariates)
        return users_of(self.mixture, log, turns.after(history, sequences), earlier)

    def _times(self, at: Any, sequences: Sequences) -> tuple[Micros, Micros]:
        if at is not None and len(self.exponents) == 1:
            raise ValueError("at needs a forecaster that was fitted to sequences with times")
        return next_times(at, sequences)

    # Saving

    def arrays(self) -> dict[str, NDArray[Any]]:
        pooled = map(np.asarray, self.knowledge.contents())
        return dict(zip(_SAVED, pooled, strict=True)) | {_EXPONENTS: self.exponents}

    @classmethod
    def from_archive(cls, mixture: Fitted, archive: Archive) -> Self:
        keys = archive.array(_SAVED[0], np.uint64, None)
        counts = archive.array(_SAVED[1], np.float64, len(keys))
        frequencies = archive.array(_SAVED[2], np.float64, len(mixture.space.states))
        chance_of_stay = archive.array(_SAVED[3], np.float64).item()
        core = _core.Knowledge
        exponents = archive.array(_EXPONENTS, np.float32, None, core.REGIMES, core.WIDTH)
        is_sound = (
            len(exponents) in (1, len(core.EXPERTS_AT))
            and (np.abs(exponents) < _LARGEST_SAVED).all()
            and ((counts >= 0) & (counts < _LARGEST_SAVED)).all()
            and (frequencies > 0).all()
            and np.isclose(frequencies.sum(), 1)
            and 0 <= chance_of_stay <= 1
        )
        if not is_sound:
            raise ValueError("its experts are out of range")
        return cls(
            mixture, core(mixture.chains.core, keys, counts, frequencies, chance_of_stay), exponents
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_archive, (self.mixture, Archive("", {}, self.arrays()))


def as_categories(states: Sequence[Label]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(states, dtype=object))


@cache  # making an index of text takes as long as a live forecast
def _headings(top: int) -> pd.Index[str]:
    return pd.Index(
        [f"{name}_{rank + 1}" for rank in range(top) for name in ("next", "probability")]
    )


def ranked_states(states: pd.CategoricalDtype, codes: Codes, chances: Floats) -> pd.DataFrame:
    """The table of (n, top) states and their chances. A code of -1 is a missing state."""
    columns: list[Any] = []
    for its_codes, its_chances in zip(codes.T, chances.T, strict=True):
        columns.append(pd.Categorical.from_codes(its_codes, dtype=states, validate=False))
        columns.append(its_chances[None])
    blocks = [(column, np.array([place])) for place, column in enumerate(columns)]
    index = pd.RangeIndex(len(codes), name="sequence")
    headings = _headings(codes.shape[1]).view()
    table: pd.DataFrame = create_dataframe_from_blocks(blocks, index, headings)
    return table
