"""The core's reading functions against short twins, and on arrays that make no sense."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trailmix import _core
from trailmix.data.labels import in_order

PAIRS = st.lists(st.tuples(st.integers(0, 3), st.integers(-3, 3)), min_size=1)
INTERVALS = st.lists(
    st.tuples(st.integers(-20, 20), st.integers(1, 15), st.integers(-1, 2)), min_size=1, max_size=8
).map(sorted)


def columns(rows):
    return np.array(rows).T.copy()


@given(PAIRS | st.lists(st.tuples(st.integers(0, 1), st.integers(-(2**63), 2**63 - 1)), min_size=1))
def test_order_rows(pairs):
    groups, times = columns(pairs)
    order, offsets = _core.order_rows(groups.astype(np.int32), 4, times)
    assert order.tolist() == np.lexsort([times, groups]).tolist()
    assert np.diff(offsets).tolist() == np.bincount(groups, minlength=4).tolist()


@given(st.lists(st.lists(st.sampled_from("01a9 Zé\udc80😀"), min_size=1).map("".join), unique=True))
def test_order_labels(labels):
    expected = sorted(labels, key=lambda text: (len(text) if text.isdigit() else np.inf, text))
    assert in_order([*labels, 10, 9]) == [9, 10, *expected]


@given(st.lists(st.tuples(*[st.integers(-1, 1)] * 3, st.integers(-1, 3)), min_size=1))
def test_count_steps(rows):
    files, users, sessions, times = columns(rows)
    files = np.sort(files + 1)
    expected = np.zeros((3, 3, 2), int)
    for level, groups in enumerate([3 * users + sessions, users, 0 * users]):
        for file, group in set(zip(files, groups, strict=True)):
            steps = np.diff(times[(files == file) & (groups == group) & (times >= 0)])
            expected[file, level] += (steps < 0).sum(), (steps > 0).sum()
    files, users, sessions = (codes.astype(np.int32) for codes in (files, users, sessions))
    found = _core.count_steps(files, 3, users, sessions, times, 0)
    assert found.tolist() == expected.ravel().tolist()


@given(PAIRS)
def test_number_pairs(pairs):
    codes, first_rows = _core.number_pairs(*columns(pairs).astype(np.int32))
    distinct = list(dict.fromkeys(pairs))
    assert codes.tolist() == [distinct.index(pair) for pair in pairs]
    assert first_rows.tolist() == [pairs.index(pair) for pair in distinct]


@given(st.lists(st.text("ab \té"), min_size=1))
def test_split_lines(lines):
    codes, offsets, labels = _core.split_lines("\n".join(lines) + "\n", "")
    found = [[labels[code] for code in line] for line in np.split(codes, offsets[1:-1])]
    assert found == [line.split() for line in lines]


@given(INTERVALS)
def test_resolve_overlaps(rows):
    starts, lengths, _ = columns(rows)
    latest = {t: i for i, (start, n, _) in enumerate(rows) for t in range(start, start + n)}
    pieces = _core.resolve_overlaps(np.array([0, len(rows)]), starts, starts + lengths)
    found = [(t, i) for i, start, end in zip(*pieces, strict=True) for t in range(start, end)]
    assert found == sorted(latest.items())


@given(INTERVALS)
def test_fill_slots(rows):
    starts, lengths, states = columns(rows)
    intervals = np.array([0, len(rows)]), starts, starts + lengths
    codes, days, _, _ = _core.fill_slots(*intervals, states.astype(np.int32), 3, 4, 2)
    ticks = np.arange(-24, 40)[:, None]
    covers = (starts <= ticks) & (ticks < starts + lengths)
    assert days.tolist() == np.unique(ticks[covers.any(axis=1)] // 8).tolist()
    assert _core.count_days(*intervals, 8) == len(days)
    by_state = covers.astype(int) @ (states[:, None] == np.arange(3))
    filled = by_state.reshape(8, 2, 4, 3).sum(axis=2)[days + 3].reshape(-1, 3)
    assert np.array_equal(codes < 0, filled.max(axis=1) == 0)
    assert np.array_equal(filled[np.arange(len(codes)), codes], filled.max(axis=1))


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=20))
def test_find_stays(fixes):
    waits, steps = columns(fixes)
    times, metres = waits.cumsum(), 30.0 * steps
    runs = [[0]]
    for i in range(1, len(fixes)):
        if waits[i] <= 7 and abs(metres[i] - metres[runs[-1]].mean()) <= 100.01:
            runs[-1].append(i)
        else:
            runs.append([i])
    runs = [run for run in runs if times[run[-1]] - times[run[0]] >= 5]
    degree = 6_371_008.8 * np.pi / 180
    first, last, _, lat, _ = _core.find_stays(
        np.array([0, len(fixes)]), times, metres / degree, np.zeros(len(fixes)), 100.01, 5, 7
    )
    assert list(zip(first, last, strict=True)) == [(run[0], run[-1]) for run in runs]
    np.testing.assert_allclose(lat * degree, [metres[run].mean() for run in runs], atol=1e-3)


def test_a_stream_is_coded_across_chunks():
    texts = pa.array(["skip", "a", None, " b", "", "a"], pa.large_string())
    table = pa.table([texts, [0, 1, None, 3, 4, 5]], ["label", "time"]).slice(1)
    stream = _core.ColumnStream(table.to_reader(max_chunksize=2).__arrow_c_stream__(), 1)
    assert [a.tolist() for a in stream.read(3)] == [[0, -1, 1], [1, -(2**63), 3]]
    assert [a.tolist() for a in stream.read(3)] == [[-1, 0], [4, 5]]
    assert stream.labels(0, 0) == ["a", "b"]
    with pytest.raises(ValueError, match="holds no labels"):
        stream.labels(1, 0)


@pytest.mark.parametrize(
    ("capsule", "message"),
    [
        (pa.table({"a": [True]}).__arrow_c_stream__, "large strings or int64"),
        (pa.chunked_array([[1]]).__arrow_c_stream__, "must hold a table"),
        (pa.int8().__arrow_c_schema__, "must hold an Arrow stream"),
    ],
)
def test_other_streams_are_refused(capsule, message):
    with pytest.raises(ValueError, match=message):
        _core.ColumnStream(capsule(), 1)


def arrays(elements, dtype):
    of_two = st.lists(elements, min_size=2, max_size=2)  # so that lengths often agree
    return (of_two | of_two.map(sorted) | st.lists(elements, max_size=3)).map(
        lambda values: np.array(values, dtype)
    )


NUMBER = st.integers(-2, 4) | st.sampled_from([-(2**63), -(2**61) + 1, 2**61 - 1, 2**63 - 1])
COUNT = st.integers(-2, 4)
CODES = arrays(COUNT | st.sampled_from([-(2**31), 2**31 - 1]), np.int32)
TIMES = arrays(NUMBER, np.int64)
OFFSETS = st.just(np.array([0, 2])) | TIMES
DEGREES = arrays(st.floats(-90, 90) | st.floats(), np.float64)
ARGUMENTS = {
    "order_rows": (CODES, COUNT, TIMES),
    "count_steps": (CODES, COUNT, CODES, CODES, TIMES, NUMBER),
    "number_pairs": (CODES, CODES),
    "split_lines": (st.text('a" ,\n\xa0é'), st.text(', "\xa0', max_size=2)),
    "resolve_overlaps": (OFFSETS, TIMES, TIMES),
    "count_days": (OFFSETS, TIMES, TIMES, NUMBER),
    "fill_slots": (OFFSETS, TIMES, TIMES, CODES, COUNT, NUMBER, NUMBER),
    "find_stays": (OFFSETS, TIMES, DEGREES, DEGREES, st.just(9.0) | st.floats(), NUMBER, NUMBER),
}


@pytest.mark.parametrize("name", ARGUMENTS)
@settings(max_examples=80)
@given(data=st.data())
def test_bad_arrays_raise_value_errors_and_never_crash(name, data):
    with suppress(ValueError):
        assert getattr(_core, name)(*data.draw(st.tuples(*ARGUMENTS[name]))) is not None
