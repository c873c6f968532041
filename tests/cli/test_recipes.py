"""``predict`` reads as the fit did, and the options follow the readers."""

import argparse
import shlex
import shutil
from pathlib import Path
from typing import Literal

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import trailmix as tm
from trailmix import io
from trailmix.cli import options, reading

pytestmark = pytest.mark.usefixtures("blank_pictures")

WEEKS = "log.csv --user user --time time --state category --period week"
FORMAT_1 = Path(__file__).parents[1] / "topics" / "fixtures" / "dntm_format_1.npz"


def assert_predicts_the_memberships():
    members = pd.read_csv("out/memberships.csv")
    assert pd.read_csv("out/predictions.csv")[members.columns].equals(members)


def assert_predicts_the_days():
    predicted, days = pd.read_csv("out/predictions.csv"), pd.read_csv("out/days.csv")
    assert predicted.set_axis(days.columns, axis=1).equals(days)


def test_predict_needs_no_options(run):
    options = "--tz Asia/Tokyo --utc --collapse-repeats --state-map bar=home --covariates young"
    run(f"cluster {WEEKS} {options} -k 2 --n-init 2 --end-state --goals museum -o out")
    out, err = run("predict out/model.npz log.csv -o out")
    assert_predicts_the_memberships()
    names = pd.read_csv("out/predictions.csv").groupby("cluster")["cluster_name"].first()
    assert tuple(names) == tm.load("out/model.npz")._annotations.names
    assert not err
    assert "reaches museum" in " ".join(out.split())

    run("predict out/model.npz log.csv --attributes half -o out")
    assert {"young", "half"} <= {*pd.read_csv("out/predictions.csv")}


def test_places_are_named_again_and_routines_keep_their_names(run):
    options = "--user user --time time --place place --slot 1h --day-start 4 --ngram 4"
    run(f"routines days.csv {options} -k 2 --n-sweeps 10 -o out")
    assert not run("predict out/model.npz days.csv -o out")[1]
    assert_predicts_the_days()

    model = tm.load("out/model.npz")
    tm.Routines(model, model.read("days.csv")).rename({0: "my own name"}).model.save("named.npz")
    assert "my own name" in run("predict named.npz days.csv")[0]


def test_options_that_contradict_the_recipe_are_obeyed_and_reported(run):
    run(f"cluster {WEEKS} --collapse-repeats -k 1 -o out")
    assert not run(f"predict out/model.npz {WEEKS} --collapse-repeats")[1]
    for option, name, read in (
        ("--period day", "period", {"period": "day", "collapse_repeats": True}),
        ("--no-collapse-repeats", "collapse_repeats", {"period": "week"}),
        ("--without period", "period", {"collapse_repeats": True}),
    ):
        out, err = run(f"predict out/model.npz log.csv {option}")
        expected = tm.read_events("log.csv", user="user", time="time", state="category", **read)
        assert out.startswith(str(expected))
        assert err.startswith(f"trailmix: note: {name}=")
    assert "--slot does not apply" in run("predict out/model.npz log.csv --slot 1h", 1)[1]
    assert "not 'state'" in run("predict out/model.npz log.csv --without state", 1)[1]


def test_a_file_of_another_format_has_its_states_prepared_alike(run):
    run(f"cluster {WEEKS} --state-map bar=home --collapse-repeats -k 1 -o out")
    Path("new.txt").write_text("home bar museum\n")
    _, err = run("predict out/model.npz new.txt --format lines -o out")
    expected = tm.load("out/model.npz").score_samples([["home", "museum"]])
    assert_allclose(pd.read_csv("out/predictions.csv")["log_likelihood"], expected)
    assert "repeated: --state-map, --collapse-repeats" in err


def test_a_file_of_format_1_is_read_by_the_options(run):
    shutil.copy(FORMAT_1, "old.npz")
    assert "does not record how" in run("predict old.npz days.csv", 1)[1]
    out, _ = run("predict old.npz days.csv --user user --time time --state place")
    assert "in slots of 240 min" in out


def test_a_new_argument_of_a_reader_is_an_option(monkeypatch):
    def read_lines(path, *, skip: int = 2, mode: Literal["a", "b"] | None = None):
        """Read lines.

        Args:
            skip: Lines to pass over,
                100% of them.
        """

    monkeypatch.setitem(io.READERS, "read_lines", read_lines)
    parser = argparse.ArgumentParser()
    options.add_reader_options(parser, ["read_lines"])
    assert "--skip N Lines to pass over, 100% of them. (2)" in " ".join(
        parser.format_help().split()
    )
    given = options.given_options(parser.parse_args(["--skip", "6", "--mode", "b"]))
    assert given == {"skip": 6, "mode": "b"}


@pytest.mark.parametrize("kind", ["sequences", "days"])
def test_every_option_has_help(kind):
    parser = argparse.ArgumentParser()
    reading.add_options(parser, **{kind: True})
    assert [a.dest for a in parser._actions if not a.help or a.help.startswith("(")] == []


def test_real_check_ins_are_predicted_as_they_were_fitted(run, data_dir):
    source = shlex.quote(str(data_dir / "foursquare_checkins.csv.gz"))
    options = "--user user_id --time UTC_time --state POI_catname --tz America/New_York"
    options += " --period week --collapse-repeats --min-state-count 250"
    run(f"cluster {source} {options} --n-init 2 -o out")
    run(f"predict out/model.npz {source} -o out")
    assert_predicts_the_memberships()


def test_real_gps_fixes_are_predicted_as_they_were_fitted(run, data_dir):
    source = shlex.quote(str(data_dir / "gps"))
    options = "--time time --lat latitude --lon longitude --tz America/New_York"
    run(f"routines {source} {options} -k 4 --n-sweeps 20 -o out")
    run(f"predict out/model.npz {source} -o out")
    assert_predicts_the_days()
