"""Every public call of the mixture on small and large data, and the cost of each option."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import trailmix as tm
from bench import simulated
from bench.baselines import Floats, ScipyEm, count_matrix, scipy_pass_seconds
from bench.harness import pass_seconds, seconds, table

Work = Callable[[], object]


def described(n: int, n_states: int, length: int) -> tm.Sequences:
    plain, rng = simulated.sequences(n, n_states, length), np.random.default_rng(0)
    attributes = {"x": rng.normal(size=n), "y": rng.normal(size=n), "z": rng.choice([*"abc"], n)}
    users = np.arange(n) // 5
    return tm.Sequences.from_codes(
        plain.codes, plain.offsets, plain.states, users, None, attributes
    )


def numpy_posteriors(model: tm.MarkovMixture, sequences: tm.Sequences) -> tuple[Floats, Floats]:
    em = ScipyEm(sequences, 1)
    rows = np.concatenate([model.transitions_, model.initial_[:, None]], axis=1)
    em.logs = np.ascontiguousarray(np.log(rows).reshape(model.n_clusters, -1).T)
    em.log_weights = np.log(model.weights_)
    return em.posteriors()


def numpy_forecast(model: tm.MarkovMixture, sequences: tm.Sequences, steps: int) -> Floats:
    posteriors, last = numpy_posteriors(model, sequences)[0], sequences.offsets[1:] - 1
    ahead = np.linalg.matrix_power(model.transitions_, steps)
    result = np.empty((len(sequences), len(sequences.states)))
    order = np.argsort(sequences.codes[last], kind="stable")
    cuts = np.cumsum(np.bincount(sequences.codes[last]))
    for state, rows in enumerate(np.split(order, cuts[:-1])):
        result[rows] = posteriors[rows] @ ahead[:, state]
    return result


def numpy_sample(model: tm.MarkovMixture, n: int, length: int) -> object:
    rng = np.random.default_rng(0)
    rows = np.concatenate([model.transitions_, model.initial_[:, None]], axis=1).cumsum(axis=2)
    cluster, codes = rng.choice(model.n_clusters, n, p=model.weights_), [np.full(n, -1)]
    for _ in range(length):
        codes.append((rows[cluster, codes[-1], :-1] < rng.random((n, 1))).sum(axis=1))
    return np.stack(codes[1:], axis=1)


def calls(data: tm.Sequences, folder: Path) -> dict[str, tuple[Work, Work | None]]:
    """Each call, and the same in NumPy and scipy.sparse where that is a few lines."""
    model = tm.MarkovMixture(8, method="em", max_iter=30, random_state=0).fit(data)
    brief = tm.MarkovMixture(8, method="em", max_iter=1)
    logit = tm.MarkovMixture(3, covariates=["x"], n_init=1, random_state=0).fit(data)
    ended = tm.MarkovMixture(8, method="em", max_iter=30, end_state=True).fit(data)

    def scores() -> object:
        return numpy_posteriors(model, data)

    def one_step() -> object:
        em = ScipyEm(data, 8)
        return em.one_pass(), em.posteriors()

    return {
        "Counting and one step": (lambda: brief.fit(data), one_step),
        "`predict_proba`": (lambda: model.predict_proba(data), scores),
        "`predict`": (lambda: model.predict(data), scores),
        "`score_samples`": (lambda: model.score_samples(data), scores),
        "`bic`, `aic`, `icl`": (lambda: model.bic(data), scores),
        "`forecast`": (lambda: model.forecast(data), lambda: numpy_forecast(model, data, 1)),
        "`forecast`, 5 steps": (
            lambda: model.forecast(data, steps=5),
            lambda: numpy_forecast(model, data, 5),
        ),
        "`forecast` with history": (lambda: model.forecast(data, history=data), None),
        "`sample`": (lambda: model.sample(len(data), 8), lambda: numpy_sample(model, len(data), 8)),
        "`transition_table`": (model.transition_table, None),
        "`stationary`": (model.stationary, None),
        "`expected_length`": (ended.expected_length, None),
        "`coefficient_table`, K=3": (lambda: logit.coefficient_table(data), None),
        "`save`": (lambda: model.save(folder / "model.npz"), None),
        "`load`": (lambda: tm.load(folder / "model.npz"), None),
    }


def timed_calls() -> Iterator[list[str]]:
    def cell(ours: Work, theirs: Work | None) -> str:
        own = seconds(ours)
        return f"{1e3 * own:,.2f}" + (f" ({seconds(theirs) / own:.1f}x)" if theirs else "")

    with tempfile.TemporaryDirectory() as folder:
        columns = []
        for shape in [(1000, 8, 20), (1_000_000, 17, 8), (100_000, 300, 20)]:
            jobs = calls(described(*shape), Path(folder))
            columns.append({name: cell(*pair) for name, pair in jobs.items()})
    return ([name, *(column[name] for column in columns)] for name in columns[0])


def options() -> Iterator[list[str]]:
    data = described(100_000, 17, 8)
    counts = count_matrix(data).sum(axis=0)
    plain, scipy = pass_seconds(data, 8, n_threads=1), scipy_pass_seconds(data, 8)
    # The rarest transition becomes gaps, so that it can be forbidden.
    a, b = divmod(int(counts[: 17 * 17].argmin()), 17)
    codes = np.where((data.codes == b) & (np.roll(data.codes, 1) == a), -1, data.codes)
    without = tm.Sequences.from_codes(codes, data.offsets, data.states)
    for sequences, option in [
        (data, {"covariates": ["z"]}),
        (data, {"covariates": ["x", "y", "z"]}),
        (data, {"by": "user"}),
        (data, {"order": 2}),
        (data, {"order": 3}),
        (data, {"end_state": True}),
        (without, {"forbidden": [(a, b)]}),
    ]:
        own = pass_seconds(sequences, 8, n_threads=1, **option)
        name = ", ".join(f"`{key}={value!r}`" for key, value in option.items())
        yield [name, f"{own / plain:.2f}", f"{own / scipy:.2f}"]


def run() -> None:
    warnings.filterwarnings("ignore", ".*(fewer clusters|nothing to score)")
    table(
        "Milliseconds at K=8 on all threads, and the ratio to NumPy (simulated)",
        ["Call", "1,000 x 8 states", "1,000,000 x 17 states", "100,000 x 300 states"],
        timed_calls(),
    )
    table(
        "A pass with each option, on one thread (100,000 x 17 states, K=8, simulated)",
        ["Option", "In plain passes", "In scipy passes of the plain model"],
        options(),
    )
