"""The distant n-gram topic model of Farrahi and Gatica-Perez."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trailmix.base.archive import Archive
from trailmix.base.arguments import (
    RandomState,
    generator,
    one_of,
    real_number,
    seed_from,
    whole_number,
)
from trailmix.base.estimator import Estimator
from trailmix.base.files import PathLike
from trailmix.base.notices import warn
from trailmix.base.progress import progress_bar
from trailmix.data.sequences import Label, Sequences, as_sequences
from trailmix.topics import inference
from trailmix.topics.fitting import Fitted, fit_sequences
from trailmix.topics.layout import MAX_STEPS, Layout
from trailmix.topics.parameters import MAX_PRIOR, MAX_TOPICS, MIN_PRIOR, Floats, Parameters
from trailmix.topics.sampling import draw_sequences
from trailmix.topics.saving import from_archive, to_archive
from trailmix.topics.training import Settings

type Data = Sequences | Iterable[Iterable[Label | None]]


class DNTM(Estimator[Fitted]):
    """Finds routines: topics over n-grams, each label of which depends on the n-gram's first.

    Args:
        n_topics: The number of routines.
        ngram: The steps in an n-gram. With 1, the model is LDA.
        bands: A label is a state in one of this many equal parts of the sequence. None means 8
            for days from ``read_days``, and otherwise 1.
        stride: The steps between the starts of n-grams.
        alpha: The prior count of each topic in a sequence; one number, or one for each topic.
        beta: The prior count of each label; one number, or ``ngram`` of them: for the first
            label, then by distance.
        learn_priors: Whether ``alpha`` and ``beta`` are only where the search for them starts.
        normalization: ``"conditional"`` gives each first label its own distribution of later
            labels. ``"joint"`` normalises over all pairs, as the paper prints it.
        n_sweeps: Gibbs sweeps over the n-grams.
        n_samples: The most samples to average, from the second half of the sweeps.
        n_threads: By default, all that OpenMP offers. Results do not depend on it.
        random_state: A seed or a numpy Generator.
        progress: Show a bar. By default, only for long fits on a terminal or in a notebook.

    Example:
        >>> days = tm.read_days("log.csv", user="user", time="time", state="place")
        >>> model = tm.DNTM(8, random_state=0).fit(days)
        >>> model.transform(model.read("next_month.csv"))
    """

    def __init__(
        self,
        n_topics: int = 20,
        ngram: int = 8,
        *,
        bands: int | None = None,
        stride: int = 1,
        alpha: ArrayLike = 0.1,
        beta: ArrayLike = 0.01,
        learn_priors: bool = True,
        normalization: str = "conditional",
        n_sweeps: int = 500,
        n_samples: int = 20,
        n_threads: int | None = None,
        random_state: RandomState = None,
        progress: bool | None = None,
    ) -> None:
        self.n_topics = n_topics
        self.ngram = ngram
        self.bands = bands
        self.stride = stride
        self.alpha = alpha
        self.beta = beta
        self.learn_priors = learn_priors
        self.normalization = normalization
        self.n_sweeps = n_sweeps
        self.n_samples = n_samples
        self.n_threads = n_threads
        self.random_state = random_state
        self.progress = progress

    def fit(self, sequences: Data, y: None = None) -> Self:
        """Learn the topics by Gibbs sampling.

        Args:
            sequences: A ``Sequences`` or a list of lists. They may have ``counts``, but not
                unequal ``weights``.
            y: Ignored; scikit-learn passes it.

        Returns:
            The model itself.
        """
        sequences = as_sequences(sequences)
        layout = Layout.of(sequences, self.ngram, self.stride, self.bands)
        n_topics = whole_number("n_topics", self.n_topics, 1, MAX_TOPICS)
        settings = Settings(
            alpha=_priors("alpha", self.alpha, n_topics, "topic"),
            beta=_priors("beta", self.beta, layout.ngram, "label of an n-gram"),
            joint=one_of("normalization", self.normalization, ("conditional", "joint")) == "joint",
            learn_priors=bool(one_of("learn_priors", self.learn_priors, (True, False))),
            n_sweeps=whole_number("n_sweeps", self.n_sweeps, 1),
            n_samples=whole_number("n_samples", self.n_samples, 1),
            n_threads=self._threads,
            seed=seed_from(self.random_state),
        )
        with progress_bar("Finding routines", self.progress) as report:
            fitted = fit_sequences(layout, sequences, settings, report)
        _report_short(sequences, layout)
        return self._set_fit(fitted, sequences)

    @property
    def _parameters(self) -> Parameters:
        """The fitted counts and priors, as a value apart from the estimator."""
        return self._fitted.parameters

    @property
    def doc_topic_(self) -> Floats:
        """Equation 17: each training sequence's topic mix, (sequences, n_topics)."""
        return self._fitted.doc_topic

    @property
    def users_(self) -> NDArray[Any] | None:
        """The user of each row of ``doc_topic_``. A pickle holds them; ``save``, only if asked."""
        return self._fitted.users

    @property
    def trace_(self) -> NDArray[Any]:
        """Records of ``sweep``, ``log_joint`` and the share of n-grams ``moved`` in a sweep."""
        return self._fitted.trace

    @property
    def n_ngrams_(self) -> int:
        """The n-grams in training; a sweep draws each once."""
        return self._fitted.n_ngrams

    @property
    def n_short_(self) -> int:
        """Training sequences shorter than ``ngram``. Their topic mix is the prior."""
        return self._fitted.n_short

    @property
    def alpha_(self) -> Floats:
        """The prior of each topic, (n_topics,)."""
        return self._parameters.alpha

    @property
    def beta_(self) -> Floats:
        """The prior of the first label, then of each distance, (ngram,)."""
        return self._parameters.beta

    @property
    def states_(self) -> list[Label]:
        return list(self._parameters.layout.states)

    @property
    def labels_(self) -> list[tuple[Label | None, int]]:
        """The (state, band) of each label. The state None is "unknown": a gap in an n-gram."""
        return self._parameters.layout.label_names()

    def first_labels(self) -> Floats:
        """Equation 18: how each topic's n-grams start, (n_topics, labels)."""
        return self._parameters.first_labels.T.copy()

    def distant_labels(self, topic: int, distance: int) -> Floats:
        """Equation 19: (first label, label ``distance`` steps later), from 1 to ``ngram - 1``.

        Each row sums to one, or under the joint normalisation the whole table does.
        """
        model = self._parameters
        if model.layout.ngram == 1:
            raise ValueError("with ngram=1 there are no distant labels; use first_labels()")
        return model.distant_labels(
            whole_number("topic", topic, 0, model.n_topics - 1),
            whole_number("distance", distance, 1, model.layout.ngram - 1),
        )

    def transform(self, sequences: Data, n_sweeps: int = inference.SWEEPS) -> Floats:
        """The topic mix of new sequences, (sequences, n_topics). The model does not change."""
        model, matched = self._parameters, self._match(sequences)
        n_sweeps = whole_number("n_sweeps", n_sweeps, 1, 100_000)
        _report_short(matched, model.layout)
        counts = inference.infer(model, matched, self._threads, n_sweeps).counts
        return model.topic_mix(counts)

    def fit_transform(self, sequences: Data, y: None = None) -> Floats:
        """Fit, and return ``doc_topic_``."""
        return self.fit(sequences).doc_topic_

    def score_samples(self, sequences: Data, block: int | None = None) -> Floats:
        """Each sequence's log-probability, given its bands and where its gaps are.

        It is cut into blocks of ``block`` steps (by default ``ngram``), and each block is scored
        with the topic mix learnt from the earlier ones.
        """
        return self._log_probabilities(self._match(sequences), block)

    def score(self, sequences: Data, block: int | None = None) -> float:
        """The weighted mean of that log-probability per label. Gaps are not counted."""
        matched = self._match(sequences)
        weights = matched.effective_weights()
        n_labels = weights @ matched.event_counts
        if n_labels == 0:
            raise ValueError("there is nothing to score: the sequences hold no state")
        return float(weights @ self._log_probabilities(matched, block) / n_labels)

    def sample(
        self, n: int = 1, length: int | None = None, random_state: RandomState = None
    ) -> Sequences:
        """Draw ``n`` sequences with no gaps, by default as long as those in training."""
        model = self._parameters
        trained = model.layout.length
        if length is None and trained is None:
            raise ValueError("the training sequences differed in length, so pass length=")
        length = whole_number("length", trained if length is None else length, 1)
        if model.layout.bands > 1 and length != trained:
            raise ValueError(f"length must be {trained}, which the bands divide, not {length}")
        return draw_sequences(model, whole_number("n", n, 1), length, generator(random_state))

    def save(self, path: PathLike, include_users: bool = False) -> None:
        """Write the model for ``trailmix.load``. A failure leaves any old file whole.

        Args:
            path: The file to write, usually ending in ``.npz``.
            include_users: Also save ``users_``, the user of each training sequence.
        """
        self._write(path, self._to_archive(include_users))

    @property
    def _n_groups(self) -> int:
        return self._parameters.n_topics

    def _to_archive(self, include_users: bool = False) -> Archive:
        return to_archive(self._fitted, self._params_to_save(), include_users)

    @classmethod
    def _from_archive(cls, archive: Archive) -> Self:
        return cls(**archive.header["arguments"])._set_fit(from_archive(archive))

    def _match(self, sequences: Data) -> Sequences:
        matched, n_unseen = self._parameters.layout.match(as_sequences(sequences))
        if n_unseen:
            warn(f"{n_unseen:,} events have states that the model never saw, and count as gaps")
        return matched

    def _log_probabilities(self, matched: Sequences, block: int | None) -> Floats:
        model = self._parameters
        block = whole_number("block", model.layout.ngram if block is None else block, 1, MAX_STEPS)
        return inference.log_probabilities(model, matched, block, self._threads)


def _priors(name: str, given: ArrayLike, size: int, each: str) -> Floats:
    values = np.asarray(given, object)
    if values.shape not in ((), (size,)):
        raise ValueError(
            f"{name} must be one number, or {size} (one for each {each}), not {given!r}"
        )
    return np.full(size, [real_number(name, x, MIN_PRIOR, MAX_PRIOR) for x in values.flat])


def _report_short(sequences: Sequences, layout: Layout) -> None:
    n_short = np.count_nonzero(sequences.lengths < layout.ngram)
    if n_short:
        warn(
            f"{n_short:,} of {len(sequences):,} sequences are shorter than ngram={layout.ngram} "
            "and hold no n-gram; their topic mix is the prior"
        )
