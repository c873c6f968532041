"""The estimator."""

import copy
from dataclasses import asdict, dataclass
from typing import Self

lazy import pandas as pd

from trailmix.base.annotations import Annotations
from trailmix.base.archive import Archive
from trailmix.base.estimator import Estimator
from trailmix.data.sequences import Label, Sequences, as_sequences
from trailmix.forecast.outcomes import Outcomes
from trailmix.mixture import MarkovMixture
from trailmix.mixture.model import Data
from trailmix.mixture.states import Floats

_MIXTURE = "mixture."  # in front of the names of the mixture's arrays, in a saved file


@dataclass(frozen=True, eq=False)
class Parts:
    """What a forecaster learns."""

    mixture: MarkovMixture
    outcomes: Outcomes | None  # None if no case was finished


class Forecaster(Estimator[Parts]):
    """Forecasts that join a mixture's clusters with each user's own history and the time.

    Args:
        model: A ``MarkovMixture``. If it is not fitted yet, ``fit`` fits a copy of it.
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
        self, model: MarkovMixture, *, keep_history: bool = False, n_threads: int | None = None
    ) -> None:
        self.model = model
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
        if not isinstance(self.model, MarkovMixture):
            raise TypeError(
                f"model must be a MarkovMixture, such as MarkovMixture(4), not {self.model!r:.60}"
            )
        sequences = as_sequences(sequences)
        mixture = copy.copy(self.model)  # a later fit of the caller's model must not change ours
        if mixture._fit is None:
            mixture.fit(sequences)
        goals = mixture._annotations.goals or ()
        outcomes = Outcomes.learn(mixture._fitted, sequences, goals, self._threads)
        return self._set_fit(Parts(mixture, outcomes), sequences)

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
        return (self.model if self._fit is None else self.model_)._threads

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

    def remaining_time(self, sequences: Sequences, level: float = 0.8) -> pd.DataFrame:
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
        header = {
            "keep_history": bool(self.keep_history),
            "mixture": mixture.header,
            "mixture_annotations": asdict(self.model_._annotations),
        }
        arrays = {_MIXTURE + name: array for name, array in mixture.arrays.items()}
        if self._fitted.outcomes is not None:
            arrays |= self._fitted.outcomes.to_arrays()
        return Archive("Forecaster", header, arrays)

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
        return forecaster._set_fit(Parts(mixture, Outcomes.from_archive(archive, mixture._fitted)))
