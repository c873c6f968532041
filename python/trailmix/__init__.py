"""Find behaviour in event logs: mixtures of Markov chains, and long routines."""

# Imports are lazy, so that `import trailmix` costs little more than NumPy.
from trailmix.base.runtime import LimitError, build_info
from trailmix.base.version import __version__ as __version__
from trailmix.data.sequences import Sequences
lazy from trailmix import plot, simulate
lazy from trailmix.base.loading import load
lazy from trailmix.forecast import Forecaster
lazy from trailmix.io import (
    find_places,
    name_places,
    read_days,
    read_events,
    read_lines,
    read_spells,
    read_weeplaces,
    read_wide,
)
lazy from trailmix.mixture import MarkovMixture, select_clusters
lazy from trailmix.mixture.distributed import DaskLog
lazy from trailmix.report import write_report, write_results
lazy from trailmix.results.clusters import Clusters
lazy from trailmix.results.comparison import compare
lazy from trailmix.results.forecasts import evaluate_forecasts
lazy from trailmix.results.routines import Routines
lazy from trailmix.topics import DNTM, select_topics

__all__ = [
    "DNTM",
    "Clusters",
    "DaskLog",
    "Forecaster",
    "LimitError",
    "MarkovMixture",
    "Routines",
    "Sequences",
    "build_info",
    "compare",
    "evaluate_forecasts",
    "find_places",
    "load",
    "name_places",
    "plot",
    "read_days",
    "read_events",
    "read_lines",
    "read_spells",
    "read_weeplaces",
    "read_wide",
    "select_clusters",
    "select_topics",
    "simulate",
    "write_report",
    "write_results",
]
