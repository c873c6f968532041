"""Whether clusters are real: a mixture against simpler accounts, on held-out users."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from trailmix.base.runtime import LimitError
from trailmix.data.sequences import Sequences
from trailmix.mixture import MarkovMixture
from trailmix.mixture.counted import Counted
from trailmix.mixture.folds import Folds
from trailmix.mixture.settings import Settings
from trailmix.mixture.units import Units
from trailmix.mixture.validation import Scores, cross_validate

type Account = Literal["single_chain", "personal_chain", "next_order"]
ACCOUNTS: tuple[Account, ...] = ("single_chain", "personal_chain", "next_order")

_SEED = 0  # the same data always gets the same answer
_FOLDS = 3
_EFFORT = 8  # of which a fold's search has a quarter: it need not find the very best fit

# With less than this, even plain clusters cannot show a gain that is beyond luck.
_FEWEST_GROUPS = 12
_GROUPS_PER_CLUSTER = 3
_FEWEST_EVENTS = 500

# From here on, one fold measures a gain to about 0.005 nats an event, which is close enough.
_MANY_EVENTS = 100_000
_MANY_GROUPS = 300
_LITTLE_EFFORT = 4

# Clusters, or one more order, add a layer of smoothing, which can gain a little on any data. So a
# gain of less than this may mean nothing.
_SLIGHT = 0.01


@dataclass(frozen=True)
class Gain:
    """How much better one model predicts held-out events than another, in nats an event."""

    nats: float
    error: float  # the standard error, paired by user or sequence
    is_clear: bool  # more than luck would give

    def unless_slight(self) -> Gain:
        """The same, but not clear if better smoothing alone could give it."""
        return replace(self, is_clear=self.is_clear and self.nats > _SLIGHT)


class Yardsticks:
    """A model's settings, refitted on some folds and scored on the others, beside single chains.

    Nothing is fitted until it is asked for, and nothing twice.

    Args:
        model: Only its settings are used. Its parameters have seen the held-out users.
        sequences: In the model's alphabet.
        is_fitted_data: Other data need not suit the covariates or the forbidden transitions, so
            it is judged without them.
    """

    def __init__(self, model: MarkovMixture, sequences: Sequences, is_fitted_data: bool) -> None:
        fitted = model._fitted
        self.n_clusters = len(fitted.weights)
        self.is_personal = fitted.chains.habits is not None
        self.order = fitted.space.order
        self._units = fitted.units(sequences)
        self._folds = Folds.of(self._units, _FOLDS, _SEED, model._threads)

        copies = self._units.for_sequences(self._folds.copies.sum(axis=1))
        self._n_events = float(copies @ self._units.sequences.event_counts)
        is_large = self._n_events >= _MANY_EVENTS and self._folds.n_groups >= _MANY_GROUPS
        self._n_folds = 1 if is_large else _FOLDS
        refit = MarkovMixture(
            personal=self.is_personal,
            n_init=_LITTLE_EFFORT if is_large else _EFFORT,
            by=fitted.by,
            covariates=list(fitted.design.levels) if fitted.design and is_fitted_data else None,
            forbidden=model.forbidden if is_fitted_data else None,
            n_threads=model._threads,
            random_state=_SEED,
        )
        self._settings = Settings.of(refit.get_params())
        self._gains_within: dict[Account, Gain | None] = {}

    @property
    def held_out(self) -> str:
        """What is held out, as a plural noun."""
        return "users" if self._folds.user is not None or self._units.by_user else "sequences"

    def name_of(self, account: Account) -> str:
        if account == "single_chain":
            return "a single chain"
        if account == "personal_chain":
            return "one chain with personal habits"
        return f"one chain of order {self.order + 1}{' with habits' * self.is_personal}"

    @cached_property
    def gains(self) -> dict[Account, Gain]:
        """The mixture's gain over each account. It is empty if there is too little data to tell."""
        fewest_groups = max(_FEWEST_GROUPS, _GROUPS_PER_CLUSTER * self.n_clusters)
        if self._folds.n_groups < fewest_groups or self._n_events < _FEWEST_EVENTS:
            return {}
        mixture, chains = self._mixture_and_chains
        gains = {account: self._gain(mixture, chain) for account, chain in chains.items()}
        if not all(gain.is_clear for gain in gains.values()):
            # A slight gain is one of smoothing if another chain without clusters makes it too.
            gains[self.own_chain] = gains[self.own_chain].unless_slight()
        return gains

    @property
    def own_chain(self) -> Account:
        """The account that differs from the model only in having one cluster."""
        return "personal_chain" if self.is_personal else "single_chain"

    @property
    def rival(self) -> Account | None:
        """Habits or a longer memory, whichever predicts better, if the mixture does not beat it."""
        if not self.gains:
            return None
        _, chains = self._mixture_and_chains
        others = [account for account in chains if account not in ("single_chain", self.own_chain)]
        unbeaten = [account for account in others if not self.gains[account].is_clear]
        if not self.gains[self.own_chain].is_clear:  # matching such a mixture explains nothing
            unbeaten = [account for account in unbeaten if self._adds_to_own_chain(account)]
        return max(unbeaten, key=lambda account: chains[account].total, default=None)

    def gain_within(self, account: Account) -> Gain | None:
        """What clusters add once they too have habits or a longer memory; None past the limits."""
        if account not in self._gains_within:
            mixture = self._scores_if_allowed(account, self.n_clusters)
            _, chains = self._mixture_and_chains
            gain = self._gain(mixture, chains[account]) if mixture else None
            # Habits take up what smoothing could gain, but the sparse rows of an order do not.
            is_sparse = account == "next_order"
            self._gains_within[account] = gain.unless_slight() if gain and is_sparse else gain
        return self._gains_within[account]

    def _adds_to_own_chain(self, account: Account) -> bool:
        _, chains = self._mixture_and_chains
        return self._gain(chains[account], chains[self.own_chain]).unless_slight().is_clear

    @cached_property
    def _mixture_and_chains(self) -> tuple[Scores, dict[Account, Scores]]:
        own = self._scores(self.own_chain, sorted({1, self.n_clusters}))
        chains = {
            account: own[0] if account == self.own_chain else self._scores_if_allowed(account, 1)
            for account in ACCOUNTS
        }
        return own[-1], {account: chain for account, chain in chains.items() if chain}

    def _scores_if_allowed(self, account: Account, n_clusters: int) -> Scores | None:
        try:
            return self._scores(account, [n_clusters])[0]
        except LimitError:
            return None

    def _scores(self, account: Account, sizes: list[int]) -> list[Scores]:
        """For each number of clusters, with chains of the account's sort."""
        if account == "next_order":
            data, settings = self._counted_at_next_order, self._settings
        else:
            data = self._counted
            settings = replace(self._settings, personal=account == "personal_chain")
        if sizes == [1]:
            settings = replace(settings, covariates=[])
        return cross_validate(data, self._folds, sizes, settings, self._n_folds)

    @cached_property
    def _counted(self) -> Counted:
        return Counted.of(self._units, self._settings)

    @property
    def _counted_at_next_order(self) -> Counted:
        space = replace(self._units.space, order=self.order + 1)
        return Counted.of(Units(self._units.sequences, space, self._settings.by), self._settings)

    def _gain(self, own: Scores, other: Scores) -> Gain:
        total, error = own.gain_over(other)
        n_events = self._events_scored
        return Gain(total / n_events, error / n_events, own.beats(other))

    @cached_property
    def _events_scored(self) -> float:
        """The weighted number of events in the folds that are held out."""
        units = self._units
        lengths = units.sequences.event_counts + units.space.end_state
        weights = sum(self._folds.weights(fold)[1] for fold in range(self._n_folds))
        return float(units.for_sequences(np.asarray(weights)) @ lengths)
