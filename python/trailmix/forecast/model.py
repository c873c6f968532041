"""The estimator."""

import copy
from dataclasses import asdict, dataclass
from typing import Self

from trailmix.base.annotations import Annotations
from trailmix.base.archive import Archive
from trailmix.base.estimator import Estimator
from trailmix.data.sequences import Label, as_sequences
from trailmix.mixture import MarkovMixture
from trailmix.mixture.model import Data

_MIXTURE = "mixture."  # in front of the names of the mixture's arrays, in a saved file


@dataclass(frozen=True, eq=False)
class Parts:
    """What a forecaster learns."""

    mixture: MarkovMixture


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
        return self._set_fit(Parts(mixture), sequences)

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
        return forecaster._set_fit(Parts(mixture))
