"""Opening a saved model of any kind."""

from typing import get_args

from trailmix.base.archive import reading_archive
from trailmix.base.files import PathLike
from trailmix.forecast import Forecaster
from trailmix.mixture import MarkovMixture
from trailmix.topics import DNTM

# Every class that a file may name. A new model needs only to be added here.
type SavedModel = MarkovMixture | Forecaster | DNTM

_CLASSES: dict[str, type[SavedModel]] = {
    cls.__name__: cls for cls in get_args(SavedModel.__value__)
}


def load(path: PathLike) -> SavedModel:
    """Open a saved model. No code in the file is run.

    Args:
        path: A file written by a model's ``save``, or by ``write_results``.

    Returns:
        The fitted model, of the class that was saved.

    Example:
        >>> model = tm.load("results/model.npz")
        >>> model.predict(model.read("next_month.csv"))
    """
    with reading_archive(path) as archive:
        if archive.model not in _CLASSES:
            raise ValueError(f"it holds an unknown model, {archive.model!r}")
        return _CLASSES[archive.model]._restore(archive)
