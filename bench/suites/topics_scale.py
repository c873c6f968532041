"""The DNTM at size: time and memory, threads, and every public call."""

import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import trailmix as tm
from bench.documents import phone_days, repeated, text_like
from bench.harness import data_dir, in_fresh_process, seconds, table
from trailmix import _core
from trailmix.topics.inference import SWEEPS
from trailmix.topics.layout import Layout
from trailmix.topics.training import choose_groups


def memory_rows(folder: Path) -> Iterator[list[object]]:
    fifa = tm.read_lines(data_dir() / "fifa.txt.gz")
    for name, sequences, n_topics, ngram, sweeps in [
        ("Phone days x 45", repeated(phone_days(), 45), 25, 8, 50),
        ("Phone days x 450", repeated(phone_days(), 450), 25, 8, 50),
        ("FIFA, 3,380 states", fifa[fifa.lengths >= 6], 50, 6, 200),
    ]:
        (folder / "data").write_bytes(pickle.dumps(sequences))
        elapsed, peak = in_fresh_process(
            f"import pickle, trailmix; data = pickle.load(open({str(folder / 'data')!r}, 'rb'))",
            f"trailmix.DNTM({n_topics}, {ngram}, n_sweeps={sweeps}, random_state=0).fit(data)",
        )
        n_ngrams = corpus_of(sequences, ngram)[1]
        yield [name, f"{n_ngrams:,}", n_topics, ngram, sweeps, f"{elapsed:.1f}", f"{peak:.2f}"]


def corpus_of(
    sequences: tm.Sequences, ngram: int, bands: int | None = None
) -> tuple[_core.Corpus, int]:
    corpus = Layout.of(sequences, ngram, 1, bands).corpus(sequences.codes, sequences.offsets)
    return corpus, int(corpus.count_ngrams().sum())


def ceiling(sequences: tm.Sequences, ngram: int, bands: int | None) -> float:
    """The speed-up of a sweep with a thread for every block: a stage lasts as its largest does."""
    corpus, n_ngrams = corpus_of(sequences, ngram, bands)
    side = choose_groups(n_ngrams)
    sizes = np.diff(_core.NgramIndex(corpus, side, 0).block_starts()).reshape(side, side)
    return n_ngrams / sum(np.roll(sizes, -stage, 1).diagonal().max() for stage in range(side))


def thread_rows(counts: list[int]) -> Iterator[list[object]]:
    for name, sequences, ngram, bands in [
        ("Phone days x 6", repeated(phone_days(), 6), 8, 8),
        ("Phone days x 45", repeated(phone_days(), 45), 8, 8),
        ("Phone days x 45, one band", repeated(phone_days(), 45), 8, 1),
        ("Simulated text, 8M labels, N=1", text_like(80_000), 1, 1),
    ]:
        model = tm.DNTM(25, ngram, bands=bands, n_sweeps=50, random_state=0)
        times = [seconds(partial(model.set_params(n_threads=n).fit, sequences), 1) for n in counts]
        speed_ups = [f"{times[0] / elapsed:.1f}x" for elapsed in times[1:]]
        yield [name, f"{times[0]:.2f}", *speed_ups, f"{ceiling(sequences, ngram, bands):.1f}x"]


def time_calls(sequences: tm.Sequences, path: Path) -> dict[str, float]:
    model = tm.DNTM(25, n_sweeps=SWEEPS, random_state=0)
    corpus, n_ngrams = corpus_of(sequences, 8)
    times = {
        f"`fit`, {SWEEPS} sweeps": seconds(lambda: model.fit(sequences), 2),
        "of which the index": seconds(lambda: _core.NgramIndex(corpus, choose_groups(n_ngrams), 0)),
    }
    calls = {
        f"`transform`, {SWEEPS} sweeps": lambda: model.transform(sequences),
        "`score`": lambda: model.score(sequences),
        "`sample`, as many": lambda: model.sample(len(sequences), random_state=0),
        "`first_labels`, `distant_labels`": lambda: (
            model.first_labels(),
            model.distant_labels(0, 1),
        ),
        "`save`": lambda: model.save(path),
        "`load`": lambda: tm.load(path),
        "`Routines`, all its `tables()`": lambda: tm.Routines(model, sequences).tables(),
        f"`select_topics` of 5 and 25, {SWEEPS} sweeps": lambda: tm.select_topics(
            sequences, [5, 25], n_sweeps=SWEEPS, random_state=0
        ),
    }
    return times | {name: seconds(call, 2) for name, call in calls.items()}


def run() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        header = ("Data", "N-grams", "Topics", "N", "Sweeps", "Seconds", "Peak GB")
        table("Time and memory of a fit", header, memory_rows(folder))

        inputs = {
            "1,349 days": phone_days(),
            "101,175 days": repeated(phone_days(), 75),
            "5,000 texts": text_like(5000),
        }
        columns = [time_calls(sequences, folder / "model.npz") for sequences in inputs.values()]
        rows = ([call, *(f"{1e3 * c[call]:,.1f}" for c in columns)] for call in columns[0])
        table("Every call, in ms (25 topics, N=8)", ("Call", *inputs), rows)

    most = tm.build_info()["threads"]
    counts = sorted({most, *(2**power for power in range(most.bit_length()))})
    header = ("Data", "1 thread, s", *(f"{n} threads" for n in counts[1:]), "Ceiling")
    table("Threads (25 topics, 50 sweeps)", header, thread_rows(counts))
