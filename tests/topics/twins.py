"""The DNTM in a few lines of NumPy, with dense tables and doubles; and corpora to try it on."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st
from scipy.special import gammaln, softmax

import trailmix as tm
from trailmix import _core
from trailmix.simulate.days import phone_days


@dataclass
class Case:
    """Documents of labels, and priors. Labels from ``n_known`` up start no n-gram."""

    documents: list[list[int]]
    n_labels: int
    n_known: int
    stride: int
    alpha: np.ndarray
    beta: np.ndarray
    joint: bool

    @property
    def ngram(self):
        return len(self.beta)

    def ngrams(self):
        """A row for each: its document, then its labels."""
        rows = [
            [d, *labels[at : at + self.ngram]]
            for d, labels in enumerate(self.documents)
            for at in range(0, len(labels) - self.ngram + 1, self.stride)
            if labels[at] < self.n_known
        ]
        return np.array(rows, int).reshape(-1, self.ngram + 1)

    def index(self, n_groups=1):
        labels = np.array([label for labels in self.documents for label in labels], np.int32)
        offsets = np.cumsum([0, *map(len, self.documents)])
        sizes = self.n_labels, self.n_known, self.ngram, self.stride
        return _core.NgramIndex(_core.Corpus(labels, offsets, *sizes), n_groups, 2)

    def chain(self, index, seed=0):
        start = np.random.default_rng(seed).integers(len(self.alpha), size=len(self.ngrams()))
        priors = self.alpha, self.beta, self.joint
        return _core.GibbsChain(index, *priors, start.astype(np.uint16), seed, 2)

    def ngrams_as_indexed(self, index):
        """``ngrams()`` in the sampler's order. N-grams with equal records are interchangeable."""
        ngrams = self.ngrams()
        rows = np.tile(np.arange(self.ngram - 1), (len(ngrams), 1))
        keys = (ngrams[:, 1:2] * (self.ngram - 1) + rows) * self.n_labels + ngrams[:, 2:]
        distinct, times = np.unique(keys, return_counts=True)
        shared = distinct[times > 1]
        rows = np.where(np.isin(keys, shared), self.ngram - 1 + np.searchsorted(shared, keys), rows)
        expected, records = np.column_stack([ngrams[:, :2], rows]), index.fields().T
        ordered = np.empty_like(ngrams)
        ordered[np.lexsort(records.T)] = ngrams[np.lexsort(expected.T)]
        assert sorted(expected.tolist()) == sorted(records.tolist())
        return ordered


class Counts:
    """Every table has topics last."""

    def __init__(self, case, ngrams, topics):
        self.case, n_topics, n_labels = case, len(case.alpha), case.n_labels
        self.documents = np.zeros((len(case.documents), n_topics))
        self.firsts = np.zeros((n_labels, n_topics))
        self.pairs = np.zeros((case.ngram - 1, n_labels, n_labels, n_topics))
        self.totals = np.zeros(n_topics)
        for ngram, topic in zip(ngrams, topics, strict=True):
            self.add(ngram, topic, 1)

    def add(self, ngram, topic, times):
        document, first, *later = ngram
        self.documents[document, topic] += times
        self.firsts[first, topic] += times
        self.pairs[range(len(later)), first, later, topic] += times
        self.totals[topic] += times

    def conditional(self, ngram, own):
        """Equation 16."""
        case, (document, first, *later) = self.case, ngram
        mine, beta = np.arange(len(case.alpha)) == own, case.beta[1:, None]
        firsts, totals = self.firsts[first] - mine, self.totals - mine
        below = totals + case.n_labels**2 * beta if case.joint else firsts + case.n_labels * beta
        return softmax(
            np.log(self.documents[document] - mine + case.alpha)
            + np.log((firsts + case.beta[0]) / (totals + case.n_labels * case.beta[0]))
            + np.log((self.pairs[range(len(later)), first, later] - mine + beta) / below).sum(0)
        )

    def log_joint(self):
        """Equations 11 to 13."""
        case = self.case
        total = _dirichlet(self.documents, case.alpha, 1) + _dirichlet(self.firsts, case.beta[0], 0)
        for table, beta in zip(self.pairs, case.beta[1:], strict=True):
            total += _dirichlet(table, beta, (0, 1) if case.joint else 1)
        return total


def _dirichlet(counts, prior, axis):
    def log_beta(x):
        return gammaln(x).sum() - gammaln(x.sum(axis)).sum()

    return log_beta(counts + prior) - log_beta(0 * counts + prior)


@st.composite
def cases(draw, exponents=(-3, 1)):
    """Priors are powers of ten, between these exponents."""
    ngram = draw(st.sampled_from([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 13, 48]))
    n_topics = draw(st.sampled_from([1, 2, 4, 5, 8, 9, 16, 17, 32, 33, 100, 1000]))
    n_known = draw(st.integers(1, 5))
    n_labels = n_known + draw(st.integers(0, 1))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    odds = random.dirichlet(np.ones(n_labels))
    lengths = random.integers(max(ngram - 3, 0), ngram + 30, draw(st.integers(0, 6)))
    documents = [[0] * ngram, *(random.choice(n_labels, n, p=odds).tolist() for n in lengths)]
    alpha, beta = (10 ** random.uniform(*exponents, n) for n in (n_topics, ngram))
    if draw(st.booleans()):
        beta[:] = beta[0]
    stride, joint = draw(st.integers(1, 3)), draw(st.booleans())
    return Case(documents, n_labels, n_known, stride, alpha, beta, joint)


def simulated_days(n_users=12, n_days=14, **options):
    """The days, with a gap for each lost reading, and the truth behind them."""
    truth = phone_days(n_users, n_days, random_state=0, **options)
    return tm.read_days(truth.log, user="user", time="time", state="place", hold="30min"), truth


def random_sequences(n, length, states="abc", gaps=0.0, seed=0):
    random = np.random.default_rng(seed)
    codes = np.where(random.random(n * length) < gaps, -1, random.choice(len(states), n * length))
    return tm.Sequences.from_codes(codes, np.arange(n + 1) * length, list(states))
