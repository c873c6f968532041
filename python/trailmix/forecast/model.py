"""The estimator."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray
lazy import pandas as pd

from trailmix.base.annotations import Annotations
from trailmix.base.archive import Archive, reading_archive
from trailmix.base.estimator import ATTACHED, Estimator
from trailmix.base.files import PathLike
from trailmix.data.sequences import Label, Sequences, as_sequences
from trailmix.forecast import kept
from trailmix.forecast.experts import Experts
from trailmix.forecast.outcomes import LEVEL, Outcomes, goal_code
from trailmix.mixture import Choice, MarkovMixture
from trailmix.mixture.model import Data
from trailmix.mixture.states import Floats

_MIXTURE = "mixture."  # in front of the names of the mixture's arrays, in a saved file


@dataclass(frozen=True, eq=False)
class Parts:
    """What a forecaster learns."""

    mixture: MarkovMixture
    experts: Experts
    history: Sequences | None  # only with keep_history
    outcomes: Outcomes | None  # None if no case was finished

    def arrays(self) -> dict[str, NDArray[Any]]:
        """What is saved besides the mixture and any history."""
        return self.experts.arrays() | ({} if self.outcomes is None else self.outcomes.to_arrays())


class Forecaster(Estimator[Parts]):
    """Forecasts that join a mixture's clusters with each user's own history and the time.

    Args:
        model: A ``MarkovMixture``, or the result of ``select_clusters``. If it is not fitted yet,
            ``fit`` fits a copy of it.
        goals: States that matter most to ``reach``, and that ``trailmix predict`` reports. By
            default, those saved with the model.
        keep_history: Keep the fitted users' events, also in the saved file, and use them as
            history whenever those users come again.
        n_threads: By default, the mixture's. Results do not depend on it.

    Example:
        >>> visits = [["home", "work", "home"], ["home", "bar", "bar"]] * 20
        >>> forecaster = Forecaster(MarkovMixture(2, random_state=0)).fit(visits)
        >>> forecaster.states_
        ['bar', 'home', 'work']
    """

    def __init__(
        self,
        model: MarkovMixture | Choice,
        *,
        goals: Sequence[Label] | None = None,
        keep_history: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.model = model
        self.goals = goals
        self.keep_history = keep_history
        self.n_threads = n_threads

    def fit(self, sequences: Data, y: None = None) -> Self:
        """Learn how far to trust the clusters, a user's own history and the time.

        Args:
            sequences: A ``Sequences``, or a list of lists of labels.
            y: Ignored; scikit-learn passes it.

        Returns:
            This forecaster, fitted.
        """
        model = self._given_mixture
        if not isinstance(model, MarkovMixture):
            raise TypeError(
                f"model must be a MarkovMixture, such as MarkovMixture(4), not {self.model!r:.60}"
            )
        sequences = as_sequences(sequences)
        mixture = copy.copy(model)  # a later fit of the caller's model must not change ours
        if mixture._fit is None:
            mixture.fit(sequences)
        if self.goals is not None:
            named = [self.goals] if isinstance(self.goals, str | int) else self.goals
            codes = [goal_code(mixture._fitted, goal) for goal in named]
            mixture._annotate(goals=tuple(mixture.states_[code] for code in codes))
        states = mixture._fitted.space.observable
        history = kept.history_of(sequences, states) if self.keep_history else None
        experts = Experts.fit(mixture, sequences, self._threads)
        goals = mixture._annotations.goals or ()
        outcomes = Outcomes.learn(mixture._fitted, sequences, goals, self._threads)
        return self._set_fit(Parts(mixture, experts, history, outcomes), sequences)

    @property
    def model_(self) -> MarkovMixture:
        """The fitted mixture."""
        return self._fitted.mixture

    @property
    def states_(self) -> list[Label]:
        """The C states, in the order of the columns of ``predict_proba``."""
        return self.model_.states_

    @property
    def _threads(self) -> int:
        return super()._threads if self.n_threads is not None else self._mixture_threads

    @property
    def _mixture_threads(self) -> int:
        return (self._given_mixture if self._fit is None else self.model_)._threads

    @property
    def _given_mixture(self) -> MarkovMixture:
        return self.model.best if isinstance(self.model, Choice) else self.model

    # The next state

    def predict_proba(
        self, sequences: Data, at: Any = None, *, history: Sequences | None = None
    ) -> Floats:
        """The chance of each state coming next, after each sequence.

        A user's earlier sequences are history. With times, that means all of the user's events up
        to the sequence's last; without them, the user's sequences that stand before it.

        Args:
            sequences: A ``Sequences``, or a list of lists of labels.
            at: When the next event happens, if that is known: one time, or one for each sequence.
                NumPy datetimes are read as ``sequences.times`` are. Other times that have no zone
                are on the local clock. NaT means unknown.
            history: More of the users' earlier sequences, which get no forecast themselves. It
                takes the place of the history that ``keep_history`` kept.

        Returns:
            (n, C) probabilities, in the order of ``states_``.

        Example:
            >>> forecaster.predict_proba(this_week, at="2024-03-08 19:00")
        """
        sequences = as_sequences(sequences)
        history = self._history_for(sequences, history)
        return self._fitted.experts.chances(sequences, at, history, self._threads)

    def next_states(
        self, sequences: Data, top: int = 3, at: Any = None, *, history: Sequences | None = None
    ) -> pd.DataFrame:
        """The likeliest next states. Unlike ``predict_proba``, it does not visit every state.

        Args:
            sequences: As for ``predict_proba``, as are ``at`` and ``history``.
            top: How many states to list.

        Returns:
            A row for each sequence, with ``next_1``, ``probability_1``, ``next_2`` and so on.

        Example:
            >>> forecaster.next_states([["home", "transit"]], top=2)
        """
        sequences = as_sequences(sequences)
        history = self._history_for(sequences, history)
        return self._fitted.experts.likeliest(sequences, top, at, history, self._threads)

    def _history_for(self, sequences: Sequences, given: Sequences | None) -> Sequences | None:
        if given is None:
            return kept.of_users_in(sequences, self._fitted.history)
        given = as_sequences(given)
        if sequences.users is None or given.users is None:
            raise ValueError(
                "history and sequences both need users; pass users=, or user= to the reader"
            )
        return given

    # Open cases

    def reach(self, sequences: Data, goal: Label) -> Floats:
        """The chance that each case gets to a state, learnt from what the fitted cases did.

        It allows for a case having no further event. A case that has been there already gets 1.

        Args:
            sequences: The cases so far. Their times are used if the fitted cases had times too.
            goal: Any of the states.

        Returns:
            (n,) probabilities.

        Example:
            >>> forecaster.reach([["home", "search", "cart"]], "purchase")
        """
        return self._outcomes.reach(as_sequences(sequences), goal, self._threads)

    def remaining_time(self, sequences: Sequences, level: float = LEVEL) -> pd.DataFrame:
        """The time from each open case's latest event to its last one.

        A case is taken to go on, unless it is in a state where cases nearly always end.

        Args:
            sequences: The cases so far, with times.
            level: The share of cases whose time should lie from ``low`` to ``high``; at most 0.95.

        Returns:
            A row for each case, with the timedeltas ``low``, ``median`` and ``high``.

        Example:
            >>> forecaster.remaining_time(open_tickets)["median"]
        """
        return self._outcomes.remaining_time(as_sequences(sequences), level, self._threads)

    @property
    def _outcomes(self) -> Outcomes:
        if self._fitted.outcomes is None:
            raise ValueError(
                "all the fitted sequences were unfinished, so how cases turn out is unknown; "
                "fit to a log in which some have ended"
            )
        return self._fitted.outcomes

    # Saving

    @property
    def _n_groups(self) -> int:
        return self.model_._n_groups

    def _to_archive(self) -> Archive:
        mixture = self.model_._to_archive()
        header: dict[str, Any] = {
            "keep_history": bool(self.keep_history),
            "mixture": mixture.header,
            "mixture_annotations": asdict(self.model_._annotations),
        }
        arrays = {_MIXTURE + name: array for name, array in mixture.arrays.items()}
        arrays |= self._fitted.arrays()
        if self._fitted.history is not None:
            header["history_users"], history = kept.to_saved(
                self._fitted.history, self._fitted.history.states
            )
            arrays |= history
        return Archive("Forecaster", header, arrays)

    def _attach_to(self, model: MarkovMixture) -> None:
        """Have the mixture save the rest in its own file, where ``_saved_with`` finds it."""
        model._attached = {ATTACHED + name: array for name, array in self._fitted.arrays().items()}

    @classmethod
    def _saved_with(cls, model: MarkovMixture, path: PathLike) -> Self | None:
        """The forecaster in the file that this mixture was loaded from, if it has one."""
        if not model._attached:
            return None
        with reading_archive(path) as whole:  # which explains any damage
            arrays = {name.removeprefix(ATTACHED): array for name, array in model._attached.items()}
            archive = replace(whole, arrays=arrays)
            experts = Experts.from_archive(model._fitted, archive)
            outcomes = Outcomes.from_archive(archive, model._fitted)
            return cls(model)._set_fit(Parts(model, experts, None, outcomes))

    @classmethod
    def _from_archive(cls, archive: Archive) -> Self:
        header = archive.header
        arrays = {
            name.removeprefix(_MIXTURE): array
            for name, array in archive.arrays.items()
            if name.startswith(_MIXTURE)
        }
        mixture = MarkovMixture._from_archive(Archive("MarkovMixture", header["mixture"], arrays))
        mixture.n_threads = None
        mixture._annotations = Annotations.from_json(
            header["mixture_annotations"], mixture._n_groups
        )
        forecaster = cls(mixture, keep_history=bool(header["keep_history"]))
        experts = Experts.from_archive(mixture._fitted, archive)
        history = None
        if "history_users" in header:
            states = mixture._fitted.space.observable
            history = kept.from_saved(header["history_users"], archive, states)
        outcomes = Outcomes.from_archive(archive, mixture._fitted)
        return forecaster._set_fit(Parts(mixture, experts, history, outcomes))
