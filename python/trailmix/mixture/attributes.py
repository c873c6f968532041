"""What a fitted mixture shows of itself without being given any data."""

from collections.abc import Sequence

import numpy as np
lazy import pandas as pd

from trailmix.base.estimator import Estimator
from trailmix.data.sequences import Label
from trailmix.mixture.fitted import Fitted, Search
from trailmix.mixture.states import START, Floats
lazy from trailmix.mixture.frames import strength_table, transition_table, wait_table


class MixtureAttributes(Estimator[Fitted]):
    """The parameters of ``MarkovMixture``, and the record of its fit."""

    # Parameters

    @property
    def states_(self) -> list[Label]:
        """The C states, in the order of every axis of states."""
        return list(self._fitted.space.states)

    @property
    def weights_(self) -> Floats:
        """(K,) shares of the clusters; with covariates, the mean prior."""
        return self._fitted.weights.copy()

    @property
    def initial_(self) -> Floats:
        """(K, C) probabilities of the first state."""
        clock = self._fitted.space.clock
        band = 0 if clock and clock.kind == "step" else None
        return self._fitted.chains.after([[START]], band=band)[:, 0]

    @property
    def transitions_(self) -> Floats:
        """(K, C, C) transition probabilities of a first-order model, from-state first."""
        order = self._fitted.space.order
        if order > 1:
            raise ValueError(
                f"transitions_ is for first-order models, and this one has order {order}; "
                "see transition_table() or first_order_transitions()"
            )
        return self.first_order_transitions()

    def first_order_transitions(self, sources: Sequence[Label] | None = None) -> Floats:
        """(K, sources, C) probabilities of the next state given only the last, at any order."""
        space = self._fitted.space
        codes = range(len(space.states)) if sources is None else map(space.code, sources)
        return self._fitted.chains.after(np.reshape([*codes], (-1, 1)))

    def transition_table(self, shorter: bool = False) -> pd.DataFrame:
        """The parameters, sparsely: cluster, context, next, probability and the row's back_off.

        A context is ``"<start>"`` or a state; above order 1, a tuple of them, oldest first. A
        state that a row does not list has ``back_off`` times its probability after the context
        without its oldest symbol. ``shorter=True`` adds those shorter contexts. With a clock
        there is a column ``band``, and a row backs off first to the same context without one.
        """
        return transition_table(self._fitted.chains, shorter)

    def band_transitions(self) -> Floats:
        """(K, bands, C, C) probabilities of the next state in each band of the clock.

        At order 0 they do not depend on the last state, and the shape is (K, bands, C).
        ``transitions_`` holds the rows without the clock.
        """
        space, chains = self._fitted.space, self._fitted.chains
        if space.clock is None:
            raise ValueError("this model was fitted without a clock")
        sources = np.arange(len(space.states) if space.order else 1)[:, None]
        rows = np.stack([chains.after(sources, band=b) for b in range(space.clock.n_bands)], axis=1)
        return rows if space.order else rows[:, :, 0]

    def wait_table(self) -> pd.DataFrame:
        """For each cluster and state, the chance that the next event comes in each bin of time."""
        if self._fitted.space.waits is None:
            raise ValueError("this model was fitted without waits=True")
        return wait_table(self._fitted.chains)

    def strength_table(self) -> pd.DataFrame:
        """The prior's strengths, given or learnt, for each context.

        Returns:
            ``smoothing``, in the units of that argument; ``back_off``, the pooled chain's pull
            towards the shorter context, where 1 is usual; and for personal chains ``habits``, the
            number of a unit's own events that weigh as much as its cluster's chain.
        """
        strengths = self._fitted.strengths
        if strengths is None:
            raise ValueError("this model was made from parameters, not fitted to data")
        return strength_table(self._fitted.chains, strengths)

    @property
    def coefficients_(self) -> Floats:
        """(1 + terms, K) logit coefficients, intercepts first, against the first cluster."""
        if self._fitted.coefficients is None:
            raise AttributeError("this model was fitted without covariates")
        return self._fitted.coefficients.copy()

    # How the fit went

    @property
    def search_(self) -> Search:
        """The runs made, how many reached the best, and any empty or duplicate clusters."""
        if self._fitted.search is None:
            raise AttributeError("this model was made from parameters, not fitted to data")
        return self._fitted.search

    @property
    def log_likelihood_(self) -> float:
        """The total over the fitted data, with weights of mean one, and without the prior."""
        return self.search_.log_likelihood

    @property
    def converged_(self) -> bool:
        return self.search_.converged

    @property
    def trace_(self) -> Floats:
        """The objective after each step of the final climb. It never falls."""
        return self.search_.trace

    @property
    def n_iter_(self) -> int:
        return len(self.trace_)

    @property
    def n_parameters_(self) -> int:
        """For each chain the observed cells less the observed rows, plus those of the weights."""
        return self._fitted.n_parameters
