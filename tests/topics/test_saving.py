"""Saved DNTMs: whole, old and damaged."""

import json
import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trailmix as tm

# DNTM(2, 3, bands=2, n_sweeps=20, random_state=0), fitted to simulated days in 4-hour slots.
FORMAT_1 = Path(__file__).parent / "fixtures" / "dntm_format_1.npz"
# The same arguments, fitted to simulated days read with slot="4h", day_start=4 and a state_map.
FORMAT_2 = FORMAT_1.with_name("dntm_format_2.npz")
DAY = ["home", "home", "office", None, "gym", "home"]

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 9)
    | st.just(2**70)
    | st.floats()
    | st.text(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


def contents():
    with np.load(FORMAT_2) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").tobytes()), arrays


def write(path, header, arrays):
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return path


def load_and_use(path):
    """A file is refused, or gives a model that works or refuses the data."""
    try:
        model = tm.load(path)
    except ValueError as error:
        assert str(path) in str(error)  # noqa: PT017
        return
    assert np.isfinite(model.first_labels()).all()
    with suppress(ValueError):
        days = model.sample(3, 6, random_state=0)
        assert np.isfinite(model.score(days))
        assert np.isfinite(model.transform(days)).all()
        assert tm.Routines(model, days).tables()


def test_a_loaded_model_gives_the_same_bits(model, days, tmp_path):
    model.save(tmp_path / "m.npz")
    loaded = tm.load(tmp_path / "m.npz")
    assert loaded.get_params() == model.get_params()
    assert (loaded.labels_, loaded.n_ngrams_) == (model.labels_, model.n_ngrams_)
    for result in (
        lambda m: m.doc_topic_,
        lambda m: m.trace_,
        lambda m: m.distant_labels(1, 3),
        lambda m: m.transform(days),
        lambda m: m.score_samples(days),
        lambda m: m.sample(3, random_state=0).codes,
    ):
        np.testing.assert_array_equal(result(loaded), result(model))


def test_user_ids_are_saved_only_on_request(tmp_path):
    users, path = ["alice-secret", 7], tmp_path / "m.npz"
    model = tm.DNTM(np.int64(2), 1, alpha=np.ones(2), random_state=np.random.default_rng(0))
    model.fit(tm.Sequences([[1, "1"], [2, 1]], users=np.array(users, object))).save(path)
    assert b"alice" not in path.read_bytes()
    assert tm.load(path).users_ is None
    model.save(path, include_users=True)
    assert tm.load(path).users_.tolist() == users
    assert tm.load(path).states_ == [1, 2, "1"]


def test_format_1_still_loads():
    model = tm.load(FORMAT_1)
    assert model.score([DAY]) == pytest.approx(-2.0871228647, abs=1e-9)
    np.testing.assert_allclose(model.transform([DAY]), [[0.015348, 0.984652]], atol=1e-5)


def test_format_2_still_loads():
    model = tm.load(FORMAT_2)
    assert model.score([DAY]) == pytest.approx(-1.2152529452, abs=1e-9)
    log = pd.DataFrame({"user": ["x"], "time": ["2024-01-01 08:00"], "place": ["dorm"]})
    assert model.read(log)[0] == [None, "home", None, None, None, None]
    assert tm.Routines(model, [DAY]).names == ("first", "second")


def test_format_1_has_no_recipe():
    with pytest.raises(ValueError, match="saved in format version 1"):
        tm.load(FORMAT_1).read("new.csv")


def test_a_newer_file_is_refused(tmp_path):
    header, arrays = contents()
    with pytest.raises(ValueError, match="upgrade trailmix"):
        tm.load(write(tmp_path / "m.npz", {**header, "version": 99}, arrays))


@given(st.integers(0, FORMAT_1.stat().st_size - 1), st.integers(1, 255))
def test_cut_and_flipped_bytes(tmp_path, at, flip):
    path, data = tmp_path / "m.npz", bytearray(FORMAT_1.read_bytes())
    path.write_bytes(data[:at])
    with pytest.raises(ValueError, match="damaged or cut short"):
        tm.load(path)
    data[at] ^= flip
    path.write_bytes(data)
    with suppress(ValueError):
        assert tm.load(path).score([DAY]) == tm.load(FORMAT_1).score([DAY])


@settings(max_examples=150)
@given(st.data())
def test_damaged_arrays(tmp_path, data):
    header, arrays = contents()
    name = data.draw(st.sampled_from(sorted(arrays)))
    array = arrays.pop(name)
    changed = array.copy()
    odd = [-1, 0, 1, 2**31 - 1] + [np.nan, np.inf, 1e-320] * (array.dtype.kind == "f")
    changed.flat[data.draw(st.integers(0, array.size - 1))] = data.draw(st.sampled_from(odd))
    others = [array[1:], array[:0], array[::-1], array[None], array.astype(np.float32), None]
    if (damaged := data.draw(st.just(changed) | st.sampled_from(others))) is not None:
        arrays[name] = damaged
    load_and_use(write(tmp_path / "m.npz", header, arrays))


@settings(max_examples=150)
@given(st.data(), JSON)
@pytest.mark.filterwarnings("ignore:.*shorter than ngram")
def test_damaged_headers(tmp_path, data, value):
    header, arrays = contents()
    layout = header["layout"]
    part = data.draw(
        st.sampled_from(
            [header, layout, layout["clock"], header["arguments"], header["annotations"]]
        )
    )
    part[data.draw(st.sampled_from(sorted(part)))] = value
    load_and_use(write(tmp_path / "m.npz", header, arrays))


def test_a_pickle_holds_users_as_the_docs_say_and_a_saved_model_drops_them(tmp_path):
    model = tm.DNTM(2, 2, n_sweeps=2).fit(tm.Sequences([list("abab")], users=["annabel"]))
    assert pickle.loads(pickle.dumps(model)).users_.tolist() == ["annabel"]
    model.save(tmp_path / "model.npz")
    assert b"annabel" not in pickle.dumps(tm.load(tmp_path / "model.npz"))
