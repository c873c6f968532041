"""Bad arrays at the core, and jobs too large for the memory."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trailmix as tm
from trailmix import _core

GOOD = {
    "labels": np.array([0, 1, 2, 0, 1, 0, 1, 1], np.int32),
    "offsets": np.array([0, 5, 8]),
    "n_labels": 3,
    "n_known": 2,
    "ngram": 3,
    "stride": 1,
    "n_groups": 2,
    "n_threads": 2,
    "n_topics": 2,
    "bands": 1,
    "alpha": np.ones(2),
    "beta": np.ones(3),
    "start": np.array([0, 1, 0], np.uint16),
    "n_stages": 4,
    "keys": np.array([1, 5, 8]),
    "starts": np.array([0, 1, 3, 4]),
    "topics": np.array([0, 0, 1, 1], np.int32),
    "values": np.ones(4),
    "base": np.full((3, 2), 0.5),
    "contexts": np.ones((3, 2)),
    "betas": np.ones(2),
    "band_shares": np.ones((1, 2)),
    "n_sweeps": 2,
    "block": 2,
}


def call_the_core(arguments):
    """Returns the messages of the calls that were refused."""

    def pick(names):
        return [arguments[name] for name in names.split()]

    def corpus():
        return _core.Corpus(*pick("labels offsets n_labels n_known ngram stride"))

    def table():
        return _core.PairTable(*pick("keys starts topics values n_labels ngram n_topics"))

    def index():
        return _core.NgramIndex(corpus(), *pick("n_groups n_threads"))

    def train():
        chain = _core.GibbsChain(index(), *pick("alpha beta"), False, *pick("start"), 0, *threads)
        chain.run_stages(*pick("n_stages"))
        assert np.isfinite(chain.log_joint(learn_priors=True))
        chain.keep_sample()
        chain.mean_counts()

    threads, messages = pick("n_threads"), []
    for call in (
        train,
        lambda: index().starting_topics(*pick("n_topics bands"), 0, *threads),
        lambda: _core.infer_topics(
            corpus(), *pick("alpha base"), table(), *pick("contexts betas"), 3.0,
            *pick("n_sweeps"), True, *threads,
        ),
        lambda: _core.score_documents(
            corpus(), *pick("alpha base band_shares"), table(), table(), *pick("block"), *threads
        ),
    ):  # fmt: skip
        try:
            call()
        except (ValueError, TypeError) as error:
            messages.append(str(error))
    return messages


@st.composite
def spoilt(draw, name):
    good = GOOD[name]
    if isinstance(good, int):
        return draw(st.integers(-2, 9) | st.sampled_from([-(2**31), 129, 4097, 2**63]))
    kind = good.dtype.kind
    odd = [0, -1, np.nan, np.inf, 1e300] if kind == "f" else [0, 1, 3, np.iinfo(good.dtype).max]
    changed = good.copy()
    changed.flat[draw(st.integers(0, good.size - 1))] = draw(
        st.sampled_from(odd + [-1, -2] * (kind == "i"))
    )
    others = [good[:0], good[1:], good[::-1], np.tile(good, 2), good[None], good.astype(complex)]
    return draw(st.just(changed) | st.sampled_from(others))


def test_the_arrays_to_be_spoilt_are_good():
    assert call_the_core(GOOD) == []


@settings(max_examples=300)
@given(st.sets(st.sampled_from(sorted(GOOD)), min_size=1, max_size=2), st.data())
def test_bad_arrays_give_only_clear_errors(isa, names, data):
    assert all(call_the_core(GOOD | {name: data.draw(spoilt(name)) for name in sorted(names)}))


def test_more_steps_than_the_limit():
    with pytest.raises(tm.LimitError, match="up to 2,147,483,646 steps"):
        tm.DNTM(2, 2).fit(tm.Sequences([list("abab")], counts=[1e9]))


UNDER_A_CAP = """
import resource, numpy as np, psutil, trailmix as tm
def sequences(n, length, n_states):
    codes = np.random.default_rng(0).integers(n_states, size=n * length)
    return tm.Sequences.from_codes(codes, np.arange(n + 1) * length, list(range(n_states)))
small, many, wide = sequences(50, 9, 3), sequences(100_000, 9, 3), sequences(1000, 300, 400)
model = tm.DNTM(2000, 2, n_sweeps=1).fit(small)
alphabet = tm.DNTM(1, 2, n_sweeps=1).fit(sequences(50, 9, 20_000))
tm.Routines
cap = psutil.Process().memory_info().vms + 500 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for job in (
    lambda: tm.DNTM(1000, 2).fit(many),
    lambda: tm.DNTM(1000, 4, n_threads=1).fit(wide),
    lambda: tm.DNTM(2, 2).fit(tm.Sequences([list("abab")], counts=[1e8])),
    lambda: model.transform(many),
    lambda: tm.Routines(model, many),
    lambda: model.sample(10**7),
    lambda: alphabet.distant_labels(0, 1),
):
    try:
        job()
    except tm.LimitError as error:
        print(error)
"""


@pytest.mark.memory
@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_refusals_under_a_memory_cap():
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("GB is free; ")) == (0, 7), done.stderr
