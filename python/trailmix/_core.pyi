from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type _Codes = NDArray[np.int32]
type _Indices = NDArray[np.int64]
type _Floats = NDArray[np.float64]

compiler: str

def active_isa() -> str: ...
def available_isas() -> list[str]: ...
def set_isa(name: str, /) -> None: ...
def parallel_seconds() -> float: ...
def has_openmp() -> bool: ...
def resolve_threads(requested: int, /) -> int: ...

# The mixture

LOG_ZERO: float
NO_SYMBOL: int
START: int

# By cell, by covariate, and for the clusters themselves; see mixture/tables.py.
type _Table = tuple[_Floats, _Floats, _Floats]

class Units:
    def __init__(
        self,
        codes: _Codes,
        offsets: _Indices,
        n_states: int,
        runs: _Indices,
        bands: NDArray[np.int16],
        waits: NDArray[np.int8],
    ) -> None: ...

class EventLog:
    def __init__(
        self,
        units: Units,
        instants: _Indices,
        local_times: _Indices,
        began_earlier: NDArray[np.bool_],
        unfinished: NDArray[np.bool_],
        log_priors: _Floats,
        /,
    ) -> None: ...

class Users:
    def __init__(
        self,
        log: EventLog,
        history: EventLog,
        order: _Indices,
        runs: _Indices,
        share_cluster: bool,
        /,
    ) -> None: ...

class Knowledge:
    EXPERTS_AT: list[int]
    REGIMES: int
    WIDTH: int
    MOST_CANDIDATES: int
    def __init__(
        self,
        chains: Chains,
        keys: NDArray[np.uint64],
        counts: _Floats,
        frequencies: _Floats,
        chance_of_stay: float,
        /,
    ) -> None: ...
    @staticmethod
    def count(chains: Chains, log: EventLog, weights: _Floats, n_threads: int, /) -> Knowledge: ...
    def contents(self) -> tuple[NDArray[np.uint64], _Floats, _Floats, float]: ...
    def chances(
        self,
        exponents: NDArray[np.float32],
        users: Users,
        instants: _Indices,
        local_times: _Indices,
        n_threads: int,
        /,
    ) -> _Floats: ...
    def likeliest(
        self,
        exponents: NDArray[np.float32],
        users: Users,
        instants: _Indices,
        local_times: _Indices,
        top: int,
        n_threads: int,
        /,
    ) -> tuple[_Codes, _Floats]: ...
    def evaluate(
        self,
        exponents: NDArray[np.float32],
        users: Users,
        weights: _Floats,
        n_ranks: int,
        n_threads: int,
        /,
    ) -> list[tuple[float, float, _Floats]]: ...

def likeliest_in_two_steps(
    chains: Chains, last: _Codes, weights: _Floats, top: int, n_threads: int, /
) -> tuple[_Codes, _Floats]: ...

class KnownChoices:
    def __init__(
        self, knowledge: Knowledge, users: Users, weights: _Floats, one_in: float, n_threads: int, /
    ) -> None: ...
    def derivatives(
        self, level: int, exponents: NDArray[np.float32], n_threads: int, /
    ) -> tuple[float, _Floats, _Floats]: ...

class Timing:
    def __init__(self, n_bands: int, steps_per_band: int, n_wait_bins: int) -> None: ...

class StateSpace:
    def __init__(
        self, n_states: int, order: int, end_state: bool, timing: Timing = ...
    ) -> None: ...
    @staticmethod
    def highest_order(n_states: int, timing: Timing, /) -> int: ...
    @staticmethod
    def most_wait_bins(n_states: int, /) -> int: ...
    def bands(self, keys: _Indices, /) -> _Codes: ...
    def in_band(self, contexts: _Indices, band: int, /) -> _Indices: ...
    def contexts(self, keys: _Indices, /) -> _Indices: ...
    def encode(self, symbols: _Codes, /) -> _Indices: ...
    def decode(self, keys: _Indices, /) -> _Codes: ...
    def observed_cells(self, units: Units, weights: _Floats, n_threads: int, /) -> _Indices: ...
    def sum_by_cell(self, units: Units, keys: _Indices, values: _Floats, /) -> _Floats: ...
    def deal(
        self, units: Units, copies: _Indices, n_folds: int, seed: int, n_threads: int, /
    ) -> _Floats: ...
    def count_unscored(self, units: Units, /) -> int: ...

class Cells:
    def __init__(self, space: StateSpace, keys: _Indices, /) -> None: ...
    def __len__(self) -> int: ...
    @property
    def keys(self) -> _Indices: ...
    @property
    def n_parameters(self) -> int: ...

class Data:
    def expect(self, logs: _Table, n_threads: int, /) -> tuple[float, _Table]: ...
    @property
    def totals(self) -> _Table: ...
    @property
    def cost(self) -> int: ...

class Counts(Data):
    def __init__(
        self, cells: Cells, units: Units, weights: _Floats, covariates: _Floats, n_threads: int
    ) -> None: ...

class RemoteData(Data):
    def __init__(
        self, expect: Callable[[_Table], tuple[float, _Table]], totals: _Table, cost: int
    ) -> None: ...

class Dataset:
    def __init__(
        self,
        cells: Cells,
        whole: Data,
        local: Counts,
        local_is_sample: bool,
        covariates: Counts | None,
    ) -> None: ...
    @property
    def is_thin_for_its_order(self) -> bool: ...

class Repeats:
    def __init__(self, cells: Cells, counts: Counts, n_threads: int) -> None: ...
    def draws(self, logs: _Table, strengths: _Floats, n_threads: int, /) -> Counts: ...

class PersonalCounts(Data):
    def __init__(self, repeats: Repeats, strengths: _Floats) -> None: ...

class Contexts:
    def __init__(self, observed: Cells, forbidden: _Indices) -> None: ...
    @property
    def keys(self) -> _Indices: ...
    @property
    def observed_rows(self) -> _Codes: ...
    @property
    def cell_keys(self) -> _Indices: ...
    def left_out_posteriors(
        self,
        units: Units,
        back_off: _Floats,
        smoothing: _Floats,
        habits: _Floats,
        chances: _Floats,
        weights: _Floats,
        left_out: _Floats,
        log_priors: _Floats,
        posteriors: _Floats,
        n_threads: int,
    ) -> _Floats: ...
    def learn_back_off(
        self, splits: list[tuple[_Table, _Table]], by_row: bool, n_threads: int, /
    ) -> _Floats: ...
    def learn_habits(
        self, logs: _Table, held_out: Repeats, present: _Floats, by_row: bool, n_threads: int, /
    ) -> _Floats: ...

class Prior:
    def __init__(
        self, contexts: Contexts, totals: _Table, back_off: _Floats, smoothing: _Floats
    ) -> None: ...
    def pooled_logs(self) -> _Table: ...

class Outcome:
    statistics: _Table
    coefficients: _Table | None
    log_likelihood: float
    converged: bool
    trace: _Floats
    trials: _Floats
    n_best: int
    n_passes: int

class Problem:
    def fit(
        self,
        starts: list[_Table],
        *,
        search: bool,
        accelerate: bool,
        effort: int,
        max_steps: int,
        tolerance: float,
        seed: int,
        time_limit: float,
        report: Callable[[float, float], None],
        n_threads: int,
    ) -> Outcome: ...

class ChainProblem(Problem):
    def __init__(
        self, data: Dataset, prior: Prior, n_clusters: int, slope_precision: float
    ) -> None: ...
    def chains(self, statistics: _Table, /) -> tuple[_Indices, _Floats]: ...
    def logs_of(self, statistics: _Table, n_threads: int, /) -> _Table: ...
    def learn_smoothing(
        self, statistics: _Table, held_out: Data, by_row: bool, n_threads: int, /
    ) -> _Floats: ...
    def spare_clusters(self, statistics: _Table, /) -> tuple[list[int], list[tuple[int, int]]]: ...
    def lost_information(
        self, logs: _Table, n_threads: int, /
    ) -> tuple[_Floats, list[_Floats]]: ...

class Chains:
    def __init__(
        self, space: StateSpace, keys: _Indices, values: _Floats, habits: _Floats
    ) -> None: ...
    def check_probabilities(self) -> None: ...
    def forward(
        self, units: Units, log_priors: _Floats, finished: bool, posteriors: bool, n_threads: int
    ) -> tuple[_Floats, _Floats]: ...
    def cell_logs(self, keys: _Indices, /) -> _Floats: ...
    def sample_at_times(
        self,
        clusters: _Codes,
        lengths: _Indices,
        units: Units,
        rows: _Codes,
        seed: int,
        n_threads: int,
        /,
    ) -> tuple[_Codes, _Indices]: ...
    def oddness(
        self, units: Units, given: Units, shares: _Floats, n_threads: int, /
    ) -> tuple[_Indices, _Floats, _Floats, _Indices, _Floats]: ...
    def next_states(self, contexts: _Indices, weights: _Floats, n_threads: int, /) -> _Floats: ...
    def forecast(
        self, prefixes: Units, weights: _Floats, steps: int, n_threads: int, /
    ) -> _Floats: ...
    def forecast_each(
        self,
        prefixes: Units,
        earlier: Units,
        unit_of: _Codes,
        log_priors: _Floats,
        steps: int,
        n_threads: int,
        /,
    ) -> _Floats: ...
    def long_run_shares(self, restart_after: list[int], n_threads: int, /) -> _Floats: ...
    def column_sums(self, n_threads: int, /) -> _Floats: ...
    def evaluate(
        self, units: Units, weights: _Floats, log_priors: _Floats, n_ranks: int, n_threads: int, /
    ) -> tuple[float, float, _Floats]: ...
    def sample(
        self, clusters: _Codes, lengths: _Indices, seed: int, n_threads: int, /
    ) -> tuple[_Codes, _Indices]: ...

def chains_from_dense(space: StateSpace, rows: _Floats, /) -> tuple[_Indices, _Floats]: ...

# The DNTM

class Corpus:
    def __init__(
        self,
        labels: _Codes,
        offsets: _Indices,
        n_labels: int,
        n_known: int,
        ngram: int,
        stride: int,
    ) -> None: ...
    def count_ngrams(self) -> _Indices: ...

class NgramIndex:
    def __init__(self, corpus: Corpus, n_groups: int, n_threads: int) -> None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_pairs(self) -> int: ...
    @property
    def n_groups(self) -> int: ...
    def starting_topics(
        self, n_topics: int, bands: int, seed: int, n_threads: int
    ) -> NDArray[np.uint16]: ...
    def block_starts(self) -> _Indices: ...
    def fields(self) -> _Codes: ...

class GibbsChain:
    def __init__(
        self,
        index: NgramIndex,
        alpha: _Floats,
        beta: _Floats,
        joint: bool,
        start: NDArray[np.uint16],
        seed: int,
        n_threads: int,
    ) -> None: ...
    @staticmethod
    def row_width(n_topics: int, /) -> int: ...
    def run_stages(self, n_stages: int, /) -> int: ...
    def log_joint(self, learn_priors: bool) -> float: ...
    def topics(self) -> NDArray[np.uint16]: ...
    def priors(self) -> tuple[_Floats, _Floats]: ...
    def keep_sample(self) -> None: ...
    def mean_counts(
        self,
    ) -> tuple[
        _Floats,
        _Floats,
        _Indices,
        _Indices,
        _Codes,
        _Floats,
    ]: ...

class PairTable:
    def __init__(
        self,
        keys: _Indices,
        starts: _Indices,
        topics: _Codes,
        values: _Floats,
        n_labels: int,
        ngram: int,
        n_topics: int,
    ) -> None: ...

def infer_topics(
    corpus: Corpus,
    alpha: _Floats,
    base: _Floats,
    boosts: PairTable,
    contexts: _Floats,
    betas: _Floats,
    outcomes: float,
    n_sweeps: int,
    each_ngram: bool,
    n_threads: int,
) -> tuple[_Floats, _Indices, _Codes, NDArray[np.float32]]: ...
def score_documents(
    corpus: Corpus,
    alpha: _Floats,
    firsts: _Floats,
    band_shares: _Floats,
    boosts: PairTable,
    band_boosts: PairTable,
    block: int,
    n_threads: int,
) -> _Floats: ...

# Reading

class ColumnStream:
    def __init__(self, capsule: object, n_labels: int, /) -> None: ...
    def read(self, rows: int, /) -> list[NDArray[Any]]: ...
    def labels(self, column: int, first: int, /) -> list[Any]: ...

def split_lines(text: str, separator: str, /) -> tuple[_Codes, _Indices, list[str]]: ...
def number_pairs(first: _Codes, second: _Codes, /) -> tuple[_Codes, _Indices]: ...
def order_rows(groups: _Codes, n_groups: int, times: _Indices, /) -> tuple[_Indices, _Indices]: ...
def count_steps(
    files: _Codes,
    n_files: int,
    users: _Codes,
    sessions: _Codes,
    times: _Indices,
    least_time: int,
    /,
) -> _Indices: ...
def order_labels(labels: list[str] | list[bytes], /) -> _Indices: ...
def resolve_overlaps(
    offsets: _Indices, starts: _Indices, ends: _Indices, /
) -> tuple[_Indices, _Indices, _Indices]: ...
def count_days(
    offsets: _Indices,
    starts: _Indices,
    ends: _Indices,
    day_length: int,
    /,
) -> int: ...
def fill_slots(
    offsets: _Indices,
    starts: _Indices,
    ends: _Indices,
    states: _Codes,
    n_states: int,
    slot_length: int,
    slots_per_day: int,
    /,
) -> tuple[_Codes, _Indices, _Indices, _Indices]: ...
def find_stays(
    offsets: _Indices,
    times: _Indices,
    latitudes: _Floats,
    longitudes: _Floats,
    radius: float,
    min_duration: int,
    max_gap: int,
    /,
) -> tuple[
    _Indices,
    _Indices,
    _Codes,
    _Floats,
    _Floats,
]: ...

# The outcomes of open cases; see cpp/forecast/prefixes.hpp and forest.hpp.

N_BINS: int

type _Bins = NDArray[np.uint8]
type _Forest = tuple[_Codes, _Codes, NDArray[np.uint64], _Codes, _Floats]

def describe_pasts(
    codes: _Codes,
    offsets: _Indices,
    cases: _Indices,
    lengths: _Indices,
    state_bins: _Codes,
    n_main: int,
    /,
) -> tuple[_Bins, _Indices]: ...
def describe_futures(
    codes: _Codes,
    offsets: _Indices,
    cases: _Indices,
    lengths: _Indices,
    state_bins: _Codes,
    n_main: int,
    /,
) -> tuple[NDArray[np.uint64], _Indices, _Indices, _Indices]: ...
def grow_means(
    bins: _Bins, groups: _Codes, targets: _Floats, n_trees: int, seed: int, /
) -> _Forest: ...
def grow_durations(
    bins: _Bins,
    groups: _Codes,
    targets: _Floats,
    remaining: _Floats,
    elapsed: _Floats,
    n_points: int,
    n_trees: int,
    seed: int,
    /,
) -> tuple[_Forest, NDArray[np.bool_]]: ...
def find_leaves(
    roots: _Codes, features: _Codes, left_bins: NDArray[np.uint64], children: _Codes, bins: _Bins, /
) -> _Codes: ...
