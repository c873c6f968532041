"""Opening a saved model of either kind."""

from trailmix.base.archive import reading_archive
from trailmix.base.files import PathLike
from trailmix.mixture import MarkovMixture
from trailmix.topics import DNTM


def load(path: PathLike) -> MarkovMixture | DNTM:
    """Open a model written by ``save``. No code in the file is run."""
    with reading_archive(path) as archive:
        if archive.model == "MarkovMixture":
            return MarkovMixture._from_archive(archive)
        if archive.model == "DNTM":
            return DNTM._from_archive(archive)
        raise ValueError(f"it holds an unknown model, {archive.model!r}")
