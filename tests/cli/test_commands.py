import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import trailmix as tm
from planted_results import check_ins, weeks

WEEKS = "log.csv --user user --time time --state category --period week"
DAYS = "days.csv --user user --time time --state place"
NEW_YORK = "--user user_id --time UTC_time --state POI_catname --tz America/New_York"


def test_the_demo_finds_what_was_planted(run):
    out, err = run("demo -o out")
    found = re.findall(r"(\d+)(?:\.\d)?% in (\d),", out)
    assert min(int(share) for share, _ in found) >= 95
    assert sorted(k for _, k in found) == [*"00112233"]
    assert not err
    assert len([*Path("out").glob("*/report.html"), *Path("out").glob("simulated-*.csv")]) == 4


@pytest.mark.usefixtures("blank_pictures")
def test_cluster_gives_what_python_gives_and_predict_agrees(run):
    out, _ = run(f"cluster {WEEKS} -k 4 --smoothing 2 -o out")
    model = tm.MarkovMixture(4, smoothing=2, random_state=0).fit(weeks())
    assert "4 clusters in 320 sequences of 80 users" in out
    assert_allclose(tm.load("out/model.npz").transitions_, model.transitions_)

    run(f"predict out/model.npz {WEEKS} --steps 2 --top 2 -o out")
    table = pd.read_csv("out/predictions.csv")
    members = pd.read_csv("out/memberships.csv")
    assert table[members.columns].equals(members)
    assert_allclose(table["log_likelihood"], model.score_samples(weeks()))
    assert_allclose(table["probability_1"], model.forecast(weeks(), 2).max(axis=1))
    assert len(pd.read_csv("out/predicted_users.csv")) == 80


@pytest.mark.parametrize("more", ["", "--collapse-repeats"])
@pytest.mark.parametrize("has_recipe", [True, False])
def test_predict_merges_the_states_that_were_rare_in_the_fit(run, more, has_recipe):
    Path("old.txt").write_text("a b a b x y a\nb a z b a\n")
    Path("new.txt").write_text("a b x y a\n")
    run(f"cluster old.txt --min-state-count 3 {more} -k 1 -o out")
    if not has_recipe:
        rows = list(tm.load("out/model.npz").read("old.txt"))
        tm.MarkovMixture(1).fit(rows).save("out/model.npz")
    options = "" if has_recipe else f"--min-state-count 3 {more}"
    out, err = run(f"predict out/model.npz new.txt {options} -o out")
    merged = ["a", "b", "other", "a"] if more else ["a", "b", "other", "other", "a"]
    expected = tm.load("out/model.npz").score_samples([merged])
    assert_allclose(pd.read_csv("out/predictions.csv")["log_likelihood"], expected)
    assert "2 rare states" in out
    assert not err


@pytest.mark.usefixtures("blank_pictures")
def test_the_next_state_is_the_forecasters(run):
    run(f"cluster {WEEKS} -k 2 --n-init 1 -o out")
    model = tm.load("out/model.npz")
    log = model.read("log.csv")
    forecaster = tm.Forecaster(model).fit(log)
    forecaster.save("forecaster.npz")
    for file in ("out/model.npz", "forecaster.npz"):
        run(f"predict {file} {WEEKS} -o new")
        table = pd.read_csv("new/predictions.csv")
        assert_allclose(table["probability_1"], forecaster.predict_proba(log).max(axis=1))


@pytest.mark.usefixtures("blank_pictures")
def test_history_informs_a_forecast(run):
    model = check_ins().model
    model.save("model.npz")
    check_ins().log.groupby("user").head(1).to_csv("new.csv", index=False)
    run(f"predict model.npz {WEEKS.replace('log', 'new')} --history log.csv -o out")
    first = tm.read_events("new.csv", user="user", time="time", state="category")
    expected = model.forecast(first, history=weeks()).max(axis=1)
    assert_allclose(pd.read_csv("out/predictions.csv")["probability_1"], expected)


def test_a_range_of_k_is_compared(run):
    out, _ = run(f"cluster {WEEKS} -k 1-6 --n-init 4")
    assert "Best by cross-validation on held-out users: 4 clusters." in out
    assert sorted(file.name for file in Path().iterdir()) == ["days.csv", "log.csv"]


def test_every_option_at_once(run):
    options = "--state half --order 2 --end-state --by user --covariates young --n-init 2"
    options += " --forbidden hotel+PM museum+AM --goals bar+PM --bootstrap 2 --min-length 2"
    options += " --funnel bar+PM home+PM"
    log = pd.read_csv("log.csv")
    log[(log["category"] + log["half"]) != "museumAM"].to_csv("log.csv", index=False)
    with Path("log.csv").open("a") as file:
        file.write("new,2024-04-01 08:00:00,museum,no,AM\nnew,2024-04-01 09:00:00,bar,no,AM\n")
    out, _ = run(f"cluster {WEEKS} -k 3 {options} -o out")
    for words in ("reaches bar+PM", "young=yes", "2 refits on resampled users"):
        assert words in " ".join(out.split())
    model = tm.load("out/model.npz")
    assert (model.order, model.by, model.forbidden) == (2, "user", [("hotel+PM", "museum+AM")])
    run(f"predict out/model.npz {WEEKS} --state half --min-length 2 -o out")
    assert_allclose(*(pd.read_csv(f"out/{n}.csv")["p_0"] for n in ("predictions", "memberships")))


def test_routines_are_fitted_and_applied_on_the_models_own_clock(run):
    out, _ = run(f"routines {DAYS} -k 1,3 --slot 1h --day-start 4 --ngram 4 --n-sweeps 30 -o out")
    assert "3 topics chosen" in out
    run(f"predict out/model.npz {DAYS} -o new")
    shares = pd.read_csv("new/predictions.csv")[["p_0", "p_1", "p_2"]]
    assert_allclose(shares, pd.read_csv("out/days.csv").iloc[:, -3:])
    assert "no forecasts" in run(f"predict out/model.npz {DAYS} --steps 2", 1)[1]


def test_a_model_of_integers_meets_them_as_text_and_unknown_states_are_noted(run):
    tm.MarkovMixture(1).fit([[1, 2, 1, 2]]).save("model.npz")
    Path("new.txt").write_text("1 2 1\n2 7 2\n")
    _, err = run("predict model.npz new.txt -o out")
    assert re.fullmatch(r"trailmix: note: 1 events have states that the model does not .*\n", err)
    assert pd.read_csv("out/predictions.csv")["next_1"].tolist() == [2, 1]


def test_output_that_is_not_unicode_stays_readable(run, monkeypatch):
    Path("odd.txt").write_text("é 東\n" * 3, "utf-8")
    with Path("out.txt").open("w", encoding="cp1252") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", file)
        run("cluster odd.txt -k 1")
    assert r"é -> \u6771" in Path("out.txt").read_text("cp1252")


def test_labels_cannot_steer_the_terminal(run):
    Path("odd.txt").write_text("a\x1b[2J b\n" * 3)
    assert "\x1b" not in "".join(run("cluster odd.txt -k 1"))


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("", 2, "required"),
        (f"cluster {WEEKS} -k 0", 2, "a range such as 1-8"),
        (f"cluster {WEEKS} -k 8-1", 2, "'8-1'"),
        (f"cluster {WEEKS} --colour red", 2, "--colour"),
        ("cluster missing.csv --state a", 1, "missing.csv"),
        ("cluster log.csv --state kind", 1, "'kind'"),
        (f"cluster {WEEKS} --tz Mars/Olympus", 1, "Mars/Olympus"),
        (f"cluster {WEEKS} -k 5000", 1, "1,000"),
        (f"cluster {WEEKS} --forbidden home transit", 1, "forbidden transition"),
        (f"cluster {WEEKS} --funnel bar zoo", 1, "in --funnel, 'zoo'"),
        (f"cluster {WEEKS} --funnel-by day", 1, "needs --funnel"),
        (f"cluster {WEEKS} --end-state --goals zoo", 1, "'zoo'"),
        (f"cluster {WEEKS} --by user --covariates half", 1, "half"),
        (f"cluster {WEEKS} --min-length 999", 1, "no sequence is left"),
        ("cluster log.csv --state category --by user", 1, "--user"),
        (f"cluster {WEEKS} -o log.csv", 1, "not a folder"),
        (f"routines {DAYS} --ngram 99", 1, "ngram"),
        ("routines days.csv --time time", 1, "--state"),
        (f"predict log.csv {WEEKS}", 1, "log.csv"),
        (f"predict missing.npz {WEEKS}", 1, "missing.npz"),
    ],
)
def test_bad_input_gives_one_line_and_no_output(run, line, status, cause):
    out, err = run(line + " -o new/out" * (" -o" not in line and bool(line)), status)
    assert re.fullmatch(r"trailmix: error: .*\n", err)
    assert cause in err
    assert not out
    assert not Path("new").exists()


@pytest.mark.usefixtures("blank_pictures")
def test_a_failure_while_writing_keeps_the_earlier_results(run, monkeypatch):
    run(f"cluster {WEEKS} -k 1 -o out")
    before = {file: file.read_bytes() for file in Path("out").iterdir()}

    def full(self, path):
        raise OSError(28, "No space left on device", "model.npz")

    monkeypatch.setattr(tm.MarkovMixture, "save", full)
    assert "No space left" in run(f"cluster {WEEKS} -k 2 -o out", 1)[1]
    assert {file: file.read_bytes() for file in Path("out").iterdir()} == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal")
def test_a_stopped_command_cleans_up(run):
    line = f"routines {DAYS} --n-sweeps 10000000 -o out"
    loaded = "import runpy, pandas, trailmix.io, trailmix.report"  # an import can swallow a signal
    code = f"{loaded}; runpy.run_module('trailmix', run_name='__main__')"
    command = [sys.executable, "-c", code, *line.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not [*Path().glob("out/*/old")] and process.poll() is None:
                time.sleep(0.05)
            time.sleep(0.5)
            process.send_signal(signal.SIGTERM)
            assert process.communicate(timeout=60)[1] == "trailmix: error: interrupted\n"
        finally:
            process.kill()
    assert process.returncode in (130, -signal.SIGINT)  # a shell shows both as 130
    assert not Path("out").exists()


def test_new_york(run, data_dir):
    source = f"{shlex.quote(str(data_dir / 'foursquare_checkins.csv.gz'))} {NEW_YORK}"
    for line in (f"cluster {source} --period week -k 4", f"routines {source} -k 8"):
        names = " ".join(re.findall(r"^ *\d  .*", run(line)[0], re.MULTILINE))
        # Which of these lead depends on the last bits, and so on the instruction set.
        landmarks = ("Subway", "Home", "Bar", "Gym", "Office", "College", "Train Station")
        assert sum(place in names for place in landmarks) >= 3


def test_gps_fixes_give_routines_in_one_command(run, data_dir):
    options = "--time time --lat latitude --lon longitude --tz America/New_York -k 4 --n-sweeps 50"
    run(f"routines {shlex.quote(str(data_dir / 'gps'))} {options} -o out")
    profiles = pd.read_csv("out/profiles.csv")
    assert len(pd.read_csv("out/users.csv")) == 24
    assert profiles.query("time == '04:00'").groupby("state")["share"].sum().idxmax() == "home"
    assert np.isin(["home", "work"], profiles["state"]).all()


@pytest.mark.usefixtures("blank_pictures")
def test_no_command_removes_or_overwrites_its_input(run):
    run(f"routines {DAYS} -k 2 --n-sweeps 5 -o out")
    steps = Path("out/top_day_steps.csv").read_bytes()
    run("cluster out/top_day_steps.csv --user sequence --state state -k 1 -o out")
    assert Path("out/top_day_steps.csv").read_bytes() == steps
    assert not Path("out/profiles.csv").exists()
    assert "is an input" in run("cluster out/states.csv --state state -k 1 -o out", 1)[1]

    run("predict out/model.npz out/top_day_steps.csv -o out")
    again = "--user user --state next_1 -o out"
    assert "is an input" in run(f"predict out/model.npz out/predictions.csv {again}", 1)[1]
