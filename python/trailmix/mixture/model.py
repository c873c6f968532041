"""The estimator."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from trailmix.base.archive import Archive
from trailmix.base.arguments import RandomState, one_of, whole_number
from trailmix.data.sequences import Label, Sequences, as_sequences
from trailmix.mixture import forecast, sampling, saving
from trailmix.mixture.attributes import MixtureAttributes
from trailmix.mixture.counted import Counted
from trailmix.mixture.fitted import Criteria, Fitted, weighted_sum
from trailmix.mixture.learning import Learner
from trailmix.mixture.settings import MAX_ITER, Settings, Smoothing
from trailmix.mixture.states import END, Floats, Indices, StateSpace
from trailmix.mixture.units import Units
lazy from trailmix.mixture.inference import coefficient_table

type Data = Sequences | Iterable[Iterable[Label | None]]
MAX_STEPS_AHEAD = 100_000


class MarkovMixture(MixtureAttributes):
    """Clusters of sequences, each a Markov chain, fitted by EM.

    Args:
        n_clusters: The number of chains, K.
        smoothing: How strongly clusters are pulled towards the pooled chain. ``"auto"`` learns
            that from held-out users. A number gives that many pseudo-counts for each next state
            seen in a row (twice as many if it is rare), and 0 gives maximum likelihood.
        personal: Give each unit (see ``by``) a chain of its own around its cluster's, so that
            habits are predicted, and are not taken for kinds.
        method: ``"search"`` for the best of many accelerated runs, or ``"em"`` for plain EM.
        init: ``(weights, initial, transitions)`` or a fitted model, to start from.
        n_init: The effort. The search (default 16) makes this many random starts and scales
            the rest of its work to match; plain EM (default 1) makes this many runs.
        max_iter: The most steps in one run.
        tol: Stop at this relative gain in the objective. 0 never stops early.
        time_limit: Seconds after which the best fit so far is returned.
        order: How many earlier states the next one depends on; 0 for none.
        clock: Let the chances depend on the ``"step"``, the time of ``"day"``, or that of the
            ``"week"``. With ``order=0, clock="step"``, clusters are the typology of life courses.
        bands: The number of equal parts of the clock. By default each step, 8 a day or 28 a week.
        waits: Also model the time between events, so that fast and slow users come apart.
        end_state: Model where sequences stop, as one more state.
        by: ``"user"`` puts all of a user's sequences in one cluster.
        covariates: Attributes on which membership depends, by a multinomial logit.
        forbidden: ``(from, to)`` transitions whose probability is exactly zero.
        n_threads: By default, all that OpenMP offers. Results do not depend on it.
        random_state: A seed or a numpy Generator.
        progress: Show a bar. By default, only for long fits on a terminal or in a notebook.

    Example:
        >>> visits = [["home", "work", "home"], ["home", "bar", "bar"]] * 20
        >>> model = MarkovMixture(2, random_state=0).fit(visits)
        >>> model.predict_proba([["home", "bar"]]).shape
        (1, 2)
    """

    def __init__(
        self,
        n_clusters: int = 4,
        *,
        smoothing: Smoothing = "auto",
        personal: bool = False,
        method: str = "search",
        init: Sequence[ArrayLike] | MarkovMixture | None = None,
        n_init: int | None = None,
        max_iter: int = MAX_ITER,
        tol: float = 1e-9,
        time_limit: float | None = None,
        order: int = 1,
        clock: str | None = None,
        bands: int | None = None,
        waits: bool = False,
        end_state: bool = False,
        by: str = "sequence",
        covariates: Sequence[str] | None = None,
        forbidden: Sequence[tuple[Label, Label]] | None = None,
        n_threads: int | None = None,
        random_state: RandomState = None,
        progress: bool | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.smoothing = smoothing
        self.personal = personal
        self.method = method
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.time_limit = time_limit
        self.order = order
        self.clock = clock
        self.bands = bands
        self.waits = waits
        self.end_state = end_state
        self.by = by
        self.covariates = covariates
        self.forbidden = forbidden
        self.n_threads = n_threads
        self.random_state = random_state
        self.progress = progress

    @classmethod
    def from_parameters(
        cls, weights: ArrayLike, initial: ArrayLike, transitions: ArrayLike, states: Sequence[Label]
    ) -> Self:
        """A first-order model from arrays of shapes (K,), (K, C) and (K, C, C), from-state first.

        A last state called ``"<end>"`` is an end state.
        """
        fitted = Fitted.from_dense(weights, initial, transitions, states)
        return cls(len(fitted.weights), end_state=fitted.space.end_state)._set_fit(fitted)

    def fit(self, sequences: Data, y: None = None) -> Self:
        """Find the clusters. They come largest first.

        Args:
            sequences: A ``Sequences``, or a list of lists of labels.
            y: Ignored; scikit-learn passes it.

        Returns:
            This model, fitted. It warns if the fit did not converge, or has spare clusters.
        """
        settings = Settings.of(self.get_params())
        sequences = as_sequences(sequences)
        space = settings.space_for(sequences)
        units = Units(sequences, space, settings.by)
        data = Counted.of(units, settings)
        units.report()
        return self._fit_counted(data, settings, sequences)

    # Scoring

    def coefficient_table(self, sequences: Data, errors: str = "full") -> pd.DataFrame:
        """Coefficients, standard errors and odds ratios with 95% limits, given the fitted data.

        Args:
            sequences: Those that the model was fitted on.
            errors: ``"full"`` allows for unknown chains and memberships, and for the likeness of
                one user's sequences. ``"conditional"`` allows for none of these, as in seqHMM.

        Returns:
            A row for each term in each cluster but the first, which is the reference.

        Example:
            >>> model = MarkovMixture(2, covariates=["male"]).fit(careers)
            >>> model.coefficient_table(careers)["p_value"]
        """
        if self._fitted.design is None or len(self.weights_) == 1:
            raise ValueError("this model was fitted without covariates, or has one cluster")
        conditional = one_of("errors", errors, ("full", "conditional")) == "conditional"
        settings = Settings.of(self.get_params() | {"random_state": 0})
        return coefficient_table(self._fitted, self._units(sequences), settings, conditional)

    def predict_proba(self, sequences: Data) -> Floats:
        """(n, K) posteriors. With ``by="user"``, each sequence has its user's."""
        units = self._units(sequences)
        posteriors = units.last(self._fitted.forward(units, self._threads)[0])
        return units.for_given(posteriors)

    def predict(self, sequences: Data) -> Indices:
        """(n,) most probable clusters."""
        clusters: Indices = self.predict_proba(sequences).argmax(axis=1)
        return clusters

    def score_samples(self, sequences: Data) -> Floats:
        """(n,) log-likelihoods. With ``by="user"``, each is given the user's earlier sequences."""
        units = self._units(sequences)
        totals = self._fitted.forward(units, self._threads, posteriors=False)[1]
        if units.by_user:
            np.subtract(totals, units.before(totals, 0), out=totals, where=np.isfinite(totals))
        return units.as_given(totals)

    def score(self, sequences: Data, y: None = None) -> float:
        """The weighted mean log-likelihood of a sequence."""
        sequences = as_sequences(sequences)
        scores = self.score_samples(sequences)
        weights = sequences.effective_weights()
        if not weights.any():
            raise ValueError("there are no sequences to score")
        return weighted_sum(scores, weights) / float(weights.sum())

    def criteria(self, sequences: Data) -> Criteria:
        """Log-likelihood, BIC, AIC, ICL and separation, from one pass."""
        return self._fitted.criteria(self._units(sequences), self._threads)

    def bic(self, sequences: Data) -> float:
        """Lower is better. Its n is the number of sequences with their copies, or of users."""
        return self.criteria(sequences).bic

    def aic(self, sequences: Data) -> float:
        return self.criteria(sequences).aic

    def icl(self, sequences: Data) -> float:
        """BIC plus twice the entropy of the posteriors."""
        return self.criteria(sequences).icl

    # Looking ahead

    def forecast(self, prefixes: Data, steps: int = 1, history: Sequences | None = None) -> Floats:
        """(n, C) probabilities of the state ``steps`` after each prefix, trailing gaps included.

        ``history`` holds earlier sequences, which inform the forecasts for the same users.
        """
        steps = whole_number("steps", steps, 1, MAX_STEPS_AHEAD)
        earlier = None if history is None else as_sequences(history)
        return forecast.forecast(
            self._fitted, as_sequences(prefixes), steps, earlier, self._threads
        )

    def stationary(self) -> Floats:
        """(K, C) long-run shares of the states, from each cluster's own start.

        With an end state, these are the shares of the events before the end.
        """
        return self._fitted.chains.stationary(self._threads)

    def expected_length(self) -> Floats:
        """(K,) mean events in a sequence. Needs ``end_state=True``."""
        self._require_end_state("expected_length")
        return self._fitted.chains.expected_length(self._threads)

    def reach_probability(self, state: Label) -> Floats:
        """(K,) chances of visiting ``state`` before the end. Needs ``end_state=True``."""
        self._require_end_state("reach_probability")
        if state == END:
            raise ValueError(f"state must be one that comes before {END!r}")
        return self._fitted.chains.reach_probability(state, self._threads)

    def sample(
        self,
        n: int,
        length: ArrayLike | None = None,
        random_state: RandomState = None,
        attributes: Mapping[str, ArrayLike] | None = None,
    ) -> Sequences:
        """Simulate n sequences, with their true clusters as the attribute ``"cluster"``.

        ``length`` is one number or n of them; with an end state it is an optional cap.
        ``attributes`` gives each sequence's covariates; without them the mean prior is used.
        """
        return sampling.sample(self._fitted, n, length, attributes, random_state, self._threads)

    @property
    def _n_groups(self) -> int:
        return len(self._fitted.weights)

    def _to_archive(self) -> Archive:
        params = self._params_to_save()
        settings = Settings.of(params)
        params |= {"covariates": settings.covariates or None, "forbidden": settings.forbidden}
        return saving.to_archive(params | {"init": None}, self._fitted)

    @classmethod
    def _from_archive(cls, archive: Archive) -> Self:
        model = cls(**archive.header["params"])
        model.forbidden = [(a, b) for a, b in model.forbidden or []] or None
        return model._set_fit(saving.from_archive(archive))

    def _units(self, sequences: Data) -> Units:
        units = self._fitted.units(as_sequences(sequences))
        units.report()
        return units

    def _require_end_state(self, method: str) -> None:
        if not self._fitted.space.end_state:
            raise ValueError(f"{method} needs a model fitted with end_state=True")

    def _fit_counted(
        self, data: Counted, settings: Settings, sequences: Sequences | None = None
    ) -> Self:
        """The rest of ``fit``, which a log on Dask shares."""
        init = self._initial_fit(data.space)
        fitted, _ = Learner(data, settings).fit(settings.n_clusters, init)
        self._set_fit(fitted, sequences)
        self.search_.report(settings)
        return self

    def _initial_fit(self, space: StateSpace) -> Fitted | None:
        if self.init is None:
            return None
        if isinstance(self.init, MarkovMixture):
            return self.init._fitted
        if len(self.init) != 3:
            raise ValueError("init must be (weights, initial, transitions) or a fitted model")
        weights, initial, transitions = self.init
        return Fitted.from_dense(weights, initial, transitions, space.states)
