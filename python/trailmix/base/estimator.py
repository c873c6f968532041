"""The base of every model: its arguments, its fit, how its data was read, and saving these."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, replace
from numbers import Integral
from typing import Any, Self

from numpy.typing import NDArray
lazy from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

from trailmix.base.annotations import Annotations
from trailmix.base.archive import Archive, write_archive
from trailmix.base.files import PathLike
from trailmix.base.runtime import resolve_threads
from trailmix.data.recipe import Recipe
from trailmix.data.sequences import Sequences
lazy from trailmix.io import replay
lazy from trailmix.io.table import Source

ATTACHED = "attached."
_LONGEST_REPR = 60  # characters; a longer argument, such as an array, is shown as "..."


class NotFittedError(ValueError, AttributeError):
    """A model was used before ``fit``."""


class Estimator[Fit](ABC):
    """A model in scikit-learn's style. ``Fit`` is the type of what it learns.

    A subclass does three things:

    - Its ``__init__`` stores each argument under the same name, and does nothing else.
    - Its ``fit`` ends by calling ``_set_fit``. The result is then ``_fitted``.
    - It defines ``_n_groups``, ``_to_archive`` and ``_from_archive``. To be opened by ``load``,
      it is listed in ``base/loading.py``.
    """

    n_threads: int | None

    _fit: Fit | None = None
    _recipe: Recipe | None = None
    _annotations = Annotations()
    # Arrays that a higher layer keeps in this model's file. Their names begin with ``ATTACHED``.
    _attached: Mapping[str, NDArray[Any]] = frozendict()

    # Arguments

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name. ``deep`` is scikit-learn's, and has no effect."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments, and return the model. They apply from the next ``fit``."""
        known = self.get_params()
        unknown = params.keys() - known.keys()
        if unknown:
            raise ValueError(
                f"{type(self).__name__} has no parameter {min(unknown)!r}; "
                f"it has {', '.join(known)}"
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        parameters = inspect.signature(type(self)).parameters
        changed = []
        for name, value in self.get_params().items():
            text = repr(value)
            if text != repr(parameters[name].default):
                changed.append(f"{name}={text if len(text) <= _LONGEST_REPR else '...'}")
        return f"{type(self).__name__}({', '.join(changed)})"

    @property
    def _threads(self) -> int:
        return resolve_threads(self.n_threads)

    # The fit

    def _set_fit(self, fit: Fit, sequences: Sequences | None = None) -> Self:
        """Keep what was learnt from ``sequences``, and forget all about any earlier fit."""
        self._fit = fit
        self._recipe = None if sequences is None else sequences.recipe
        self._annotations = Annotations()
        self._attached = {}
        return self

    @property
    def _fitted(self) -> Fit:
        if self._fit is None:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._fit

    @property
    @abstractmethod
    def _n_groups(self) -> int:
        """The number of fitted clusters or routines."""

    def _annotate(self, **changes: Any) -> None:
        """Set fields of ``Annotations``. Results call this on their own copy of the model."""
        self._annotations = replace(self._annotations, **changes)

    # New data

    @property
    def recipe_(self) -> Recipe | None:
        """How the fitted data was read. None if it did not come from one of trailmix's readers."""
        _ = self._fitted
        return self._recipe

    def read(self, source: Source, **overrides: Any) -> Sequences:
        """Prepare new data exactly as the fitted data was prepared.

        ``since`` and ``before`` are not repeated, nor is anything done to the sequences after they
        were read, such as ``filter``.

        Args:
            source: Files or a data frame, with the columns that the fitted data had.
            overrides: Arguments of the reader. One that contradicts ``recipe_`` is obeyed, with a
                warning. A function in ``where`` cannot be stored, and must be given again.

        Returns:
            Sequences for the model's other methods.

        Example:
            >>> model = tm.load("results/model.npz")
            >>> model.score(model.read("next_month.csv"))
        """
        if self.recipe_ is None:
            raise ValueError(
                "this model does not record how its data was read: it was not fitted to the result "
                "of a reader, or was saved in format version 1; call the reader yourself, such as "
                "read_events, with the arguments of the fitted data"
            )
        return replay(self.recipe_, source, **overrides)

    # Saving

    def save(self, path: PathLike) -> None:
        """Write the model for ``trailmix.load``. A failure leaves any old file whole.

        Args:
            path: The file to write, usually ending in ``.npz``.

        Example:
            >>> model.save("model.npz")
        """
        self._write(path, self._to_archive())

    @abstractmethod
    def _to_archive(self) -> Archive:
        """The model's arguments and parameters."""

    @classmethod
    @abstractmethod
    def _from_archive(cls, archive: Archive) -> Self:
        """The inverse of ``_to_archive``. Raises ValueError if the contents are not a model's."""

    def _params_to_save(self) -> dict[str, Any]:
        """The constructor's arguments, less a random Generator, which JSON cannot hold."""
        params = self.get_params()
        if not isinstance(params.get("random_state", 0), Integral):
            params["random_state"] = None
        return params

    def _write(self, path: PathLike, archive: Archive) -> None:
        """Write a model's archive, together with what every model keeps."""
        shared = {
            "recipe": None if self._recipe is None else self._recipe.to_json(),
            "annotations": asdict(self._annotations),
        }
        arrays = {**self._attached, **archive.arrays}
        write_archive(path, replace(archive, header={**archive.header, **shared}, arrays=arrays))

    @classmethod
    def _restore(cls, archive: Archive) -> Self:
        """The inverse of ``_write``."""
        model = cls._from_archive(archive)
        model.n_threads = None  # the saved number suited the machine that fitted the model
        model._attached = {k: v for k, v in archive.arrays.items() if k.startswith(ATTACHED)}
        header = archive.header
        if header["version"] >= 2:  # version 1 holds only arguments and parameters
            model._annotations = Annotations.from_json(header["annotations"], model._n_groups)
            if header["recipe"] is not None:
                model._recipe = Recipe.from_json(header["recipe"])
        return model

    # What scikit-learn asks of an estimator

    def __sklearn_tags__(self) -> Tags:
        return Tags(
            estimator_type="density_estimator",
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags() if hasattr(self, "transform") else None,
            input_tags=InputTags(two_d_array=False, categorical=True, string=True),
        )

    def __sklearn_is_fitted__(self) -> bool:
        return self._fit is not None

    def __sklearn_clone__(self) -> Self:
        """An unfitted twin. scikit-learn's own would also unfit a model given as ``init``."""
        return type(self)(**copy.deepcopy(self.get_params()))
