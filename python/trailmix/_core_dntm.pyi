import numpy as np
from numpy.typing import NDArray

class Corpus:
    def __init__(
        self,
        labels: NDArray[np.int32],
        offsets: NDArray[np.int64],
        n_labels: int,
        n_known: int,
        ngram: int,
        stride: int,
    ) -> None: ...
    def count_ngrams(self) -> NDArray[np.int64]: ...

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
    def block_starts(self) -> NDArray[np.int64]: ...
    def fields(self) -> NDArray[np.int32]: ...

class GibbsChain:
    def __init__(
        self,
        index: NgramIndex,
        alpha: NDArray[np.float64],
        beta: NDArray[np.float64],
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
    def priors(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def keep_sample(self) -> None: ...
    def mean_counts(
        self,
    ) -> tuple[
        NDArray[np.float64],
        NDArray[np.float64],
        NDArray[np.int64],
        NDArray[np.int64],
        NDArray[np.int32],
        NDArray[np.float64],
    ]: ...

class PairTable:
    def __init__(
        self,
        keys: NDArray[np.int64],
        starts: NDArray[np.int64],
        topics: NDArray[np.int32],
        values: NDArray[np.float64],
        n_labels: int,
        ngram: int,
        n_topics: int,
    ) -> None: ...

def infer_topics(
    corpus: Corpus,
    alpha: NDArray[np.float64],
    base: NDArray[np.float64],
    boosts: PairTable,
    contexts: NDArray[np.float64],
    betas: NDArray[np.float64],
    outcomes: float,
    n_sweeps: int,
    each_ngram: bool,
    n_threads: int,
) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.int32], NDArray[np.float32]]: ...
def score_documents(
    corpus: Corpus,
    alpha: NDArray[np.float64],
    firsts: NDArray[np.float64],
    band_shares: NDArray[np.float64],
    boosts: PairTable,
    band_boosts: PairTable,
    block: int,
    n_threads: int,
) -> NDArray[np.float64]: ...
