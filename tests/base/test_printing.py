"""Labels that would steer a terminal, or that have no UTF-8 form."""

import re
import sys

import numpy as np
import pytest

import trailmix as tm
from planted_results import fit

STEERING = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\ud800-\udfff]")


def marked(mark):
    rng = np.random.default_rng(0)
    rows = [[mark + state for state in rng.choice(list(own), 8)] for own in ["ab", "bc"] * 20]
    return tm.Sequences(
        rows,
        users=[f"{mark}{i % 8}" for i in range(40)],
        attributes={mark: [mark + level for level in rng.choice(["x", "y"], 40)]},
    )


@pytest.mark.parametrize("mark", ["\x1b[2J\x9b\u202e", "\ud800"])
def test_every_summary_table_and_file(mark, tmp_path):
    data = marked(mark)
    clusters = fit(data, 2, covariates=[*data.attributes], end_state=True)
    routines = tm.Routines(tm.DNTM(2, 2, n_sweeps=5, random_state=0).fit(data), data)
    assert not STEERING.search(repr(data))
    assert len(data.to_frame()) == 320
    for results in (clusters, routines):
        shown = [results, results.model, results.summary, *results.names]
        assert not STEERING.search(" ".join(map(str, shown)))
        results.names = {0: mark}
        assert not STEERING.search(repr(results) + results._repr_html_())
        tm.write_results(results, tmp_path, title=mark)
        assert tm.load(tmp_path / "model.npz").states_[:3] == data.states


def test_only_a_lone_surrogate_changes_a_label():
    assert tm.Sequences([["\x1b", "é\udce9", "😀"]])[0] == ["\x1b", r"é\udce9", "😀"]


def test_the_marks_of_a_script_are_printed():
    name = "a\u200cb\u3000c"  # Persian spells with the first, and Japanese with the second
    assert name in repr(tm.Sequences([["a"]], attributes={name: [1]}))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such name")
@pytest.mark.parametrize("text", ["", "other\na\n", "state,time\na,2024-01-01\nb,\x1b[2J\n"])
def test_a_readers_errors(tmp_path, text):
    file = tmp_path / "\x1b[2J.csv"
    file.write_text(text)
    with pytest.raises(ValueError, match=r"\\x1b\[2J") as caught:
        tm.read_events(file, state="state", time="time")
    assert not STEERING.search(str(caught.value))
