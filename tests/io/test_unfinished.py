"""Readers mark the sequences that are under way, and a window of dates cuts no case in two."""

import numpy as np
import pandas as pd
import pytest

import trailmix as tm
from trailmix.io import NoEventsError, replay, window

LOG = {"user": "who", "time": "at", "state": "what"}


def log(**days_by_user):
    """Events such as ann="a1 b3": state a on the 1st of January, and b on the 3rd."""
    rows = [
        (who, pd.Timestamp(2024, 1, int(event[1:])), event[0])
        for who, events in days_by_user.items()
        for event in events.split()
    ]
    return pd.DataFrame(rows, columns=["who", "at", "what"])


def drawn(sequences):
    """Each sequence's states, with dots where it goes on."""
    pairs = zip(sequences, sequences.unfinished, strict=True)
    return ["".join(states) + "..." * int(goes_on) for states, goes_on in pairs]


def test_the_last_value_of_a_column_decides():
    events = log(x="a1 b2 c3", y="a1 b2", z="a1")
    events["status"] = ["open", "Closed", None, "no", "TRUE", None]
    sequences = tm.read_events(events, **LOG, unfinished="status")
    assert drawn(sequences) == ["abc", "ab...", "a"]
    assert "unfinished: 1" in repr(sequences)
    with pytest.raises(ValueError, match=r"column 'what' must hold true or false.*not 'a'"):
        tm.read_events(events, **LOG, unfinished="what")


def test_last_states_decide_even_if_they_are_rare():
    events = log(x="a1 b2 z3", y="a1 b2", z="a1 z2 b3")
    final = tm.read_events(events, **LOG, final_states=["z"], min_state_count=3)
    assert drawn(final) == ["abz", "ab...", "azb..."]
    assert drawn(tm.read_events(events, **LOG, open_states="z")) == ["abz...", "ab", "azb"]
    assert drawn(replay(final.recipe, log(new="a1"))) == ["a..."]
    with pytest.warns(UserWarning, match="final_states= lists 'Z'"):
        tm.read_events(events, **LOG, final_states=["Z"])
    with pytest.raises(ValueError, match="not both"):
        tm.read_events(events, **LOG, final_states=["z"], open_states=["a"])


def test_the_end_of_the_log_is_its_last_event():
    events = log(x="a1 b5", y="a1 a8", z="a10")
    near = tm.read_events(events, **LOG, open_within="2d", collapse_repeats=True)
    assert drawn(near) == ["ab", "a...", "a..."]
    # The log goes on for five days after x stops, although the window does not.
    assert drawn(tm.read_events(events, **LOG, open_within="2d", before="2024-01-06")) == [
        "ab", "a...",
    ]  # fmt: skip


def test_other_readers(tmp_path):
    wide = pd.DataFrame({"s1": ["a", "a", "a"], "s2": ["z", None, "z"], "open": [0, 0, 1]})
    rows = tm.read_wide(wide, ["s1", "s2"], unfinished="open", final_states=["z"])
    assert drawn(rows) == ["az", "a...", "az..."]
    (tmp_path / "paths.txt").write_text("a z\na b\n")
    assert drawn(tm.read_lines(tmp_path / "paths.txt", final_states=["z"])) == ["az", "ab..."]
    spells = pd.DataFrame({"id": [1, 2], "from": [1, 1], "to": [2, None], "job": ["a", "b"]})
    careers = tm.read_spells(spells, user="id", start="from", end="to", state="job")
    assert drawn(careers) == ["aa", "b..."]


CUT = log(early="a1 b6", inside="a6 b7", late="a8 b20", over="a2 b3", both="a1 b7 c20")
WINDOW = {"since": "2024-01-05", "before": "2024-01-10"}


@pytest.mark.parametrize("role", [{"session": "who"}, {"user": "Case ID"}])
def test_cases_that_began_earlier_are_left_out(role):
    events = CUT.assign(**{"Case ID": CUT["who"]})
    cases = tm.read_events(events, **role, time="at", state="what", **WINDOW)
    assert drawn(cases) == ["ab", "a..."]
    assert cases.left_out["sequences that began before since"] == 2


def test_users_histories_stay_and_have_no_start_to_score():
    histories = tm.read_events(CUT, **LOG, **WINDOW)
    assert drawn(histories) == ["b...", "b", "ab", "a..."]
    assert "began earlier: 2" in repr(histories)
    model = tm.MarkovMixture(1, end_state=True, smoothing=0).fit(histories[1:])
    assert model.initial_[0].tolist() == [1, 0, 0]
    assert drawn(tm.read_events(CUT, **LOG, **WINDOW, whole_starts=True)) == ["ab", "a..."]
    with pytest.raises(NoEventsError, match="whole_starts=False"):
        tm.read_events(log(x="a1 b6"), **LOG, **WINDOW, whole_starts=True)


def test_periods_stay():
    events = log(x="a1 b4 c9 d11", y="a9 b15")  # the 1st, 8th and 15th are Mondays
    weeks = tm.read_events(events, **LOG, period="week", since="2024-01-03", before="2024-01-10")
    assert drawn(weeks) == ["b", "c...", "a"]


@pytest.mark.parametrize("cut", [{"gap": "20h"}, {"session": "visit"}, {"period": "week"}])
def test_a_window_agrees_with_the_whole_log(cut, monkeypatch):
    monkeypatch.setattr(window, "_BATCHES_HELD", 0)
    rng = np.random.default_rng(0)
    hours = rng.choice(24 * 40, 900, replace=False)
    events = pd.DataFrame({
        "who": rng.integers(0, 30, 900),
        "at": pd.Timestamp("2024-03-01", tz="UTC") + pd.to_timedelta(hours, "h"),
        "what": rng.choice(list("abc"), 900),
        "visit": (hours + rng.integers(0, 30, 900)) // 50,
    })  # fmt: skip
    options = LOG | cut | {"tz": "Europe/Paris"}
    since, before = np.datetime64("2024-03-13"), np.datetime64("2024-04-03")
    whole = tm.read_events(events, **options)
    part = tm.read_events(events, **options, since=since, before=before, whole_starts=True)
    firsts, lasts = whole.local_times[whole.offsets[:-1]], whole.local_times[whole.offsets[1:] - 1]
    kept = (firsts >= since) & (firsts < before)
    assert part.left_out["sequences that began before since"] > 0
    assert part.unfinished.any()
    assert part.unfinished.tolist() == (lasts >= before)[kept].tolist()
