import copy
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trailmix as tm

LABELS = st.none() | st.integers(-3, 2**70) | st.text(min_size=1, max_size=3)


@pytest.fixture
def weeks():
    """Users with 1, 2 and 6 sequences; sequence i has i + 1 events."""
    users = ["ann", "bob", "bob", *["cy"] * 6]
    return tm.Sequences(
        [["a"] * (i + 1) for i in range(9)], users=users, attributes={"i": range(9)}
    )


@given(st.lists(st.lists(LABELS, max_size=5), max_size=5))
def test_labels_come_back_as_given(rows):
    sequences = tm.Sequences(rows)
    assert list(sequences) == rows
    assert sequences.event_counts.tolist() == [len(row) - row.count(None) for row in rows]
    again = tm.Sequences.from_codes(sequences.codes, sequences.offsets, sequences.states)
    assert list(again) == rows


@pytest.mark.parametrize("gap", [None, "", np.nan, pd.NA, pd.NaT])
def test_missing_values_are_gaps(gap):
    assert tm.Sequences([["a", gap, "b"]]).codes.tolist() == [0, -1, 1]


def test_states_are_in_natural_order_unless_given():
    assert tm.Sequences([["b", "10", 7, "9", "a"]]).states == [7, "9", "10", "a", "b"]
    assert tm.Sequences([["a"]], states=["z", "a"]).codes.tolist() == [1]


def test_a_matrix_is_a_sequence_a_row():
    assert list(tm.Sequences(np.array([[1, 2], [np.nan, 1]]))) == [[1, 2], [None, 1]]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["home", "work"], {}, "each sequence must be a list of labels, not 'home'"),
        ([1, 2], {}, "each sequence must be a list"),
        ("log.csv", {}, "use read_events or read_lines"),
        (pd.DataFrame({"a": [1]}), {}, "not a data frame"),
        ([[1.5]], {}, "strings or integers, not 1.5"),
        ([[["a"]]], {}, "strings or integers"),
        ([["a"]], {"states": ["b"]}, "'a' is not in states"),
        ([["a"]], {"states": ["a", "a"]}, "'a' more than once"),
        ([["a"]], {"users": [1, 2]}, "one value for each of the 1 sequences"),
        ([["a"]], {"users": [None]}, "no value for sequence 0"),
        ([["a"]], {"weights": [-1]}, "at least 0"),
        ([["a"]], {"weights": ["x"]}, "must be numbers"),
        ([["a"]], {"attributes": {"age": []}}, "attribute 'age'"),
    ],
)
def test_bad_input_is_named(rows, options, message):
    with pytest.raises(ValueError, match=message):
        tm.Sequences(rows, **options)


@pytest.mark.parametrize(
    ("codes", "offsets", "message"),
    [
        ([2], [0, 1], "but one is 2"),
        ([2**32], [0, 1], "but one is 4294967296"),
        ([0.0], [0, 1], "array of integers"),
        ([0, 1], [0, 1], "offsets must rise"),
        ([0, 1], [0, 3, 2], "offsets must rise"),
    ],
)
def test_bad_codes_are_named(codes, offsets, message):
    with pytest.raises(ValueError, match=message):
        tm.Sequences.from_codes(codes, offsets, ["a", "b"])


@pytest.mark.parametrize("which", [slice(1, None, 3), [8, 0, 0], np.arange(9) % 2 == 0, []])
def test_selections_keep_columns_in_step(weeks, which):
    picked, rows = weeks[which], np.arange(9)[which]
    assert picked.lengths.tolist() == (rows + 1).tolist()
    assert picked.attributes["i"].tolist() == rows.tolist()
    assert picked.users.tolist() == weeks.users[rows].tolist()


@pytest.mark.parametrize("which", [9, -10, [9], np.ones(3, bool), "ann"])
def test_selections_out_of_range(weeks, which):
    with pytest.raises(IndexError):
        weeks[which]


def test_arrays_are_private_and_read_only(weeks):
    codes = np.zeros(2, np.int32)
    sequences = tm.Sequences.from_codes(codes, [0, 2], ["a", "b"])
    codes[0] = 1
    assert sequences[0] == ["a", "a"]
    for twin in (weeks, pickle.loads(pickle.dumps(weeks)), copy.deepcopy(weeks)):
        assert list(twin) == list(weeks)
        assert not twin.codes.flags.writeable


def test_filter_says_what_it_left_out(weeks):
    kept = weeks.filter(min_length=3, min_user_events=5)
    assert kept.attributes["i"].tolist() == [2, 3, 4, 5, 6, 7, 8]
    assert "7 sequences, 42 events, 1 state, 2 users" in repr(kept)
    assert "left out: 1 sequences of users with fewer than 5 events" in repr(kept)
    assert "left out: 1 sequences of fewer than 3 events" in repr(kept)


def test_gaps_do_not_make_a_sequence_long():
    assert list(tm.Sequences([["a", None], ["a", "b"]]).filter(min_length=2)) == [["a", "b"]]


def test_balancing_by_weight_is_sampling_in_expectation(weeks):
    weights = weeks.balance_users("weight").weights
    np.testing.assert_allclose(weights, [1, 1, 1, *[1 / 3] * 6])
    samples = [weeks.balance_users("sample", random_state=seed) for seed in range(1000)]
    assert all(Counter(s.users) == {"ann": 1, "bob": 2, "cy": 2} for s in samples)
    drawn = np.bincount(np.concatenate([s.attributes["i"] for s in samples]))
    np.testing.assert_allclose(drawn / 1000, weights, atol=0.06)
    assert list(weeks.balance_users("sample", random_state=3)) == list(samples[3])


def test_balancing_again_starts_from_the_original_weights():
    data = tm.Sequences([["a"]] * 7, users=list("abbcccc"), weights=[1, 2, 3, 4, 5, 6, 7])
    once = data.balance_users("weight")
    assert once.weights.tolist() == [1, 2, 3, 2, 2.5, 3, 3.5]
    assert once.balance_users("weight").weights.tolist() == once.weights.tolist()
    assert once[:2:-1].balance_users("weight").weights.tolist() == [7, 6, 5, 4]
    sampled = once.balance_users("sample", 0)
    assert sampled.weights.tolist() == data.balance_users("sample", 0).weights.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_split_keeps_users_whole(weeks, seed):
    train, test = weeks.split(test_size=0.2, random_state=seed)
    assert len(set(test.users)) == 1
    assert not set(train.users) & set(test.users)
    assert sorted([*train.attributes["i"], *test.attributes["i"]]) == list(range(9))


@pytest.mark.parametrize("users", [[9, -2, 9], ["b", "a", "b"]])
def test_a_selection_has_its_own_index_of_users(users):
    sequences = tm.Sequences([["a"]] * 3, users=users)
    assert [a.tolist() for a in sequences.user_index()] == [sorted(set(users)), [1, 0, 1]]
    assert [a.tolist() for a in sequences[::2].user_index()] == [users[:1], [0, 0]]


def test_without_users():
    sequences = tm.Sequences([["a"]] * 10)
    assert [len(half) for half in sequences.split(random_state=0)] == [8, 2]
    with pytest.raises(ValueError, match="have no users"):
        sequences.balance_users("weight")
    with pytest.raises(ValueError, match="at least 2 sequences"):
        sequences[:1].split()


def test_another_alphabet_is_matched_by_label():
    codes, unknown = tm.Sequences([["a", None, "b", "c"]]).codes_for(["b", "a"])
    assert (codes.tolist(), unknown) == ([1, -1, 0, -1], 1)


def test_a_frame_reads_back():
    rows = [["a", None, 7], ["b"]]
    sequences = tm.Sequences(rows, users=["x", "y"], weights=[2, 1], attributes={"step": [5, 6]})
    frame = sequences.to_frame()
    assert list(frame) == ["sequence", "user", "step", "state", "weight", "step_"]
    again = tm.read_events(frame, session="sequence", time="step", state="state", weights="weight")
    assert (list(again), again.weights.tolist()) == (rows, [2, 1])


def test_groups_are_users_where_there_are_several():
    rows = [["a"], ["b"], ["a"]]
    assert tm.Sequences(rows, users=["v", "u", "v"]).groups().tolist() == [1, 0, 1]
    assert tm.Sequences(rows, users=["u"] * 3).groups().tolist() == [0, 1, 2]
    assert tm.Sequences(rows).groups().tolist() == [0, 1, 2]


def test_a_second_sample_drops_no_more():
    data = tm.Sequences([["a"]] * 5, users=["ann", "bob", "bob", "bob", "bob"])
    once = data.balance_users("sample", 0)
    assert len(once) == len(once.balance_users("sample", 1)) == 3
    assert once.balance_users("weight").weights.tolist() == [1, 1, 1]
