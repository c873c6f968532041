from collections.abc import Callable
from typing import TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

from trailmix._core_dntm import *  # noqa: F403
from trailmix._core_reading import *  # noqa: F403

_Codes: TypeAlias = NDArray[np.int32]
_Indices: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]

compiler: str

def active_isa() -> str: ...
def available_isas() -> list[str]: ...
def set_isa(name: str, /) -> None: ...
def parallel_seconds() -> float: ...
def has_openmp() -> bool: ...
def resolve_threads(requested: int, /) -> int: ...

LOG_ZERO: float

class Grammar:
    def __init__(self, n_states: int, order: int, end_state: bool, /) -> None: ...

class Units:
    def __init__(self, codes: _Codes, offsets: _Indices, n_states: int, runs: _Indices) -> None: ...

def observed_cells(
    grammar: Grammar, units: Units, weights: _Floats, n_threads: int, /
) -> _Indices: ...

class Counts:
    def __init__(
        self,
        grammar: Grammar,
        units: Units,
        weights: _Floats,
        keys: _Indices,
        covariates: _Floats,
        n_threads: int,
        /,
    ) -> None: ...
    def expect(self, logs: _Floats, n_threads: int, /) -> tuple[float, _Floats]: ...
    @property
    def n_units(self) -> int: ...

@type_check_only
class Outcome(TypedDict):
    counts: _Floats
    coefficients: _Floats | None
    log_likelihood: float
    converged: bool
    trace: _Floats
    trials: _Floats
    n_best: int
    n_passes: int

class Mixture:
    def __init__(
        self,
        n_clusters: int,
        row_offsets: _Indices,
        strengths: _Floats,
        targets: _Floats,
        covariates: Counts | None,
        ridge: float,
    ) -> None: ...
    def fit(
        self,
        counts: Counts,
        starts: list[_Floats],
        search: bool,
        n_starts: int,
        max_steps: int,
        tolerance: float,
        seed: int,
        time_limit: float,
        report: Callable[[float, float], None],
        n_threads: int,
        /,
    ) -> Outcome: ...
    def fit_remote(
        self,
        expect: Callable[[_Floats], tuple[float, _Floats]],
        pooled: _Floats,
        starts: list[_Floats],
        accelerate: bool,
        n_starts: int,
        max_steps: int,
        tolerance: float,
        seed: int,
        time_limit: float,
        report: Callable[[float, float], None],
        /,
    ) -> Outcome: ...

class Chains:
    def __init__(self, grammar: Grammar, keys: _Indices, values: _Floats) -> None: ...
    def forward(
        self, units: Units, log_priors: _Floats, whole: bool, posteriors: bool, n_threads: int, /
    ) -> tuple[_Floats, _Floats]: ...
    def cell_logs(self, keys: _Indices, /) -> _Floats: ...
    def last_contexts(self, units: Units, n_threads: int, /) -> tuple[_Indices, _Indices]: ...
    def next_states(self, contexts: _Indices, weights: _Floats, n_threads: int, /) -> _Floats: ...
    def evaluate(
        self, units: Units, weights: _Floats, log_priors: _Floats, n_threads: int, /
    ) -> tuple[float, float, _Floats]: ...
    def sample(
        self, clusters: _Codes, lengths: _Indices, seed: int, n_threads: int, /
    ) -> tuple[_Codes, _Indices]: ...

def mix_tables(tables: _Floats, which: _Codes, weights: _Floats, n_threads: int, /) -> _Floats: ...
