import copy
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import trailmix as tm

FIXTURES = Path(__file__).parent / "fixtures"
SEQUENCES = tm.Sequences(
    [["東京", 7, "東京"], [7, 7, "=1+1", 7], ["=1+1", "東京"], [7, 7, 7, 7, 7, 7]] * 6,
    users=[f"secret{i // 2}" for i in range(24)],
    attributes={"plan": ["free"] * 10 + ["paid"] * 14},
)
OPTIONS = {"order": 2, "end_state": True, "by": "user", "covariates": ["plan"], "random_state": 0}


@pytest.fixture(scope="module")
def model():
    return tm.MarkovMixture(2, forbidden=[("=1+1", "=1+1")], **OPTIONS).fit(SEQUENCES)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.npz"
    model.save(path)
    return path


def rewritten(saved, path, change):
    with np.load(saved) as npz:
        arrays = dict(npz)
    header = json.loads(arrays.pop("header").tobytes())
    change(header, arrays)
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return path


def use_or_refuse(path):
    """A damaged file must give a clear error, or a model that works."""
    try:
        loaded = tm.load(path)
        forecasts = loaded.forecast(SEQUENCES, steps=2)
        loaded.sample(5, 5, random_state=0)
    except ValueError:
        return
    assert np.isfinite(forecasts).all()


def test_copies_give_the_same_bits(model, saved):
    for twin in (tm.load(saved), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_array_equal(twin.predict_proba(SEQUENCES), model.predict_proba(SEQUENCES))
        assert twin.get_params() == model.get_params()
        assert (twin.states_, twin.bic(SEQUENCES)) == (model.states_, model.bic(SEQUENCES))
        assert twin.coefficient_table(SEQUENCES).equals(model.coefficient_table(SEQUENCES))


def test_clone_is_unfitted(model):
    twin = clone(model)
    assert not hasattr(twin, "weights_")
    assert twin.fit(SEQUENCES).log_likelihood_ == model.log_likelihood_


def test_no_user_ids_are_saved(saved):
    assert b"secret" not in saved.read_bytes()


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_opens(version):
    loaded = tm.load(FIXTURES / f"format_{version}.npz")
    expected = json.loads((FIXTURES / f"format_{version}.json").read_text())
    assert_allclose(loaded.score_samples(SEQUENCES), expected["scores"], rtol=1e-12)
    assert loaded.log_likelihood_ == expected["log_likelihood"]
    assert loaded.get_params().items() >= OPTIONS.items()


def test_a_failed_save_leaves_the_old_file(model, saved, monkeypatch):
    def fail(file, **arrays):
        file.write(b"half")
        raise OSError("the disk is full")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="full"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert [*saved.parent.iterdir()] == [saved]


def test_truncated_foreign_and_newer_files(saved, tmp_path):
    foreign = io.BytesIO()
    np.savez(foreign, weights=np.ones(3))
    for contents in (b"", saved.read_bytes()[:-200], foreign.getvalue(), pickle.dumps([1])):
        (tmp_path / "bad.npz").write_bytes(contents)
        with pytest.raises(ValueError, match=r"bad\.npz is not a trailmix model"):
            tm.load(tmp_path / "bad.npz")
    newer = rewritten(saved, tmp_path / "new.npz", lambda header, _: header.update(version=99))
    with pytest.raises(ValueError, match=r"format version 99.*upgrade trailmix"):
        tm.load(newer)


@settings(max_examples=150)
@given(st.data())
def test_damaged_bytes(saved, tmp_path, data):
    contents = bytearray(saved.read_bytes())
    contents[data.draw(st.integers(0, len(contents) - 1))] = data.draw(st.integers(0, 255))
    (tmp_path / "bad.npz").write_bytes(contents)
    use_or_refuse(tmp_path / "bad.npz")


@pytest.mark.filterwarnings("ignore:.*(does not know|nothing to score)")
@settings(max_examples=400)
@given(st.data())
def test_wrong_contents(saved, tmp_path, data):
    odd = st.sampled_from([None, -1, 0, 1, 3, 2**62, 1e308, "x", [], [1], ["a", "b"], {}, True])

    def change(header, arrays):
        where = data.draw(st.sampled_from([header, header["params"], header["search"], arrays]))
        name = data.draw(st.sampled_from(sorted(where)))
        if where is not arrays:
            where[name] = data.draw(odd)
        elif data.draw(st.booleans()):
            arrays[name] = arrays[name][1:]
        else:
            at = data.draw(st.integers(0, arrays[name].size - 1))
            huge = 2**62 if name == "keys" else np.inf
            arrays[name].flat[at] = data.draw(st.sampled_from([-1, 0, 5, 64, huge]))

    use_or_refuse(rewritten(saved, tmp_path / "bad.npz", change))
