import numpy as np
import pandas as pd
import pytest

import trailmix as tm
from shorthand import contents, drawn

SPELLS = {"user": "id", "start": "first", "end": "last", "state": "job"}


@pytest.fixture
def spells(log):
    return lambda *rows, **options: tm.read_spells(
        log(*rows, header="id,first,last,job"), **SPELLS | options
    )


def test_both_ends_are_included_and_steps_between_spells_are_gaps(spells):
    sequences = spells("y,2003,2003,b", "x,1995,1996,b", "x,1990,1992,a", "y,2004,2005,")
    assert drawn(sequences) == ["aaa..bb", "b.."]
    assert sequences.users.tolist() == ["x", "y"]
    assert sequences.attributes["start"].tolist() == [1990, 2003]


def test_the_later_start_takes_over_and_then_gives_back(spells):
    sequences = spells("x,-1,4,a", "x,1,2,b")
    assert drawn(sequences) == ["aabbaa"]
    assert sequences.left_out == {"steps of spells that a later spell overlaps": 2}


def test_a_spell_with_no_end_lasts_until_the_next(spells):
    sequences = spells("x,1,,a", "x,4,NA,b", "y,9,10,a")
    assert drawn(sequences) == ["aaab", "aa"]
    assert sequences.left_out == {"unknown ends of last spells (now one step long)": 1}


def test_a_row_of_totals_is_no_user(spells):
    assert spells("x,1,2,a", "y,1,3,b", "Total,2,5,").users.tolist() == ["x", "y"]


def test_spells_agree_with_painting_steps():
    rng = np.random.default_rng(0)
    users, firsts = np.divmod(np.sort(rng.choice(20 * 50, 150, replace=False)), 50)
    lasts, jobs = firsts + rng.integers(9, size=150), rng.integers(3, size=150)
    painted = {user: {} for user in users}
    for user, first, last, job in zip(users, firsts, lasts, jobs, strict=True):
        painted[user] |= dict.fromkeys(range(first, last + 1), job)
    expected = [[p.get(step) for step in range(min(p), max(p) + 1)] for p in painted.values()]
    frame = pd.DataFrame({"id": users, "first": firsts, "last": lasts, "job": jobs})
    assert list(tm.read_spells(frame.sample(frac=1, random_state=0), **SPELLS)) == expected


def test_a_saved_model_reads_new_spells_in_the_same_way(write, tmp_path):
    path = write("id,first,last,job,w,sex\nx,1,2,a,2,f\nx,3,4,c,2,f\ny,1,3,b,1,m\n")
    options = {"state_map": {"c": "b"}, "collapse_repeats": True}
    sequences = tm.read_spells(path, **SPELLS, weights="w", attributes=["sex"], **options)
    assert (drawn(sequences), sequences.weights.tolist()) == (["ab", "b"], [2, 1])
    tm.MarkovMixture(1).fit(sequences).save(tmp_path / "model.npz")
    assert contents(tm.load(tmp_path / "model.npz").read(path)) == contents(sequences)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["x,1,2,a", "x,5,3,b"], "line 3: '3' is an end before its start"),
        (["x,3,4,a", "x,1,2.5,b"], "line 3: '2.5' is not a whole step"),
        (["x,2020-01-01,2020-02-01,a"], "line 2: .* for dates use read_days"),
        (["x,2001,9999,a", "y,2001,9999,a"], "line 2: '9999' looks like a code for an unknown end"),
        (["x,199911,200002,a"], "line 2: '199911' looks like a year and a month"),
        (["x,2001,2003,a", "x,2004,20100,b"], "line 3: '20100' ends a spell that would supply"),
        ([f"{user},1,90000000,a" for user in range(12)], "the limit is 1,000,000,000"),
    ],
)
def test_bad_input_is_named(spells, rows, message):
    with pytest.raises(ValueError, match=message):
        spells(*rows)
