"""Find behaviour in event logs: mixtures of Markov chains, and long routines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trailmix.base.runtime import LimitError, build_info
from trailmix.base.version import __version__ as __version__
from trailmix.data.sequences import Sequences

if TYPE_CHECKING:
    from trailmix import plot as plot
    from trailmix import simulate as simulate
    from trailmix.base.loading import load as load
    from trailmix.io import find_places as find_places
    from trailmix.io import name_places as name_places
    from trailmix.io import read_days as read_days
    from trailmix.io import read_events as read_events
    from trailmix.io import read_lines as read_lines
    from trailmix.io import read_weeplaces as read_weeplaces
    from trailmix.io import read_wide as read_wide
    from trailmix.mixture import MarkovMixture as MarkovMixture
    from trailmix.mixture import select_clusters as select_clusters
    from trailmix.mixture.distributed import DaskLog as DaskLog
    from trailmix.report import write_report as write_report
    from trailmix.report import write_results as write_results
    from trailmix.results.clusters import Clusters as Clusters
    from trailmix.results.comparison import compare as compare
    from trailmix.results.forecasts import evaluate_forecasts as evaluate_forecasts
    from trailmix.results.routines import Routines as Routines
    from trailmix.topics import DNTM as DNTM
    from trailmix.topics import select_topics as select_topics

# Imported on first use, so that `import trailmix` costs little more than numpy.
_LAZY = {
    "Clusters": "results.clusters",
    "DNTM": "topics",
    "DaskLog": "mixture.distributed",
    "MarkovMixture": "mixture",
    "Routines": "results.routines",
    "compare": "results.comparison",
    "evaluate_forecasts": "results.forecasts",
    "find_places": "io",
    "load": "base.loading",
    "name_places": "io",
    "read_days": "io",
    "read_events": "io",
    "read_lines": "io",
    "read_weeplaces": "io",
    "read_wide": "io",
    "select_clusters": "mixture",
    "select_topics": "topics",
    "write_report": "report",
    "write_results": "report",
}
_LAZY_MODULES = ("plot", "simulate")

__all__ = ["LimitError", "Sequences", "build_info"]
__all__ += [*_LAZY]


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return import_module(f"trailmix.{name}")
    if name in _LAZY:
        return getattr(import_module(f"trailmix.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'trailmix' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_LAZY_MODULES]
